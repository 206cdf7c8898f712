#pragma once

#include "inject/plan.h"

/*
 * Where Yama lets a process be traced only by its ancestors, has it admit its whole user, as
 * `memprof allow` does. The keeper and any later command need that.
 */
MUST_CHECK struct error *inject_ptracer(const struct plan *plan, bool ignore_seccomp);
