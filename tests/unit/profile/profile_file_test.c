#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/stat.h>

#include "profile/profile_file.h"
#include "profile_fixtures.h"
#include "unit.h"

static char *folder, *path;

static void make_folder(void)
{
    folder = g_dir_make_tmp("memprof-test-XXXXXX", NULL);
    path = g_build_filename(folder, "a.memprof", NULL);
}

static void remove_folder(void)
{
    g_unlink(path);
    ck_assert_int_eq(g_rmdir(folder), 0);
    g_free(path);
    g_free(folder);
}

static void assert_is_sample(const struct profile *profile)
{
    SCOPED(profile) sample = sample_profile();
    g_autoptr(GBytes) wanted = profile_encode(sample);
    g_autoptr(GBytes) got = profile_encode(profile);
    ck_assert(g_bytes_equal(wanted, got));
}

START_TEST(version_1_sample_opens_whole)
{
    SCOPED(profile) profile = NULL;
    ASSERT_OK(profile_load(SAMPLE_V1, &profile));
    assert_is_sample(profile);
    ck_assert_uint_eq(profile->processes->len, 2);

    const struct process_profile *master = profile->processes->pdata[0];
    ck_assert_int_eq(master->pid, 4242);
    ck_assert_str_eq(master->ruby_version, "3.4.8");
    ck_assert_int_eq(master->state, STATE_DETACHED);
    ck_assert(!master->incomplete);
    const struct profile_row *row = &g_array_index(master->rows, struct profile_row, 1);
    ck_assert_str_eq(process_profile_name(master, row->class_name), "String");
    ck_assert_uint_eq(row->allocated, 350);
    ck_assert_uint_eq(row->retained, 2);
    const struct profile_node *node =
        &g_array_index(master->nodes, struct profile_node, row->stack);
    const struct profile_frame *frame =
        &g_array_index(master->frames, struct profile_frame, node->frame);
    ck_assert_uint_eq(node->parent, 1);
    ck_assert_str_eq(process_profile_name(master, frame->method), "Cache#store");
    ck_assert_str_eq(process_profile_name(master, frame->file), "/app/cache.rb");
    ck_assert_int_eq(frame->line, 12);

    const struct process_profile *worker = profile->processes->pdata[1];
    ck_assert_str_eq(worker->command, "puma: worker \xff");
    ck_assert_int_eq(worker->layout, LAYOUT_BUILTIN);
    ck_assert_uint_eq(worker->started_at, SECONDS(1769851810));
    ck_assert_uint_eq(worker->duration, SECONDS(35));
    ck_assert_uint_eq(worker->sample, 1);
    ck_assert_uint_eq(worker->stacks, 256);
    ck_assert_uint_eq(worker->agent_bytes, 1048576);
    ck_assert_uint_eq(worker->pause, 2500000);
    ck_assert_uint_eq(worker->unobserved, MILLISECONDS(12));
    ck_assert_uint_eq(worker->seen, 6050);
    ck_assert_uint_eq(worker->vm_allocated, 6100);
    ck_assert_uint_eq(worker->dropped, 50);
    ck_assert_uint_eq(worker->dropped_retained, 5);
    ck_assert_uint_eq(worker->untracked, 7);
    ck_assert_uint_eq(worker->retained_at, SECONDS(30));
    ck_assert(worker->incomplete && worker->vm_checked && worker->retained_known);
    row = &g_array_index(worker->rows, struct profile_row, 1);
    ck_assert_str_eq(process_profile_name(worker, row->file), "/app/caf\xe9.rb");
    ck_assert_int_eq(row->line, -1);
    const struct timeline_point *point = &g_array_index(worker->timeline, struct timeline_point, 1);
    ck_assert_uint_eq(point->at, SECONDS(30));
    ck_assert_uint_eq(point->rss_bytes, 51 << 20);
    ck_assert_uint_eq(point->live_objects, 20100);
    ck_assert_uint_eq(point->allocated, 6000);
    ck_assert_uint_eq(point->retained, 46);
    ck_assert_uint_eq(g_array_index(point->sites, struct timeline_site, 0).retained, 40);
}

START_TEST(version_2_sample_opens_whole)
{
    SCOPED(profile) profile = NULL;
    ASSERT_OK(profile_load(SAMPLE_V2, &profile));
    SCOPED(profile) sample = full_sample_profile();
    g_autoptr(GBytes) wanted = profile_encode(sample);
    g_autoptr(GBytes) got = profile_encode(profile);
    ck_assert(g_bytes_equal(wanted, got));

    struct process_profile *master = profile->processes->pdata[0];
    ck_assert_ptr_null(master->title);
    ck_assert(master->has_allocated_bytes && master->has_retained_bytes && master->has_survivors);
    ck_assert(master->peak.known && !master->peak.is_estimate && !master->after_gc);
    ck_assert_uint_eq(master->peak.at, SECONDS(25));
    ck_assert_uint_eq(master->peak.garbage_bytes, 4096);
    ck_assert_uint_eq(g_array_index(master->rss, struct rss_point, 1).rss_bytes, 300 << 20);
    ck_assert_uint_eq(last_row(master)->weighting, WEIGHTING_STACKS_ONLY);
    ck_assert_uint_eq(g_array_index(master->rows, struct profile_row, 0).survivor_bytes, 149 * 40);
    const struct timeline_point *point = &g_array_index(master->timeline, struct timeline_point, 0);
    ck_assert_uint_eq(point->allocated_bytes, 1600000);
    ck_assert_uint_eq(g_array_index(point->sites, struct timeline_site, 0).survivor_bytes, 2000);
    ck_assert_uint_eq(master->native.rows->len, 1);
    ck_assert(traces_have_tracer(master->traces, "fd"));

    const struct process_profile *worker = profile->processes->pdata[1];
    ck_assert_str_eq(worker->title, "puma: cluster worker 0");
    ck_assert_int_eq(worker->ended_by, ENDED_BY_OOM_KILL);
    ck_assert_uint_eq(worker->signal, 9);
    ck_assert_uint_eq(worker->dropped_survivor_bytes, 80);
}

START_TEST(saved_profile_is_private_and_reads_back)
{
    SCOPED(profile) sample = sample_profile();
    SCOPED(profile) loaded = NULL;
    ASSERT_OK(profile_save(sample, path));
    ASSERT_OK(profile_load(path, &loaded));
    assert_is_sample(loaded);

    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    ck_assert_uint_eq(status.st_mode & 0777, 0600);
}

START_TEST(unreadable_profile_does_not_replace_a_good_one)
{
    SCOPED(profile) sample = sample_profile();
    SCOPED(profile) loaded = NULL;
    ASSERT_OK(profile_save(sample, path));
    add_row(sample->processes->pdata[0], "a.rb", 1, "A", 999, 1, 0);
    ASSERT_FAILS(profile_save(sample, path), "refers to a missing stack");
    ASSERT_OK(profile_load(path, &loaded));
    assert_is_sample(loaded);
}

START_TEST(loaded_names_keep_their_indexes)
{
    SCOPED(profile) profile = NULL;
    ASSERT_OK(profile_load(SAMPLE_V1, &profile));
    struct process_profile *process = profile->processes->pdata[0];
    guint count = process->names->len;
    ck_assert_uint_eq(process_profile_intern(process, ""), 0);
    ck_assert_uint_eq(process_profile_intern(process, "<main>"), 1);
    ck_assert_uint_eq(process_profile_append_name(process, "<main>"), count);
    ck_assert_uint_eq(process_profile_intern(process, "<main>"), 1);
    ck_assert_uint_eq(process_profile_intern(process, "New"), count + 1);
}

START_TEST(other_things_are_named_for_what_they_are)
{
    struct profile *profile = NULL;
    ASSERT_FAILS(profile_load(path, &profile), "a.memprof: No such file");
    ASSERT_FAILS(profile_load(folder, &profile), "a folder, not a profile");
    ASSERT_FAILS(profile_load("/dev/zero", &profile), "/dev/zero: a device, not a memprof profile");
    ck_assert(g_file_set_contents(path, "", 0, NULL));
    ASSERT_FAILS(profile_load(path, &profile), "a.memprof: the file is empty");
    ck_assert(g_file_set_contents(path, "memprof: 1\n", -1, NULL));
    ASSERT_FAILS(profile_load(path, &profile), "a.memprof: not a memprof profile");
    ck_assert_ptr_null(profile);
}

START_TEST(a_mistaken_file_is_named_with_its_remedy)
{
    static const char *const cases[][2] = {
        {"\x1f\x8b\x08", "gunzip it first"},
        {"iU1FTVBST0YBAAAA", "base64 -d"},
        {"{\n  \"memprof\": 1", "it is a report"},
        {"{\"type\":\"ROOT\"", "`memprof leaks`"},
        {"\xff\xfe\x30\x20M", "copied as text"},
        {"Defaulted container\n\x89MEMPROF", "other output comes before"},
    };
    struct profile *profile = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        ck_assert(g_file_set_contents(path, cases[i][0], -1, NULL));
        ASSERT_FAILS(profile_load(path, &profile), cases[i][1]);
    }
}

/* Some of these lengths put a line feed into the header's own size. */
START_TEST(a_copy_through_a_terminal_is_restored)
{
    for (size_t length = 0; length < 256; length++) {
        g_autofree char *command = g_strnfill(length, '\r');
        SCOPED(profile) original = profile_create();
        add_row(add_process(original, 10, command), "a\r\n.rb", 10, "A", 0, 0x0a0d, 10);
        g_autoptr(GBytes) bytes = profile_encode(original);
        g_autoptr(GString) copy = g_string_new(NULL);
        const char *data = g_bytes_get_data(bytes, NULL);
        for (size_t i = 0; i < g_bytes_get_size(bytes); i++)
            g_string_append_len(copy, data[i] == '\n' ? "\r\n" : &data[i], data[i] == '\n' ? 2 : 1);
        ck_assert(g_file_set_contents_full(path, copy->str, (gssize)copy->len, 0, 0600, NULL));

        SCOPED(profile) loaded = NULL;
        ASSERT_OK(profile_load(path, &loaded));
        g_autoptr(GBytes) again = profile_encode(loaded);
        ck_assert(g_bytes_equal(bytes, again));
    }
}

START_TEST(wrong_length_is_noticed)
{
    SCOPED(profile) sample = sample_profile();
    struct profile *profile = NULL;
    ASSERT_OK(profile_save(sample, path));
    ck_assert_int_eq(truncate(path, 100000), 0);
    ASSERT_FAILS(profile_load(path, &profile), "more data after its end");
    ck_assert_int_eq(truncate(path, 100), 0);
    ASSERT_FAILS(profile_load(path, &profile), "a.memprof: the profile is truncated, with 100 of");
}

START_TEST(pipe_is_read)
{
    SCOPED(profile) sample = sample_profile();
    g_autoptr(GBytes) bytes = profile_encode(sample);
    size_t size = g_bytes_get_size(bytes);
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_eq(write(ends[1], g_bytes_get_data(bytes, NULL), size), size);
    close(ends[1]);

    g_autofree char *name = g_strdup_printf("/proc/self/fd/%d", ends[0]);
    SCOPED(profile) loaded = NULL;
    ASSERT_OK(profile_load(name, &loaded));
    assert_is_sample(loaded);
    close(ends[0]);
}

START_TEST(pipe_with_no_writer_is_not_waited_for)
{
    struct profile *profile = NULL;
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    ASSERT_FAILS(profile_load(path, &profile), "empty");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("files");
    tcase_set_timeout(tests, 30);
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_test(tests, version_1_sample_opens_whole);
    tcase_add_test(tests, version_2_sample_opens_whole);
    tcase_add_test(tests, saved_profile_is_private_and_reads_back);
    tcase_add_test(tests, unreadable_profile_does_not_replace_a_good_one);
    tcase_add_test(tests, loaded_names_keep_their_indexes);
    tcase_add_test(tests, other_things_are_named_for_what_they_are);
    tcase_add_test(tests, a_mistaken_file_is_named_with_its_remedy);
    tcase_add_test(tests, a_copy_through_a_terminal_is_restored);
    tcase_add_test(tests, wrong_length_is_noticed);
    tcase_add_test(tests, pipe_is_read);
    tcase_add_test(tests, pipe_with_no_writer_is_not_waited_for);
    Suite *suite = suite_create("profile file");
    suite_add_tcase(suite, tests);
    return suite;
}
