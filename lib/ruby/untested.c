#include "ruby/untested.h"

#include "ruby/versions.h"

static bool is_allowed;
static void (*pending_warning)(const char *sentence);

void ruby_allow_untested(void (*warn)(const char *sentence))
{
    is_allowed = true;
    pending_warning = warn;
}

static char *describe(const char *version)
{
    if (!version_series(version))
        return g_strdup("a Ruby of unknown version");
    return g_strdup_printf(
        "Ruby %s, which is newer than any that this memprof was tested on (%d.%d)", version,
        NEWEST_SERIES / 100, NEWEST_SERIES % 100);
}

static char *warning_for(const char *ruby)
{
    return g_strdup_printf(
        "this is %s. Missing: class names and C methods in stacks, Ruby frames in --native and the "
        "malloc tracer, and the time in GC. Unchecked: retained counts, and in a snapshot the "
        "lengths, names and sites of objects, and whether all are reached",
        ruby);
}

struct error *ruby_check_tested(const struct ruby_vm *vm)
{
    if (version_is_tested(vm->series))
        return NULL;
    g_autofree char *ruby = describe(vm->version);
    if (!is_allowed)
        return error_create(
            "process %d runs %s, so memprof could misread or crash it; upgrade "
            "memprof, or pass --untested-ruby to use only what can be checked at run time",
            vm->process->pid, ruby);
    if (pending_warning) {
        g_autofree char *warning = warning_for(ruby);
        pending_warning(warning);
        pending_warning = NULL;
    }
    return NULL;
}
