#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>

#include "debuginfo/elf_file.h"
#include "scratch.h"

#define HEADER(field) offsetof(Elf64_Ehdr, field), sizeof(((Elf64_Ehdr *)0)->field)
/* The sample's first two program headers are PT_LOAD. */
#define SEGMENT(index, field)                                                                      \
    sizeof(Elf64_Ehdr) + (index) * sizeof(Elf64_Phdr) + offsetof(Elf64_Phdr, field), 8

static const struct {
    size_t offset, size;
    uint64_t value;
    const char *message;
} refusals[] = {
    {EI_MAG1, 1, 'X', "not an ELF file"},
    {EI_CLASS, 1, ELFCLASS32, "32-bit"},
    {EI_DATA, 1, ELFDATA2MSB, "another CPU"},
    {HEADER(e_machine), EM_AARCH64, "another CPU"},
    {HEADER(e_type), ET_CORE, "not an ELF program"},
    {HEADER(e_phnum), 0, "no segments"},
    {HEADER(e_phnum), PN_XNUM, "impossible size"},
    {HEADER(e_phentsize), 1, "impossible size"},
    {HEADER(e_phoff), UINT64_MAX - 7, "truncated"},
    {HEADER(e_shnum), 0, "too many sections"},
    {SEGMENT(0, p_offset), UINT64_MAX, "truncated"},
    {SEGMENT(0, p_filesz), UINT64_MAX, "impossible size"},
    {SEGMENT(1, p_memsz), UINT64_MAX, "impossible size"},
    {SEGMENT(1, p_vaddr), 8, "overlap"},
};

static const char *const tables[] = {
    ".dynamic",      ".dynsym",   ".dynstr", ".gnu.hash", ".rela.dyn", ".rela.plt",
    ".eh_frame_hdr", ".eh_frame", ".symtab", ".strtab",   ".shstrtab", ".note.gnu.build-id"};

START_TEST(an_impossible_header_is_refused_with_the_reason)
{
    run("cp \"$SAMPLES\"/dwarf5.so module");
    overwrite("module", refusals[_i].offset, &refusals[_i].value, refusals[_i].size);
    struct elf_image *image;
    ASSERT_FAILS(try_open("module", &image), refusals[_i].message);
}

START_TEST(a_huge_segment_is_refused)
{
    run("cp \"$SAMPLES\"/dwarf5.so module");
    Elf64_Phdr huge = {
        .p_type = PT_LOAD, .p_vaddr = 1 << 30, .p_filesz = 1ULL << 40, .p_memsz = 1ULL << 40};
    overwrite("module", sizeof(Elf64_Ehdr), &huge, sizeof(huge));
    struct elf_image *image;
    ASSERT_FAILS(try_open("module", &image), "too large");
}

START_TEST(a_truncated_file_opens_only_with_all_of_its_segments)
{
    run("cp \"$SAMPLES\"/dwarf5.so module");
    SCOPED(elf_image) whole = must_open("module");
    const struct elf_segment *last = &whole->segments[whole->segment_count - 1];
    off_t needed = (off_t)(last->file_offset + last->file_size);

    struct stat status;
    ck_assert_int_eq(stat("module", &status), 0);
    for (off_t size = status.st_size; size >= 0; size -= size > 1024 ? 61 : 1) {
        ck_assert_int_eq(truncate("module", size), 0);
        SCOPED(elf_image) image = NULL;
        ck_assert_int_eq(succeeded(try_open("module", &image)), size >= needed);
        if (image)
            ck_assert(elf_image_find_symbol(image, "sample_function", &(struct elf_symbol){0}));
    }
}

START_TEST(a_destroyed_table_loses_answers_but_invents_none)
{
    run("cp \"$SAMPLES\"/dwarf5.so module");
    SCOPED(elf_image) whole = must_open("module");
    struct elf_symbol expected;
    ck_assert(elf_image_find_symbol(whole, "sample_function", &expected));
    Elf64_Shdr section;
    ck_assert(elf_image_section_header(whole, tables[_i], &section));
    g_autofree char *garbage = g_strnfill(section.sh_size, '\xff');
    overwrite("module", section.sh_offset, garbage, section.sh_size);

    SCOPED(elf_image) image = must_open("module");
    struct elf_symbol symbol;
    ck_assert(elf_image_find_symbol(image, "sample_function", &symbol));
    ck_assert_uint_eq(symbol.address, expected.address);
    struct elf_function function;
    bool has_bounds = elf_image_function_at(image, symbol.address, &function);
    ck_assert_int_eq(has_bounds, strcmp(tables[_i], ".eh_frame") != 0);
    ck_assert(!has_bounds || function.end == expected.address + expected.size);
}

START_TEST(a_build_id_is_found_only_if_all_of_it_is_within_the_notes)
{
    enum {
        GNU = 0x554e47
    };
    const uint32_t notes[] = {4, 3, NT_GNU_ABI_TAG, GNU, 0, 4, 4, NT_GNU_BUILD_ID, GNU, 0x04030201};
    for (size_t size = 0; size <= sizeof(notes); size++) {
        g_autofree void *copy = g_memdup2(notes, size);
        g_autofree char *build_id = build_id_from_notes(cursor_over(copy, size), 4);
        ck_assert_pstr_eq(build_id, size == sizeof(notes) ? "01020304" : NULL);
    }
}

START_TEST(a_pipe_is_refused_and_its_descriptor_closed)
{
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    int fd = open("pipe", O_RDWR);
    struct elf_image *image;
    ASSERT_FAILS(elf_image_open(fd, &image), "not a regular file");
    ck_assert(fcntl(fd, F_GETFD) < 0 && errno == EBADF);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("elf_damage");
    TCase *tests = scratch_case(suite);
    tcase_add_loop_test(tests, an_impossible_header_is_refused_with_the_reason, 0,
                        G_N_ELEMENTS(refusals));
    tcase_add_test(tests, a_huge_segment_is_refused);
    tcase_add_test(tests, a_truncated_file_opens_only_with_all_of_its_segments);
    tcase_add_loop_test(tests, a_destroyed_table_loses_answers_but_invents_none, 0,
                        G_N_ELEMENTS(tables));
    tcase_add_test(tests, a_build_id_is_found_only_if_all_of_it_is_within_the_notes);
    tcase_add_test(tests, a_pipe_is_refused_and_its_descriptor_closed);
    return suite;
}
