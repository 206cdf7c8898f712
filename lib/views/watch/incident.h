/* An incident of `memprof watch`: its page, and incident.json. */
#pragma once

#include <stdio.h>

#include "heap/leaks.h"
#include "profile/profile.h"

enum incident_reason {
    INCIDENT_GROWTH,
    INCIDENT_THRESHOLD,
    INCIDENT_SPIKE,
    INCIDENT_DEATH,
    INCIDENT_REASON_COUNT,
};
extern const char *const incident_reason_names[INCIDENT_REASON_COUNT];

/* A figure that is not known, or does not go with the reason, is 0. */
struct incident {
    enum incident_reason reason;
    uint64_t at;           /* since the Unix epoch, as is `analysed_at` */
    const char *container; /* a short id, or NULL */
    uint64_t rss_bytes;    /* at the top of a spike, and else at the last reading */
    uint64_t rss_before;   /* the spike, or else when the watch began */
    uint64_t limit_bytes;  /* of its control group */
    uint64_t room_bytes;   /* under that limit */
    uint32_t exit_status;
    bool was_short_of_memory; /* when it was last seen */

    const struct profile *profile;
    const struct leaks *leaks;      /* the latest analysis, or NULL */
    const GPtrArray *leak_warnings; /* char * */
    uint64_t analysed_at;
};

static inline const struct process_profile *incident_process(const struct incident *incident)
{
    return incident->profile->processes->pdata[0];
}

/* What happened and its likely cause, after the name of the process. The caller frees it. */
char *incident_summary(const struct incident *incident);
/* The caller flushes `out` and checks it for write errors. */
MUST_CHECK struct error *incident_write_page(const struct incident *incident, FILE *out);
MUST_CHECK struct error *incident_write_json(const struct incident *incident, FILE *out);
