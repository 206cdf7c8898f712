#include "recording/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <sys/stat.h>

#include "abi/geometry.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/numbers.h"
#include "recording/identity.h"

#define GROUP "recording"
#define SUFFIX ".recording"
#define LOG_SUFFIX ".log"
#define MAX_FILE_SIZE 65536
#define WATCH_TAG 0xaa7c4dULL
#define WATCH_TAG_SHIFT 40

/* g_get_home_dir() prints warnings for a user with no passwd entry, as is common in containers. */
static const char *home_folder(void)
{
    const char *home = g_getenv("HOME");
    if (home && *home)
        return home;
    const struct passwd *user = getpwuid(getuid());
    return user && *user->pw_dir ? user->pw_dir : "/";
}

char *store_folder(void)
{
    const char *own = g_getenv("MEMPROF_HOME");
    const char *state = g_getenv("XDG_STATE_HOME");
    if (own && *own)
        return g_canonicalize_filename(own, NULL);
    if (state && g_path_is_absolute(state))
        return g_build_filename(state, "memprof", NULL);
    return g_build_filename(home_folder(), ".local", "state", "memprof", NULL);
}

char *store_path(uint64_t id, const char *suffix)
{
    g_autofree char *folder = store_folder();
    return g_strdup_printf("%s/%016" PRIx64 "%s", folder, id, suffix);
}

char *store_log_path(uint64_t id)
{
    return store_path(id, LOG_SUFFIX);
}

static struct error *unusable_folder(const char *folder)
{
    return error_from_errno("set MEMPROF_HOME to a folder that you can write to; cannot use %s",
                            folder);
}

struct error *store_check_folder(void)
{
    g_autofree char *folder = store_folder();
    g_autofree char *existing = g_strdup(folder);
    while (access(existing, F_OK) != 0 && errno == ENOENT && !g_str_equal(existing, ".")) {
        g_autofree char *missing = existing;
        existing = g_path_get_dirname(missing);
    }
    g_autofree char *inside = g_build_filename(existing, ".", NULL);
    return access(inside, W_OK) == 0 ? NULL : unusable_folder(folder);
}

struct error *store_create_folder(void)
{
    g_autofree char *folder = store_folder();
    if (g_mkdir_with_parents(folder, 0700) == 0 && access(folder, W_OK) == 0)
        return NULL;
    return unusable_folder(folder);
}

char *store_default_output(const struct recording *recording)
{
    g_autofree char *folder = store_folder();
    g_autoptr(GDateTime) time =
        g_date_time_new_from_unix_utc((gint64)(recording->created_at / SECONDS(1)));
    g_autofree char *stamp = g_date_time_format(time, "%Y%m%dT%H%M%SZ");
    return g_strdup_printf("%s/%s-%d-%06" PRIx64 ".memprof", folder, stamp, recording->pid,
                           recording->id & 0xffffff);
}

struct recording *recording_create(const struct process *process, uint64_t id, const char *output)
{
    struct recording *recording = g_new(struct recording, 1);
    *recording = (struct recording){.id = id,
                                    .created_at = clock_unix(),
                                    .this_boot = true,
                                    .pid = process->pid,
                                    .started = process->started,
                                    .options = {.sample = 1, .max_memory = MAX_MEMORY_FLOOR}};
    recording_set_output(recording, output);
    return recording;
}

void recording_set_output(struct recording *recording, const char *output)
{
    char *former = recording->output;
    recording->output =
        output ? g_canonicalize_filename(output, NULL) : store_default_output(recording);
    g_free(former);
}

void recording_destroy(struct recording *recording)
{
    g_free(recording->output);
    g_free(recording->failure);
    g_free(recording);
}

/* A key file holds UTF-8, and a path is any bytes. */
static void set_bytes(GKeyFile *file, const char *key, const char *bytes)
{
    g_autofree char *escaped = bytes ? g_uri_escape_string(bytes, "/", FALSE) : NULL;
    if (escaped)
        g_key_file_set_string(file, GROUP, key, escaped);
}

static char *get_bytes(GKeyFile *file, const char *key)
{
    g_autofree char *escaped = g_key_file_get_string(file, GROUP, key, NULL);
    return g_uri_unescape_string(escaped, NULL);
}

#define FOR_EACH_NUMBER(ACTION)                                                                    \
    ACTION(id)                                                                                     \
    ACTION(master)                                                                                 \
    ACTION(created_at)                                                                             \
    ACTION(pid)                                                                                    \
    ACTION(started)                                                                                \
    ACTION(keeper)                                                                                 \
    ACTION(keeper_started)                                                                         \
    ACTION(watch_fd)                                                                               \
    ACTION(check_in_id)                                                                            \
    ACTION(check_in_number)                                                                        \
    ACTION(options.sample)                                                                         \
    ACTION(options.thins_stacks)                                                                   \
    ACTION(options.stacks)                                                                         \
    ACTION(options.tracers)                                                                        \
    ACTION(options.native_interval)                                                                \
    ACTION(options.max_memory)                                                                     \
    ACTION(options.deadline)                                                                       \
    ACTION(options.children)                                                                       \
    ACTION(options.ignore_seccomp)
#define SET_NUMBER(member) g_key_file_set_uint64(file, GROUP, #member, (uint64_t)recording->member);
#define GET_NUMBER(member)                                                                         \
    recording->member =                                                                            \
        (__typeof__(recording->member))g_key_file_get_uint64(file, GROUP, #member, NULL);

struct error *store_save(const struct recording *recording)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autofree char *boot = identity_of_boot();
    FOR_EACH_NUMBER(SET_NUMBER)
    set_bytes(file, "boot", recording->this_boot ? boot : NULL);
    set_bytes(file, "output", recording->output);
    set_bytes(file, "failure", recording->failure);

    gsize size;
    g_autofree char *data = g_key_file_to_data(file, &size, NULL);
    g_autofree char *path = store_path(recording->id, SUFFIX);
    return file_replace(path, data, size);
}

static void remove_file(uint64_t id, const char *suffix)
{
    g_autofree char *path = store_path(id, suffix);
    unlink(path);
}

void store_remove_notes(uint64_t id)
{
    remove_file(id, STORE_RSS);
    remove_file(id, STORE_PEAK);
    remove_file(id, STORE_OOM);
}

void store_remove_incident_notes(uint64_t id)
{
    remove_file(id, STORE_LEAKS);
    remove_file(id, STORE_SPIKE);
}

void store_remove(uint64_t id)
{
    /* In this order, a keeper that is just starting either finds no recording or loses its log. */
    remove_file(id, SUFFIX);
    remove_file(id, LOG_SUFFIX);
    store_remove_incident_notes(id);
    store_remove_notes(id);
}

void store_remove_with_profile(const struct recording *recording)
{
    unlink(recording->output);
    store_remove(recording->id);
}

/* Once for each file, since the folder is listed again and again. */
static void log_ignored(uint64_t id, const char *path, const char *reason)
{
    static GHashTable *logged;
    if (!logged)
        logged = g_hash_table_new(NULL, NULL);
    if (g_hash_table_add(logged, (void *)id))
        log_debug("ignoring %s, since %s", path, reason);
}

char *store_read(uint64_t id, const char *suffix, uint64_t max_size, size_t *size)
{
    g_autofree char *path = store_path(id, suffix);
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    char *data = NULL;
    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
        (uint64_t)status.st_size <= max_size && succeeded(file_read_fd(fd, &data, size)))
        return data;
    log_ignored(id, path, "it is unreadable or another user's");
    return NULL;
}

struct recording *store_load(uint64_t id)
{
    /* The file says where to write the profile, so one that another user planted is ignored. */
    size_t size;
    g_autofree char *data = store_read(id, SUFFIX, MAX_FILE_SIZE, &size);
    if (!data)
        return NULL;
    g_autofree char *path = store_path(id, SUFFIX);
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_key_file_load_from_data(file, data, size, G_KEY_FILE_NONE, NULL)) {
        log_ignored(id, path, "it is unreadable");
        return NULL;
    }

    SCOPED(recording) recording = g_new0(struct recording, 1);
    FOR_EACH_NUMBER(GET_NUMBER)
    recording->output = get_bytes(file, "output");
    recording->failure = get_bytes(file, "failure");
    g_autofree char *boot = identity_of_boot();
    g_autofree char *recorded_boot = get_bytes(file, "boot");
    recording->this_boot = g_strcmp0(boot, recorded_boot) == 0;
    bool sound = recording->id == id && recording->pid > 0 && recording->output &&
                 max_memory_is_valid(recording->options.max_memory);
    if (!sound)
        log_ignored(id, path, "it is damaged");
    return sound ? g_steal_pointer(&recording) : NULL;
}

struct recording *store_load_for(const struct process *process, uint64_t id)
{
    SCOPED(recording) recording = store_load(id);
    bool is_its_own =
        recording && recording->pid == process->pid && recording->started == process->started;
    return is_its_own ? g_steal_pointer(&recording) : NULL;
}

uint64_t store_new_id(void)
{
    uint64_t id = (uint64_t)g_random_int() << 32 | g_random_int() | 1ULL << 63;
    return id_is_of_watch(id) ? id ^ 1ULL << WATCH_TAG_SHIFT : id;
}

uint64_t store_new_watch_id(void)
{
    return WATCH_TAG << WATCH_TAG_SHIFT | (store_new_id() & ((1ULL << WATCH_TAG_SHIFT) - 1));
}

bool id_is_of_watch(uint64_t id)
{
    return id >> WATCH_TAG_SHIFT == WATCH_TAG;
}

static int by_age(const void *left, const void *right)
{
    uint64_t a = (*(struct recording *const *)left)->created_at;
    uint64_t b = (*(struct recording *const *)right)->created_at;
    return COMPARE(a, b);
}

GPtrArray *store_list(void)
{
    GPtrArray *recordings = g_ptr_array_new_with_free_func((GDestroyNotify)recording_destroy);
    g_autofree char *path = store_folder();
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        struct recording *recording =
            g_str_has_suffix(name, SUFFIX) ? store_load(g_ascii_strtoull(name, NULL, 16)) : NULL;
        if (recording)
            g_ptr_array_add(recordings, recording);
    }
    g_ptr_array_sort(recordings, by_age);
    return recordings;
}

struct recording *store_find(recording_test_fn *matches, const struct recording *like)
{
    g_autoptr(GPtrArray) recordings = store_list();
    for (guint i = recordings->len; i-- > 0;) {
        if (matches(recordings->pdata[i], like))
            return g_ptr_array_steal_index(recordings, i);
    }
    return NULL;
}

static bool began_on_pid(const struct recording *recording, const struct recording *like)
{
    /* Skip what an interrupted attach leaves: a recording with no keeper and no profile. */
    return (like->pid ? recording->pid == like->pid
                      : !recording->master && !id_is_of_watch(recording->id)) &&
           (recording->keeper || access(recording->output, F_OK) == 0);
}

struct recording *store_latest(pid_t pid)
{
    return store_find(began_on_pid, &(struct recording){.pid = pid});
}

GPtrArray *store_children(const struct recording *master)
{
    if (!master->options.children || master->master)
        return g_ptr_array_new();
    GPtrArray *recordings = store_list();
    for (guint i = recordings->len; i-- > 0;) {
        if (((const struct recording *)recordings->pdata[i])->master != master->id)
            g_ptr_array_remove_index(recordings, i);
    }
    return recordings;
}

bool recording_target_exists(const struct recording *recording)
{
    return recording->this_boot && process_exists(recording->pid, recording->started);
}

bool recording_keeper_exists(const struct recording *recording)
{
    return recording->this_boot && recording->keeper > 0 &&
           process_exists(recording->keeper, recording->keeper_started);
}
