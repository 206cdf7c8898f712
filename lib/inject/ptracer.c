#include "inject/ptracer.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "inject/slack.h"
#include "process/permission.h"
#include "process/seccomp.h"

#define YAMA_SCOPE_RELATIONAL 1

struct work {
    struct remote_call call;
    struct seccomp_check seccomp;
    GArray *slacks;
};

static struct error *make_call(struct hold *hold, void *context)
{
    const struct work *work = context;
    TRY(seccomp_check_thread(&work->seccomp, hold->process, hold_runner(hold)->id));
    return slacks_run(hold, work->slacks, &(struct routine){.calls = &work->call, .count = 1});
}

struct error *inject_ptracer(const struct plan *plan, bool ignore_seccomp)
{
    if (yama_scope() != YAMA_SCOPE_RELATIONAL)
        return NULL;
    g_autoptr(GArray) slacks = slacks_find(plan->process, plan->vm->modules);
    struct work work = {REMOTE_CALL(prctl, PR_SET_PTRACER, (uint64_t)getpid()), .slacks = slacks};
    /* In another pid namespace the number means nothing, and only a privileged keeper will do. */
    work.call.may_fail = true;
    if (!ignore_seccomp)
        TRY(seccomp_check_begin(plan->process, &work.call, 1, &work.seccomp));
    uint64_t pause = 0;
    return hold_run(plan->process, make_call, &work, &pause);
}
