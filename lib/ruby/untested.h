/* Whether to go ahead on a Ruby that is newer than any that was tested, or of unknown version. */
#pragma once

#include "ruby/vm.h"

/* For the rest of this process. `warn`, unless NULL, is told once what is missing or unchecked. */
void ruby_allow_untested(void (*warn)(const char *sentence));
MUST_CHECK struct error *ruby_check_tested(const struct ruby_vm *vm);
