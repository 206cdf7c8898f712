#include "agent/core/entries.h"

/*
 * The child's control page is wiped, but it still has its parent's shared tables, or zero pages if
 * those were released. An open gate means that the child was adopted before it got this far.
 */
void agent_forked(void)
{
    struct agent_shared *inherited =
        (struct agent_shared *)word_at((uint64_t)&control + AREA_TABLES_ADDRESS);
    if (control.gate || !inherited->session.follows_children)
        return;
    control.check_in =
        (struct check_in){inherited->session.id, ATOMIC_ADD(inherited->forks, 1) + 1};
}
