/* Recognises the implementations of Ruby that are not CRuby, so as to refuse them by name. */
#pragma once

#include "process/modules.h"

/* TruffleRuby's libraries imitate CRuby's exports, so ask this before looking for those. */
bool is_native_truffleruby(const GArray *modules);
/* "JRuby", "TruffleRuby" or NULL. CRuby can load a JVM too, so ask this only if there is none. */
const char *ruby_on_jvm(const struct process *process, const GArray *modules);
MUST_CHECK struct error *implementation_error(const struct process *process, const char *name);
