/* The shared part of the tables: the keeper's memfd, or the same bytes in the target's memory. */
#pragma once

#include "abi/agent.h"
#include "base/error.h"

struct table_source {
    int fd;
    uint64_t offset;
    uint64_t max_memory;
    uint64_t id;
};

MUST_CHECK struct error *tables_damaged_error(void);
/* Where each table is in `fd`. */
struct agent_geometry tables_geometry(const struct table_source *source);
MUST_CHECK struct error *tables_read(const struct table_source *source, uint64_t at, void *buffer,
                                     size_t size);

MUST_CHECK struct error *tables_read_row(const struct table_source *source, uint32_t index,
                                         struct agent_row *row);
MUST_CHECK struct error *tables_read_header(const struct table_source *source,
                                            struct agent_shared *header);
/* Of the rows, stacks and names that are in use. */
uint64_t tables_shared_bytes(const struct agent_shared *header);
uint64_t tables_seen(const struct agent_shared *header);
