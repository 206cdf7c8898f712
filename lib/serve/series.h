/*
 * Gives processes and holders their labels, so that Prometheus stores a bounded number of series.
 * No label has a pid. A new worker takes the labels of one that has ended, and labels that nothing
 * has had for an hour make room for others.
 */
#pragma once

#include "serve/server.h"

#define MAX_NAMED_PROCESSES 512 /* as many again can be labelled OTHER_NAME */
#define MAX_NAMED_HOLDERS 8     /* of one process */
#define OTHER_NAME "(other)"

struct series;
struct series_table;

struct series_table *series_table_create(void);
void series_table_destroy(struct series_table *table);
DEFINE_SCOPED(series_table)

/*
 * Gives a struct series * for each struct served_process, or NULL where there is no room. They last
 * until the next call. `now` is since boot.
 */
GPtrArray *series_assign(struct series_table *table, const GArray *processes, uint64_t now);
/* As in `process="puma: cluster worker N",slot="0"`. */
const char *series_labels(const struct series *series);
/* The value of the label `holder`, escaped. It lasts until the next series_assign(). */
const char *series_holder(struct series *series, const char *holder);
