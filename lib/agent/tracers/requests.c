#include "agent/tracers/requests.h"

#include "agent/tracers/gc.h"
#include "agent/tracers/rss_growth.h"
#include "agent/tracers/tallies.h"
#include "agent/tracers/threads.h"

static void charge(struct thread_state *thread, uint32_t endpoint)
{
    gc_charge_thread();
    tally_add(endpoint, TALLY_ALLOCATED, thread->allocated);
    tally_add(endpoint, TALLY_QUERIES, thread->queries);
    tally_add(endpoint, TALLY_GC_TIME, __atomic_exchange_n(&thread->gc_time, 0, __ATOMIC_RELAXED));
    tally_add(endpoint, TALLY_RSS_GROWTH, rss_growth_of(thread));
    tally_add(endpoint, TALLY_ALLOCATED_BYTES, thread->allocated_bytes);
    thread->request_bytes += thread->allocated_bytes;
    tally_raise(endpoint, TALLY_MAX_ALLOCATED_BYTES, thread->request_bytes);
    thread->allocated = thread->allocated_bytes = thread->queries = 0;
}

void requests_on_request(uint32_t endpoint, int fd)
{
    struct thread_state *thread = this_thread();
    charge(thread, thread->endpoint);
    thread->request_bytes = 0;
    thread->endpoint = endpoint;
    thread->endpoint_fd = fd;
}

void requests_on_response(uint32_t endpoint, int fd, bool is_start)
{
    struct thread_state *thread = this_thread();
    if (is_start || thread->endpoint != endpoint)
        thread->request_bytes = 0;
    thread->endpoint = endpoint;
    thread->endpoint_fd = fd;
    charge(thread, endpoint);
}

void requests_on_unknown_response(void)
{
    struct thread_state *thread = this_thread();
    charge(thread, 0);
    thread->request_bytes = 0;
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
