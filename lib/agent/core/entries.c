/* Lays out struct agent_entries. C has no way to write the difference of two functions' addresses.
 */
#include "abi/hooks.h"

#if !__STDC_HOSTED__
#define OFFSETS(kind, purpose, before, after)                                                      \
    ".long agent_" #before " - agent_none, agent_" #after " - agent_none\n"

__asm__(
    ".pushsection .entries, \"a\"\n"
    "agent_none: .long unwind_header - agent_none, agent_slot_reused - agent_none\n" FOR_EACH_HOOK(
        OFFSETS) ".popsection");
#endif
