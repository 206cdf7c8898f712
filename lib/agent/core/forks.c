#include "agent/core/entries.h"
#include "agent/core/yama.h"

/* A child's control page is wiped, but it has its parent's shared tables, or else zero pages. */
static struct agent_shared *inherited_tables(void)
{
    return (struct agent_shared *)word_at((uint64_t)&control + AREA_TABLES_ADDRESS);
}

static int64_t own_pid(void)
{
    return arch_system_call(__NR_getpid, 0, 0, 0);
}

/* An open gate means that the child was adopted before it got this far. */
void agent_forked(void)
{
    struct agent_shared *inherited = inherited_tables();
    if (control.gate || !inherited->session.follows_children)
        return;
    control.check_in =
        (struct check_in){inherited->session.id, ATOMIC_ADD(inherited->forks, 1) + 1, own_pid()};
    if (inherited->session.allows_children)
        yama_allow_own_user();
}

/* A child that was forked only to start another program was not missed. */
void agent_executing(void)
{
    bool was_adopted = control.sample != 0;
    if (was_adopted || !control.check_in.recording_id || control.check_in.pid != own_pid())
        return;
    struct agent_shared *inherited = inherited_tables();
    if (inherited->session.id == control.check_in.recording_id &&
        control.check_in.number > inherited->window.forks_before)
        ATOMIC_ADD(inherited->window.execs, 1);
    control.check_in.recording_id = 0;
}
