#include "agent/core/job.h"

#include "agent/core/cache.h"
#include "agent/core/tables.h"
#include "agent/ruby/names.h"
#include "agent/ruby/vm_count.h"
#include "agent/tracers/tracer.h"

static void name_c_methods(void)
{
    uint32_t used = ATOMIC_LOAD(shared()->used[TABLE_FRAMES]);
    if (used >= GEOMETRY.tables[TABLE_FRAMES].capacity)
        return;
    /* With several Ractors, a frame may have been half written last time, so start over. */
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t first =
        shared()->parallel || scratch()->named_in != wipes ? 1 : scratch()->frames_named + 1;
    for (uint32_t index = first; index <= used && control.gate; index++) {
        struct agent_frame *frame = frame_at(index);
        uint64_t id = frame->method_id;
        if (!id || frame->method_name)
            continue;
        const char *name = string_bytes(RUBY(VALUE, id2str, uint64_t)(id));
        /* That call can wait, and a reset or another recording may have come meanwhile. */
        if (tables_were_emptied(wipes))
            return;
        if (name && frame->method_id == id)
            frame->method_name = intern_text(name);
    }
    scratch()->frames_named = used;
    scratch()->named_in = wipes;
}

static void job_run(void *unused)
{
    (void)unused;
    /* Without the IDs, a line that loads files was cached like any other. */
    if (control.gate && VM.api.check_id_cstr && names_find_ids())
        cache_flush();
    if (control.gate && VM.api.gc_stat)
        vm_count_prepare();
    if (control.gate && VM.api.id2str)
        name_c_methods();
    if (control.gate)
        modules_catch_up();
}

/*
 * rb_postponed_job_register_one() extends its queue before it writes the new entry, so another
 * Ractor could run whatever that entry held before. With one request at a time, that can only be
 * our job.
 */
static void register_one(void)
{
    bool idle = false;
    if (!ATOMIC_SWAP_IF(trace_scratch()->is_requesting_job, &idle, true))
        return;
    RUBY(int, postponed_job_register_one, unsigned, void (*)(void *), void *)(0, job_run, NULL);
    ATOMIC_STORE(trace_scratch()->is_requesting_job, false);
}

void job_request(void)
{
    if (VM.api.postponed_job_trigger) {
        /* Ruby gives the same handle for the same function. */
        unsigned handle = RUBY(unsigned, postponed_job_preregister, unsigned, void (*)(void *),
                               void *)(0, job_run, NULL);
        if (handle != UINT32_MAX)
            RUBY(void, postponed_job_trigger, unsigned)(handle);
    } else if (VM.api.postponed_job_register_one) {
        register_one();
    }
}
