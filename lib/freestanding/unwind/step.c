#include "freestanding/unwind/step.h"

#include "unwind_arch.h"

#define WORD sizeof(uint64_t)
#define MAX_ENTRY_CODE_LENGTH 64
#define MAX_JIT_FRAME_SIZE 1024
/* YJIT's entry pushes three registers, and a call may add all that it has to keep. */
#define JIT_WORDS_SEARCHED 64

static bool evaluate(struct unwind_memory *memory, const struct unwind_frame *frame,
                     uint64_t caller_sp, struct unwind_value value, uint64_t *result)
{
    if (value.base == BASE_STACK_POINTER)
        *result = frame->sp;
    else if (value.base == BASE_FRAME_POINTER && frame->fp_known)
        *result = frame->fp;
    else if (value.base == BASE_CALLER_STACK)
        *result = caller_sp;
    else
        return false;
    *result += (uint64_t)value.offset;
    return !value.loaded || MEMORY_READ(&memory->stack, *result, *result);
}

enum unwind_result unwind_by_rule(struct unwind_memory *memory, const struct unwind_rule *rule,
                                  struct unwind_frame *frame)
{
    if (rule->pc.base == BASE_UNDEFINED)
        return UNWIND_OUTERMOST;
    struct unwind_frame caller = *frame;
    if (!evaluate(memory, frame, 0, rule->sp, &caller.sp) || caller.sp <= frame->sp ||
        !evaluate(memory, frame, caller.sp, rule->pc, &caller.pc))
        return UNWIND_LOST;
    if (rule->fp.base != BASE_UNCHANGED)
        caller.fp_known = evaluate(memory, frame, caller.sp, rule->fp, &caller.fp);
    caller.interrupted = rule->is_signal_frame;
    *frame = caller;
    /* A Fiber's stack ends so. */
    return caller.pc ? UNWIND_STEPPED : UNWIND_OUTERMOST;
}

static enum unwind_result return_from(struct unwind_memory *memory, uint64_t slot,
                                      struct unwind_frame *frame)
{
    frame->sp = slot + WORD;
    frame->interrupted = false;
    return MEMORY_READ(&memory->stack, slot, frame->pc) ? UNWIND_STEPPED : UNWIND_LOST;
}

enum unwind_result unwind_stub(struct unwind_memory *memory, struct unwind_frame *frame)
{
    uint64_t tail[ARCH_STUB_TAIL_BYTES / WORD];
    for (uint64_t i = 0; i < ARCH_STUB_TAIL_BYTES / WORD; i++) {
        if (frame->interrupted || !MEMORY_READ(&memory->code, frame->pc + i * WORD, tail[i]))
            return UNWIND_LOST;
    }
    int64_t resumes;
    uint32_t size = arch_stub_frame_size((const uint8_t *)tail, &resumes);
    if (!resumes)
        return return_from(memory, frame->sp + size, frame);
    frame->pc += (uint64_t)resumes;
    return UNWIND_STEPPED;
}

enum unwind_result unwind_by_frame_pointer(struct unwind_memory *memory, struct unwind_frame *frame)
{
    /* Older linkers give _start no table. */
    if (frame->pc - memory->program_entry < MAX_ENTRY_CODE_LENGTH)
        return UNWIND_OUTERMOST;
    uint64_t saved = frame->fp, outer, pc, before;
    if (!frame->fp_known || saved < frame->sp || !MEMORY_READ(&memory->stack, saved, outer) ||
        !MEMORY_READ(&memory->stack, saved + WORD, pc) ||
        !MEMORY_READ(&memory->code, pc - WORD, before) || !arch_follows_call(before))
        return UNWIND_LOST;
    frame->fp = outer;
    return return_from(memory, saved + WORD, frame);
}

static bool is_in_interpreter(const struct unwind_memory *memory, uint64_t pc)
{
    return pc > memory->interpreter_start + WORD && pc < memory->interpreter_end;
}

/* The interpreter enters JIT code through a pointer. */
static bool returns_from_jit_code(struct unwind_memory *memory, uint64_t pc)
{
    uint64_t before;
    return is_in_interpreter(memory, pc) && MEMORY_READ(&memory->code, pc - WORD, before) &&
           arch_follows_indirect_call(before);
}

/*
 * ZJIT keeps a frame pointer, and its frames have unused words that may hold old return addresses.
 * YJIT leaves the register to its caller, and pushes every word of its frame.
 */
enum unwind_result unwind_jit_code(struct unwind_memory *memory, struct unwind_frame *frame)
{
    uint64_t word;
    if (frame->fp_known && frame->fp - frame->sp < MAX_JIT_FRAME_SIZE &&
        MEMORY_READ(&memory->stack, frame->fp + WORD, word) &&
        (!is_in_interpreter(memory, word) || returns_from_jit_code(memory, word)) &&
        unwind_by_frame_pointer(memory, frame) == UNWIND_STEPPED)
        return UNWIND_STEPPED;
    for (uint64_t i = 0; i < JIT_WORDS_SEARCHED; i++) {
        if (!MEMORY_READ(&memory->stack, frame->sp + i * WORD, word))
            break;
        if (returns_from_jit_code(memory, word))
            return return_from(memory, frame->sp + i * WORD, frame);
    }
    return UNWIND_LOST;
}
