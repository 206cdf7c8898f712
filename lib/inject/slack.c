#include "inject/slack.h"

#include <inttypes.h>

#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "freestanding/elf/program_headers.h"
#include "process/memory.h"
#include "process/obstacles/holding.h"
#include "process/signal_frames.h"

#define MAX_SLACKS 4

static const char marker[8] = "memprof";

static bool read_file(void *fd, uint64_t offset, void *buffer, size_t size)
{
    return file_pread(*(int *)fd, offset, buffer, size);
}

static bool find_in_module(const struct process *process, const struct module *module,
                           struct slack *slack)
{
    SCOPED_FD fd = module_open_file(process, module);
    struct memory_reader file = {read_file, &fd};
    struct module_place place = module_place_read(&file, 0, module->bias);
    Elf64_Phdr segment;
    for (uint32_t i = 0; program_header_read(&file, place, i, &segment); i++) {
        uint64_t end = segment.p_vaddr + segment.p_memsz;
        uint64_t spare = -end % PAGE_BYTES;
        if (segment.p_type != PT_LOAD || segment.p_flags != (PF_R | PF_X) ||
            segment.p_filesz != segment.p_memsz || spare < SLACK_SIZE)
            continue;
        /* The page shows what follows in the file, and zeros after the file's end. */
        uint64_t skipped = segment.p_memsz + spare - SLACK_SIZE;
        *slack = (struct slack){.address = module->bias + segment.p_vaddr + skipped};
        return pread(fd, slack->original, SLACK_SIZE, (off_t)(segment.p_offset + skipped)) >= 0;
    }
    return false;
}

GArray *slacks_find(const struct process *process, const GArray *modules)
{
    GArray *slacks = g_array_new(FALSE, FALSE, sizeof(struct slack));
    for (guint i = fault_is_set("no-program-slack"); i < modules->len && slacks->len < MAX_SLACKS;
         i++) {
        struct slack slack;
        if (find_in_module(process, &g_array_index(modules, struct module, i), &slack))
            g_array_append_val(slacks, slack);
    }
    log_debug("%u modules have slack for the first routine", slacks->len);
    return slacks;
}

static bool is_as_in_file(const struct process *process, const struct slack *slack)
{
    return process_has_bytes(process, slack->address, slack->original, SLACK_SIZE);
}

static bool is_marked(const struct process *process, const struct slack *slack)
{
    return process_has_bytes(process, slack->address, marker, sizeof(marker));
}

bool slacks_need_restoring(const struct process *process, const GArray *slacks)
{
    for (guint i = 0; i < slacks->len; i++) {
        if (is_marked(process, &g_array_index(slacks, struct slack, i)))
            return true;
    }
    return false;
}

/* The marker goes last, so that a later memprof finishes what this one is killed in. */
static struct error *restore(const struct hold *hold, const struct slack *slack)
{
    TRY(process_write(hold->process, slack->address + sizeof(marker),
                      slack->original + sizeof(marker), SLACK_SIZE - sizeof(marker)));
    return process_write(hold->process, slack->address, slack->original, sizeof(marker));
}

struct error *slacks_restore(struct hold *hold, const GArray *slacks)
{
    for (guint i = 0; i < slacks->len; i++) {
        const struct slack *slack = &g_array_index(slacks, struct slack, i);
        if (!is_marked(hold->process, slack))
            continue;
        if (hold_will_run(hold, slack->address, slack->address + SLACK_SIZE))
            return routine_unfinished_error(hold->process);
        TRY(restore(hold, slack));
    }
    return NULL;
}

static struct error *no_slack_error(const struct process *process)
{
    return error_create("process %d has no unused executable memory to start from", process->pid);
}

struct error *slacks_run(struct hold *hold, const GArray *slacks, const struct routine *routine)
{
    g_assert(sizeof(marker) + routine_size(hold, routine) <= SLACK_SIZE);
    for (guint i = 0; i < slacks->len; i++) {
        const struct slack *slack = &g_array_index(slacks, struct slack, i);
        /* Other injectors use slack too, so bytes that differ from the file may be live code. */
        if (!is_as_in_file(hold->process, slack)) {
            log_debug("the slack at %#" PRIx64 " is in use", slack->address);
            continue;
        }
        TRY(process_write(hold->process, slack->address, marker, sizeof(marker)));
        SCOPED(error) error = routine_run(hold, routine, slack->address + sizeof(marker));
        if (!hold->abandoned)
            TRY(restore(hold, slack));
        return g_steal_pointer(&error);
    }
    return no_slack_error(hold->process);
}

struct error *slacks_foresee(const struct process *process, const GArray *slacks, bool needs_one)
{
    for (guint i = 0; i < slacks->len; i++) {
        const struct slack *slack = &g_array_index(slacks, struct slack, i);
        bool is_ours = is_marked(process, slack);
        if (is_ours && process_is_stopped_in(process, slack->address, slack->address + SLACK_SIZE))
            return routine_unfinished_error(process);
        needs_one &= !is_ours && !is_as_in_file(process, slack);
    }
    return needs_one ? no_slack_error(process) : NULL;
}
