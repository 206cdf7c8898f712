/*
 * What the agent's half of every tracer uses.
 *
 * A handler runs on any thread, without the GVL, and inside signal handlers. Beyond the rules in
 * agent.h, it leaves errno alone, and calls the original function at most once. If it does not, the
 * stub jumps there afterwards, and the function sees its real caller. gvl.h says what it may read.
 */
#pragma once

#include "agent/core/agent.h"
#include "agent/imports/bindings.h"

#define TRACING (control.tracing)
#define TRACES (GEOMETRY.traces)

struct trace_scratch {
    uint32_t ticks;
    bool is_moving;            /* the GC is compacting */
    bool has_settled;          /* an object has been allocated since attach and any compaction */
    uint64_t compactions_over; /* Ruby 2.7's count at a recent allocation */
    uint32_t ractor_threads;   /* the offset of a Ractor's list of threads, once it is found */
    bool is_requesting_job;
    uint32_t connections_used;
    uint32_t table_sizes[TALLY_TABLE_COUNT];
    uint32_t function_tallies[IMPORT_COUNT];

    uint64_t rss_billed; /* the RSS, less the growth that no request has been charged for yet */
    uint64_t rss_collections; /* the GC's runs when the RSS was last read */
    uint32_t statm_opens;     /* how often /proc/self/statm was about to be opened */
    uint32_t statm_closes;

    bool hooking_modules;
    uint32_t modules_hooked;
    uint64_t loads_seen;
    uint64_t unloads_seen;

    uint64_t gc_clock;  /* the GC's clock that was started last */
    uint64_t gc_seen;   /* the allocations before that */
    uint64_t gc_billed; /* the GC time that threads have been charged for */
    uint32_t gc_thread; /* the thread to charge for the rest, plus one */

    /* When Ruby 1.8's latest collection began. It is not set for one that began before attach. */
    bool is_collecting;
    uint32_t gc_markings;
    uint64_t gc_began;
};

_Static_assert(sizeof(struct trace_scratch) <= TRACE_SCRATCH_SIZE, "the host reserves too little");

static inline struct trace_scratch *trace_scratch(void)
{
    return (struct trace_scratch *)TRACES.scratch;
}

static inline struct trace_header *trace_header(void)
{
    return (struct trace_header *)TRACES.header;
}

static inline bool tracing(uint32_t tracers)
{
    return TRACING.on & tracers;
}

/*
 * Sets `call->result`. False if the recording is no longer the same, and then the handler must
 * touch nothing: the call may have lasted through a detach, or have returned in a forked child.
 *
 * A reset can also empty the tables meanwhile. The call still counts then, or a parser would miss
 * its bytes. So look tallies up afterwards, or ask tables_were_emptied() before using older ones.
 */
static inline bool call_original(struct hooked_call *call)
{
    uint64_t recording = control.recording_id;
    call->result = arch_forward_call(call);
    call->made = true;
    return control.gate && control.recording_id == recording;
}

/* Linux's numbers for two clocks that need no system call. */
enum trace_clock {
    TRACE_CLOCK_REALTIME,
    TRACE_CLOCK_MONOTONIC,
};

/* Nanoseconds, or 0 if the process has no such function. */
uint64_t trace_clock_of(enum trace_clock clock);

static inline uint64_t trace_clock(void)
{
    return trace_clock_of(TRACE_CLOCK_MONOTONIC);
}

/* The same as call_original(), and sets `began` and `ended`. */
struct span {
    uint64_t began;
    uint64_t ended;
};
bool call_timed(struct hooked_call *call, struct span *span);

/* Notes that these tracers had no room to follow something, so that the report can say so. */
void trace_crowded(uint32_t tracers);
/* The same for enum blind_spot. */
void trace_blind_spot(uint32_t found);

/* Runs now and then while the application allocates, and once more as the VM exits. */
void tracers_tick(bool exiting);
/* For the postponed job, which may take the loader's lock. */
void modules_catch_up(void);

void gc_tick(void);
void resources_tick(bool exiting);
