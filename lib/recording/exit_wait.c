#include "recording/exit_wait.h"

#include "base/log.h"
#include "process/memory.h"

#define ADDRESS_OF(live, member)                                                                   \
    ((live)->area.address + AREA_CONTROL + offsetof(struct agent_control, tracing.exit_wait.member))

struct error *exit_wait_renew(const struct live *live, uint32_t lease)
{
    return process_write(live->process, ADDRESS_OF(live, lease), &lease, sizeof(lease));
}

bool exit_wait_has_begun(const struct live *live)
{
    uint8_t is_waiting;
    return process_peek(live->process, ADDRESS_OF(live, is_waiting), &is_waiting, 1) && is_waiting;
}

void exit_wait_release(const struct live *live)
{
    log_if_error(process_write(live->process, ADDRESS_OF(live, is_released), &(uint8_t){true}, 1),
                 "letting process %d exit", live->process->pid);
}
