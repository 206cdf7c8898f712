/* Says what a tracer could not see and why, from what was found in the process. */
#pragma once

#include "tracers/tracer.h"

/* Adds to the readings' `blind_spots` those that show from outside. */
void blind_spots_look(const struct traced *traced, struct trace_readings *readings);
/* Adds the remarks on a tracer that has dumped its tables. */
void blind_spots_explain(const struct tracer *tracer, const struct trace_data *data,
                         struct traces *traces);
