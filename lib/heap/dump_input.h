/* The bytes of a dump, from a file, a pipe or the standard input: plain, gzip, zstd or xz. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/scope.h"

struct dump_input {
    const char *name;  /* for messages */
    uint64_t size;     /* of the file; 0 for a pipe */
    uint64_t consumed; /* of those bytes */
    bool is_cut;       /* it ended inside a compressed stream */

    struct decoder *decoder; /* private */
};

/* The path "-" is the standard input. */
MUST_CHECK struct error *dump_input_open(const char *path, struct dump_input **input);
void dump_input_destroy(struct dump_input *input);
DEFINE_SCOPED(dump_input)

/* Fills the buffer, so `*length` is less than `size` only at the end. */
MUST_CHECK struct error *dump_input_read(struct dump_input *input, void *buffer, size_t size,
                                         size_t *length);
