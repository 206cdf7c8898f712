#include "inject/patches.h"

#include <inttypes.h>
#include <string.h>

#include "process/memory.h"
#include "process/signal_frames.h"

static struct error *changed_code_error(const struct process *process, const struct patch *patch)
{
    return error_create("Ruby's code at 0x%" PRIx64 " in process %d is not as in its file; "
                        "remove the breakpoint, probe or hook that another tool has there",
                        patch->address, process->pid);
}

struct error *patches_foresee(const struct process *process, const struct hook_code *code)
{
    for (guint i = 0; i < process->patches->len; i++) {
        const struct patch *left = &g_array_index(process->patches, struct patch, i);
        if (!patch_is_got_slot(left) &&
            !process_has_bytes(process, left->address, left->replacement, left->size) &&
            !process_has_bytes(process, left->address, left->original, left->size))
            return changed_code_error(process, left);
    }
    for (guint i = 0; i < code->patches->len; i++) {
        const struct patch *patch = &g_array_index(code->patches, struct patch, i);
        uint8_t present[PATCH_MAX_SIZE];
        if (!patch_is_got_slot(patch) &&
            process_read_unpatched(process, patch->address, present, patch->size) &&
            memcmp(present, patch->original, patch->size) != 0)
            return changed_code_error(process, patch);
    }
    return NULL;
}

struct error *patches_check(struct hold *hold, const struct hook_code *code)
{
    for (guint i = 0; i < code->moved->len; i++) {
        const struct moved_code *moved = &g_array_index(code->moved, struct moved_code, i);
        if (hold_handler_returns_to(hold, moved->start, moved->end))
            return error_of_kind(ERROR_AGAIN,
                                 "a signal handler in process %d will return into code that "
                                 "memprof has to patch; try again",
                                 hold->process->pid);
    }
    for (guint i = 0; i < code->patches->len; i++) {
        struct patch *patch = &g_array_index(code->patches, struct patch, i);
        uint8_t present[PATCH_MAX_SIZE];
        TRY(process_read(hold->process, patch->address, present, patch->size));
        if (patch_is_got_slot(patch))
            memcpy(patch->original, present, patch->size);
        else if (memcmp(present, patch->original, patch->size) != 0)
            return changed_code_error(hold->process, patch);
    }
    return NULL;
}

/* A thread inside the bytes to patch goes on in the stub's copy of them, which is already valid. */
static struct error *move_threads_out(struct hold *hold, const GArray *moved_code)
{
    for (guint t = 0; t < hold->threads->len; t++) {
        struct held_thread *thread = &g_array_index(hold->threads, struct held_thread, t);
        uint64_t pc = registers_pc(&thread->registers);
        for (guint i = 0; i < moved_code->len; i++) {
            const struct moved_code *moved = &g_array_index(moved_code, struct moved_code, i);
            if (pc < moved->start || pc >= moved->end)
                continue;
            registers_set_pc(&thread->registers, moved->copy + (pc - moved->start));
            TRY(hold_set_registers(hold, thread, &thread->registers));
        }
    }
    return NULL;
}

struct error *patches_apply(struct hold *hold, const struct hook_code *code, struct area *area)
{
    uint32_t first = area->undo_log.patch_count;
    if (code->patches->len > UNDO_LOG_CAPACITY - first)
        return error_create("process %d needs more patches than memprof has room for",
                            hold->process->pid);
    for (guint i = 0; i < code->patches->len; i++)
        area->patches[area->undo_log.patch_count++] = g_array_index(code->patches, struct patch, i);
    TRY(area_write_undo_log(hold->process, area));
    TRY(move_threads_out(hold, code->moved));
    for (uint32_t i = first; i < area->undo_log.patch_count; i++) {
        const struct patch *patch = &area->patches[i];
        TRY(process_write(hold->process, patch->address, patch->replacement, patch->size));
    }
    return NULL;
}
