/* libsqlite3. A statement knows its own text, so one that was prepared before attach has it too. */
#include "agent/tracers/sql.h"

#define SQLITE_ROW 100

/* The sqlite3 gem prepares a statement for each query, and that is often most of its time. */
void sqlite_on_prepare(struct hooked_call *call)
{
    struct span span;
    uint64_t result_at =
        call->arguments[call->binding->import == IMPORT_sqlite3_prepare_v3 ? 4 : 3];
    if (!call_timed(call, &span) || (int)call->result || !word_at(result_at))
        return;
    uint64_t key = word_at(result_at);
    *handle_take(key) = (struct handle){.key = key, .elapsed = span.ended - span.began};
}

/* A query is a run of steps. */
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

    /* This comes first, since a reset can empty the tables during any call of the library. */
    const char *text = text_of(key);
    struct handle *handle = handle_take(key);
    uint64_t preparation = handle->statement.text ? 0 : handle->elapsed;
    if (is_first || !handle->statement.text) {
        handle->statement = statement_of(SQL_SQLITE, text, SQL_UNMEASURED);
        handle->elapsed = 0;
    }
    if (is_first)
        statement_count(handle->statement);
    handle->elapsed = statement_add_time(handle->statement, span.began, span.ended + preparation,
                                         handle->elapsed);
    if ((int)call->result != SQLITE_ROW)
        handle_forget(key);
}

void sqlite_on_exec(struct hooked_call *call)
{
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    /* Read the text first: the call's callback can run Ruby code, which may free it. */
    struct statement statement =
        statement_of(SQL_SQLITE, (const char *)call->arguments[1], SQL_UNMEASURED);
    statement_count(statement);
    struct span span;
    if (call_timed(call, &span) && !tables_were_emptied(wipes))
        statement_add_time(statement, span.began, span.ended, 0);
}
