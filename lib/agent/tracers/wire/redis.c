/* RESP 2 and 3, as a client speaks them. */
#include "agent/tracers/wire/connections.h"

enum {
    BEFORE_ARGUMENT,
    BEFORE_NAME,
    IN_NAME,
};

/* The state of a reply is its response, or this until that is known. */
#define IN_ATTRIBUTES TALLY_COUNTERS

bool redis_recognise(struct slice bytes)
{
    if (!slice_starts_with(bytes, "*") || slice_number(slice_from(bytes, 1), 10) <= 0)
        return false;
    slice_take_word(&bytes);
    return slice_starts_with(bytes, "\r\n$") && slice_number(slice_from(bytes, 3), 10) > 0;
}

static bool is_command_name(struct slice name)
{
    for (uint32_t i = 0; i < name.length; i++) {
        char c = name.bytes[i];
        if (!is_letter(c) && (i == 0 || !(is_digit(c) || is_one_of(c, "._-"))))
            return false;
    }
    return name.length > 0;
}

/* SUBSCRIBE and its relatives await no reply: they get one for each channel, among the messages. */
static bool changes_subscriptions(struct slice name)
{
    uint32_t length = SLICE("subscribe").length;
    return name.length >= length && slice_is(slice_from(name, name.length - length), "subscribe");
}

bool redis_on_command(const struct turn *turn)
{
    struct stream *stream = turn->stream;
    int64_t number = slice_number(slice_from(turn->line, 1), 10);
    if (!stream->remaining) {
        stream->remaining = (uint64_t)number;
        stream->state = BEFORE_NAME;
        return slice_starts_with(turn->line, "*") && number > 0;
    }
    if (stream->state == IN_NAME) {
        if (!is_command_name(turn->line))
            return false;
        uint32_t tally = tally_of_word(TALLIES_REDIS, turn->line);
        tally_add(tally, TALLY_CALLS, 1);
        if (!changes_subscriptions(turn->line))
            connection_await(turn, (struct awaited){.tally = tally});
        stream->state = BEFORE_ARGUMENT;
        stream->remaining--;
        return true;
    }
    if (stream->state == BEFORE_NAME) {
        stream->state = IN_NAME;
    } else {
        stream->skip = (uint64_t)number + LINE_END_SIZE;
        stream->remaining--;
    }
    return slice_starts_with(turn->line, "$") && number >= 0;
}

/* 0 for a push, which answers nothing. */
static uint8_t response_of(char type, int64_t size)
{
    if (type == '>')
        return 0;
    if (is_one_of(type, "-!"))
        return TALLY_ERROR;
    return type == '_' || (is_one_of(type, "$*") && size < 0) ? TALLY_NOT_FOUND : TALLY_SUCCESS;
}

/* However deeply a reply is nested, it is enough to count the values that are still to come. */
bool redis_on_reply(const struct turn *turn)
{
    struct stream *stream = turn->stream;
    if (!turn->line.length || !is_one_of(turn->line.bytes[0], "+-:,#_($!=*~>%|"))
        return false;
    char type = turn->line.bytes[0];
    int64_t size = slice_number(slice_from(turn->line, 1), 10);
    /* Attributes come before the value that they belong to, and only that decides the response. */
    if (!stream->remaining || (stream->remaining == 1 && stream->state == IN_ATTRIBUTES)) {
        stream->state = type == '|' ? IN_ATTRIBUTES : response_of(type, size);
        stream->remaining = 1;
    }
    stream->remaining -= type != '|';
    if (size >= 0 && is_one_of(type, "$!="))
        stream->skip = (uint64_t)size + LINE_END_SIZE;
    else if (size >= 0 && is_one_of(type, "*~>%|"))
        stream->remaining += (uint64_t)size * (is_one_of(type, "%|") ? 2 : 1);
    if (!stream->remaining)
        stream->response = stream->state;
    return true;
}
