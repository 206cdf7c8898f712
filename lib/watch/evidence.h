/*
 * Which results of an analysis are worth waking somebody for. A process that is warming up always
 * has a few caches that grow, so a holder must explain a good part of the growth, or be seen twice.
 */
#pragma once

#include "heap/leaks.h"

/* Both have keys (char *), which are the same for a leak in every worker and after a restart. */
struct evidence {
    GPtrArray *leaks;
    GPtrArray *suspects;
};

/*
 * `rss_rate` is in bytes a second. `leaks` and `earlier_suspects` may be NULL. A finding
 * is told from those of other programs by `family`.
 */
struct evidence evidence_weigh(const struct leaks *leaks, uint64_t rss_rate, uint32_t family,
                               GPtrArray *earlier_suspects);
/* The caller frees these. */
char *evidence_key_of_holder(const struct leak *leak);
char *evidence_key_of_finding(const struct leak_finding *finding, uint32_t family);
