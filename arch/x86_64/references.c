/*
 * Decoding all of libruby takes about a second. Instead, any four bytes that would refer to the
 * target if they were an operand make their function a suspect, and only suspects are decoded.
 */
#include <inttypes.h>
#include <string.h>

#include "code_arch.h"
#include "decoder.h"

#define OPERAND_SIZE 4
#define BLOCK_SIZE 64
#define SIGN_BIT 0x80000000U
#define SHORT_REACH (128 + BLOCK_SIZE)
#define MAX_DECODED_BYTES (64U << 20)

struct search {
    struct decoder *decoder;
    uint64_t start;
    uint64_t length;
    bool absolute;
    uint64_t decoded_to;
    uint64_t decoded_bytes;
    GArray *references;
};

static bool is_sought(const struct search *search, uint64_t address)
{
    return address - search->start < search->length;
}

static bool find_address_operand(const struct search *search, uint64_t *target)
{
    if (decoder_relative_address(search->decoder, target))
        return is_sought(search, *target);
    const cs_x86 *detail = &search->decoder->instruction->detail->x86;
    for (int i = 0; search->absolute && i < detail->op_count; i++) {
        *target = (uint64_t)detail->operands[i].imm;
        if (detail->operands[i].type == X86_OP_IMM && is_sought(search, *target))
            return true;
    }
    return false;
}

static void examine_instruction(struct search *search, struct elf_function function)
{
    const cs_insn *instruction = search->decoder->instruction;
    struct code_reference reference = {.kind = REFERENCE_ADDRESS, .function = function};
    if (decoder_branch_target(search->decoder, &reference.target)) {
        if (!is_sought(search, reference.target))
            return;
        reference.kind = decoder_is_call(search->decoder) ? REFERENCE_CALL : REFERENCE_JUMP;
        reference.next = instruction->address + instruction->size;
        if (instruction->size > OPERAND_SIZE)
            reference.operand = reference.next - OPERAND_SIZE;
    } else if (!find_address_operand(search, &reference.target)) {
        return;
    }
    g_array_append_val(search->references, reference);
}

static struct error *examine_suspect(struct search *search, uint64_t suspect)
{
    struct elf_function function;
    if (suspect < search->decoded_to || is_sought(search, suspect) ||
        !elf_image_function_at(search->decoder->image, suspect, &function))
        return NULL;
    search->decoded_to = function.end;
    search->decoded_bytes += function.end - function.start;
    if (search->decoded_bytes > MAX_DECODED_BYTES)
        return error_create("too much code refers to 0x%" PRIx64, search->start);

    for (uint64_t address = function.start; address < function.end;) {
        if (!decoder_next(search->decoder, &address))
            return error_create("cannot decode the instruction at 0x%" PRIx64, address);
        examine_instruction(search, function);
    }
    return NULL;
}

/* Chance matches are left out, since their functions may hold what capstone cannot decode. */
static bool precedes_long_operand(uint8_t byte)
{
    bool is_rip_relative = (byte & 0xc7) == 0x05;
    return byte == 0xe8 || byte == 0xe9 || (byte & 0xf0) == 0x80 || is_rip_relative;
}

static bool precedes_short_operand(uint8_t byte)
{
    return byte == 0xeb || (byte & 0xf0) == 0x70;
}

typedef uint32_t four_words __attribute__((vector_size(16)));
typedef int32_t four_signed_words __attribute__((vector_size(16)));

/* Whether, for some offset in the block, `base + step * offset` plus the word there is in range. */
static inline bool block_has_sum_below(const uint8_t *bytes, uint32_t base, uint32_t step,
                                       uint32_t limit)
{
    /* SSE2 compares only signed words, so both sides have their top bit flipped. */
    four_words addends = (four_words){0, 4, 8, 12} * step + (base ^ SIGN_BIT);
    four_signed_words hits = {0};
#pragma GCC unroll 4
    for (uint32_t at = 0; at < BLOCK_SIZE; at += sizeof(four_words)) {
#pragma GCC unroll 4
        for (uint32_t offset = 0; offset < OPERAND_SIZE; offset++) {
            four_words operands;
            memcpy(&operands, bytes + at + offset, sizeof(operands));
            hits |= (four_signed_words)(addends + (at + offset) * step + operands) <
                    (int32_t)(limit ^ SIGN_BIT);
        }
    }
    return hits[0] | hits[1] | hits[2] | hits[3];
}

/* Whether an operand that starts in the block could refer to the target, going by 32 bits alone. */
static bool block_may_refer(const struct search *search, const uint8_t *bytes, uint64_t address)
{
    uint64_t from_start = address - search->start;
    if (search->length > INT32_MAX || from_start + SHORT_REACH < search->length + 2 * SHORT_REACH)
        return true;
    uint32_t length = (uint32_t)search->length;
    return block_has_sum_below(bytes, (uint32_t)from_start + OPERAND_SIZE, 1, length) ||
           (search->absolute && block_has_sum_below(bytes, -(uint32_t)search->start, 0, length));
}

static struct error *scan_bytes(struct search *search, const struct elf_segment *segment,
                                uint64_t from, uint64_t to)
{
    uint64_t start = search->start;
    uint64_t length = search->length;
    uint64_t absolute_length = search->absolute ? length : 0;
    for (uint64_t at = from; at < to; at++) {
        const uint8_t *bytes = segment->bytes + at;
        int32_t operand;
        memcpy(&operand, bytes, sizeof(operand));
        uint64_t from_start = segment->address + at - start;
        if (G_UNLIKELY((from_start + OPERAND_SIZE + (uint64_t)operand < length &&
                        precedes_long_operand(bytes[-1])) ||
                       (from_start + 1 + (uint64_t)(int8_t)bytes[0] < length &&
                        precedes_short_operand(bytes[-1])) ||
                       (uint32_t)operand - start < absolute_length))
            TRY(examine_suspect(search, segment->address + at));
    }
    return NULL;
}

static struct error *scan_segment(struct search *search, const struct elf_segment *segment)
{
    if (segment->file_size <= OPERAND_SIZE)
        return NULL;
    uint64_t end = segment->file_size - OPERAND_SIZE + 1;
    uint64_t at = 1;
    for (; at + BLOCK_SIZE <= end; at += BLOCK_SIZE) {
        if (block_may_refer(search, segment->bytes + at, segment->address + at))
            TRY(scan_bytes(search, segment, at, at + BLOCK_SIZE));
    }
    return scan_bytes(search, segment, at, end);
}

struct error *code_find_references(const struct elf_image *image, uint64_t start, uint64_t end,
                                   GArray **references)
{
    SCOPED(decoder) decoder = decoder_create(image);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct code_reference));
    struct search search = {.decoder = decoder,
                            .start = start,
                            .length = end - start,
                            .absolute = !elf_image_is_position_independent(image),
                            .references = found};
    size_t count;
    const struct elf_segment *segments = elf_image_segments(image, &count);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].executable)
            TRY(scan_segment(&search, &segments[i]));
    }
    *references = g_steal_pointer(&found);
    return NULL;
}

bool code_can_redirect(const struct code_reference *branch)
{
    return branch->operand && arch_can_patch(branch->operand, OPERAND_SIZE);
}

bool code_has_return(const struct elf_image *image, struct elf_function function)
{
    SCOPED(decoder) decoder = decoder_create(image);
    for (uint64_t address = function.start;
         address < function.end && decoder_next(decoder, &address);) {
        if (decoder_is_return(decoder))
            return true;
    }
    return false;
}
