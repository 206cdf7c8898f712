#include <sys/mman.h>

#include "maps/regions.h"
#include "unit.h"

#define PAGE ((uint64_t)4096)

static const struct region *region_at(const GArray *regions, uint64_t address)
{
    for (guint i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        if (address >= region->start && address < region->end)
            return region;
    }
    ck_abort_msg("no region has the address");
    return NULL;
}

START_TEST(the_first_claim_stands)
{
    SCOPED(claims) claims = claims_create();
    claims_add(claims, 20, 30, (struct region_use){.kind = KIND_RUBY_HEAP});
    claims_add(claims, 10, 50, (struct region_use){.kind = KIND_MALLOC});
    claims_add(claims, 70, 60, (struct region_use){.kind = KIND_MALLOC});
    ck_assert_uint_eq(claims_bytes_of(claims, 0, 100, KIND_RUBY_HEAP), 10);
    ck_assert_uint_eq(claims_bytes_of(claims, 15, 100, KIND_MALLOC), 25);
    ck_assert_uint_eq(claims_next_free(claims, 9, 100), 9);
    ck_assert_uint_eq(claims_next_free(claims, 10, 100), 50);
    ck_assert_uint_eq(claims_next_free(claims, 10, 25), 25);
    ck_assert(!claims_include(claims, 9) && claims_include(claims, 10));
    ck_assert(claims_include(claims, 49) && !claims_include(claims, 50));
}
END_TEST

START_TEST(smaps_gives_each_size_and_a_later_line_replaces_what_it_overlaps)
{
    g_autoptr(GArray) usage = usage_parse(
        "1000-2000 rw-p 00000000 00:00 0 \nRss: 4 kB\n"
        "1000-9000 r--s 00000000 fe:00 7   /a b\nRss: 20 kB\nPss: 14 kB\nPss_Dirty: 1 kB\n"
        "Private_Clean: 4 kB\nPrivate_Dirty: 8 kB\nSwap: 4 kB\nSwapPss: 2 kB\n"
        "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0 [vsyscall]\nRss: 4 kB\n");
    ck_assert_uint_eq(usage->len, 1);
    const struct mapping_usage *mapping = &g_array_index(usage, struct mapping_usage, 0);
    ck_assert_str_eq(mapping->path, "/a b");
    ck_assert_str_eq(mapping->protection, "r--s");
    struct memory_sizes expected = {0x8000, 20 << 10, 14 << 10, 12 << 10, 4 << 10};
    ck_assert_int_eq(memcmp(&mapping->sizes, &expected, sizeof(expected)), 0);
}
END_TEST

START_TEST(each_part_of_a_mapping_gets_its_own_resident_pages)
{
    char *guarded = mmap(NULL, 32 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *pages = guarded + PAGE;
    ck_assert_int_eq(mprotect(pages, 30 * PAGE, PROT_READ | PROT_WRITE), 0);
    memset(pages, 1, 3 * PAGE);
    memset(pages + 12 * PAGE, 1, 7 * PAGE);
    uint64_t start = (uint64_t)pages;

    SCOPED(claims) claims = claims_create();
    claims_add(claims, start + 10 * PAGE, start + 20 * PAGE,
               (struct region_use){.kind = KIND_RUBY_HEAP});
    SCOPED(process) process = NULL;
    g_autoptr(GArray) usage = NULL;
    ASSERT_OK(process_open(getpid(), &process));
    ASSERT_OK(usage_read(process, &usage));
    g_autoptr(GArray) regions = regions_divide(process, usage, claims);
    const uint64_t resident[] = {3, 7, 0};
    for (uint64_t i = 0; i < 3; i++) {
        const struct region *region = region_at(regions, start + i * 10 * PAGE);
        ck_assert_int_eq(region->use.kind, i == 1 ? KIND_RUBY_HEAP : KIND_OTHER);
        uint64_t bytes = resident[i] * PAGE;
        struct memory_sizes expected = {10 * PAGE, bytes, bytes, bytes, 0};
        ck_assert_int_eq(memcmp(&region->sizes, &expected, sizeof(expected)), 0);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("regions");
    TCase *tests = tcase_create("all");
    tcase_add_test(tests, the_first_claim_stands);
    tcase_add_test(tests, smaps_gives_each_size_and_a_later_line_replaces_what_it_overlaps);
    tcase_add_test(tests, each_part_of_a_mapping_gets_its_own_resident_pages);
    suite_add_tcase(suite, tests);
    return suite;
}
