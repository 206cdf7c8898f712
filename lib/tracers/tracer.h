/* The host's half of a tracer. docs/contributing/tracers.md says how to add one. */
#pragma once

#include "abi/agent.h"
#include "profile/trace_remarks.h"
#include "ruby/vm.h"

/* A process that is being recorded, as far as it can be read from outside. */
struct traced {
    const struct process *process;
    const struct pointer_path *gc_count;
    const struct tracing *tracing;
};

/* A copy of what the agent has counted since the last reset. */
struct trace_data {
    struct trace_header header;
    GArray *tallies; /* struct tally; each has a table, and a label within `labels` */
    char *labels;
};

/* Only `dump` is required. */
struct tracer {
    const char *name;
    uint32_t bit;
    /* Before the attach: tells the agent what it needs to know, and turns optional parts on. */
    void (*start)(const struct ruby_vm *vm, struct tracing *tracing);
    /* Reads from outside what ends the window: at each report and checkpoint, and at detach. */
    void (*stop)(const struct traced *traced, struct trace_readings *readings);
    /* Makes what `stop` has just read the window's start. Tallies are zeroed without its help. */
    void (*reset)(struct trace_readings *readings);
    /* Adds its tables. Nothing in `data` can be trusted. */
    void (*dump)(const struct tracer *tracer, const struct trace_data *data, struct traces *traces);
    /* Whose functions it hooks, or NULL if a report need not say why it counted nothing. */
    const char *library;
};

extern const struct tracer gc_tracer, resources_tracer, fd_tracer, malloc_tracer, mysql_tracer,
    postgres_tracer, sqlite_tracer, memcache_tracer, redis_tracer, requests_tracer;

/* A list of them ends with one that has no name. One whose name is empty is left out. */
struct tally_column {
    const char *name;
    enum trace_unit unit;
    enum tally_counter counter;
};

/*
 * Gives `table` a row for each label of `source` that has calls. `rename`, unless
 * NULL, gives a row's label for the agent's, as a new string.
 */
void tallies_dump(const struct trace_data *data, enum tally_table source,
                  const struct tally_column *columns, char *(*rename)(const char *label),
                  struct trace_table *table);

#define FD_CLIENTS_OF "clients of "
/* A `rename` for the labels of files and sockets. */
char *fd_label_text(const char *label);

/* For a table that has one row. */
void trace_table_put(struct trace_table *table, const char *column, enum trace_unit unit,
                     uint64_t value);
