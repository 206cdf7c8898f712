#include "cli/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "cli/abbreviations.h"

/* getopt_long()'s code for an option with no short form is this plus its index. */
#define FIRST_LONG_ONLY 256

static const struct command_option help_option = {.name = "help", .letter = 'h'};

static int code_of(const GPtrArray *options, guint index)
{
    const struct command_option *option = options->pdata[index];
    return option->letter ? option->letter : FIRST_LONG_ONLY + (int)index;
}

static const struct command_option *option_of_code(const GPtrArray *options, int code)
{
    for (guint i = 0; i < options->len; i++) {
        if (code_of(options, i) == code)
            return options->pdata[i];
    }
    return NULL;
}

/* Says why getopt_long() has just refused `word`. */
static struct error *rejected_option(const GPtrArray *options, const char *word)
{
    const struct command_option *known = option_of_code(options, optopt);
    if (known)
        return error_of_kind(ERROR_USAGE, "--%s takes no value", known->name);
    if (optopt)
        return error_of_kind(ERROR_USAGE, "unknown option -%c", optopt);

    g_autofree char *typed = g_strndup(word, strcspn(word, "="));
    g_autoptr(GString) candidates = g_string_new(NULL);
    for (guint i = 0; i < options->len; i++) {
        const struct command_option *option = options->pdata[i];
        if (g_str_has_prefix(option->name, typed + strlen("--")))
            g_string_append_printf(candidates, "%s--%s", candidates->len ? " or " : "",
                                   option->name);
    }
    if (candidates->len)
        return error_of_kind(ERROR_USAGE, "%s could be %s", typed, candidates->str);
    return error_of_kind(ERROR_USAGE, "unknown option %s", typed);
}

/* An exact match is never ambiguous, so each released abbreviation gets an entry of its own. */
static void add_with_abbreviations(const char *command, struct option entry, GArray *table,
                                   GStringChunk *names)
{
    const char *name = entry.name;
    g_array_append_val(table, entry);
    for (gssize length = 1; name[length]; length++) {
        entry.name = g_string_chunk_insert_len(names, name, length);
        g_autofree char *meant = abbreviation_in_first_release(command, entry.name);
        if (g_strcmp0(meant, name) == 0)
            g_array_append_val(table, entry);
    }
}

static struct error *parse_options(const struct command *command, int count, char **arguments,
                                   GHashTable *values)
{
    g_autoptr(GPtrArray) options = command_options(command);
    g_ptr_array_insert(options, 0, (void *)&help_option);
    g_autoptr(GArray) table = g_array_new(TRUE, TRUE, sizeof(struct option));
    g_autoptr(GStringChunk) names = g_string_chunk_new(1024);
    g_autoptr(GString) letters = g_string_new(command->max_operands < 0 ? "+:" : ":");
    for (guint i = 0; i < options->len; i++) {
        const struct command_option *option = options->pdata[i];
        struct option entry = {option->name, option->value ? required_argument : no_argument, NULL,
                               code_of(options, i)};
        add_with_abbreviations(command->name, entry, table, names);
        if (option->letter)
            g_string_append_printf(letters, "%c%s", option->letter, option->value ? ":" : "");
    }

    for (int code;
         (code = getopt_long(count, arguments, letters->str, (void *)table->data, NULL)) != -1;) {
        if (code == ':')
            return error_of_kind(ERROR_USAGE, "%s needs a value", arguments[optind - 1]);
        const struct command_option *option = option_of_code(options, code);
        if (!option)
            return rejected_option(options, arguments[optind - 1]);
        if (option->value && !*optarg)
            return error_of_kind(ERROR_USAGE, "--%s needs a value", option->name);
        g_hash_table_insert(values, (char *)option->name, option->value ? optarg : (char *)"");
    }
    return NULL;
}

static const char *what_it_needs(const struct command *command)
{
    if (command->needs)
        return command->needs;
    return command->max_operands < 0 ? "a command to run" : "a process id";
}

struct error *invocation_parse(const struct command *command, int count, char **arguments,
                               struct invocation *invocation)
{
    *invocation = (struct invocation){.command = command,
                                      .options = g_hash_table_new(g_str_hash, g_str_equal)};
    TRY(parse_options(command, count, arguments, invocation->options));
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

static const char *const *choices_of(const struct command *command, const char *name)
{
    g_autoptr(GPtrArray) options = command_options(command);
    guint i = 0;
    while (!g_str_equal(((const struct command_option *)options->pdata[i])->name, name))
        i++;
    return option_choices(options->pdata[i]);
}

struct error *option_choice(const struct invocation *invocation, const char *name, int *index)
{
    const char *value = option_text(invocation, name);
    if (!value)
        return NULL;
    const char *const *choices = choices_of(invocation->command, name);
    for (int i = 0; choices[i]; i++) {
        if (g_str_equal(value, choices[i])) {
            *index = i;
            return NULL;
        }
    }
    g_autofree char *all = g_strjoinv("|", (char **)choices);
    return bad_value(name, value, all);
}

struct error *option_count(const struct invocation *invocation, const char *name, uint64_t max,
                           uint64_t *count)
{
    const char *value = option_text(invocation, name);
    if (!value || g_ascii_string_to_unsigned(value, 10, 1, max, count, NULL))
        return NULL;
    g_autofree char *wanted = g_strdup_printf("a whole number from 1 to %" PRIu64, max);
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

bool parse_size(const char *text, uint64_t *bytes)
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
    return parse_quantity(text, units, bytes);
}

struct error *option_size(const struct invocation *invocation, const char *name, uint64_t *bytes)
{
    const char *value = option_text(invocation, name);
    if (!value || parse_size(value, bytes))
        return NULL;
    return bad_value(name, value, "a size such as 64M or 1G");
}

struct error *option_data_format(const struct invocation *invocation, enum report_format *format)
{
    int index = FORMAT_TEXT;
    TRY(option_choice(invocation, "format", &index));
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
