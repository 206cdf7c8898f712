/*
 * The interned tables. Records are only ever added, without a lock; two Ractors may add the same
 * one twice, which the host merges. Each function returns 0 when there is no room.
 */
#pragma once

#include "agent/core/agent.h"

static inline struct agent_row *row_at(uint32_t index)
{
    return (struct agent_row *)GEOMETRY.tables[TABLE_ROWS].records + index;
}

static inline struct row_sums *sums_at(uint32_t row)
{
    return (struct row_sums *)GEOMETRY.row_sums + row;
}

static inline struct agent_frame *frame_at(uint32_t index)
{
    return (struct agent_frame *)GEOMETRY.tables[TABLE_FRAMES].records + index;
}

static inline struct agent_node *node_at(uint32_t index)
{
    return (struct agent_node *)GEOMETRY.tables[TABLE_NODES].records + index;
}

uint32_t intern_text(const char *text);
uint32_t intern_frame(const struct agent_frame *frame);
uint32_t intern_node(uint32_t parent, uint32_t frame);
uint32_t intern_row(const struct agent_row *row);
uint32_t intern_row_with_stack(uint32_t plain_row, uint32_t stack, bool is_thinned);
/* The exact row with the site, class and lane of `like`. `stack` is 0 where none are taken. */
uint32_t intern_exact_row(struct agent_row like, uint32_t stack);

/* The row with the site and class of `plain_row`, and this stack. */
static inline uint32_t row_with_stack(uint32_t plain_row, uint32_t stack, bool is_thinned)
{
    uint32_t first = stack < STACK_EMPTY ? ATOMIC_LOAD(node_at(stack)->first_row) : 0;
    if (LIKELY(first < GEOMETRY.tables[TABLE_ROWS].capacity &&
               row_at(first)->without_stack == plain_row &&
               row_at(first)->is_thinned == is_thinned))
        return first;
    return intern_row_with_stack(plain_row, stack, is_thinned);
}

static ALWAYS_INLINE uint32_t row_with_stack_or_plain(uint32_t plain_row, uint32_t stack,
                                                      bool is_thinned)
{
    uint32_t row = row_with_stack(plain_row, stack, is_thinned);
    if (UNLIKELY(!row))
        row = intern_row_with_stack(plain_row, STACK_LOST, is_thinned);
    return row ? row : plain_row;
}

/* Allocates `count` units, which `used` counts. Returns the first one's index, or 0 if full. */
uint32_t take_units(uint32_t *used, uint32_t count, uint32_t capacity);

/* Stacks stop growing first and then sites, so that known sites still get their retained counts. */
enum priority {
    PRIORITY_STACK,
    PRIORITY_EXACT,
    PRIORITY_SHADOW,
    PRIORITY_RESERVED, /* has its own share of --max-memory, so only a lack of room stops it */
};

/* The same as take_units(), and charges them to the budget. */
uint32_t take_budgeted(uint32_t *used, uint32_t count, uint32_t capacity, uint32_t unit_size,
                       enum priority priority);

/* Whether the host has raised the limit since a table last could not grow. */
static inline bool budget_was_raised(void)
{
    return shared()->budget.limit >= shared()->budget.refused_at + TEXT_MAX_LENGTH;
}
