/*
 * Streams one document as YAML or JSON, so that both always have the same keys. `key` is NULL for
 * the root and for items of a list. Strings may hold any bytes, and always read back as strings.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "render/report_format.h"

struct emitter;

/* `format` is FORMAT_YAML or FORMAT_JSON. */
struct emitter *emitter_create(enum report_format format, FILE *out);
/*
 * Ends the document, destroys the emitter and returns the first error that it met. A failed write
 * is left for the caller to find with ferror().
 */
MUST_CHECK struct error *emitter_finish(struct emitter *emitter);

void emit_map_begin(struct emitter *emitter, const char *key);
/* A map that YAML shows on one line. */
void emit_row_begin(struct emitter *emitter, const char *key);
void emit_map_end(struct emitter *emitter);
void emit_list_begin(struct emitter *emitter, const char *key);
void emit_list_end(struct emitter *emitter);

/* NULL gives null. */
void emit_string(struct emitter *emitter, const char *key, const char *value);
void emit_int(struct emitter *emitter, const char *key, int64_t value);
void emit_uint(struct emitter *emitter, const char *key, uint64_t value);
/* Rounds to `places`, and drops the zeros that end the fraction, except for the first. */
void emit_decimal(struct emitter *emitter, const char *key, double value, int places);
void emit_bool(struct emitter *emitter, const char *key, bool value);
void emit_null(struct emitter *emitter, const char *key);
/* JSON that the caller has written, for where there are millions of small values. */
void emit_verbatim(struct emitter *emitter, const char *key, const char *json);

/*
 * A list item that recurs, as a frame does in many stacks. `emit` must write one row, the same
 * whenever it is given the same `item`: its text is kept and copied, which is many times quicker.
 */
void emit_recurring_row(struct emitter *emitter, void (*emit)(struct emitter *, const void *),
                        const void *item);
