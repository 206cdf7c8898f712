/* Turns the agent's shared tables into a profile. It trusts nothing in them. */
#pragma once

#include "profile/profile.h"
#include "tables/retention.h"
#include "tables/source.h"

/* Fills in all but the process's identity and state, and the timeline. `retention` may be NULL. */
MUST_CHECK struct error *tables_to_profile(const struct table_source *source,
                                           const struct retention *retention,
                                           struct process_profile **profile);
/* A profile with only that row and that native tally, and no counts. Either may be 0. */
MUST_CHECK struct error *tables_to_origin(const struct table_source *source, uint32_t row,
                                          uint32_t tally, struct process_profile **profile);
/* A profile with only these stacks. Each of the agent's nodes, or 0, becomes the profile's. */
MUST_CHECK struct error *tables_name_stacks(const struct table_source *source, uint32_t *stacks,
                                            size_t count, struct process_profile **profile);
/* Gives a row for each of the table's, at the same index, with no stack and nothing retained. */
MUST_CHECK struct error *tables_name_rows(const struct table_source *source,
                                          struct process_profile **profile);
/* About the most memory that a checkpoint or a report by site takes to read these tables. */
uint64_t tables_memory_to_read(const struct agent_shared *header);
/* About the most that their checkpoint's file takes, which on a tmpfs is memory too. */
uint64_t tables_file_size(const struct agent_shared *header);
