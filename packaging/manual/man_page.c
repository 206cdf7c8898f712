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

static void put_option(GString *out, const struct command_option *option)
{
    g_autofree char *synopsis = option_synopsis(option);
    g_autofree char *description = option_description(option);
    g_string_append(out, ".TP\n");
    put_bold(out, synopsis);
    put_text(out, description);
}

void man_page_write(const GPtrArray *listed, GString *out)
{
    for (guint i = 0; i < listed->len; i++) {
        const struct command *command = listed->pdata[i];
        g_string_append_printf(out, ".SS %s\n", command->name);
        g_autofree char *usage = g_strdup_printf("memprof %s %s", command->name, command->usage);
        put_bold(out, usage);
        g_string_append(out, ".PP\n");
        put_text(out, command->description);
        g_autoptr(GPtrArray) options = command_options(command);
        for (guint j = 0; j < options->len; j++)
            put_option(out, options->pdata[j]);
    }
}
