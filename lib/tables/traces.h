/* The tracers' part of the shared tables. Like the rest, it is copied and never trusted. */
#pragma once

#include "tables/source.h"
#include "tracers/tracers.h"

/* With `traced`, which may be NULL, the figures that are read from outside are as of now. */
MUST_CHECK struct error *trace_tables_dump(const struct table_source *source,
                                           const struct traced *traced, struct traces *traces);
/* Keeps those figures in the tables, for when the gate has closed or the process is gone. */
MUST_CHECK struct error *trace_tables_stop(const struct table_source *source,
                                           const struct traced *traced);
MUST_CHECK struct error *trace_tables_reset(const struct table_source *source,
                                            const struct traced *traced);
