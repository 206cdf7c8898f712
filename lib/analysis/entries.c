#include "analysis/entries.h"

#include <string.h>

#include "analysis/gem.h"
#include "analysis/grouping.h"
#include "profile/entry_frames.h"

/* Of the frames with the highest rank, the outermost names the entry. */
enum rank {
    RANK_NONE,
    RANK_APP_METHOD,
    RANK_BY_NAME,    /* a method of the application that is named like an action or a job */
    RANK_TASK_BLOCK, /* of a Rake task whose name the recording lacks */
    RANK_TASK,       /* it may run a worker, whose jobs say more */
    RANK_WRAPPER,    /* a queue's own job, which runs the real one */
    RANK_UNIT,
};

static bool is_of_queue(const char *method)
{
    static const char *const queues[] = {
        "ActiveJob::", "Sidekiq::", "Resque::", "Delayed::", "Shoryuken::", "SuckerPunch::"};
    for (size_t i = 0; i < G_N_ELEMENTS(queues); i++) {
        if (g_str_has_prefix(method, queues[i]))
            return true;
    }
    return false;
}

/* "Cache#store" for "block (2 levels) in Cache#store" too. */
static const char *enclosing_method(const struct frame *frame)
{
    const char *in = g_strrstr(frame->method->bytes, " in ");
    return in ? in + strlen(" in ") : frame->method->bytes;
}

/* What follows the prefix in one of profile/entry_frames.h's frames, with its parenthesis. */
static const char *after_prefix(const struct stack *stack, const char *prefix)
{
    const char *method = stack->frame->method->bytes;
    return g_str_has_prefix(method, prefix) ? method + strlen(prefix) : NULL;
}

static bool is_perform(const struct frame *frame)
{
    const char *method = frame->method->bytes;
    return !strchr(method, ' ') &&
           (g_str_has_suffix(method, "#perform") || g_str_has_suffix(method, ".perform"));
}

/* A C method has its caller's place, and so does not count. Nor does a file or a class's body. */
static bool is_app_method(const struct stack *stack)
{
    const struct frame *frame = stack->frame, *caller = stack->caller ? stack->caller->frame : NULL;
    const char *method = enclosing_method(frame);
    bool is_c = caller && caller->file == frame->file && caller->line == frame->line;
    return frame->in_app && !is_c && *method && *method != '<' && *method != '(';
}

/* For the frame of a `perform`, and the name of the job that it runs for. */
static enum rank rank_of_job(const struct stack *stack, const char *job)
{
    bool is_run_by_queue = stack->caller && is_of_queue(enclosing_method(stack->caller->frame));
    if (is_run_by_queue)
        return is_of_queue(job) ? RANK_WRAPPER : RANK_UNIT;
    if (!stack->frame->in_app)
        return RANK_NONE;
    return strstr(job, "Job#") || strstr(job, "Worker#") ? RANK_UNIT : RANK_BY_NAME;
}

static enum rank rank_of(const struct stack *stack)
{
    const char *job = after_prefix(stack, ENTRY_JOB);
    if (job && stack->caller && is_perform(stack->caller->frame))
        return rank_of_job(stack->caller, job);
    if (job || after_prefix(stack, ENTRY_ACTION))
        return RANK_UNIT;
    if (after_prefix(stack, ENTRY_TASK))
        return RANK_TASK;
    if (is_perform(stack->frame))
        return rank_of_job(stack, stack->frame->method->bytes);
    if (stack->caller && stack->caller->frame->file != stack->frame->file &&
        g_str_equal(stack->caller->frame->method->bytes, "block in Rake::Task#execute"))
        return RANK_TASK_BLOCK;
    if (!is_app_method(stack))
        return RANK_NONE;
    return strstr(stack->frame->method->bytes, "Controller#") ? RANK_BY_NAME : RANK_APP_METHOD;
}

static bool replaces_entry(const struct stack *stack, const struct stack *picked)
{
    enum rank rank = rank_of(stack);
    if (rank == RANK_NONE || !picked)
        return rank != RANK_NONE;
    /* The frame after an inherited `perform` names the job's real class. */
    bool renames = picked == stack->caller && after_prefix(stack, ENTRY_JOB);
    /* A task that another invokes is the one at work. */
    bool is_task = rank == RANK_TASK || rank == RANK_TASK_BLOCK;
    return renames || (is_task ? rank >= rank_of(picked) : rank > rank_of(picked));
}

static char *name_of(const struct stack *entry)
{
    const char *task = after_prefix(entry, ENTRY_TASK);
    const char *job = after_prefix(entry, ENTRY_JOB);
    const char *named = task ? task : job ? job : after_prefix(entry, ENTRY_ACTION);
    if (named)
        return g_strdup_printf("%s%.*s", task ? "rake " : "",
                               (int)strlen(named) - g_str_has_suffix(named, ")"), named);
    if (rank_of(entry) == RANK_TASK_BLOCK)
        return g_strdup_printf("rake task at %s:%d", path_shortened(entry->frame->file->bytes),
                               entry->frame->line);
    return g_strdup(enclosing_method(entry->frame));
}

const struct name *entry_of_stack(struct catalog *catalog, const struct stack *stack)
{
    const struct stack *entry = catalog_pick(catalog, stack, PICK_ENTRY, replaces_entry);
    if (!entry && !stack->app_frame)
        return catalog_intern(catalog, NO_APP_FRAME);
    g_autofree char *name =
        entry ? name_of(entry) : g_strdup_printf("top level of %s", stack->app_frame->file->bytes);
    return catalog_intern(catalog, name);
}

const struct name *unit_of_stack(struct catalog *catalog, const struct stack *stack)
{
    const struct stack *entry = catalog_pick(catalog, stack, PICK_ENTRY, replaces_entry);
    return entry && rank_of(entry) > RANK_APP_METHOD ? entry_of_stack(catalog, stack) : NULL;
}
