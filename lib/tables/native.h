/* The part of the tables that --native fills. It is copied, and like the rest never trusted. */
#pragma once

#include "tables/names.h"
#include "tables/source.h"

struct native_copy {
    struct native_header header;
    GArray *tallies; /* struct native_tally, by index; empty without --native */
    GArray *modules; /* struct native_module */
};

void native_copy_clear(struct native_copy *copy);
/* Tallies refer to the agent's stacks, and those to modules, so copy in that order. */
MUST_CHECK struct error *native_copy_tallies(const struct table_source *source,
                                             struct native_copy *copy);
MUST_CHECK struct error *native_copy_modules(const struct table_source *source,
                                             struct native_copy *copy);

/* Call this before any stack is converted. */
void native_convert_modules(const struct native_copy *copy, const struct agent_window *window,
                            struct process_profile *profile);
void native_convert_tallies(const struct native_copy *copy, const struct agent_window *window,
                            struct table_names *names);
