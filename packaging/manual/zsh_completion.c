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

static void put_option(GString *out, const struct help_block *option)
{
    const char *value_mark = option->value ? "=" : "";
    if (option->letter)
        g_string_append_printf(out, "'(-%c --%s)'{-%c%s,--%s%s}'[", option->letter, option->name,
                               option->letter, option->value ? "+" : "", option->name, value_mark);
    else
        g_string_append_printf(out, "'--%s%s[", option->name, value_mark);
    put_escaped(out, option->text->str);
    g_string_append_c(out, ']');

    g_autofree char *choices = g_strjoinv(" ", option->choices);
    if (option->takes_file)
        g_string_append(out, ":file:_files");
    else if (option->takes_list)
        g_string_append_printf(out, ":%s:_sequence compadd - %s", option->name, choices);
    else if (*choices)
        g_string_append_printf(out, ":%s:(%s)", option->name, choices);
    else if (option->value)
        g_string_append_printf(out, ":%s: ", option->value);
    g_string_append_c(out, '\'');
}

static const char *operand_action(const struct word_kinds *kinds)
{
    if (kinds->command)
        return "::command:_normal";
    if (kinds->pid)
        return kinds->file ? "process or file:_memprof_processes_and_files"
                           : "process:_memprof_processes";
    return kinds->file ? "file:_files" : "argument: ";
}

static void put_arguments(GString *out, const struct help *help)
{
    static const char next[] = " \\\n            ";
    g_string_append_printf(out, "    %s)\n        _arguments -S '(- : *)--help[show the help]'",
                           help->command->name);
    for (guint i = 0; i < help->options->len; i++) {
        g_string_append(out, next);
        put_option(out, help->options->pdata[i]);
    }
    for (guint i = 0; i < help->operands->len; i++) {
        bool repeats = help->last_repeats && i + 1 == help->operands->len;
        g_string_append_printf(
            out, "%s'%s:%s'", next, repeats ? "*" : "",
            operand_action(&g_array_index(help->operands, struct word_kinds, i)));
    }
    g_string_append(out, "\n        ;;\n");
}

void zsh_completion_write(const GPtrArray *helps, GString *out)
{
    g_string_append(out, "_memprof_commands() {\n    local -a summaries=(\n");
    for (guint i = 0; i < helps->len; i++) {
        const struct command *command = ((struct help *)helps->pdata[i])->command;
        g_string_append_printf(out, "        '%s:", command->name);
        put_escaped(out, command->summary);
        g_string_append(out, "'\n");
    }
    g_string_append(out, "    )\n    _describe command summaries\n}\n\n"
                         "_memprof_arguments() {\n    case $words[1] in\n");
    for (guint i = 0; i < helps->len; i++)
        put_arguments(out, helps->pdata[i]);
    g_string_append(out, "    help)\n        _arguments ': :_memprof_commands'\n        ;;\n"
                         "    esac\n}\n");
}
