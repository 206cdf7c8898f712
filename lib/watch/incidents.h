/* Writes a target's incidents in a child process, and tries again after a failure. */
#pragma once

#include "watch/target.h"

/* Makes one due, with the target's present figures. Takes `keys`, as in folder.h, or NULL. */
void incidents_add(struct target *target, enum incident_reason reason, GPtrArray *keys);
/* For the spike that has just ended. Unless it is the target's highest, their rate is limited. */
void incidents_add_spike(struct watch *watch, struct target *target, bool is_record);
bool incidents_are_due(const struct target *target);
void incidents_write_due(struct watch *watch, struct target *target);
