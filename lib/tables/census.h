/*
 * Counts the objects that are still alive, by reading the heap and the shadow from outside. The
 * target is not stopped, so the count is exact only while it is idle; otherwise each page is as it
 * was when it was read. A count that overlaps a compaction is made again.
 */
#pragma once

#include "abi/census.h"
#include "inject/area.h"
#include "tables/source.h"

/* A large buffer that is billed to the row which allocated it; see tables/grown_buffers.h. */
struct moved_buffer {
    uint32_t from; /* its owner's row, or 0 */
    uint32_t to;
    uint64_t bytes;
    bool survives;
};

struct census {
    uint32_t epoch;
    uint64_t taken_since_boot; /* UINT64_MAX stands for the end of the recording */
    bool after_gc;             /* it is from a snapshot, and has only what a full GC would keep */
    bool has_bytes;            /* otherwise the rows' bytes are only those of the slots */
    bool has_survivors;        /* otherwise there are none */
    uint64_t live_objects;
    uint32_t row_capacity;
    struct row_count *rows;  /* entry 0 counts the objects that were dropped */
    GArray *moved_buffers;   /* struct moved_buffer; NULL unless census_take() made it */
    char *newborn_class;     /* of Ruby 1.8's latest object, or NULL */
    uint64_t newborn_number; /* how many objects the hooks had seen with that one */
};

/* `census` may be NULL. */
static inline struct row_count census_row(const struct census *census, uint32_t index)
{
    return census && index < census->row_capacity ? census->rows[index] : (struct row_count){0};
}

static inline bool census_is_of(const struct census *census, const struct agent_window *window)
{
    return census->epoch == window->epoch && census->taken_since_boot >= window->started_since_boot;
}

/* NULL if the heap cannot be read, or the agent has not found it yet. */
struct census *census_take(const struct process *process, const struct area *area, uint32_t epoch);
/* The count that the agent made as the VM exited, or NULL. */
struct census *census_at_exit(const struct table_source *source);
/* A snapshot bills each buffer to its owner. This bills them as `model`, taken just before, does.
 */
void census_move_buffers_like(struct census *census, const struct census *model);
/* Sets the last two members. They are stale once the hooks have seen another object. */
void census_name_newborn(struct census *census, const struct process *process,
                         const struct area *area);
/* The row that the shadow has for one slot, or 0. */
uint32_t census_row_of(const struct process *process, const struct area *area, uint64_t slot);
void census_destroy(struct census *census);
DEFINE_SCOPED(census)
