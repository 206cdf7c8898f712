/* Files are put together here by hand, from docs/profile-format.md rather than by the encoder. */
#include <zlib.h>

#include "profile/profile_file.h"
#include "profile_fixtures.h"
#include "unit.h"

#define PROCESS_RECORD_SIZE 111

static void put(GString *out, uint64_t value, size_t size)
{
    g_string_append_len(out, (const char *)&value, (gssize)size);
}

static void put_section(GString *out, const char *tag, const uint32_t *words, size_t size)
{
    g_string_append(out, tag);
    put(out, size, 8);
    g_string_append_len(out, (const char *)words, (gssize)size);
}

#define PUT_SECTION(out, tag, ...)                                                                 \
    put_section(out, tag, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

/* Pid 7, `sample` 1, and zeros. */
static void put_process(GString *out, uint32_t record_size)
{
    uint32_t words[64] = {record_size, 7, 0, 0, 1};
    put_section(out, "PROC", words, 4 + record_size + 4 + 4);
}

static GString *one_process(void)
{
    GString *sections = g_string_new(NULL);
    put_process(sections, PROCESS_RECORD_SIZE);
    return sections;
}

static struct error *decode_sections(const GString *sections, uint32_t version,
                                     struct profile **profile)
{
    g_autoptr(GString) file = g_string_new("\x89MEMPROF");
    put(file, version, 4);
    put(file, 20 + sections->len + 4, 8);
    g_string_append_len(file, sections->str, (gssize)sections->len);
    put(file, crc32_z(0, (const Bytef *)file->str, file->len), 4);
    return profile_decode(file->str, file->len, profile);
}

#define ASSERT_SECTION_FAILS(words, tag, ...)                                                      \
    do {                                                                                           \
        g_autoptr(GString) sections = one_process();                                               \
        struct profile *profile = NULL;                                                            \
        PUT_SECTION(sections, tag, __VA_ARGS__);                                                   \
        ASSERT_FAILS(decode_sections(sections, 1, &profile), words);                               \
    } while (0)

static struct error *encode_and_decode(const struct profile *profile)
{
    g_autoptr(GBytes) bytes = profile_encode(profile);
    SCOPED(profile) decoded = NULL;
    return profile_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &decoded);
}

START_TEST(every_truncation_and_every_flipped_bit_is_an_error)
{
    g_autofree char *data = NULL;
    size_t size;
    ck_assert(g_file_get_contents(SAMPLE_V1, &data, &size, NULL));
    struct profile *profile = NULL;
    for (size_t at = 0; at < size; at++) {
        ASSERT_FAILS(profile_decode(data, at, &profile), at ? "truncated" : "empty");
        for (int bit = 0; bit < 8; bit++) {
            data[at] ^= (char)(1 << bit);
            ASSERT_FAILS(profile_decode(data, size, &profile), at >= 20 ? "checksum" : "profile");
            data[at] ^= (char)(1 << bit);
        }
    }
}

START_TEST(newer_version_is_refused)
{
    g_autoptr(GString) sections = one_process();
    struct profile *profile = NULL;
    ASSERT_FAILS(decode_sections(sections, 3, &profile),
                 "format version 3, and this memprof reads up to version 2; use a newer memprof");
}

START_TEST(additions_by_a_newer_writer_are_skipped)
{
    g_autoptr(GString) sections = g_string_new(NULL);
    PUT_SECTION(sections, "HOST", 1, 2, 3);
    put_process(sections, PROCESS_RECORD_SIZE + 16);
    PUT_SECTION(sections, "XTRA", 4);
    uint32_t rows[2 + 2 * 20 + 1] = {2, 80, [22] = 0,    6, 0, 0,  20, 0,
                                     2, 0,  [38] = 4096, 0, 1, 99, 77};
    put_section(sections, "ROWS", rows, sizeof(rows));

    SCOPED(profile) profile = NULL;
    ASSERT_OK(decode_sections(sections, 1, &profile));
    const struct process_profile *process = profile->processes->pdata[0];
    ck_assert_int_eq(process->pid, 7);
    ck_assert_uint_eq(process->rows->len, 2);
    const struct profile_row *row = &g_array_index(process->rows, struct profile_row, 1);
    ck_assert_int_eq(row->line, 6);
    ck_assert_uint_eq(row->allocated, 20);
    ck_assert_uint_eq(row->retained, 2);
    ck_assert_uint_eq(row->peak_bytes, 4096);
    ck_assert_uint_eq(row->weighting, WEIGHTING_EXACT);
}

START_TEST(sections_must_be_in_place)
{
    g_autoptr(GString) file = g_string_new(NULL);
    struct profile *profile = NULL;
    ASSERT_FAILS(decode_sections(file, 1, &profile), "holds no process");
    PUT_SECTION(file, "NAME", 0);
    ASSERT_FAILS(decode_sections(file, 1, &profile), "NAME is out of place");

    g_string_truncate(file, 0);
    put_process(file, PROCESS_RECORD_SIZE - 1);
    ASSERT_FAILS(decode_sections(file, 1, &profile), "PROC is malformed");

    g_string_truncate(file, 0);
    put_process(file, PROCESS_RECORD_SIZE);
    PUT_SECTION(file, "NAME", 0);
    PUT_SECTION(file, "NAME", 0);
    ASSERT_FAILS(decode_sections(file, 1, &profile), "NAME is out of place");
    g_string_truncate(file, file->len - 1);
    ASSERT_FAILS(decode_sections(file, 1, &profile), "runs past the end");
}

START_TEST(counts_must_fit_their_section)
{
    ASSERT_SECTION_FAILS("NAME is malformed", "NAME", UINT32_MAX);
    ASSERT_SECTION_FAILS("NAME is malformed", "NAME", 1, UINT32_MAX);
    ASSERT_SECTION_FAILS("NAME is malformed", "NAME", 1, 4, 0x41004141);
    ASSERT_SECTION_FAILS("ROWS is malformed", "ROWS", UINT32_MAX, 32);
    ASSERT_SECTION_FAILS("ROWS is malformed", "ROWS", UINT32_MAX, 0);
    ASSERT_SECTION_FAILS("NODE is malformed", "NODE", 1U << 29, 8);
    ASSERT_SECTION_FAILS("TIME is malformed", "TIME", 1, 40, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

START_TEST(indexes_must_be_in_range)
{
    ASSERT_SECTION_FAILS("frame 1 refers to a missing name", "FRAM", 1, 12, 1, 0, 0);
    ASSERT_SECTION_FAILS("frame 1 refers to a missing name", "FRAM", 1, 12, 0, 1, 0);
    ASSERT_SECTION_FAILS("node 1 refers to a missing frame", "NODE", 1, 8, 0, 1);
    ASSERT_SECTION_FAILS("node 1 does not come after its caller", "NODE", 1, 8, 1, 0);
    ASSERT_SECTION_FAILS("missing name", "ROWS", 1, 32, 1, 0, 0, 0, 0, 0, 0, 0);
    ASSERT_SECTION_FAILS("missing name", "ROWS", 1, 32, 0, 0, 1, 0, 0, 0, 0, 0);
    ASSERT_SECTION_FAILS("missing stack", "ROWS", 1, 32, 0, 0, 0, 1, 0, 0, 0, 0);
    ASSERT_SECTION_FAILS("point 0 refers to a missing name", "TIME", 1, 40, 0, 0, 0, 0, 0, 0, 0, 0,
                         0, 0, 1, 20, 1, 0, 0, 0, 0);
}

START_TEST(values_must_make_sense)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    add_point(process, 2, 0, 0, 0, 0);
    add_point(process, 1, 0, 0, 0, 0);
    ASSERT_FAILS(encode_and_decode(profile), "point 1 is out of order");
    g_array_append_vals(process->rss, (struct rss_point[]){{2, 0}, {1, 0}}, 2);
    ASSERT_FAILS(encode_and_decode(profile), "RSS point 1 is out of order");
    add_row(process, "a.rb", 1, "A", 0, 1, 0);
    last_row(process)->weighting = 4;
    ASSERT_FAILS(encode_and_decode(profile), "row 0 has an unknown weighting");
    process->sample = 0;
    ASSERT_FAILS(encode_and_decode(profile), "sampling interval is zero");
    process->layout = 99;
    ASSERT_FAILS(encode_and_decode(profile), "layout source 99 is unknown");
    process->state = 3;
    ASSERT_FAILS(encode_and_decode(profile), "state 3 is unknown");
}

START_TEST(stack_depth_is_bounded)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    uint32_t node = 0;
    for (int i = 0; i < PROFILE_MAX_STACK_DEPTH; i++)
        node = add_call(process, node, "recurse", "a.rb", 1);
    ASSERT_OK(encode_and_decode(profile));
    add_call(process, node, "recurse", "a.rb", 1);
    ASSERT_FAILS(encode_and_decode(profile), "more than 16384 frames deep");
}

START_TEST(name_length_is_bounded)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    g_autofree char *name = g_strnfill(16385, 'a');
    process_profile_intern(process, name + 1);
    ASSERT_OK(encode_and_decode(profile));
    process_profile_intern(process, name);
    ASSERT_FAILS(encode_and_decode(profile), "NAME is malformed");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("decoding");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, every_truncation_and_every_flipped_bit_is_an_error);
    tcase_add_test(tests, newer_version_is_refused);
    tcase_add_test(tests, additions_by_a_newer_writer_are_skipped);
    tcase_add_test(tests, sections_must_be_in_place);
    tcase_add_test(tests, counts_must_fit_their_section);
    tcase_add_test(tests, indexes_must_be_in_range);
    tcase_add_test(tests, values_must_make_sense);
    tcase_add_test(tests, stack_depth_is_bounded);
    tcase_add_test(tests, name_length_is_bounded);
    Suite *suite = suite_create("profile decoding");
    suite_add_tcase(suite, tests);
    return suite;
}
