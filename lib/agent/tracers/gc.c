/*
 * The VM counts its own collections, and from 3.1 on it times them. The agent copies those figures,
 * and learns where one pause ends and the next begins from the VM starting its clock.
 */
#include "agent/tracers/gc.h"

#include "agent/ruby/heap_layout.h"
#include "agent/tracers/threads.h"

/* The address that struct gc_layout's offsets start from, or 0 while the VM is booting. */
static uint64_t counters(void)
{
    bool ready = TRACING.gc.minor && (!VM.ready_flag || word_at(VM.ready_flag));
    return ready ? gc_count_address() : 0;
}

static uint64_t total_time(uint64_t base)
{
    const int16_t *clocks = TRACING.gc.clocks;
    return (clocks[0] ? word_at(base + clocks[0]) : 0) +
           (clocks[1] ? word_at(base + clocks[1]) : 0);
}

void gc_tick(void)
{
    uint64_t base = counters();
    if (!base)
        return;
    const uint64_t *runs = (const uint64_t *)(base + TRACING.gc.minor);
    trace_header()->gc = (struct gc_counts){runs[0], runs[1], total_time(base)};
}

void gc_charge_thread(void)
{
    struct trace_scratch *state = trace_scratch();
    uint64_t base = counters();
    uint64_t total = base ? total_time(base) : 0;
    uint64_t billed = ATOMIC_LOAD(state->gc_billed);
    uint32_t thread = state->gc_thread;
    if (total > billed && ATOMIC_SWAP_IF(state->gc_billed, &billed, total) && thread)
        ATOMIC_ADD(thread_at(thread - 1)->gc_time, total - billed);
}

static void note_step(uint64_t total, bool continues_pause)
{
    struct trace_header *header = trace_header();
    uint32_t since = header->outside.resets + 1;
    if (header->pauses_since != since) {
        header->longest_pause = 0;
        header->pause_began = total;
        ATOMIC_STORE(header->pauses_since, since);
    }
    if (total - header->pause_began > header->longest_pause)
        header->longest_pause = total - header->pause_began;
    if (!continues_pause)
        header->pause_began = total;
}

void gc_on_clock(struct hooked_call *call)
{
    enum {
        PROCESS_CPU_TIME = 2
    };
    uint64_t base = (int)call->arguments[0] == PROCESS_CPU_TIME ? counters() : 0;
    const int16_t *clocks = TRACING.gc.clocks;
    uint64_t clock = call->arguments[1] - sizeof(uint64_t) - base;
    if (!base || !clock || (clock != (uint64_t)clocks[0] && clock != (uint64_t)clocks[1]))
        return;

    /* Where marking and sweeping have a clock each, one pause can start both. */
    struct trace_scratch *state = trace_scratch();
    uint64_t seen = shared()->lanes[0].seen;
    note_step(total_time(base),
              state->gc_clock && clock > state->gc_clock && seen == state->gc_seen);
    state->gc_clock = clock;
    state->gc_seen = seen;
    gc_tick();
    if (tracing(TRACER_REQUESTS)) {
        gc_charge_thread();
        state->gc_thread = (uint32_t)(this_thread() - thread_at(0)) + 1;
    }
}
