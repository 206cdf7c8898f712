/* Copies names and stacks from the agent's tables into a profile, each once and only if used. */
#pragma once

#include "profile/profile.h"
#include "tables/page_cache.h"

#define RECENT_NAME_BITS 14

/* Caches the profile's name for a text or a class. A full map would be larger than the names. */
struct recent_name {
    uint32_t code;
    uint32_t name;
};

struct table_names {
    const struct table_source *source;
    struct agent_geometry geometry;
    uint32_t units[TABLE_COUNT];
    struct table_cache *cache;
    struct process_profile *profile;
    int series;
    bool damaged; /* stays set once an index or a length makes no sense, or a read fails */

    uint64_t name_bytes;
    struct recent_name recent[1U << RECENT_NAME_BITS];
    GHashTable *c_frames; /* by the agent's frame and the caller */
    uint32_t *frames;
    uint32_t *nodes;
    uint32_t lost_stack;
    uint32_t empty_stack;
};

/* `header` must have been read after all that will be converted, and its `used` be in range. */
struct table_names *table_names_create(const struct table_source *source,
                                       const struct agent_shared *header,
                                       struct process_profile *profile);
void table_names_destroy(struct table_names *names);
DEFINE_SCOPED(table_names)

/* The profile's node for one of the agent's, or for STACK_LOST or STACK_EMPTY. */
uint32_t table_names_stack(struct table_names *names, uint32_t innermost);
/* Gives the profile's indexes to a row that has the agent's, with its site as the `file`. */
void table_names_convert_row(struct table_names *names, struct profile_row *row);
