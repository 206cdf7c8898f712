#include "writers.h"

/* One line of roff. What the help puts in backticks is bold. */
static void put_text(GString *out, const char *text)
{
    bool bold = false;
    if (*text == '.' || *text == '\'')
        g_string_append(out, "\\&");
    for (; *text; text++) {
        if (*text == '`')
            g_string_append(out, (bold = !bold) ? "\\fB" : "\\fR");
        else if (*text == '\\')
            g_string_append(out, "\\e");
        else if (*text == '-')
            g_string_append(out, "\\-");
        else
            g_string_append_c(out, *text);
    }
    g_string_append_c(out, '\n');
}

static void put_bold(GString *out, const char *text)
{
    g_autofree char *quoted = g_strdup_printf("`%s`", text);
    put_text(out, quoted);
}

static void put_block(GString *out, const struct help_block *block)
{
    if (block->term) {
        g_string_append(out, ".TP\n");
        put_bold(out, block->term);
    } else {
        g_string_append(out, block->kind == BLOCK_VERBATIM ? ".PP\n.EX\n" : ".PP\n");
    }
    put_text(out, block->text->str);
    if (block->kind == BLOCK_VERBATIM)
        g_string_append(out, ".EE\n");
}

void man_page_write(const GPtrArray *helps, GString *out)
{
    for (guint i = 0; i < helps->len; i++) {
        const struct help *help = helps->pdata[i];
        const struct command *command = help->command;
        g_string_append_printf(out, ".SS %s\n", command->name);
        g_autofree char *usage = g_strdup_printf("memprof %s %s", command->name, command->usage);
        put_bold(out, g_strdelimit(usage, "\n", ' '));
        for (guint j = 0; j < help->blocks->len; j++)
            put_block(out, help->blocks->pdata[j]);
    }
}
