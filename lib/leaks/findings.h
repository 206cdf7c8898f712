/* Explains the growth of a process that no holder explains. */
#pragma once

#include "leaks/store_log.h"
#include "snapshot/snapshot.h"

struct growth_log;

/*
 * The tables of `stores` have native samples unless the recording is somebody else's. `first` is
 * NULL if no snapshot fits. Both live as long as the log.
 */
struct growth_log *growth_log_create(struct process *process, const struct store_log *stores,
                                     const struct snapshot *first);
void growth_log_destroy(struct growth_log *log);
DEFINE_SCOPED(growth_log)

/* Called a few times a second during the wait. */
void growth_log_poll(struct growth_log *log);
/*
 * Adds the findings, and the native bytes that go with each row, to `leaks`, whose rows have their
 * trends and stores. It is called for each snapshot after the first, in order. `latest` is NULL if
 * the process died before there was one.
 */
void growth_explain(struct growth_log *log, const struct snapshot *latest, struct leaks *leaks);
/* Adds a finding if the process grew much after the last growth_explain(), and then died. */
void growth_explain_end(struct growth_log *log, struct leaks *leaks);
