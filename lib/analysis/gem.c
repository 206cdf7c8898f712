#include "analysis/gem.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define DIGITS "0123456789"

static bool is(const char *part, const char *word)
{
    return strcmp(part, word) == 0;
}

/* Digits and then a dot, as in "3.1.0" or "7.1.0.rc1-java". */
static bool starts_with_version(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    return digits > 0 && text[digits] == '.';
}

static bool is_platform(const char *part)
{
    return strstr(part, "-linux") != NULL;
}

/* NAME-VERSION[-PLATFORM]. A name may have numbers of its own, as "http-2-1.0.1" does. */
static char *name_before_version(const char *part)
{
    for (const char *dash = strchr(part, '-'); dash; dash = strchr(dash + 1, '-')) {
        if (dash > part && starts_with_version(dash + 1))
            return g_strndup(part, (size_t)(dash - part));
    }
    return NULL;
}

/* NAME-SUFFIX, where the suffix has at least `shortest` characters, all from `alphabet`. */
static char *name_before_suffix(const char *part, const char *alphabet, size_t shortest)
{
    const char *dash = strrchr(part, '-');
    if (!dash || dash == part)
        return NULL;
    size_t length = strspn(dash + 1, alphabet);
    return length >= shortest && !dash[1 + length] ? g_strndup(part, (size_t)(dash - part)) : NULL;
}

/* gems/NAME-VERSION/ or bundler/gems/NAME-SHA/. The last wins: RVM has gems/ruby-3.1.0/gems/. */
static char *installed_gem(char **parts, size_t count, size_t *root)
{
    for (size_t i = count; i >= 3; i--) {
        const char *folder = parts[i - 2];
        if (!is(parts[i - 3], "gems"))
            continue;
        char *name = NULL;
        if (i >= 4 && is(parts[i - 4], "bundler"))
            name = name_before_suffix(folder, DIGITS "abcdef", 7);
        if (!name)
            name = name_before_version(folder);
        if (!name)
            name = name_before_suffix(folder, DIGITS, 1);
        *root = i - 2;
        if (name)
            return name;
    }
    return NULL;
}

/* A gem's specification and its compiled extensions lie beside the folder of gems, not in it. */
static char *gem_beside_gems(char **parts, size_t count, size_t *root)
{
    bool in_gem_home = false;
    for (size_t i = 1; i < count; i++) {
        char *name = in_gem_home ? name_before_version(parts[i]) : NULL;
        *root = i;
        if (name)
            return name;
        in_gem_home = in_gem_home || is(parts[i], "rubygems-integration") ||
                      (starts_with_version(parts[i - 1]) &&
                       (is(parts[i], "specifications") || is(parts[i], "extensions")));
    }
    return NULL;
}

/* vendor_ruby/[VERSION/][PLATFORM/]NAME, where NAME is a folder or a file. */
static char *vendored_library(char **parts, size_t count, size_t *root)
{
    for (size_t i = 0; i + 1 < count; i++) {
        if (!is(parts[i], "vendor_ruby") && !is(parts[i], "site_ruby"))
            continue;
        *root = i;
        size_t at = i + 1;
        if (at + 1 < count && starts_with_version(parts[at]))
            at++;
        if (at + 1 < count && is_platform(parts[at]))
            at++;
        size_t length = strcspn(parts[at], ".");
        return length > 0 ? g_strndup(parts[at], length) : NULL;
    }
    return NULL;
}

/* lib/ruby/VERSION/ or lib/PLATFORM/ruby/VERSION/ */
static bool is_standard_library(char **parts, size_t count, size_t *root)
{
    for (size_t i = 1; i + 2 < count; i++) {
        const char *above = parts[i - 1];
        *root = i;
        if (is(parts[i], "ruby") && starts_with_version(parts[i + 1]) &&
            (is(above, "lib") || is(above, "lib64") || is_platform(above)))
            return true;
    }
    return false;
}

/* Gives NULL for the application. Otherwise `start` is where the library's own path begins. */
static char *find_library(const char *path, const char **start)
{
    *start = path;
    if (g_str_has_prefix(path, "<internal:"))
        return g_strdup(GEM_STDLIB);

    g_auto(GStrv) parts = g_strsplit_set(path, "/", -1);
    size_t count = g_strv_length(parts);
    size_t root = 0;
    char *name = installed_gem(parts, count, &root);
    if (!name)
        name = gem_beside_gems(parts, count, &root);
    if (!name)
        name = vendored_library(parts, count, &root);
    if (!name && is_standard_library(parts, count, &root))
        name = g_strdup(GEM_STDLIB);
    for (size_t i = 0; name && i < root; i++)
        *start += strlen(parts[i]) + 1;
    return name;
}

char *gem_of_path(const char *path)
{
    const char *start;
    char *name = find_library(path, &start);
    return name ? name : g_strdup(GEM_APP);
}

const char *path_shortened(const char *path)
{
    const char *start;
    g_free(find_library(path, &start));
    return start;
}
