/* libpq. Each call's first argument is the connection, and its second a statement or its name. */
#include "agent/tracers/sql.h"
#include "freestanding/bytes.h"

/* Marks a handle's key that is not an address. */
#define DERIVED_KEY (1ULL << 63)

static uint64_t key_of_name(const struct hooked_call *call)
{
    const char *name = (const char *)call->arguments[1];
    struct slice text = slice_of(name ? name : "");
    uint64_t seed = call->arguments[0] * 0x9e3779b97f4a7c15U + text.length;
    return hash_bytes(seed, text.bytes, text.length) | DERIVED_KEY;
}

static uint64_t key_of_query(uint64_t client, uint32_t number)
{
    return (client ^ (uint64_t)number << ADDRESS_BITS) | DERIVED_KEY;
}

static struct statement statement_in(const struct hooked_call *call)
{
    const char *text = (const char *)call->arguments[1];
    uint64_t import = call->binding->import;
    if (import != IMPORT_PQexecPrepared && import != IMPORT_PQsendQueryPrepared)
        return statement_of(SQL_POSTGRES, text, SQL_UNMEASURED);
    const struct handle *prepared = handle_find(key_of_name(call));
    return prepared ? prepared->statement : statement_prepared_earlier(SQL_POSTGRES, text);
}

static void remember_name(const struct hooked_call *call)
{
    handle_take(key_of_name(call))->statement =
        statement_of(SQL_POSTGRES, (const char *)call->arguments[2], SQL_UNMEASURED);
}

/* Outside a pipeline, nothing can be sent until all earlier results have been taken. */
static void await_result(const struct hooked_call *call, struct statement statement, uint64_t since)
{
    uint64_t key = call->arguments[0];
    uint64_t pipeline_status = call->binding->helpers[0];
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    bool in_pipeline = pipeline_status && ((int (*)(uint64_t))pipeline_status)(key);
    if (tables_were_emptied(wipes))
        return;
    struct handle *client = handle_take(key);
    if (client->sent == client->received || !in_pipeline)
        *client = (struct handle){.key = key, .since = since};
    struct handle *query = handle_take(key_of_query(key, client->sent++));
    query->statement = statement;
    query->elapsed = 0;
}

void postgres_on_exec(struct hooked_call *call)
{
    struct span span;
    if (!call_timed(call, &span))
        return;
    struct statement statement = statement_in(call);
    statement_count(statement);
    statement_add_time(statement, span.began, span.ended, 0);
    handle_forget(call->arguments[0]);
}

void postgres_on_send(struct hooked_call *call)
{
    struct span span;
    if (!call_timed(call, &span) || !(int)call->result)
        return;
    struct statement statement = statement_in(call);
    statement_count(statement);
    await_result(call, statement, span.began);
}

void postgres_on_prepare(struct hooked_call *call)
{
    if (call_original(call) && call->result)
        remember_name(call);
}

/* These have results too, but are no queries. */
void postgres_on_send_other(struct hooked_call *call)
{
    if (!call_original(call) || !(int)call->result)
        return;
    if (call->binding->import == IMPORT_PQsendPrepare)
        remember_name(call);
    await_result(call, (struct statement){0}, trace_clock());
}

/* NULL ends a query's results. A client may not ask for that until its next query. */
void postgres_on_result(struct hooked_call *call)
{
    struct span span;
    uint64_t key = call->arguments[0];
    struct handle *client = call_timed(call, &span) ? handle_find(key) : NULL;
    if (!client || client->sent == client->received)
        return;
    struct handle *query = handle_find(key_of_query(key, client->received));
    if (query)
        query->elapsed =
            statement_add_time(query->statement, call->result ? client->since : span.began,
                               span.ended, query->elapsed);
    client->since = span.ended;
    if (call->result)
        return;
    handle_forget(key_of_query(key, client->received++));
    if (client->sent == client->received)
        handle_forget(key);
}

void postgres_on_finish(struct hooked_call *call)
{
    handle_forget(call->arguments[0]);
}
