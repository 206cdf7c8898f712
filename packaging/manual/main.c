/*
 * A tool of the build: it writes the man page and the completions from the commands themselves.
 *
 *   write-manual man|bash|zsh TEMPLATE OUTPUT
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/scope.h"
#include "writers.h"

/* The line of a template that the generated part replaces. */
#define PLACEHOLDER "# COMMANDS\n"

static const struct {
    const char *name;
    void (*write)(const GPtrArray *listed, GString *out);
} writers[] = {
    {"man", man_page_write},
    {"bash", bash_completion_write},
    {"zsh", zsh_completion_write},
};

static struct error *fill_template(const char *template, const char *part, const char *output)
{
    g_autofree char *text = NULL;
    TRY(file_read(AT_FDCWD, template, &text, NULL));
    g_autoptr(GString) filled = g_string_new(text);
    g_string_replace(filled, "@VERSION@", MEMPROF_VERSION, 0);
    if (g_string_replace(filled, PLACEHOLDER, part, 1) != 1)
        return error_create("%s has no place for the commands", template);
    return file_replace(output, filled->str, filled->len);
}

static struct error *run(int count, char **arguments)
{
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    for (size_t i = 0; commands[i]; i++) {
        if (commands[i]->summary)
            g_ptr_array_add(listed, (void *)commands[i]);
    }
    for (size_t i = 0; count == 3 && i < G_N_ELEMENTS(writers); i++) {
        if (!g_str_equal(arguments[0], writers[i].name))
            continue;
        g_autoptr(GString) part = g_string_new(NULL);
        writers[i].write(listed, part);
        return fill_template(arguments[1], part->str, arguments[2]);
    }
    return error_create("it takes `man|bash|zsh TEMPLATE OUTPUT`");
}

int main(int argc, char **argv)
{
    SCOPED(error) error = run(argc - 1, argv + 1);
    if (error)
        fprintf(stderr, "write-manual: %s\n", error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
