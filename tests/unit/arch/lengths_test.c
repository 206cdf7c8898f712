/* Compares the agent's decoder with capstone, over code that was compiled and written by hand. */
#include <dlfcn.h>
#include <inttypes.h>

#include "code_arch.h"
#include "decoder.h"
#include "sample.h"

static size_t compare_function(struct decoder *decoder, struct elf_function function)
{
    size_t compared = 0;
    for (uint64_t at = function.start, next = at; at < function.end; at = next, compared++) {
        const uint8_t *code = elf_image_bytes(decoder->image, at, ARCH_DECODE_BYTES);
        /* capstone takes fwait for a prefix of the instruction after it. */
        if (!code || code[0] == 0x9b || !decoder_next(decoder, &next))
            break;
        uint64_t target;
        struct arch_instruction decoded = arch_decode(code);
        bool is_far = next - at >= 5 && decoder->instruction->id != X86_INS_XBEGIN &&
                      decoder_branch_target(decoder, &target);
        if (decoded.length != next - at || decoded.is_far_branch != is_far)
            ck_abort_msg("%s %s at %#" PRIx64 " was decoded as %u bytes",
                         decoder->instruction->mnemonic, decoder->instruction->op_str, at,
                         decoded.length);
        if (is_far && arch_destination(code + decoded.length - 4, next - 4) != target)
            ck_abort_msg("the branch at %#" PRIx64 " leads elsewhere", at);
    }
    return compared;
}

START_TEST(lengths_and_branches_agree_over_libc)
{
    Dl_info libc;
    ck_assert(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));
    SCOPED(elf_image) image = sample_open(libc.dli_fname);
    SCOPED(decoder) decoder = decoder_create(image);
    size_t count, compared = 0;
    const struct elf_segment *segments = elf_image_segments(image, &count);
    for (const struct elf_segment *segment = segments; segment < segments + count; segment++) {
        uint64_t end = segment->executable ? segment->address + segment->file_size : 0;
        for (uint64_t at = segment->address; at < end; at++) {
            struct elf_function function;
            if (!elf_image_function_at(image, at, &function))
                continue;
            compared += compare_function(decoder, function);
            at = function.end - 1;
        }
    }
    ck_assert_uint_gt(compared, 100000);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lengths");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, lengths_and_branches_agree_over_libc);
    suite_add_tcase(suite, tests);
    return suite;
}
