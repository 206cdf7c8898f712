/*
 * A gzipped pprof profile, written piece by piece: protocol buffers that follow one another read as
 * one, with their lists joined. Each function that returns an id writes the thing when it is new.
 */
#pragma once

#include <stdio.h>

#include "analysis/catalog.h"
#include "pprof.pb-c.h"

struct pprof_stream;

/* Ruby's frames belong to a mapping named `program`. With no `out` it only counts bytes. */
struct pprof_stream *pprof_stream_create(struct catalog *catalog, const char *program, FILE *out);
/*
 * Destroys it, and gives its size before compression. A failed write is left for the caller to find
 * with ferror().
 */
MUST_CHECK struct error *pprof_stream_finish(struct pprof_stream *stream, uint64_t *size);

void pprof_put(struct pprof_stream *stream, const Pprof__Profile *piece);
void pprof_put_sample(struct pprof_stream *stream, Pprof__Sample *sample);
uint32_t pprof_name(struct pprof_stream *stream, const struct name *name);
uint32_t pprof_text(struct pprof_stream *stream, const char *text);

struct pprof_place {
    const struct name *function;
    const struct name *file; /* or NULL */
    int32_t line;
    const struct name *module; /* NULL for Ruby code */
    uint64_t address;          /* or 0 */
};

uint32_t pprof_location(struct pprof_stream *stream, const struct pprof_place *place);
