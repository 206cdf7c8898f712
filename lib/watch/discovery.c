#include "watch/discovery.h"

#include "base/numbers.h"
#include "process/tree.h"
#include "recording/listing.h"
#include "watch/target.h"

#define MIN_SCAN_INTERVAL SECONDS(1)
#define MAX_SCAN_INTERVAL SECONDS(5)
#define SCAN_DUTY 3000 /* between those two, scans take one part in this many of a CPU */
/* Most processes that end sooner are scripts, which an attach would only delay. */
#define MIN_AGE SECONDS(2)
#define MIN_AGE_OF_WORKER MILLISECONDS(300)
/* Any process can become Ruby by an exec, but an old one seldom does. */
#define PART_OF_AGE_BETWEEN_LOOKS 4
#define MAX_LOOK_INTERVAL SECONDS(30)
/* Until this age a process may also become Ruby with no exec, by loading libruby. */
#define TIME_TO_LOAD SECONDS(60)

struct discovery *discovery_create(void)
{
    struct discovery *discovery = g_new0(struct discovery, 1);
    discovery->candidates = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return discovery;
}

void discovery_destroy(struct discovery *discovery)
{
    g_hash_table_unref(discovery->candidates);
    g_free(discovery);
}

static struct candidate *candidate_of(struct discovery *discovery, pid_t pid)
{
    struct candidate *candidate = g_hash_table_lookup(discovery->candidates, GINT_TO_POINTER(pid));
    if (!candidate) {
        candidate = g_new0(struct candidate, 1);
        candidate->pid = pid;
        g_hash_table_insert(discovery->candidates, GINT_TO_POINTER(pid), candidate);
    }
    candidate->scan = discovery->scans;
    return candidate;
}

struct error *discovery_name(struct discovery *discovery, pid_t pid)
{
    SCOPED(process) process = NULL;
    TRY(process_open(pid, &process));
    struct candidate *candidate = candidate_of(discovery, process->pid);
    candidate->started = process->started;
    candidate->is_named = candidate->is_in_scope = candidate->is_ready = true;
    return NULL;
}

static void decide_if_ruby(struct candidate *candidate, uint64_t age)
{
    g_autofree char *path = process_path(candidate->pid, "exe");
    g_autofree char *link = g_file_read_link(path, NULL);
    /* The path stands in for the inode, since stat() could hang on the program's file system. */
    uint64_t program = link ? g_str_hash(link) + 2ULL : 1;
    if (program == candidate->program && age >= TIME_TO_LOAD)
        return;
    candidate->program = program;
    candidate->is_ruby = process_may_be_ruby(candidate->pid);
}

static void examine(const struct discovery *discovery, const struct watch *watch,
                    struct candidate *candidate, uint64_t now)
{
    struct process_status status;
    if (!process_status(candidate->pid, &status) || status.is_copy) {
        candidate->next_look = now + MAX_SCAN_INTERVAL;
        candidate->refusal = REFUSAL_NONE;
        return;
    }
    if (status.started != candidate->started)
        *candidate = (struct candidate){
            .pid = candidate->pid, .started = status.started, .scan = candidate->scan};
    const struct candidate *parent =
        g_hash_table_lookup(discovery->candidates, GINT_TO_POINTER(status.parent));
    bool is_worker = parent && parent->is_in_scope && (parent->is_ruby || parent->is_named);
    candidate->is_in_scope |= is_worker || !watch->options->pids->len;
    uint64_t age = rise(status.started, now);
    candidate->next_look = now + MIN(age / PART_OF_AGE_BETWEEN_LOOKS, MAX_LOOK_INTERVAL);
    if (!candidate->is_in_scope ||
        (!candidate->is_named && age < (is_worker ? MIN_AGE_OF_WORKER : MIN_AGE)))
        return;
    decide_if_ruby(candidate, age);
    candidate->is_ready =
        (candidate->is_ruby || candidate->is_named) && !targets_find(watch, candidate->pid);
}

static gboolean is_unlisted(G_GNUC_UNUSED void *pid, void *candidate, void *discovery)
{
    return ((struct candidate *)candidate)->scan != ((struct discovery *)discovery)->scans;
}

void discovery_step(struct discovery *discovery, const struct watch *watch)
{
    if (clock_monotonic() < discovery->next_scan)
        return;
    uint64_t cpu_before = clock_cpu_used(), now = clock_since_boot();
    g_autoptr(GArray) pids = processes_all();
    discovery->scans++;
    discovery->may_have_ready = true;
    for (guint i = 0; i < pids->len; i++) {
        struct candidate *candidate = candidate_of(discovery, g_array_index(pids, pid_t, i));
        if (now >= candidate->next_look && !candidate->is_ready)
            examine(discovery, watch, candidate, now);
    }
    g_hash_table_foreach_remove(discovery->candidates, is_unlisted, discovery);
    /* The first scan examines every process, and says little about later ones. */
    uint64_t cost = discovery->scans > 1 ? clock_cpu_used() - cpu_before : 0;
    discovery->next_scan =
        clock_monotonic() + CLAMP(cost * SCAN_DUTY, MIN_SCAN_INTERVAL, MAX_SCAN_INTERVAL);
}

void discovery_hasten(struct discovery *discovery)
{
    discovery->next_scan = MIN(discovery->next_scan, clock_monotonic() + MIN_SCAN_INTERVAL);
}

struct candidate *discovery_take(struct discovery *discovery)
{
    struct candidate *oldest = NULL, *candidate;
    GHashTableIter all;
    g_hash_table_iter_init(&all, discovery->candidates);
    while (discovery->may_have_ready && g_hash_table_iter_next(&all, NULL, (void **)&candidate)) {
        if (candidate->is_ready && (!oldest || candidate->started < oldest->started))
            oldest = candidate;
    }
    discovery->may_have_ready = oldest != NULL;
    if (oldest)
        oldest->is_ready = false;
    return oldest;
}

struct candidate *discovery_find(const struct discovery *discovery, pid_t pid, uint64_t started)
{
    struct candidate *candidate = g_hash_table_lookup(discovery->candidates, GINT_TO_POINTER(pid));
    return candidate && candidate->started == started ? candidate : NULL;
}
