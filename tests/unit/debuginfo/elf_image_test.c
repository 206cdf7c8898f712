/* The dynamic loader is the reference for what a module holds and where. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>

#include "base/file.h"
#include "scratch.h"

/* One of each kind of hash table, and one whose unwind data has no search table. */
static const char *const modules[] = {SAMPLES "dwarf4.so", SAMPLES "dwarf5.so",
                                      SAMPLES "no_frame_header.so"};
#define MODULES_WITH_FRAME_HEADER 2

static struct link_map *load(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW);
    ck_assert_msg(handle, "%s", dlerror());
    struct link_map *map;
    ck_assert_int_eq(dlinfo(handle, RTLD_DI_LINKMAP, &map), 0);
    return map;
}

static uint64_t loader_address(struct link_map *map, const char *name)
{
    return (uint64_t)dlsym(map, name) - map->l_addr;
}

static struct elf_symbol must_find(const struct elf_image *image, const char *name)
{
    struct elf_symbol symbol;
    ck_assert_msg(elf_image_find_symbol(image, name, &symbol), "%s is missing", name);
    return symbol;
}

static uint64_t got_slot_of(const struct elf_image *image, const char *name)
{
    size_t count;
    const struct elf_got_slot *slots = elf_image_got_slots(image, &count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(slots[i].symbol, name) == 0)
            return slots[i].address;
    }
    ck_abort_msg("%s has no GOT slot", name);
    return 0;
}

static void assert_bounds_match(const struct elf_image *image, struct elf_symbol symbol)
{
    uint64_t end = symbol.address + symbol.size;
    struct elf_function function;
    ck_assert_uint_gt(symbol.size, 0);
    for (uint64_t address = symbol.address; address < end; address++) {
        ck_assert(elf_image_function_at(image, address, &function));
        ck_assert_uint_eq(function.start, symbol.address);
        ck_assert_uint_eq(function.end, end);
    }
    ck_assert(!elf_image_function_at(image, end, &function) || function.start == end);
}

static void assert_is_sample(const struct elf_image *image, struct link_map *map)
{
    ck_assert(elf_image_is_position_independent(image));
    ck_assert_str_eq(elf_image_build_id(image), SAMPLE_BUILD_ID);

    static const char *const exports[] = {"sample_frame",
                                          "sample_opaque",
                                          "sample_counters",
                                          "sample_local_function",
                                          "sample_function",
                                          "sample_second_reused",
                                          "sample_second_context",
                                          "sample_third_reused",
                                          "sample_third_context",
                                          "sample_last",
                                          "sample_pair",
                                          "sample_span",
                                          "sample_link"};
    for (size_t i = 0; i < G_N_ELEMENTS(exports); i++) {
        ck_assert_uint_eq(must_find(image, exports[i]).address, loader_address(map, exports[i]));
        ck_assert(must_find(image, exports[i]).exported);
    }
    struct elf_symbol symbol;
    ck_assert(!elf_image_find_symbol(image, "getppid", &symbol));
    ck_assert(!elf_image_find_symbol(image, "sample_", &symbol));

    struct elf_symbol function = must_find(image, "sample_function");
    assert_bounds_match(image, function);
    ck_assert_str_eq(elf_image_function_name(image, function.address), "sample_function");
    ck_assert_ptr_null(elf_image_function_name(image, function.address + 1));
    ck_assert_mem_eq(elf_image_bytes(image, function.address, function.size),
                     dlsym(map, "sample_function"), function.size);

    struct elf_symbol object = must_find(image, "sample_counters");
    ck_assert_uint_eq(object.size, 3 * sizeof(long));
    ck_assert_ptr_null(elf_image_function_name(image, object.address));
    ck_assert(!elf_image_function_at(image, object.address, &(struct elf_function){0}));
    ck_assert(!elf_image_function_at(image, 0, &(struct elf_function){0}));

    ck_assert_ptr_eq(*(void **)(map->l_addr + got_slot_of(image, "getppid")),
                     dlsym(RTLD_DEFAULT, "getppid"));
    ck_assert_ptr_eq(*(void **)(map->l_addr + got_slot_of(image, "__cxa_finalize")),
                     dlsym(RTLD_DEFAULT, "__cxa_finalize"));
}

static bool read_own_memory(G_GNUC_UNUSED void *context, uint64_t address, void *buffer,
                            size_t size)
{
    SCOPED_FD fd = open("/proc/self/mem", O_RDONLY);
    return file_pread(fd, address, buffer, size);
}

static struct elf_image *copy_mapped(const struct link_map *map)
{
    struct elf_image *image = NULL;
    ASSERT_OK(
        elf_image_from_memory((struct memory_reader){read_own_memory, NULL}, map->l_addr, &image));
    return image;
}

/* A module as musl maps it: the dynamic section is as in the file. */
struct untouched_mapping {
    const struct elf_image *file;
    uint64_t load_bias;
};

static bool read_untouched(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct untouched_mapping *mapping = context;
    const uint8_t *bytes = elf_image_bytes(mapping->file, address - mapping->load_bias, size);
    if (bytes)
        memcpy(buffer, bytes, size);
    return bytes != NULL;
}

START_TEST(a_file_agrees_with_the_loader)
{
    SCOPED(elf_image) image = must_open(modules[_i]);
    assert_is_sample(image, load(modules[_i]));
}

START_TEST(an_image_mapped_by_glibc_agrees_with_the_loader)
{
    struct link_map *map = load(modules[_i]);
    SCOPED(elf_image) image = copy_mapped(map);
    assert_is_sample(image, map);
    ck_assert(!elf_image_has_symtab(image));
}

START_TEST(an_image_with_an_unrelocated_dynamic_section_agrees_with_the_loader)
{
    SCOPED(elf_image) file = must_open(modules[_i]);
    struct untouched_mapping mapping = {file, 0x7f0000000000};
    SCOPED(elf_image) image = NULL;
    ASSERT_OK(elf_image_from_memory((struct memory_reader){read_untouched, &mapping},
                                    mapping.load_bias, &image));
    assert_is_sample(image, load(modules[_i]));
}

START_TEST(unmapped_memory_is_an_error)
{
    struct elf_image *image;
    ASSERT_FAILS(elf_image_from_memory((struct memory_reader){read_own_memory, NULL}, 0, &image),
                 "cannot read");
}

START_TEST(mapped_libc_matches_its_file)
{
    struct link_map *map = load("libc.so.6");
    SCOPED(elf_image) file = must_open(map->l_name);
    SCOPED(elf_image) mapped = copy_mapped(map);
    ck_assert_pstr_eq(elf_image_build_id(mapped), elf_image_build_id(file));

    /* The last three also have an older version at another address. */
    static const char *const names[] = {"fclose", "realpath", "pthread_cond_init", "glob"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        ck_assert_uint_eq(must_find(file, names[i]).address, loader_address(map, names[i]));
        ck_assert_uint_eq(must_find(mapped, names[i]).address, loader_address(map, names[i]));
        assert_bounds_match(mapped, must_find(file, names[i]));
    }

    size_t file_count, mapped_count;
    const struct elf_got_slot *slots = elf_image_got_slots(file, &file_count);
    elf_image_got_slots(mapped, &mapped_count);
    ck_assert_uint_gt(file_count, 0);
    ck_assert_uint_eq(mapped_count, file_count);
    ck_assert_uint_eq(got_slot_of(mapped, slots[0].symbol), slots[0].address);
}

START_TEST(stripping_leaves_all_but_local_names)
{
    struct link_map *map = load(SAMPLES "dwarf5.so");
    SCOPED(elf_image) whole = must_open(SAMPLES "dwarf5.so");
    struct elf_symbol local = must_find(whole, "local_function");
    ck_assert(elf_image_has_symtab(whole));
    ck_assert(!local.exported);
    ck_assert_uint_eq(map->l_addr + local.address,
                      *(uint64_t *)dlsym(map, "sample_local_function"));
    ck_assert_str_eq(elf_image_function_name(whole, local.address), "local_function");

    run("objcopy --strip-all \"$SAMPLES\"/dwarf5.so stripped");
    SCOPED(elf_image) stripped = must_open("stripped");
    assert_is_sample(stripped, map);
    assert_bounds_match(stripped, local);
    ck_assert(!elf_image_has_symtab(stripped));
    ck_assert_ptr_null(elf_image_function_name(stripped, local.address));
}

START_TEST(a_separate_debug_file_has_symbols_but_no_code)
{
    run("objcopy --only-keep-debug \"$SAMPLES\"/dwarf5.so debug");
    SCOPED(elf_image) whole = must_open(SAMPLES "dwarf5.so");
    SCOPED(elf_image) debug = must_open("debug");
    uint64_t address = must_find(whole, "local_function").address;
    ck_assert_uint_eq(must_find(debug, "local_function").address, address);
    ck_assert_ptr_null(elf_image_bytes(debug, address, 1));
    ck_assert_str_eq(elf_image_build_id(debug), SAMPLE_BUILD_ID);
}

START_TEST(a_fixed_address_program_has_absolute_addresses)
{
    run("\"$SAMPLES\"/fixed_address >address");
    g_autofree char *printed = NULL;
    ASSERT_OK(file_read(AT_FDCWD, "address", &printed, NULL));

    SCOPED(elf_image) file = must_open(SAMPLES "fixed_address");
    struct elf_symbol entry = must_find(file, "main");
    ck_assert(!elf_image_is_position_independent(file));
    ck_assert_uint_eq(entry.address, strtoull(printed, NULL, 16));

    size_t count;
    uint64_t header_address = elf_image_segments(file, &count)->address;
    struct untouched_mapping mapping = {file, 0};
    SCOPED(elf_image) mapped = NULL;
    ASSERT_OK(elf_image_from_memory((struct memory_reader){read_untouched, &mapping},
                                    header_address, &mapped));
    assert_bounds_match(mapped, entry);
    ck_assert_uint_eq(got_slot_of(mapped, "__libc_start_main"),
                      got_slot_of(file, "__libc_start_main"));
}

START_TEST(bytes_end_with_their_segment)
{
    SCOPED(elf_image) image = must_open(SAMPLES "dwarf5.so");
    size_t count;
    const struct elf_segment *last = elf_image_segments(image, &count);
    last += count - 1;
    ck_assert(last->writable && !last->executable);
    ck_assert_uint_gt(last->memory_size, last->file_size);
    ck_assert_ptr_eq(elf_image_bytes(image, last->address, last->file_size), last->bytes);
    ck_assert_ptr_null(elf_image_bytes(image, last->address, last->file_size + 1));
    ck_assert_ptr_null(elf_image_bytes(image, last->address + 1, SIZE_MAX));
    ck_assert_ptr_null(elf_image_bytes(image, UINT64_MAX, 2));
}

START_TEST(an_image_outlives_the_contents_of_its_file)
{
    run("cp \"$SAMPLES\"/dwarf5.so module");
    SCOPED(elf_image) image = must_open("module");
    ck_assert_int_eq(truncate("module", 0), 0);
    assert_is_sample(image, load(SAMPLES "dwarf5.so"));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("elf_image");
    TCase *tests = scratch_case(suite);
    tcase_add_loop_test(tests, a_file_agrees_with_the_loader, 0, G_N_ELEMENTS(modules));
    tcase_add_loop_test(tests, an_image_mapped_by_glibc_agrees_with_the_loader, 0,
                        MODULES_WITH_FRAME_HEADER);
    tcase_add_loop_test(tests, an_image_with_an_unrelocated_dynamic_section_agrees_with_the_loader,
                        0, MODULES_WITH_FRAME_HEADER);
    tcase_add_test(tests, unmapped_memory_is_an_error);
    tcase_add_test(tests, mapped_libc_matches_its_file);
    tcase_add_test(tests, stripping_leaves_all_but_local_names);
    tcase_add_test(tests, a_separate_debug_file_has_symbols_but_no_code);
    tcase_add_test(tests, a_fixed_address_program_has_absolute_addresses);
    tcase_add_test(tests, bytes_end_with_their_segment);
    tcase_add_test(tests, an_image_outlives_the_contents_of_its_file);
    return suite;
}
