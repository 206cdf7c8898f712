/*
 * The stubs of a recording with a sparse shadow. Between two objects an application pushes a hook
 * out of the CPU's first cache, so what a hook costs is the cache lines that it touches. These
 * touch as few as they can, and leave the rest to the usual stubs.
 */
#include "abi/agent.h"
#include "stubs.h"

#define IF_BELOW 0x2
#define IF_NOT_BELOW 0x3
#define IF_EQUAL 0x4
#define IF_ABOVE 0x7

#define CONTROL(site, member) ((site)->control + offsetof(struct agent_control, member))
#define FIRST_LANE(member) offsetof(struct agent_shared, lanes[0].member)

_Static_assert(MIN_SLOT_SIZE == 1 << 5, "emit_bit_test() shifts by this");

static void emit_jump_if(struct code_buffer *code, uint8_t condition, uint64_t target)
{
    int64_t distance = (int64_t)(target - (here(code) + 2));
    if (distance == (int8_t)distance) {
        EMIT(code->bytes, 0x70 | condition, (uint8_t)distance);
        return;
    }
    EMIT(code->bytes, 0x0f);
    emit_branch(code, 0x80 | condition, target);
}

static uint64_t begin_sampling_stub(struct code_buffer *code, const struct sampling_site *site,
                                    uint64_t usual_stub)
{
    uint64_t stub = begin_hot_stub(code);
    EMIT(code->bytes, 0x80, 0x3d); /* cmp byte [skips_unsampled], 0 */
    emit_relative(code, CONTROL(site, skips_unsampled), 1);
    EMIT(code->bytes, 0);
    emit_jump_if(code, IF_EQUAL, usual_stub);
    return stub;
}

/* Puts the tables in r11 and the next object's number in r10, which it compares to next_event. */
static void emit_countdown(struct code_buffer *code, const struct sampling_site *site)
{
    EMIT(code->bytes, 0x4c, 0x8b, 0x1d); /* mov r11, [shared] */
    emit_relative(code, CONTROL(site, config.geometry.shared), 0);
    EMIT(code->bytes, 0x4d, 0x8b, 0x93); /* mov r10, [r11 + seen] */
    emit_value(code->bytes, FIRST_LANE(seen), 4);
    EMIT(code->bytes, 0x49, 0xff, 0xc2); /* inc r10 */
    EMIT(code->bytes, 0x4d, 0x3b, 0x93); /* cmp r10, [r11 + next_event] */
    emit_value(code->bytes, FIRST_LANE(next_event), 4);
}

/* Sets the carry if the slot in rdi is watched. It needs r11 as above, and uses that and r10. */
static void emit_bit_test(struct code_buffer *code, const struct sampling_site *site)
{
    EMIT(code->bytes, 0x49, 0xba); /* mov r10, the bits' offset */
    emit_value(code->bytes, site->bits_offset, 8);
    EMIT(code->bytes, 0x4d, 0x01, 0xd3);       /* add r11, r10 */
    EMIT(code->bytes, 0x49, 0x89, 0xfa);       /* mov r10, rdi */
    EMIT(code->bytes, 0x49, 0xc1, 0xea, 0x05); /* shr r10, 5 */
    EMIT(code->bytes, 0x41, 0x81, 0xe2);       /* and r10d, the last bit's number */
    emit_value(code->bytes, site->bit_count - 1, 4);
    EMIT(code->bytes, 0x4d, 0x0f, 0xa3, 0x13); /* bt [r11], r10 */
}

uint64_t stub_sampling_objects(struct code_buffer *code, const struct sampling_site *site,
                               uint64_t usual_stub, uint64_t function)
{
    uint64_t stub = begin_sampling_stub(code, site, usual_stub);
    emit_countdown(code, site);
    emit_jump_if(code, IF_NOT_BELOW, usual_stub);
    EMIT(code->bytes, 0x4d, 0x89, 0x93); /* mov [r11 + seen], r10 */
    emit_value(code->bytes, FIRST_LANE(seen), 4);
    /* The tables are never unmapped, so their address is good however long the call takes. */
    emit_forwarding_call(code, function, R11, R11);
    EMIT(code->bytes, 0x49, 0x89, 0x83); /* mov [r11 + latest_object], rax */
    emit_value(code->bytes, FIRST_LANE(latest_object), 4);
    EMIT(code->bytes, 0x48, 0x89, 0xc7); /* mov rdi, rax */
    emit_bit_test(code, site);
    emit_jump_if(code, IF_BELOW, site->slot_reused);
    EMIT(code->bytes, 0xc3); /* ret */
    return stub;
}

uint64_t stub_sampling_transient(struct code_buffer *code, const struct sampling_site *site,
                                 uint64_t usual_stub, uint64_t function)
{
    /* With -fipa-ra, callers rely on this leaf sparing even r10 and r11. */
    uint64_t restore = begin_stub(code, STUB_ALIGNMENT);
    emit_stack_operation(code, OPCODE_POP, R10);
    emit_stack_operation(code, OPCODE_POP, R11);
    emit_branch(code, OPCODE_JUMP, usual_stub);

    uint64_t stub = begin_sampling_stub(code, site, usual_stub);
    EMIT(code->bytes, 0x48, 0x81, 0xfe); /* cmp rsi, MAX_TRANSIENT_SIZE */
    emit_value(code->bytes, MAX_TRANSIENT_SIZE, 4);
    emit_jump_if(code, IF_ABOVE, usual_stub);
    emit_stack_operation(code, OPCODE_PUSH, R11);
    emit_stack_operation(code, OPCODE_PUSH, R10);
    /* The allocator itself can make the request, for the object that is about to be sampled. */
    emit_countdown(code, site);
    emit_jump_if(code, IF_NOT_BELOW, restore);
    emit_bit_test(code, site);
    emit_jump_if(code, IF_BELOW, restore);
    emit_stack_operation(code, OPCODE_POP, R10);
    emit_stack_operation(code, OPCODE_POP, R11);
    emit_branch(code, OPCODE_JUMP, function);
    return stub;
}
