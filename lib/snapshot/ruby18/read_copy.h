#pragma once

#include "snapshot/run_walker.h"

/* As walk_copy(), for Ruby 1.8. */
MUST_CHECK struct error *ruby18_walk_copy(struct copy *copy, const struct safe_point *point,
                                          const struct walk_request *request,
                                          struct snapshot *snapshot);
