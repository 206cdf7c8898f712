#include "writers.h"

static void put_value(GString *out, const struct help_block *option)
{
    g_autofree char *choices = g_strjoinv(" ", option->choices);
    g_string_append_printf(out, "'%s%s%s'", option->takes_file ? "@file" : "",
                           option->takes_list ? "@list " : "", choices);
}

static void put_options(GString *out, const struct help *help)
{
    g_string_append(out, "        options='--help");
    for (guint i = 0; i < help->options->len; i++)
        g_string_append_printf(out, " --%s", ((struct help_block *)help->options->pdata[i])->name);
    g_string_append(out, "'\n");
    for (guint i = 0; i < help->options->len; i++) {
        const struct help_block *option = help->options->pdata[i];
        if (!option->value)
            continue;
        g_string_append_printf(out, "        values[--%s]=", option->name);
        put_value(out, option);
        if (option->letter) {
            g_string_append_printf(out, " values[-%c]=", option->letter);
            put_value(out, option);
        }
        g_string_append_c(out, '\n');
    }
}

static void put_operands(GString *out, const struct help *help)
{
    g_string_append_printf(out, "        last_repeats=%d operands=(", help->last_repeats);
    for (guint i = 0; i < help->operands->len; i++) {
        const struct word_kinds *kinds = &g_array_index(help->operands, struct word_kinds, i);
        g_string_append_printf(out, "%s'%s%s%s'", i ? " " : "", kinds->pid ? "@pid " : "",
                               kinds->file ? "@file" : "", kinds->command ? "@command" : "");
    }
    g_string_append(out, ")\n");
}

void bash_completion_write(const GPtrArray *helps, GString *out)
{
    g_string_append(out, "    commands='");
    for (guint i = 0; i < helps->len; i++)
        g_string_append_printf(out, "%s ", ((struct help *)helps->pdata[i])->command->name);
    g_string_append(out, "'\n    case $1 in\n");
    for (guint i = 0; i < helps->len; i++) {
        const struct help *help = helps->pdata[i];
        g_string_append_printf(out, "    %s)\n", help->command->name);
        put_options(out, help);
        put_operands(out, help);
        g_string_append(out, "        ;;\n");
    }
    g_string_append(out, "    esac\n");
}
