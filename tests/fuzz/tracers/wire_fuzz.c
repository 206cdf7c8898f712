/*
 * Plays a connection to the agent's parsers. The bytes 1 and 2 start a write and a read, and 3 a
 * new connection. Each table is a block of its own, so that ASan sees an index that strays.
 */
#include <string.h>

#include "../support.h"
#include "agent/tracers/gc.h"
#include "agent/tracers/rss_growth.h"
#include "agent/tracers/threads.h"
#include "agent/tracers/wire/connections.h"

enum {
    WRITE = 1,
    READ,
    RECONNECT,
};

/* The rest of the agent, which needs a Ruby. */
struct agent_control control;

struct thread_state *thread_search(uint64_t owner)
{
    return thread_at(owner);
}

void trace_crowded(uint32_t tracers)
{
    trace_header()->crowded |= tracers;
}

uint64_t trace_clock_of(enum trace_clock clock)
{
    (void)clock;
    return UINT32_MAX;
}

uint64_t rss_growth_of(struct thread_state *thread)
{
    (void)thread;
    return 0;
}

void trace_blind_spot(uint32_t found)
{
    trace_header()->blind_spots |= found;
}

void descriptor_encrypted(int fd, struct descriptor *descriptor, enum tls_role role)
{
    (void)fd;
    (void)role;
    descriptor->tls = TALLIES_TLS;
}

void gc_charge_thread(void)
{
}

static uint64_t block(GPtrArray *blocks, size_t size)
{
    size_t unit = _Alignof(struct thread_state);
    void *memory = aligned_alloc(unit, (size + unit - 1) / unit * unit);
    g_ptr_array_add(blocks, memset(memory, 0, size));
    return (uint64_t)memory;
}

static struct trace_array array(GPtrArray *blocks, size_t capacity, size_t item_size)
{
    return (struct trace_array){block(blocks, capacity * item_size), capacity};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(free);
    GEOMETRY.shared = block(blocks, sizeof(struct agent_shared));
    shared()->budget.limit = shared()->budget.full_limit = UINT32_MAX;
    TRACING.on = TRACERS_OF_SOCKETS;
    TRACES = (struct trace_geometry){.header = block(blocks, sizeof(struct trace_header)),
                                     .scratch = block(blocks, sizeof(struct trace_scratch)),
                                     .tallies = array(blocks, 64, sizeof(struct tally)),
                                     .labels = array(blocks, 512, 1),
                                     .buckets = array(blocks, 8, sizeof(uint32_t)),
                                     .threads = array(blocks, 1, THREAD_STATE_SIZE),
                                     .connections = array(blocks, 2, CONNECTION_SIZE)};
    struct descriptor descriptor = {0};
    for (size_t at = 0, end; at < size; at = end) {
        for (end = at + 1; end < size && (!data[end] || data[end] > RECONNECT);)
            end++;
        if (data[at] == RECONNECT) {
            connection_end(&descriptor);
            descriptor.protocol = PROTOCOL_UNKNOWN;
        }
        g_autofree char *bytes = g_memdup2(data + at + 1, end - at - 1);
        struct transfer transfer = {.is_output = data[at] == WRITE,
                                    .span = {at + 1, end},
                                    .bytes = bytes,
                                    .size = end - at - 1};
        if (bytes)
            connection_follow(&descriptor, &transfer);
    }
    require(!trace_header()->crowded);
    return 0;
}
