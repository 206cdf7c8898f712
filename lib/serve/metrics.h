/* /metrics, in Prometheus's text format. */
#pragma once

#include "serve/series.h"

/* `now` is since boot. The caller frees the text. */
char *metrics_text(const struct served_state *state, struct series_table *table, uint64_t now);
