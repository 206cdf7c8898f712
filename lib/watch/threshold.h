/* The level of memory at which a process is analysed, which --snapshot-at sets. */
#pragma once

#include "watch/target.h"

/* True if the target is past it and `passed_at` is 0. Clears that when the target is well below. */
bool threshold_is_newly_passed(const struct watch_options *options, struct target *target);
