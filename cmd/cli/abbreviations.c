#include "cli/abbreviations.h"

#include <glib.h>

#define RECORDING                                                                                  \
    "sample stacks duration children max-memory output ignore-seccomp trace native "               \
    "native-interval"

/* The options of version 0.1. New options do not belong here. */
static const struct {
    const char *command;
    const char *options;
} first_release[] = {
    {"attach", "help " RECORDING},
    {"detach", "help output ignore-seccomp"},
    {"diff", "help format by sort top moved output"},
    {"dump", "help output new strings ignore-seccomp"},
    {"inspect", "help format"},
    {"leaks", "help duration format top all strings max-memory output ignore-seccomp"},
    {"list", "help format"},
    {"maps", "help format protections arenas regions modules"},
    {"merge", "help output"},
    {"report", "help format by sort top native interpreter-frames gc ignore-seccomp output"},
    {"reset", "help"},
    {"run", "help " RECORDING},
    {"top", "help by sort interval sample stacks children max-memory output ignore-seccomp"},
    {"why", "help format top strings output ignore-seccomp"},
};

static char *only_completion(const char *options, const char *word)
{
    g_auto(GStrv) names = g_strsplit(options, " ", -1);
    const char *found = NULL;
    for (char **name = names; *name; name++) {
        if (!g_str_has_prefix(*name, word))
            continue;
        if (found)
            return NULL;
        found = *name;
    }
    return g_strdup(found);
}

char *abbreviation_in_first_release(const char *command, const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(first_release); i++) {
        if (g_str_equal(first_release[i].command, command))
            return only_completion(first_release[i].options, word);
    }
    return NULL;
}
