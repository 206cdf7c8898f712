#include "agent/ruby/entry_frames.h"

#include "agent/core/job.h"
#include "agent/core/tables.h"
#include "agent/ruby/frames.h"
#include "agent/ruby/names.h"
#include "freestanding/bytes.h"

static const struct {
    char method[12];
    char owner[28]; /* or empty for any */
    uint32_t flag;
} dispatchers[] = {
    {"process", "AbstractController::Base", FRAME_RUNS_ACTION},
    {"perform_now", "ActiveJob::Execution", FRAME_RUNS_JOB},
    {"perform", "", FRAME_RUNS_JOB}, /* it may be inherited, or prepended by a monitoring gem */
    {"execute", "Rake::Task", FRAME_RUNS_TASK},
};

/* Of the variable that has the name of an action or a task; or 0. */
static uint64_t variable_id(uint32_t flag)
{
    return control.learned.ids[flag & FRAME_RUNS_ACTION ? ID_ACTION_NAME : ID_NAME];
}

uint32_t dispatcher_flag(uint64_t control_frame, const struct agent_frame *frame)
{
    const char *label = frame->owner && frame->label ? frame_label(control_frame) : NULL;
    for (size_t i = 0; label && i < sizeof(dispatchers) / sizeof(dispatchers[0]); i++) {
        if (!text_equal(label, dispatchers[i].method))
            continue;
        const char *owner = dispatchers[i].owner;
        if (*owner && intern_text(owner) != frame->owner)
            return 0;
        /* The framework may have been loaded since the job last looked for its variable's ID. */
        if (dispatchers[i].flag != FRAME_RUNS_JOB && !variable_id(dispatchers[i].flag))
            job_request();
        return dispatchers[i].flag;
    }
    return 0;
}

/* The name of the action or the task, which `self` has in a variable; or NULL. */
static const char *work_name(VALUE self, uint32_t flag)
{
    uint64_t id = variable_id(flag);
    /* Before Ruby 3.2, reading a variable takes the VM's lock if there are several Ractors. */
    bool may_wait = VM.api.single_main_ractor && !word_at(VM.api.single_main_ractor);
    if (flag & FRAME_RUNS_JOB || !id || !VM.api.attr_get || may_wait ||
        object_type(self) != T_OBJECT)
        return NULL;
    return text_of_value(RUBY(VALUE, attr_get, VALUE, uint64_t)(self, id));
}

uint64_t entry_signature(uint64_t control_frame, uint32_t flag)
{
    VALUE self = frame_self(control_frame);
    if (!is_heap_object(self) || is_module(self))
        return self;
    uint64_t hash = object_class(self);
    const char *name = work_name(self, flag);
    for (uint32_t at = 0; name && at < TEXT_MAX_LENGTH && name[at]; at++)
        hash = hash_bytes(hash, name + at, 1) * 0xff51afd7ed558ccdU;
    return hash;
}

uint32_t entry_frame(uint64_t control_frame, const struct agent_frame *dispatcher)
{
    VALUE self = frame_self(control_frame);
    uint32_t flag = dispatcher->flags & FRAME_RUNS_ANY;
    if (!is_heap_object(self))
        return 0;
    struct agent_frame frame = {.flags = FRAME_ENTRY | flag};
    const char *name = flag == FRAME_RUNS_JOB ? "perform" : work_name(self, flag);
    frame.label = name ? intern_text(name) : 0;
    if (flag == FRAME_RUNS_TASK)
        return frame.label ? intern_frame(&frame) : 0;

    frame.flags |= is_module(self) ? FRAME_SINGLETON : 0;
    const char *owner = module_name(is_module(self) ? self : real_class(object_class(self)));
    frame.owner = owner ? intern_text(owner) : 0;
    bool says_more = frame.owner != dispatcher->owner || frame.label != dispatcher->label;
    return frame.label && frame.owner && says_more ? intern_frame(&frame) : 0;
}
