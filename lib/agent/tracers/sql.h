/* What the tracers of the three databases share. */
#pragma once

#include "agent/tracers/sql_text.h"

/* A statement's two tallies. Both are 0 for a command that is no query. */
struct statement {
    uint32_t text;
    uint32_t type;
};

/* `sql` may be NULL. */
struct statement statement_of(enum sql_dialect dialect, const char *sql, uint64_t size);
/* A statement whose text memprof did not see. `name` may be NULL. */
struct statement statement_prepared_earlier(enum sql_dialect dialect, const char *name);
/* Counts a query, also for the request that this thread is working on. */
void statement_count(struct statement statement);
/* A query can take several calls. Returns its time with this one, given its time `so_far`. */
uint64_t statement_add_time(struct statement statement, uint64_t began, uint64_t ended,
                            uint64_t so_far);

/* What is known about a connection or a prepared statement. An idle one can be forgotten. */
struct handle {
    uint64_t key;
    uint64_t since; /* from when it has been waiting for a result, or 0 */
    struct statement statement;
    union {
        uint64_t elapsed; /* by its query; with no statement, by a preparation yet to be charged */
        struct {
            uint32_t sent; /* queries, on a connection that can have several under way */
            uint32_t received;
        };
    };
};

_Static_assert(sizeof(struct handle) == HANDLE_SIZE, "the host reserves this much");

struct handle *handle_find(uint64_t key);
/* Finds it, or adds a blank one. */
struct handle *handle_take(uint64_t key);
void handle_forget(uint64_t key);
