#include "agent/tracers/requests.h"

#include "agent/tracers/gc.h"
#include "agent/tracers/threads.h"

#define SWITCHING_PROTOCOLS 101
#define FIRST_FINAL_STATUS 200

static void charge(struct thread_state *thread, uint32_t endpoint)
{
    gc_charge_thread();
    tally_add(endpoint, TALLY_ALLOCATED, thread->allocated);
    tally_add(endpoint, TALLY_QUERIES, thread->queries);
    tally_add(endpoint, TALLY_GC_TIME, __atomic_exchange_n(&thread->gc_time, 0, __ATOMIC_RELAXED));
    thread->allocated = thread->queries = 0;
}

void requests_on_request(uint32_t endpoint, int fd)
{
    struct thread_state *thread = this_thread();
    charge(thread, thread->endpoint);
    thread->endpoint = endpoint;
    thread->endpoint_fd = fd;
}

bool requests_on_output(struct connection *connection, const struct transfer *transfer)
{
    struct slice start = {transfer->bytes, transfer->size < LINE_SIZE ? transfer->size : LINE_SIZE};
    bool is_response = transfer->bytes && slice_starts_with(start, "http") && start.bytes[0] == 'H';
    /* The request came before attach, or is part of a body. */
    if (!connection) {
        if (is_response && slice_starts_with(start, "http/1."))
            charge(this_thread(), 0);
        return true;
    }

    /* Unicorn can send the first four bytes alone, to see whether the client is still there. */
    int64_t status =
        is_response ? slice_number(slice_from(start, SLICE("HTTP/1.1 ").length), 10) : -1;
    if (status >= 0 && status < FIRST_FINAL_STATUS && status != SWITCHING_PROTOCOLS)
        return true;
    uint32_t endpoint = is_response ? connection_pop(connection, TALLIES_ENDPOINTS) : 0;
    if (endpoint) {
        tally_add(endpoint, TALLY_CALLS, 1);
        connection->answering = endpoint;
    }
    endpoint = connection->answering;
    tally_add_time(endpoint, &connection->since, transfer->span.ended);

    struct thread_state *thread = this_thread();
    charge(thread, endpoint);
    thread->endpoint = endpoint;
    thread->endpoint_fd = transfer->fd;
    return status != SWITCHING_PROTOCOLS;
}

void requests_let_go(void)
{
    struct thread_state *thread = tracing(TRACER_REQUESTS) ? this_thread() : NULL;
    if (thread && thread->endpoint) {
        charge(thread, thread->endpoint);
        thread->endpoint = 0;
    }
}

void requests_let_go_of(int fd)
{
    if (tracing(TRACER_REQUESTS) && this_thread()->endpoint_fd == fd)
        requests_let_go();
}
