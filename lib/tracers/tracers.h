/* All the tracers together. Sets of them are enum tracer_bits. */
#pragma once

#include "tracers/tracer.h"

#define DEFAULT_TRACERS (TRACER_GC | TRACER_RESOURCES)

/* `list` is as for --trace. */
MUST_CHECK struct error *tracers_parse(const char *list, uint32_t *tracers);

/* These do the same as in struct tracer, for each that is on. */
struct tracing tracers_start(const struct ruby_vm *vm, uint32_t tracers);
void tracers_stop(const struct traced *traced, struct trace_readings *readings);
/* Does tracers_stop() first. */
void tracers_reset(const struct traced *traced, struct trace_readings *readings);
void tracers_dump(const struct trace_data *data, struct traces *traces);
