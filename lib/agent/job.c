#include "agent/job.h"

#include "agent/names.h"
#include "agent/tables.h"
#include "agent/tracers/tracer.h"
#include "agent/vm_count.h"

static void name_c_methods(void)
{
    uint32_t used = ATOMIC_LOAD(shared()->used[TABLE_FRAMES]);
    if (used >= GEOMETRY.tables[TABLE_FRAMES].capacity)
        return;
    /* Another Ractor may still be writing a frame that is passed here, so it is looked at again. */
    uint32_t first = shared()->parallel ? 1 : scratch()->frames_named + 1;
    for (uint32_t index = first; index <= used && control.gate; index++) {
        struct agent_frame *frame = frame_at(index);
        uint64_t id = frame->method_id;
        if (!id || frame->method_name)
            continue;
        const char *name = string_bytes(RUBY(VALUE, id2str, uint64_t)(id));
        /* That call can wait, and another recording may have begun meanwhile. */
        if (name && frame->method_id == id)
            frame->method_name = intern_text(name);
    }
    scratch()->frames_named = used;
}

static void job_run(void *unused)
{
    (void)unused;
    if (control.gate)
        vm_count_prepare();
    if (control.gate)
        name_c_methods();
    if (control.gate)
        modules_catch_up();
}

void job_request(void)
{
    if (VM.api.postponed_job_register_one)
        RUBY(int, postponed_job_register_one, unsigned, void (*)(void *), void *)(0, job_run, NULL);
}
