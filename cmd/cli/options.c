#include "cli/options.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "recording/keeper_control.h"
#include "ruby/untested.h"

#define MAX_OPTIONS 24
#define FIRST_LONG_ONLY 256

/* Says why getopt_long() has just refused `word`. */
static struct error *rejected_option(const struct option *table, const char *word)
{
    for (const struct option *option = table; optopt && option->name; option++) {
        if (option->val == optopt)
            return error_of_kind(ERROR_USAGE, "--%s takes no value", option->name);
    }
    if (optopt)
        return error_of_kind(ERROR_USAGE, "unknown option -%c", optopt);

    g_autofree char *typed = g_strndup(word, strcspn(word, "="));
    g_autoptr(GString) candidates = g_string_new(NULL);
    for (const struct option *option = table; option->name; option++) {
        if (g_str_has_prefix(option->name, typed + strlen("--")))
            g_string_append_printf(candidates, "%s--%s", candidates->len ? " or " : "",
                                   option->name);
    }
    if (candidates->len)
        return error_of_kind(ERROR_USAGE, "%s could be %s", typed, candidates->str);
    return error_of_kind(ERROR_USAGE, "unknown option %s", typed);
}

static struct error *parse_options(const struct command *command, int count, char **arguments,
                                   GHashTable *values)
{
    struct option table[MAX_OPTIONS + 1] = {{"help", no_argument, NULL, 'h'}};
    g_autoptr(GString) letters = g_string_new(command->max_operands < 0 ? "+:h" : ":h");
    int i = 0;
    for (; command->options && command->options[i].name; i++) {
        struct option *option = &table[i + 1];
        *option = command->options[i];
        if (option->val)
            g_string_append_printf(letters, "%c%s", option->val, option->has_arg ? ":" : "");
        else
            option->val = FIRST_LONG_ONLY + i;
    }
    if (strstr(command->help, UNTESTED_RUBY_HELP))
        table[i + 1] = (struct option){"untested-ruby", no_argument, NULL, FIRST_LONG_ONLY + i};

    for (int found; (found = getopt_long(count, arguments, letters->str, table, NULL)) != -1;) {
        if (found == ':')
            return error_of_kind(ERROR_USAGE, "%s needs a value", arguments[optind - 1]);
        if (found == '?')
            return rejected_option(table, arguments[optind - 1]);
        const struct option *option = table;
        while (option->val != found)
            option++;
        if (option->has_arg && !*optarg)
            return error_of_kind(ERROR_USAGE, "--%s needs a value", option->name);
        g_hash_table_insert(values, (char *)option->name, option->has_arg ? optarg : (char *)"");
    }
    return NULL;
}

static const char *what_it_needs(const struct command *command)
{
    if (command->needs)
        return command->needs;
    return command->max_operands < 0 ? "a command to run" : "a process id";
}

static void say_warning(const char *sentence)
{
    g_autoptr(GPtrArray) sentences = g_ptr_array_new();
    g_ptr_array_add(sentences, (char *)sentence);
    say_warnings(sentences);
}

struct error *invocation_parse(const struct command *command, int count, char **arguments,
                               struct invocation *invocation)
{
    *invocation = (struct invocation){.options = g_hash_table_new(g_str_hash, g_str_equal)};
    TRY(parse_options(command, count, arguments, invocation->options));
    /* A keeper attaches only to forks of a process whose Ruby was accepted. */
    if (option_text(invocation, "untested-ruby") || g_str_equal(command->name, KEEPER_COMMAND))
        ruby_allow_untested(say_warning);
    invocation->operands = arguments + optind;
    invocation->operand_count = count - optind;
    if (option_text(invocation, "help"))
        return NULL;
    if (invocation->operand_count < command->min_operands)
        return error_of_kind(ERROR_USAGE, "%s needs %s", command->name, what_it_needs(command));
    if (command->max_operands >= 0 && invocation->operand_count > command->max_operands)
        return error_of_kind(ERROR_USAGE, "unexpected argument '%s'",
                             invocation->operands[command->max_operands]);
    return NULL;
}

const char *option_text(const struct invocation *invocation, const char *name)
{
    return g_hash_table_lookup(invocation->options, name);
}

static struct error *bad_value(const char *name, const char *value, const char *wanted)
{
    return error_of_kind(ERROR_USAGE, "--%s takes %s, not '%s'", name, wanted, value);
}

struct error *option_choice(const struct invocation *invocation, const char *name,
                            const char *const *choices, int *index)
{
    const char *value = option_text(invocation, name);
    for (int i = 0; value && choices[i]; i++) {
        if (g_str_equal(value, choices[i])) {
            *index = i;
            return NULL;
        }
    }
    g_autofree char *all = g_strjoinv("|", (char **)choices);
    return value ? bad_value(name, value, all) : NULL;
}

struct error *option_count(const struct invocation *invocation, const char *name, uint64_t most,
                           uint64_t *count)
{
    const char *value = option_text(invocation, name);
    if (!value || g_ascii_string_to_unsigned(value, 10, 1, most, count, NULL))
        return NULL;
    g_autofree char *wanted = g_strdup_printf("a whole number from 1 to %" PRIu64, most);
    return bad_value(name, value, wanted);
}

struct error *option_top(const struct invocation *invocation, size_t *rows)
{
    uint64_t count = *rows;
    TRY(option_count(invocation, "top", G_MAXINT32, &count));
    *rows = count;
    return NULL;
}

struct unit {
    const char *suffix;
    uint64_t factor;
};

static bool parse_quantity(const char *text, const struct unit *units, uint64_t *quantity)
{
    const char *suffix = text + strspn(text, "0123456789.");
    char *end;
    double number = g_ascii_strtod(text, &end);
    for (const struct unit *unit = units; end == suffix && unit->suffix; unit++) {
        double product = number * (double)unit->factor;
        if (g_ascii_strcasecmp(suffix, unit->suffix) == 0 && product >= 1 && product < 1e18) {
            *quantity = (uint64_t)product;
            return true;
        }
    }
    return false;
}

struct error *option_duration(const struct invocation *invocation, const char *name,
                              uint64_t *nanoseconds)
{
    static const struct unit units[] = {{"", SECONDS(1)},
                                        {"ms", MILLISECONDS(1)},
                                        {"s", SECONDS(1)},
                                        {"m", SECONDS(60)},
                                        {"h", SECONDS(3600)},
                                        {"d", SECONDS(86400)},
                                        {0}};
    const char *value = option_text(invocation, name);
    if (!value || parse_quantity(value, units, nanoseconds))
        return NULL;
    return bad_value(name, value, "a time such as 30s, 5m or 1h");
}

struct error *option_size(const struct invocation *invocation, const char *name, uint64_t *bytes)
{
    static const struct unit units[] = {{"", 1},
                                        {"K", 1U << 10},
                                        {"KB", 1U << 10},
                                        {"KiB", 1U << 10},
                                        {"M", 1U << 20},
                                        {"MB", 1U << 20},
                                        {"MiB", 1U << 20},
                                        {"G", 1U << 30},
                                        {"GB", 1U << 30},
                                        {"GiB", 1U << 30},
                                        {0}};
    const char *value = option_text(invocation, name);
    if (!value || parse_quantity(value, units, bytes))
        return NULL;
    return bad_value(name, value, "a size such as 64M or 1G");
}

struct error *option_data_format(const struct invocation *invocation, enum report_format *format)
{
    static const char *const names[] = {
        [FORMAT_TEXT] = "text", [FORMAT_YAML] = "yaml", [FORMAT_JSON] = "json", NULL};
    int index = FORMAT_TEXT;
    TRY(option_choice(invocation, "format", names, &index));
    *format = (enum report_format)index;
    return NULL;
}

bool is_number(const char *text)
{
    return *text && text[strspn(text, "0123456789")] == '\0';
}

bool has_hex_prefix(const char *text)
{
    return g_ascii_strncasecmp(text, "0x", 2) == 0;
}

bool parse_hex(const char *text, uint64_t *number)
{
    const char *digits = text + (has_hex_prefix(text) ? 2 : 0);
    return g_ascii_string_to_unsigned(digits, 16, 0, UINT64_MAX, number, NULL);
}

struct error *parse_pid(const char *text, pid_t *pid)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT32, &number, NULL))
        return error_of_kind(ERROR_USAGE, "'%s' is not a process id; `memprof list` shows them",
                             text);
    *pid = (pid_t)number;
    return NULL;
}
