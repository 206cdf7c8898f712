#include "analysis/boot_frames.h"

#include <string.h>

bool is_top_level(const char *method)
{
    return g_str_equal(method, "<main>") || g_str_equal(method, "<top (required)>");
}

static bool is_launcher_path(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *folder_path = g_path_get_dirname(path);
    g_autofree char *folder = g_path_get_basename(folder_path);
    bool in_bin = g_str_equal(folder, "bin") || g_str_equal(folder, "sbin");
    return g_str_equal(path, "-e") || (in_bin && !g_str_has_suffix(name, ".rb"));
}

bool loads_code(const char *method)
{
    static const char *const loaders[] = {"load", "require", "require_relative", NULL};
    const char *separator = strpbrk(method, "#.");
    /* A stack without C methods goes straight on to the file that was loaded. */
    return g_strv_contains(loaders, separator ? separator + 1 : method) ||
           g_str_equal(method, "<top (required)>");
}

bool launcher_hands_over(const struct frame *caller, const struct frame *callee)
{
    return is_top_level(caller->method->bytes) && loads_code(callee->method->bytes) &&
           is_launcher_path(caller->file->bytes);
}
