#include <string.h>

#include "writers.h"

/* Inside single quotes, for a field of _arguments or _describe. */
static void put_escaped(GString *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            g_string_append(out, "'\\''");
        else
            g_string_append_printf(out, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void put_option(GString *out, const struct command_option *option)
{
    const char *value_mark = option->value ? "=" : "";
    if (option->letter)
        g_string_append_printf(out, "'(-%c --%s)'{-%c%s,--%s%s}'[", option->letter, option->name,
                               option->letter, option->value ? "+" : "", option->name, value_mark);
    else
        g_string_append_printf(out, "'--%s%s[", option->name, value_mark);
    g_autofree char *description = option_description(option);
    put_escaped(out, description);
    g_string_append_c(out, ']');

    g_autofree char *choices = g_strjoinv(" ", (char **)option_choices(option));
    if (option->completion & COMPLETE_FILE)
        g_string_append(out, ":file:_files");
    else if (option->completion & COMPLETE_LIST)
        g_string_append_printf(out, ":%s:_sequence compadd - %s", option->name, choices);
    else if (*choices)
        g_string_append_printf(out, ":%s:(%s)", option->name, choices);
    else if (option->value)
        g_string_append_printf(out, ":%s: ", option->value);
    g_string_append_c(out, '\'');
}

static const char *operand_action(unsigned completion)
{
    if (completion & COMPLETE_COMMAND)
        return "::command:_normal";
    if (completion & COMPLETE_PID)
        return completion & COMPLETE_FILE ? "process or file:_memprof_processes_and_files"
                                          : "process:_memprof_processes";
    return completion & COMPLETE_FILE ? "file:_files" : "argument: ";
}

static void put_arguments(GString *out, const struct command *command)
{
    static const char next[] = " \\\n            ";
    g_string_append_printf(out, "    %s)\n        _arguments -S '(- : *)--help[show the help]'",
                           command->name);
    g_autoptr(GPtrArray) options = command_options(command);
    for (guint i = 0; i < options->len; i++) {
        g_string_append(out, next);
        put_option(out, options->pdata[i]);
    }
    for (int i = 0; i < operand_positions(command); i++)
        g_string_append_printf(out, "%s'%s:%s'", next, operands_repeat(command) ? "*" : "",
                               operand_action(command->operands[i]));
    g_string_append(out, "\n        ;;\n");
}

void zsh_completion_write(const GPtrArray *listed, GString *out)
{
    g_string_append(out, "_memprof_commands() {\n    local -a summaries=(\n");
    for (guint i = 0; i < listed->len; i++) {
        const struct command *command = listed->pdata[i];
        g_string_append_printf(out, "        '%s:", command->name);
        put_escaped(out, command->summary);
        g_string_append(out, "'\n");
    }
    g_string_append(out, "    )\n    _describe command summaries\n}\n\n"
                         "_memprof_arguments() {\n    case $words[1] in\n");
    for (guint i = 0; i < listed->len; i++)
        put_arguments(out, listed->pdata[i]);
    g_string_append(out, "    help)\n        _arguments ': :_memprof_commands'\n        ;;\n"
                         "    esac\n}\n");
}
