#include "debuginfo/demangle.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

/* Otherwise libiberty declares a basename() of its own. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

char *demangle(const char *symbol)
{
    g_autofree char *unversioned = g_strndup(symbol, strcspn(symbol, "@"));
    /* Rust's older scheme is valid C++ too, so it is tried first. */
    char *demangled = rust_demangle(unversioned, DMGL_NO_OPTS);
    g_autofree char *plain = g_strndup(symbol, strcspn(symbol, ".@"));
    if (!demangled)
        demangled = cplus_demangle_v3(plain, DMGL_PARAMS | DMGL_ANSI);
    if (demangled) {
        char *name = g_strdup(demangled);
        free(demangled);
        return name;
    }

    static const char *const suffixes[] = {".cold",  ".part.",     ".isra.",     ".constprop.",
                                           ".llvm.", ".lto_priv.", ".localalias"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        char *suffix = strstr(unversioned, suffixes[i]);
        if (suffix && suffix != unversioned)
            *suffix = '\0';
    }
    return g_strdup(*unversioned ? unversioned : symbol);
}
