#include "ruby/implementations.h"

#include <string.h>

#define MAX_DESCRIPTORS 4096

static bool has_module(const GArray *modules, const char *prefix)
{
    for (guint i = 0; i < modules->len; i++) {
        const char *slash = strrchr(g_array_index(modules, struct module, i).path, '/');
        if (slash && g_str_has_prefix(slash + 1, prefix))
            return true;
    }
    return false;
}

bool is_native_truffleruby(const GArray *modules)
{
    return has_module(modules, "truffleruby") || has_module(modules, "libtruffleruby") ||
           has_module(modules, "librubyvm");
}

static const char *named_in_arguments(pid_t pid)
{
    g_auto(GStrv) arguments = process_arguments(pid);
    for (char **word = arguments; word && *word; word++) {
        if (strstr(*word, "org.truffleruby."))
            return "TruffleRuby";
        if (strstr(*word, "org.jruby.") || g_str_has_prefix(*word, "-Djruby."))
            return "JRuby";
    }
    return NULL;
}

/* An application server names neither in its arguments, but keeps their archives open. */
static const char *named_in_open_files(pid_t pid)
{
    g_autofree char *path = process_path(pid, "fd");
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    const char *entry;
    for (int i = 0; folder && i < MAX_DESCRIPTORS && (entry = g_dir_read_name(folder)); i++) {
        g_autofree char *link = g_build_filename(path, entry, NULL);
        g_autofree char *file = g_file_read_link(link, NULL);
        const char *name = file && g_str_has_suffix(file, ".jar") ? strrchr(file, '/') : NULL;
        if (name && g_str_has_prefix(name, "/truffleruby"))
            return "TruffleRuby";
        if (name && g_str_has_prefix(name, "/jruby"))
            return "JRuby";
    }
    return NULL;
}

const char *ruby_on_jvm(const struct process *process, const GArray *modules)
{
    /* The launcher's library is there before the JVM's is. */
    if (!has_module(modules, "libjvm.") && !has_module(modules, "libjli."))
        return NULL;
    const char *name = named_in_arguments(process->pid);
    return name ? name : named_in_open_files(process->pid);
}

struct error *implementation_error(const struct process *process, const char *name)
{
    return error_create("process %d runs %s, and memprof records only CRuby; use a profiler for "
                        "Java heaps, such as VisualVM",
                        process->pid, name);
}
