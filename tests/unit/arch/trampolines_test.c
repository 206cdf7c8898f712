/* Hooks the sample's functions in this process, and runs them. */
#include <dlfcn.h>
#include <link.h>

#include "sample.h"

static const struct {
    const char *name;
    unsigned skipped;
    unsigned size;
    bool one_instruction;
} movable[] = {
    {"pushes", 0, 6, false},
    {"landing_pad", 4, 5, true},
    {"relative_load", 0, 7, true},
    {"relative_with_prefix", 0, 8, true},
    {"relative_with_immediate", 0, 8, true},
    {"relative_with_prefix_and_immediate", 0, 9, true},
    {"relative_with_long_opcode", 0, 12, false},
    {"short_condition", 0, 5, false},
    {"near_condition", 0, 9, false},
    {"short_jump", 0, 5, false},
    {"early_call", 0, 6, false},
    {"add_seven", 0, 5, false},
};

static const struct {
    const char *name;
    const char *reason;
} refused[] = {
    {"too_short", "too short"},
    {"returns_at_once", "starts with a branch"},
    {"branches_at_once", "starts with a branch"},
    {"calls_at_once", "starts with a branch"},
    {"no_long_form", "starts with a branch"},
    {"loops_to_its_start", "jumps back"},
    {"undecodable", "cannot decode"},
    {"no_bounds", "not in .eh_frame"},
};

typedef uint64_t stub_fn(struct code_buffer *, uint64_t, uint64_t, uint64_t);
typedef long sample_fn(long, long, long, long, long, long, long, long);

static struct elf_image *image;
static uint64_t bias;
static volatile uint8_t *gate;
static int calls;
static long first_argument;

static long after_call(long result, long argument)
{
    calls++;
    first_argument = argument;
    return result;
}

static void before_call(long argument)
{
    calls++;
    first_argument = argument;
    __asm__ volatile("xor %%edi, %%edi; xor %%r9d, %%r9d" : : : "rdi", "r9");
}

static void load_sample(void)
{
    struct link_map *map;
    ck_assert_int_eq(dlinfo(dlopen(SAMPLE, RTLD_NOW), RTLD_DI_LINKMAP, &map), 0);
    bias = map->l_addr;
    image = sample_open(SAMPLE);
}

static void close_sample(void)
{
    elf_image_destroy(image);
}

static sample_fn *hook(const char *name, stub_fn *build_stub, uint64_t handler)
{
    struct prologue prologue;
    ASSERT_OK(prologue_find(image, sample_symbol(image, name), &prologue));
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    struct code_buffer code = {bias + sample_symbol(image, "stub_space"), bytes};
    gate = (uint8_t *)code.address + PAGE_BYTES - 1;

    /* The handler is out of a branch's reach: movabs $handler, %r11; jmp *%r11. */
    g_byte_array_append(bytes, (const uint8_t *)"\x49\xbb", 2);
    g_byte_array_append(bytes, (const uint8_t *)&handler, sizeof(handler));
    g_byte_array_append(bytes, (const uint8_t *)"\x41\xff\xe3", 3);
    uint64_t moved =
        stub_for_prologue(&code, &(struct module_code){.image = image, .bias = bias}, &prologue);
    struct patch jump =
        patch_jump(bias + prologue.address, build_stub(&code, (uint64_t)gate, moved, code.address));
    sample_write_code(code.address, bytes->data, bytes->len);
    sample_write_code(jump.address, jump.replacement, jump.size);
    return (sample_fn *)(bias + sample_symbol(image, name));
}

START_TEST(finds_the_prologue)
{
    uint64_t function = sample_symbol(image, movable[_i].name);
    struct prologue prologue;
    ASSERT_OK(prologue_find(image, function, &prologue));
    ck_assert_uint_eq(prologue.address, function + movable[_i].skipped);
    ck_assert_uint_eq(prologue.size, movable[_i].size);
    ck_assert_int_eq(prologue.one_instruction, movable[_i].one_instruction);
}
END_TEST

START_TEST(a_hooked_function_works_as_before)
{
    sample_fn *function = hook(movable[_i].name, stub_after_call, (uint64_t)after_call);
    for (int open = 0; open <= 1; open++) {
        *gate = open;
        ck_assert_int_eq(function(0, 0, 0, 0, 0, 0, 0, 0), 7);
        ck_assert_int_eq(function(1, 0, 0, 0, 0, 0, 0, 0), 8);
        ck_assert_int_eq(calls, open ? 2 : 0);
    }
}
END_TEST

START_TEST(all_arguments_are_forwarded)
{
    sample_fn *function = _i ? hook("eight_arguments", stub_after_call, (uint64_t)after_call)
                             : hook("eight_arguments", stub_before_call, (uint64_t)before_call);
    *gate = 1;
    ck_assert_int_eq(function(11, 2, 3, 4, 5, 600, 7, 8), 656);
    ck_assert_int_eq(calls, 1);
    ck_assert_int_eq(first_argument, 11);
}
END_TEST

START_TEST(refuses_what_cannot_move)
{
    struct prologue prologue;
    ASSERT_FAILS(prologue_find(image, sample_symbol(image, refused[_i].name), &prologue),
                 refused[_i].reason);
}
END_TEST

START_TEST(refuses_the_middle_of_a_function)
{
    struct prologue prologue;
    ASSERT_FAILS(prologue_find(image, sample_symbol(image, "pushes") + 1, &prologue), ".eh_frame");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("trampolines");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, load_sample, close_sample);
    tcase_add_loop_test(tests, finds_the_prologue, 0, G_N_ELEMENTS(movable));
    tcase_add_loop_test(tests, a_hooked_function_works_as_before, 0, G_N_ELEMENTS(movable));
    tcase_add_loop_test(tests, all_arguments_are_forwarded, 0, 2);
    tcase_add_loop_test(tests, refuses_what_cannot_move, 0, G_N_ELEMENTS(refused));
    tcase_add_test(tests, refuses_the_middle_of_a_function);
    suite_add_tcase(suite, tests);
    return suite;
}
