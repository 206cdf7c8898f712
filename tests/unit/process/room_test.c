/* Finding groups, and cgroup v2's files. Few machines offer both versions to a test. */
#include <glib/gstdio.h>

#include "../unit.h"
#include "process/cgroup.h"
#include "process/room.h"

static char *root;

GArray *find_in_root(const struct process *process,
                     const char *controller) __asm__("__wrap_cgroups_find");

GArray *find_in_root(G_GNUC_UNUSED const struct process *process,
                     G_GNUC_UNUSED const char *controller)
{
    GArray *groups = cgroups_create();
    g_autofree char *mountinfo = g_strdup_printf("1 2 0:3 / %s rw - cgroup2 none rw\n", root);
    cgroups_add_mounted(groups, mountinfo, NULL, "/pod/app");
    return groups;
}

static void assert_folders(const char *mountinfo, const char *controller, const char *path,
                           const char *expected)
{
    g_autoptr(GArray) groups = cgroups_create();
    g_autoptr(GString) found = g_string_new(NULL);
    cgroups_add_mounted(groups, mountinfo, controller, path);
    for (guint i = 0; i < groups->len; i++)
        g_string_append_printf(found, "%s;", g_array_index(groups, struct cgroup, i).folder);
    ck_assert_str_eq(found->str, expected);
}

START_TEST(finds_groups_in_mounts)
{
    const char *mounts = "1 2 0:3 /a /part rw - cgroup cgroup rw,memory\n"
                         "1 2 0:3 / /my\\040groups rw shared:7 - cgroup cgroup rw,cpu,memory\n"
                         "1 2 0:4 /docker/x /pids rw - cgroup cgroup rw,pids\n"
                         "1 2 0:5 /../other /v2 rw - cgroup2 cgroup2 rw\n"
                         "damaged - cgroup2 cgroup2 rw\n";
    assert_folders(mounts, "memory", "/a/b", "/my groups/a/b;/my groups/a;/my groups;");
    assert_folders(mounts, "memory", "/", "/my groups;");
    assert_folders(mounts, "memory", "/../b", "");
    assert_folders(mounts, "pids", "/docker/x", "/pids;");
    assert_folders(mounts, "pids", "/docker/xy", "");
    assert_folders(mounts, NULL, "/../other/app", "/v2/app;/v2;");
}

/* In place, as the kernel's files change. */
static void put(const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(root, name, NULL);
    ck_assert(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

START_TEST(reads_v2)
{
    root = g_dir_make_tmp("memprof-room-XXXXXX", NULL);
    g_autofree char *app = g_build_filename(root, "pod/app", NULL);
    g_mkdir_with_parents(app, 0700);
    static const char *const files[][2] = {
        {"pod/app/memory.max", "max\n"},
        {"pod/app/memory.high", "max\n"},
        {"pod/app/memory.current", "100\n"},
        {"pod/app/memory.oom.group", "1\n"},
        {"pod/app/pids.max", "max\n"},
        {"pod/memory.max", "9000\n"},
        {"pod/memory.current", "8000\n"},
        {"pod/memory.stat", "anon 1\nfile 7000\nshmem 4000\nfile_dirty 300\nfile_writeback 200\n"
                            "inactive_file 2000\nactive_file 1000\n"},
        {"pod/pids.max", "10\n"},
        {"pod/pids.current", "7\n"}};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        put(files[i][0], files[i][1]);

    SCOPED(room_meter) meter = room_meter_create(NULL);
    struct room room = room_meter_read(meter);
    ck_assert_uint_eq(room.bytes, 3500);
    ck_assert_uint_eq(room.limit, 9000);
    ck_assert_uint_eq(room.tasks, 3);
    ck_assert(room.dies_as_group);
    put("pod/app/memory.high", "1100\n");
    ck_assert_uint_eq(room_meter_read(meter).bytes, 1000);

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(root, files[i][0], NULL);
        g_unlink(path);
    }
    g_autofree char *pod = g_path_get_dirname(app);
    ck_assert(g_rmdir(app) == 0 && g_rmdir(pod) == 0 && g_rmdir(root) == 0);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("room");
    TCase *cases = tcase_create("room");
    tcase_add_test(cases, finds_groups_in_mounts);
    tcase_add_test(cases, reads_v2);
    suite_add_tcase(suite, cases);
    return suite;
}
