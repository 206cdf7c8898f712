/* libmemcached's calls that wait for their answer. The rest are seen on the wire. */
#include "agent/tracers/tallies.h"
#include "agent/tracers/threads.h"

/* memcached_return_t */
enum {
    RETURNED_SUCCESS = 0,
    RETURNED_EXISTS = 12,
    RETURNED_NOT_STORED = 14,
    RETURNED_STORED = 15,
    RETURNED_NOT_FOUND = 16,
    RETURNED_DELETED = 22,
    RETURNED_BUFFERED = 32,
};

static enum tally_counter response_of(int returned)
{
    switch (returned) {
    case RETURNED_SUCCESS:
    case RETURNED_STORED:
    case RETURNED_DELETED:
    case RETURNED_BUFFERED:
        return TALLY_SUCCESS;
    case RETURNED_EXISTS:
        return TALLY_EXISTS;
    case RETURNED_NOT_STORED:
        return TALLY_NOT_STORED;
    case RETURNED_NOT_FOUND:
        return TALLY_NOT_FOUND;
    default:
        return TALLY_ERROR;
    }
}

/* Returns the command's tally, or 0 if the recording is over. */
static uint32_t make_call(struct hooked_call *call)
{
    struct span span;
    this_thread()->in_libmemcached = true;
    if (!call_timed(call, &span))
        return 0;
    this_thread()->in_libmemcached = false;
    uint32_t tally = tally_of_function(TALLIES_MEMCACHE, call);
    tally_call(tally, span.ended - span.began);
    return tally;
}

void libmemcached_on_command(struct hooked_call *call)
{
    uint32_t tally = make_call(call);
    if (tally)
        tally_add(tally, response_of((int)call->result), 1);
}

/* These return the value, and the outcome through their last argument, if that is not NULL. */
void libmemcached_on_get(struct hooked_call *call)
{
    const int *outcome =
        (const int *)arch_argument(call, call->binding->import == IMPORT_memcached_get ? 5 : 7);
    uint32_t tally = make_call(call);
    int otherwise = call->result ? RETURNED_SUCCESS : RETURNED_NOT_FOUND;
    if (tally)
        tally_add(tally, response_of(outcome ? *outcome : otherwise), 1);
}
