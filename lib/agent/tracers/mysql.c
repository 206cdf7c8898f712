/* libmariadb and libmysqlclient. The first argument of each call is a connection or a statement. */
#include "agent/tracers/sql.h"

static struct statement statement_in(const struct hooked_call *call)
{
    bool has_size = call->binding->import != IMPORT_mysql_query;
    return statement_of(SQL_MYSQL, (const char *)call->arguments[1],
                        has_size ? call->arguments[2] : SQL_UNMEASURED);
}

static struct handle *count_query(const struct hooked_call *call, struct statement statement,
                                  struct span span)
{
    struct handle *handle = handle_take(call->arguments[0]);
    handle->statement = statement;
    handle->since = 0;
    statement_count(statement);
    handle->elapsed = statement_add_time(statement, span.began, span.ended, 0);
    return handle;
}

void mysql_on_query(struct hooked_call *call)
{
    struct span span;
    if (call_timed(call, &span))
        count_query(call, statement_in(call), span);
}

void mysql_on_send(struct hooked_call *call)
{
    struct span span;
    if (call_timed(call, &span) && (int)call->result == 0)
        count_query(call, statement_in(call), span)->since = span.ended;
}

/* Adds the time since the query was sent or, if that is counted already, the time of this call. */
void mysql_on_result(struct hooked_call *call)
{
    struct span span;
    struct handle *handle = call_timed(call, &span) ? handle_find(call->arguments[0]) : NULL;
    if (!handle)
        return;
    handle->elapsed = statement_add_time(
        handle->statement, handle->since ? handle->since : span.began, span.ended, handle->elapsed);
    handle->since = 0;
}

void mysql_on_prepare(struct hooked_call *call)
{
    if (call_original(call) && (int)call->result == 0)
        handle_take(call->arguments[0])->statement = statement_in(call);
}

void mysql_on_execute(struct hooked_call *call)
{
    struct span span;
    if (!call_timed(call, &span))
        return;
    const struct handle *handle = handle_find(call->arguments[0]);
    count_query(call, handle ? handle->statement : statement_prepared_earlier(SQL_MYSQL, NULL),
                span);
}

void mysql_on_close(struct hooked_call *call)
{
    handle_forget(call->arguments[0]);
}
