#include "inject/slack.h"

#include <elf.h>
#include <string.h>

#include "base/fault.h"
#include "base/file.h"
#include "process/memory.h"
#include "process/signal_frames.h"

#define SLACKS_WANTED 4

static const char marker[8] = "memprof";

static bool find_in_module(const struct process *process, const struct module *module,
                           struct slack *slack)
{
    SCOPED_FD fd = module_open_file(process, module);
    Elf64_Ehdr header;
    if (!file_pread(fd, 0, &header, sizeof(header)))
        return false;
    for (unsigned i = 0; i < MIN(header.e_phnum, MAX_PROGRAM_HEADERS); i++) {
        Elf64_Phdr segment;
        if (!file_pread(fd, header.e_phoff + i * sizeof(segment), &segment, sizeof(segment)))
            return false;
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
    for (guint i = fault_is_set("no-program-slack");
         i < modules->len && slacks->len < SLACKS_WANTED; i++) {
        struct slack slack;
        if (find_in_module(process, &g_array_index(modules, struct module, i), &slack))
            g_array_append_val(slacks, slack);
    }
    return slacks;
}

static bool starts_with(const struct process *process, const struct slack *slack, const void *bytes,
                        size_t size)
{
    uint8_t present[SLACK_SIZE];
    return process_peek(process, slack->address, present, size) &&
           memcmp(present, bytes, size) == 0;
}

static bool is_marked(const struct process *process, const struct slack *slack)
{
    return starts_with(process, slack, marker, sizeof(marker));
}

bool slacks_need_restoring(const struct process *process, const GArray *slacks)
{
    for (guint i = 0; i < slacks->len; i++) {
        if (is_marked(process, &g_array_index(slacks, struct slack, i)))
            return true;
    }
    return false;
}

static struct error *restore(const struct hold *hold, const struct slack *slack)
{
    return process_write(hold->process, slack->address, slack->original, SLACK_SIZE);
}

struct error *slacks_restore(struct hold *hold, const GArray *slacks)
{
    for (guint i = 0; i < slacks->len; i++) {
        const struct slack *slack = &g_array_index(slacks, struct slack, i);
        if (!is_marked(hold->process, slack))
            continue;
        if (hold_will_run(hold, slack->address, slack->address + SLACK_SIZE))
            return routine_unfinished_error(hold);
        TRY(restore(hold, slack));
    }
    return NULL;
}

struct error *slacks_run(struct hold *hold, const GArray *slacks, const struct routine *routine)
{
    g_assert(sizeof(marker) + routine_size(hold, routine) <= SLACK_SIZE);
    for (guint i = 0; i < slacks->len; i++) {
        const struct slack *slack = &g_array_index(slacks, struct slack, i);
        /* Other tools know this trick too. */
        if (!starts_with(hold->process, slack, slack->original, SLACK_SIZE))
            continue;
        TRY(process_write(hold->process, slack->address, marker, sizeof(marker)));
        SCOPED(error) error = routine_run(hold, routine, slack->address + sizeof(marker));
        if (!hold->abandoned)
            TRY(restore(hold, slack));
        return g_steal_pointer(&error);
    }
    return error_create("process %d has no unused executable memory to start from",
                        hold->process->pid);
}
