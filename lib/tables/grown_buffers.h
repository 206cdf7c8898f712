/*
 * An object from before the recording has no row, but a buffer that it has grown since has one:
 * that of the line which appended to it. A buffer can also pass to an owner from another line. The
 * agent follows each large buffer, so a census can find its row.
 */
#pragma once

#include "process/process.h"
#include "tables/source.h"

struct grown_buffer {
    uint32_t row;
    uint64_t bytes;
};

struct grown_buffers;

/* `source` is in the process's memory. NULL if the agent follows no large buffer. */
struct grown_buffers *grown_buffers_read(const struct process *process,
                                         const struct table_source *source);
void grown_buffers_destroy(struct grown_buffers *buffers);
DEFINE_SCOPED(grown_buffers)

/* The followed buffer at that address, or NULL. */
const struct grown_buffer *grown_buffers_find(const struct grown_buffers *buffers,
                                              uint64_t address);
