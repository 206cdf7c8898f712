/* libsqlite3. A statement knows its own text, so one that was prepared before attach has it too. */
#include "agent/tracers/sql.h"

#define SQLITE_ROW 100

/* A query is a run of steps, and its time is theirs. */
void sqlite_on_step(struct hooked_call *call)
{
    uint64_t key = call->arguments[0];
    const char *(*text_of)(uint64_t) = (const char *(*)(uint64_t))call->binding->helpers[0];
    int (*is_under_way)(uint64_t) = (int (*)(uint64_t))call->binding->helpers[1];
    if (!key || !text_of || !is_under_way)
        return;
    bool is_first = !is_under_way(key);
    struct span span;
    if (!call_timed(call, &span))
        return;

    const struct handle *known = is_first ? NULL : handle_find(key);
    struct statement statement =
        known ? known->statement : statement_of(SQL_SQLITE, text_of(key), SQL_UNMEASURED);
    if (is_first)
        statement_count(statement);
    statement_add_time(statement, span.began, span.ended);
    if ((int)call->result != SQLITE_ROW)
        handle_forget(key);
    else if (!known)
        handle_take(key)->statement = statement;
}

void sqlite_on_exec(struct hooked_call *call)
{
    /* Its callback can run Ruby code, after which the text may be gone. */
    struct statement statement =
        statement_of(SQL_SQLITE, (const char *)call->arguments[1], SQL_UNMEASURED);
    statement_count(statement);
    struct span span;
    if (call_timed(call, &span))
        statement_add_time(statement, span.began, span.ended);
}
