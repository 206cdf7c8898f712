/* Copies names and stacks from the agent's tables into a profile, each once and only if used. */
#pragma once

#include "agent/abi.h"
#include "profile/profile.h"

struct table_copy {
    uint8_t *records;
    uint32_t units;
};

struct table_names {
    const struct table_copy *tables; /* by enum table_id */
    struct process_profile *profile;
    int series;
    bool damaged; /* stays set once an index or a length makes no sense */

    uint64_t name_bytes;
    GHashTable *texts;
    GHashTable *classes;
    GHashTable *frames;
    uint32_t *nodes;
    uint32_t lost_stack;
    uint32_t empty_stack;
};

struct table_names *table_names_create(const struct table_copy *tables,
                                       struct process_profile *profile);
void table_names_destroy(struct table_names *names);
DEFINE_SCOPED(table_names)

/* The profile's node for one of the agent's, or for STACK_LOST or STACK_EMPTY. */
uint32_t table_names_stack(struct table_names *names, uint32_t innermost);
/* The row with the profile's indexes, and no counts. */
struct profile_row table_names_row(struct table_names *names, const struct agent_row *row);
