/* memcached's text protocol and its meta commands, which can share a connection. */
#include "agent/tracers/wire/connections.h"

enum kind {
    CLASSIC,
    CLASSIC_FETCH,
    CLASSIC_STORE,
    META_FETCH,
    META_STORE,
    META_OTHER,
    META_NOOP,
};

/* `name` is what it is counted as, if that is another word. */
static const struct command {
    char word[10];
    char name[7];
    uint8_t kind;
} commands[] = {
    {"get", "", CLASSIC_FETCH},     {"gets", "get", CLASSIC_FETCH}, {"gat", "", CLASSIC_FETCH},
    {"gats", "gat", CLASSIC_FETCH}, {"set", "", CLASSIC_STORE},     {"add", "", CLASSIC_STORE},
    {"replace", "", CLASSIC_STORE}, {"append", "", CLASSIC_STORE},  {"prepend", "", CLASSIC_STORE},
    {"cas", "", CLASSIC_STORE},     {"delete", "", CLASSIC},        {"incr", "", CLASSIC},
    {"decr", "", CLASSIC},          {"touch", "", CLASSIC},         {"flush_all", "flush", CLASSIC},
    {"version", "", CLASSIC},       {"stats", "", CLASSIC},         {"verbosity", "", CLASSIC},
    {"mg", "get", META_FETCH},      {"ms", "set", META_STORE},      {"md", "delete", META_OTHER},
    {"ma", "incr", META_OTHER},     {"me", "debug", META_OTHER},    {"mn", "noop", META_NOOP},
};

static const struct {
    char word[13];
    uint8_t response;
} replies[] = {
    {"not_found", TALLY_NOT_FOUND}, {"en", TALLY_NOT_FOUND}, {"nf", TALLY_NOT_FOUND},
    {"exists", TALLY_EXISTS},       {"ex", TALLY_EXISTS},    {"not_stored", TALLY_NOT_STORED},
    {"ns", TALLY_NOT_STORED},       {"error", TALLY_ERROR},  {"client_error", TALLY_ERROR},
    {"server_error", TALLY_ERROR},
};

static const struct command *command_named(struct slice word)
{
    /* "GET" would be HTTP. */
    if (!word.length || word.bytes[0] != to_lower(word.bytes[0]))
        return NULL;
    for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++) {
        if (slice_is(word, commands[i].word))
            return &commands[i];
    }
    return NULL;
}

static struct slice word_number(struct slice line, int index)
{
    struct slice word = slice_take_word(&line);
    while (index-- > 0)
        word = slice_take_word(&line);
    return word;
}

/* The size of the value that follows: 0 if there is none, -1 if it does not say. */
static int64_t value_size(const struct command *command, struct slice line)
{
    if (command->kind != CLASSIC_STORE && command->kind != META_STORE)
        return 0;
    int64_t size = slice_number(word_number(line, command->kind == META_STORE ? 2 : 4), 10);
    return size < 0 ? -1 : size + LINE_END_SIZE;
}

bool memcache_text_recognise(struct slice bytes)
{
    struct slice rest = bytes;
    const struct command *command = command_named(slice_take_word(&rest));
    if (!command || bytes.bytes[0] == ' ' || value_size(command, bytes) < 0)
        return false;
    while (slice_take_word(&rest).length)
        continue;
    /* Only a fetch of many keys can be too long for its line end to be seen. */
    return slice_starts_with(rest, "\r\n") ||
           (command->kind == CLASSIC_FETCH && bytes.length == LINE_SIZE && !rest.length);
}

static const char *name_for_mode(const struct command *command, char mode)
{
    if (command->kind != META_STORE)
        return is_one_of(mode, "d-") ? "decr" : NULL;
    if (is_one_of(mode, "ea"))
        return mode == 'e' ? "add" : "append";
    if (is_one_of(mode, "pr"))
        return mode == 'p' ? "prepend" : "replace";
    return NULL;
}

/* The rest of the flag that starts with `letter`. Its `bytes` are NULL if there is none. */
static struct slice flag_of(struct slice flags, char letter)
{
    for (struct slice flag; (flag = slice_take_word(&flags)).length;) {
        if (flag.bytes[0] == letter)
            return slice_from(flag, 1);
    }
    return (struct slice){0};
}

/* The classic command that a meta command stands for, or NULL if its flags do not change that. */
static const char *name_for_flags(const struct command *command, struct slice flags)
{
    struct slice mode = flag_of(flags, 'M');
    const char *name = mode.length ? name_for_mode(command, to_lower(mode.bytes[0])) : NULL;
    if (!name && command->kind == META_STORE && flag_of(flags, 'C').length)
        return "cas";
    if (command->kind == META_FETCH && flag_of(flags, 'T').length)
        return flag_of(flags, 'v').bytes ? "gat" : "touch";
    return name;
}

static bool ends_with_noreply(struct slice words)
{
    bool is_noreply = false;
    for (struct slice word; (word = slice_take_word(&words)).length;)
        is_noreply = slice_is(word, "noreply");
    return is_noreply;
}

bool memcache_text_on_command(const struct turn *turn)
{
    struct slice rest = turn->line;
    const struct command *command = command_named(slice_take_word(&rest));
    int64_t size = command ? value_size(command, turn->line) : -1;
    if (size < 0)
        return false;
    turn->stream->skip = (uint64_t)size;

    bool is_meta = command->kind >= META_FETCH;
    if (is_meta)
        slice_take_word(&rest);
    const char *name = is_meta ? name_for_flags(command, rest) : NULL;
    if (!name)
        name = *command->name ? command->name : command->word;
    bool is_quiet = is_meta ? flag_of(rest, 'q').bytes != NULL
                            : command->kind != CLASSIC_FETCH && ends_with_noreply(rest);

    struct awaited awaited = {.tally = tally_named(TALLIES_MEMCACHE, slice_of(name)),
                              .kind = command->kind};
    tally_add(awaited.tally, TALLY_CALLS, 1);
    if (is_quiet)
        awaited.implied = command->kind == META_FETCH ? TALLY_NOT_FOUND : TALLY_SUCCESS;
    if (is_meta || !is_quiet)
        connection_await(turn, awaited);
    return true;
}

static uint8_t response_of(struct slice word)
{
    for (size_t i = 0; i < sizeof(replies) / sizeof(*replies); i++) {
        if (slice_is(word, replies[i].word))
            return replies[i].response;
    }
    return TALLY_SUCCESS;
}

/* A quiet fetch gets a reply only for a hit, and any other quiet command only for a failure. */
static bool could_answer(const struct awaited *quiet, struct slice word, uint8_t response)
{
    if (word.length != 2 || slice_is(word, "mn") || slice_is(word, "en"))
        return response == TALLY_ERROR;
    return (quiet->kind == META_FETCH) == (response == TALLY_SUCCESS);
}

bool memcache_text_on_reply(const struct turn *turn)
{
    struct stream *stream = turn->stream;
    struct slice word = word_number(turn->line, 0);
    uint8_t response = response_of(word);
    const struct awaited *next;
    while ((next = connection_next(turn->connection)) && next->implied &&
           !could_answer(next, word, response))
        connection_answered(turn, next->implied % TALLY_COUNTERS);

    bool is_classic_value = slice_is(word, "value");
    if (is_classic_value || slice_is(word, "va")) {
        int64_t size = slice_number(word_number(turn->line, is_classic_value ? 3 : 1), 10);
        if (size < 0)
            return false;
        stream->skip = (uint64_t)size + LINE_END_SIZE;
    }
    /* These come in lists, which END closes. */
    bool is_item = is_classic_value || slice_is(word, "stat");
    if (slice_is(word, "end") && !stream->state && !(next && next->kind == CLASSIC))
        response = TALLY_NOT_FOUND;
    stream->state = is_item;
    stream->response = is_item ? 0 : response;
    return word.length > 0;
}
