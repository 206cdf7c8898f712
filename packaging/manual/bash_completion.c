#include "writers.h"

/* In the words of _memprof_suggest. */
static void put_words(GString *out, unsigned completion, const char *choices)
{
    g_string_append_printf(out, "'%s%s%s%s%s'", completion & COMPLETE_PID ? "@pid " : "",
                           completion & COMPLETE_FILE ? "@file " : "",
                           completion & COMPLETE_COMMAND ? "@command" : "",
                           completion & COMPLETE_LIST ? "@list " : "", choices);
}

static void put_options(GString *out, const struct command *command)
{
    g_autoptr(GPtrArray) options = command_options(command);
    g_string_append(out, "        options='--help");
    for (guint i = 0; i < options->len; i++)
        g_string_append_printf(out, " --%s",
                               ((const struct command_option *)options->pdata[i])->name);
    g_string_append(out, "'\n");
    for (guint i = 0; i < options->len; i++) {
        const struct command_option *option = options->pdata[i];
        if (!option->value)
            continue;
        g_autofree char *choices = g_strjoinv(" ", (char **)option_choices(option));
        g_string_append_printf(out, "        values[--%s]=", option->name);
        put_words(out, option->completion, choices);
        if (option->letter) {
            g_string_append_printf(out, " values[-%c]=", option->letter);
            put_words(out, option->completion, choices);
        }
        g_string_append_c(out, '\n');
    }
}

static void put_operands(GString *out, const struct command *command)
{
    g_string_append_printf(out, "        last_repeats=%d operands=(", operands_repeat(command));
    for (int i = 0; i < operand_positions(command); i++) {
        g_string_append(out, i ? " " : "");
        put_words(out, command->operands[i], "");
    }
    g_string_append(out, ")\n");
}

void bash_completion_write(const GPtrArray *listed, GString *out)
{
    g_string_append(out, "    commands='");
    for (guint i = 0; i < listed->len; i++)
        g_string_append_printf(out, "%s ", ((const struct command *)listed->pdata[i])->name);
    g_string_append(out, "'\n    case $1 in\n");
    for (guint i = 0; i < listed->len; i++) {
        const struct command *command = listed->pdata[i];
        g_string_append_printf(out, "    %s)\n", command->name);
        put_options(out, command);
        put_operands(out, command);
        g_string_append(out, "        ;;\n");
    }
    g_string_append(out, "    esac\n");
}
