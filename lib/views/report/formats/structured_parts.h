/* The parts of the YAML and JSON report that other documents share with it. */
#pragma once

#include "render/document.h"
#include "views/report/formats.h"

/* `process`, `recording`, `objects` and `processes`. */
void emit_summary(struct emitter *emitter, const struct profile *profile);

/* One of `counts` under its key, or null if `known` lacks it. */
void emit_measure(struct emitter *emitter, enum report_sort measure, const uint64_t *counts,
                  const bool *known);
/* Every figure, with null for those that `known` lacks. */
void emit_counts(struct emitter *emitter, const uint64_t *counts, const bool *known);
/* Whichever of `file`, `gem`, `line` and `class` it has. */
void emit_group_names(struct emitter *emitter, const struct group *group, enum report_grouping by);
/* `frames`. */
void emit_frames(struct emitter *emitter, const struct stack *innermost);
