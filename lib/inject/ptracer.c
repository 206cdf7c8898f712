#include "inject/ptracer.h"

#include "inject/calls.h"
#include "inject/slack.h"
#include "process/permission.h"
#include "process/seccomp.h"

struct work {
    struct call_list list;
    struct seccomp_check seccomp;
    GArray *slacks;
};

static struct error *make_call(struct hold *hold, void *context)
{
    const struct work *work = context;
    TRY(seccomp_check_thread(&work->seccomp, hold->process, hold_runner(hold)->id));
    return slacks_run(hold, work->slacks,
                      &(struct routine){.calls = work->list.calls, .count = work->list.count});
}

struct error *inject_ptracer(const struct plan *plan, bool ignore_seccomp)
{
    if (!yama_needs_consent())
        return NULL;
    g_autoptr(GArray) slacks = slacks_find(plan->process, plan->vm->modules);
    struct work work = {.slacks = slacks};
    calls_allow_tracing(&work.list);
    if (!ignore_seccomp)
        TRY(seccomp_check_begin(plan->process, work.list.calls, work.list.count, &work.seccomp));
    uint64_t pause = 0;
    return hold_run(plan->process, make_call, &work, &pause);
}
