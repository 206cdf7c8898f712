/* What the parts of a watch share. */
#pragma once

#include "views/watch/incident.h"
#include "watch/watch.h"

struct watch {
    const struct watch_options *options;
    GPtrArray *targets;                        /* struct target * */
    uint64_t incidents[INCIDENT_REASON_COUNT]; /* written so far */
    uint64_t spikes_paid_until;                /* which limits the rate of their incidents */
};

G_GNUC_PRINTF(2, 3) void watch_event(const struct watch *watch, const char *format, ...);
/* The same, after "process 4242 (puma: cluster worker 0) ". */
G_GNUC_PRINTF(4, 5)
void watch_event_of(const struct watch *watch, pid_t pid, const char *title, const char *format,
                    ...);
