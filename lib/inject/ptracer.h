#pragma once

#include "inject/plan.h"

/*
 * Where Yama lets a process be traced only by its ancestors, has it name this one as its tracer.
 * That admits this one's descendants too, such as a keeper.
 */
MUST_CHECK struct error *inject_ptracer(const struct plan *plan, bool ignore_seccomp);
