#include "freestanding/ruby/heap_pages.h"
#include "unit.h"

static bool is_header(uint16_t slot_size, uint16_t slot_count, uint64_t first_slot)
{
    const struct heap_layout layout = {.page_size = HEAP_MAX_PAGE_SIZE,
                                       .sized_slots = true,
                                       .page_slot_count = 2,
                                       .page_start = 8,
                                       .slots = {.smallest = 40, .step = 40}};
    const uint64_t words[] = {slot_size | (uint64_t)slot_count << 16, 0x7f0000000000 + first_slot};
    struct heap_page page;
    return heap_page_decode(&layout, words, &page);
}

START_TEST(a_page_is_full_of_slots)
{
    ck_assert(is_header(40, 1638, 16));
    ck_assert(is_header(640, 102, 256));
    ck_assert(!is_header(40, 1000, 16));
}

/* Older headers start with a pointer, whose low bits must not pass for the size of a slot. */
START_TEST(a_few_huge_slots_are_no_page)
{
    ck_assert(!is_header(40000, 1, 16));
    ck_assert(!is_header(30000, 2, 16));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("heap_pages");
    TCase *tests = tcase_create("all");
    tcase_add_test(tests, a_page_is_full_of_slots);
    tcase_add_test(tests, a_few_huge_slots_are_no_page);
    suite_add_tcase(suite, tests);
    return suite;
}
