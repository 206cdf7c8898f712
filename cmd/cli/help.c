#include "cli/help.h"

#include "cli/option_table.h"
#include "render/terminal.h"

#define HELP_WIDTH 88
#define SYNOPSIS_WIDTH 18

char *option_synopsis(const struct command_option *option)
{
    GString *text = g_string_new(NULL);
    if (option->letter)
        g_string_append_printf(text, "-%c, ", option->letter);
    g_string_append_printf(text, "--%s", option->name);
    if (option->value)
        g_string_append_printf(text, " %s", option->value);
    return g_string_free(text, FALSE);
}

char *option_description(const struct command_option *option)
{
    const char *const *choices = option_choices(option);
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; choices[i]; i++) {
        if (i == 0)
            g_string_append_printf(list, "%s (default)", choices[i]);
        else
            g_string_append_printf(list, "%s%s", choices[i + 1] ? ", " : " or ", choices[i]);
    }
    GString *text = g_string_new(option->help);
    g_string_replace(text, "{choices}", list->str, 1);
    return g_string_free(text, FALSE);
}

void help_print(const struct command *command)
{
    int width = terminal_of(stdout).width;
    struct terminal page = {.out = stdout, .width = width ? MIN(width, HELP_WIDTH) : HELP_WIDTH};
    printf("Usage: memprof %s %s\n\n", command->name, command->usage);
    terminal_line(&page, NULL, STYLE_PLAIN, "%s", command->description);
    putchar('\n');
    g_autoptr(GPtrArray) options = command_options(command);
    for (guint i = 0; i < options->len; i++) {
        g_autofree char *synopsis = option_synopsis(options->pdata[i]);
        g_autofree char *description = option_description(options->pdata[i]);
        bool fits = text_width(synopsis) <= SYNOPSIS_WIDTH;
        if (!fits)
            printf("  %s\n", synopsis);
        g_autofree char *lead = g_strdup_printf("  %-*s  ", SYNOPSIS_WIDTH, fits ? synopsis : "");
        terminal_line(&page, lead, STYLE_PLAIN, "%s", description);
    }
}
