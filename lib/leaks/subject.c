#include "leaks/subject.h"

#include "base/clock.h"
#include "base/fault.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/sentences.h"
#include "heap/changes.h"
#include "leaks/frames.h"
#include "leaks/from_stores.h"
#include "leaks/join.h"
#include "leaks/share_survivors.h"
#include "leaks/young.h"
#include "recording/keeper_control.h"

#define MIN_SETTLING MILLISECONDS(100)
#define MAX_SETTLING SECONDS(2)
#define MAX_CONFIRMATIONS 3
/* With fewer new objects than this on the stacks, no request is taken to be running. */
#define OBJECTS_OF_A_REQUEST 20
/* Allocation stacks give an inferred store its callers. Their cost is capped in frames. */
#define FRAMES_A_SECOND 60000
#define MIN_FRAMES_A_STACK 30
/* A usual process has this much RSS for each object, which sizes a heap that was not read. */
#define BYTES_PER_OBJECT 200
#define FIRST_STACK_INTERVAL 8

static struct error *borrow(struct subject *subject, pid_t pid, uint64_t max_memory)
{
    struct attach_request request = {
        .options = {.sample = 1,
                    .stacks = FIRST_STACK_INTERVAL,
                    .tracers = max_memory >= NATIVE_MAX_MEMORY_FLOOR ? TRACER_NATIVE : 0,
                    .max_memory = max_memory,
                    .ignore_seccomp = subject->options.ignore_seccomp},
        /* Native sampling sees the same calls, and sizes come from snapshots and censuses. */
        .skips_buffers = true};
    struct error *error = recording_borrow(pid, &request, &subject->borrowed);
    if (error && error->kind == ERROR_NO_ALLOCATOR) {
        log_if_error(error, "attaching");
        /* As in a sampled recording, an object that has no row may be a new one. */
        request.options.sample = 2;
        request.may_lack_allocators = subject->lacks_allocators = true;
        error = recording_borrow(pid, &request, &subject->borrowed);
    }
    if (!error || !request.options.tracers || error->kind != ERROR_FAILED)
        return error;
    /* A seccomp filter may forbid only the calls that native sampling makes. */
    log_if_error(error, "attaching with native sampling");
    request.options.tracers = 0;
    return recording_borrow(pid, &request, &subject->borrowed);
}

static uint64_t work_so_far(const struct subject *subject)
{
    const GArray *ticks = subject->stores->ticks;
    return ticks->len ? g_array_index(ticks, struct trend_point, ticks->len - 1).work : 0;
}

static struct error *take(struct subject *subject, struct snapshot **snapshot)
{
    if (fault_is_set(subject->first ? "no-room-for-second-snapshot" : "no-room-for-snapshot"))
        return error_of_kind(ERROR_NO_ROOM, "too little memory for a snapshot");
    TRY(snapshot_take(subject->borrowed->process, &subject->options, snapshot));
    subject->pause = MAX(subject->pause, (*snapshot)->pause);
    return NULL;
}

static uint64_t rss_without_tables(const struct subject *subject)
{
    return rise(live_bytes_in_use(subject->live),
                process_resident_bytes(subject->live->process->pid));
}

/* Consumes an ERROR_NO_ROOM that comes before any comparison, and starts to count survivors. */
static struct error *note_no_room(struct subject *subject, struct error *error)
{
    if (!error || error->kind != ERROR_NO_ROOM || subject->leaks)
        return error;
    log_debug("leaks: %s", error->message);
    error_destroy(subject->no_room);
    subject->no_room = error;
    if (!subject->survivors)
        subject->survivors = survivor_log_create(subject->live, subject->borrowed->started_here);
    return NULL;
}

struct error *subject_begin(pid_t pid, const struct snapshot_options *options, uint64_t max_memory,
                            struct subject **result)
{
    SCOPED(subject) subject = g_new0(struct subject, 1);
    subject->options = *options;
    subject->options.weighs_garbage = true;
    subject->warnings = sentences_create();
    subject->flaws = sentences_create();
    subject->shared_fd = -1;
    TRY(borrow(subject, pid, max_memory));
    if (subject->lacks_allocators)
        sentences_add(subject->warnings,
                      "the allocator of this build of Ruby cannot be hooked, so the objects have "
                      "no sites, and a store that was not seen has no line");
    struct process *process = subject->borrowed->process;
    subject->command = process_command(process->pid);
    TRY(live_find(process, &subject->live));
    if (!subject->live)
        return error_create("the recording of process %d was ended at once; try again",
                            process->pid);
    subject->source = subject->live->source;
    subject->shared_fd = keeper_open_tables(subject->source.id);
    if (subject->shared_fd >= 0)
        subject->source = (struct table_source){subject->shared_fd, 0, subject->source.max_memory,
                                                subject->source.id};

    if (subject->borrowed->started_here)
        TRY(live_vary_stacks(subject->live, FIRST_STACK_INTERVAL));
    uint64_t began = clock_monotonic();
    struct agent_shared header;
    TRY(tables_read_header(&subject->source, &header));
    memcpy(subject->ruby_version, header.session.ruby_version, sizeof(subject->ruby_version) - 1);
    TRY(note_no_room(subject, take(subject, &subject->first)));
    const struct snapshot *first = subject->first;
    if (!first && subject->borrowed->started_here)
        subject->pause = header.session.pause;
    subject->began_at = first ? first->taken_since_boot : clock_since_boot();
    subject->first_rss_bytes = first ? first->rss_bytes : rss_without_tables(subject);
    subject->snapshot_time = 2 * (clock_monotonic() - began);
    SCOPED(error) unhooked = borrowed_hook_stores(subject->borrowed);
    if (unhooked)
        sentences_add(subject->warnings, "no store could be observed, so each line is inferred: %s",
                      unhooked->message);
    else if (first && (!subject->borrowed->started_here || subject->lacks_allocators))
        log_if_error(stores_mark_young(subject->live, subject->first->heap),
                     "marking young objects");
    subject->stores = store_log_create(&subject->source);
    TRY(store_log_poll(subject->stores));
    subject->history = first ? leak_history_create(first, work_so_far(subject)) : NULL;
    subject->growth = growth_log_create(process, subject->stores, subject->first);
    subject->active_at = clock_since_boot();
    subject->rss_bytes = subject->first_rss_bytes;
    *result = g_steal_pointer(&subject);
    return NULL;
}

static void pace_stacks(const struct subject *subject)
{
    const GArray *ticks = subject->stores->ticks;
    if (!subject->borrowed->started_here || ticks->len < 2)
        return;
    const struct trend_point *now = &g_array_index(ticks, struct trend_point, ticks->len - 1);
    const struct trend_point *then = now - MIN(ticks->len - 1, 8);
    double rate = (double)(now->work - then->work) * 1e9 / (double)(now->at - then->at);
    double frames = rate * (double)MAX(subject->stores->stack_depth, MIN_FRAMES_A_STACK);
    log_if_error(live_vary_stacks(subject->live, (uint32_t)CLAMP(frames / FRAMES_A_SECOND, 2, 1e6)),
                 "pacing the stacks");
}

struct error *subject_poll(struct subject *subject)
{
    struct process *process = subject->borrowed->process;
    if (!process_is_same_program(process))
        return process_gone_error(process);
    subject->rss_bytes = MAX(rss_without_tables(subject), subject->first_rss_bytes);
    uint64_t work = work_so_far(subject);
    /* If the recording was ended meanwhile, the snapshots still have much to say. */
    if (live_state(subject->live) != LIVE_RECORDING ||
        !log_if_error(store_log_poll(subject->stores), "reading the stores")) {
        subject->active_at = clock_since_boot();
        return NULL;
    }
    if (work != work_so_far(subject))
        subject->active_at = clock_since_boot();
    pace_stacks(subject);
    growth_log_poll(subject->growth);
    if (subject->leaks)
        return NULL;
    store_log_note_types(subject->stores, process);
    if (subject->survivors)
        survivor_log_poll(subject->survivors, false);
    return NULL;
}

/* NULL if a compaction has come between the log's addresses and the snapshot's. */
static const struct store_log *stores_for(struct subject *subject, const struct snapshot *snapshot)
{
    struct store_log *log = subject->stores;
    if (snapshot->sample && log->sites->len && log->move_sequence != snapshot->move_sequence)
        log_if_error(store_log_read_sites(log), "reading the stores again");
    bool fits = snapshot->sample && log->sites->len && !snapshot->sites_lost &&
                log->move_sequence == snapshot->move_sequence;
    return fits ? log : NULL;
}

static void note_flaws(struct subject *subject, struct snapshot *latest,
                       const struct store_log *log)
{
    const struct snapshot *first = subject->first;
    /* With no sites before, every object that has one would seem new. */
    for (uint32_t i = 1; first->sites_lost && i < latest->heap->first_root; i++)
        heap_at(latest->heap, i)->site = 0;
    /* Warn of the first snapshot's flaws too, since whatever it lacks seems new in the latest. */
    latest->sites_lost |= first->sites_lost;
    latest->missed = MAX(latest->missed, first->missed);
    latest->unchecked = MAX(latest->unchecked, first->unchecked);
    latest->unwalked = MAX(latest->unwalked, first->unwalked);
    latest->unnamed = MAX(latest->unnamed, first->unnamed);
    GPtrArray *flaws = subject->flaws;
    g_ptr_array_set_size(flaws, 0);
    snapshot_add_warnings(latest, flaws);
    if (latest->sample > 1 && !subject->lacks_allocators)
        sentences_add(
            flaws,
            "the process is attached with --sample %u, so few objects have sites; if a line is "
            "missing, detach, and run `memprof leaks` for a recording of every object",
            latest->sample);
    if (!latest->sample)
        sentences_add(flaws, "the recording was ended meanwhile, so the objects have no sites");
    else if (subject->stores->was_reset)
        sentences_add(flaws,
                      "the recording was reset meanwhile, so earlier stores and sites are missing");
    else if (!log && !latest->sites_lost)
        sentences_add(
            flaws, "the process compacted its heap at the last moment, so each line is inferred");
    else if (log && log->missed)
        sentences_add(
            flaws, "some stores could not be recorded, for want of room in memprof's tables or of "
                   "readable frames, so a line may be missing or inferred");
}

static uint64_t unclear_objects(const struct leaks *leaks)
{
    uint64_t objects = 0;
    for (guint i = 0; i < leaks->significant; i++) {
        const struct leak *leak = leak_at(leaks, i);
        objects += leak->trend == TREND_UNCLEAR || leaks->duration < LEAKS_MIN_WINDOW
                       ? leak->objects + 1
                       : 0;
    }
    return objects;
}

struct comparison {
    struct snapshot *latest;
    struct changes *changes;
    const struct store_log *log;
    struct leaks *leaks;
    uint64_t polled_at; /* before the snapshot, which can take long to begin */
};

static void find_rows(const struct subject *subject, struct comparison *comparison)
{
    g_clear_pointer(&comparison->leaks, leaks_destroy);
    comparison->leaks = changes_find_leaks(comparison->changes);
    comparison->leaks->duration =
        comparison->latest->taken_since_boot - subject->first->taken_since_boot;
}

/*
 * A request in flight can hang its objects on old ones, such as a thread's locals or a connection's
 * query cache. They are gone once it has ended, which a further snapshot shows.
 */
static struct error *confirm(struct subject *subject, struct comparison *comparison)
{
    uint64_t taken = comparison->latest->taken_since_boot;
    uint64_t settling = CLAMP(comparison->leaks->duration / 8, MIN_SETTLING, MAX_SETTLING);
    bool in_doubt = subject->active_at + settling > comparison->polled_at;
    for (int round = 0; round < MAX_CONFIRMATIONS && unclear_objects(comparison->leaks); round++) {
        if (!in_doubt && comparison->leaks->on_stacks < OBJECTS_OF_A_REQUEST)
            break;
        uint64_t suspects = unclear_objects(comparison->leaks);
        clock_sleep(rise(clock_since_boot(), taken + settling));
        SCOPED(snapshot) next = NULL;
        TRY(take(subject, &next));
        changes_confirm(comparison->changes, next->heap,
                        next->compactions != comparison->latest->compactions);
        find_rows(subject, comparison);
        leaks_judge(comparison->leaks, subject->history, comparison->log);
        in_doubt = unclear_objects(comparison->leaks) < suspects - suspects / 20;
        settling = 2 * (clock_since_boot() - taken);
    }
    return NULL;
}

/* Ruby counts the whole stack of a Thread or a Fiber, though little of it is ever touched. */
static uint64_t untouched_stack_bytes(const struct leak *leak, const struct leaks *leaks)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < leak->sites->len; i++) {
        const struct leak_site *site = &g_array_index(leak->sites, struct leak_site, i);
        if (g_str_equal(site->class_name, "Thread") || g_str_equal(site->class_name, "Fiber"))
            bytes += site->bytes;
    }
    return rise(rise(leaks->rss_before, leaks->rss_after), bytes);
}

static void describe(struct subject *subject, const struct snapshot *latest, struct leaks *leaks)
{
    leaks->pid = subject->borrowed->process->pid;
    leaks->command = g_string_chunk_insert(leaks->texts, subject->command);
    leaks->ruby_version = g_string_chunk_insert(leaks->texts, subject->ruby_version);
    leaks->pause = subject->pause;
    leaks->rss_before = subject->first_rss_bytes;
    leaks->rss_after = latest ? latest->rss_bytes : subject->rss_bytes;
    g_array_append_val(leaks->pids, leaks->pid);
    growth_explain(subject->growth, latest, leaks);
    for (guint i = 0; i < leaks->rows->len; i++) {
        struct leak *leak = leak_at(leaks, i);
        g_array_append_val(leak->pids, leaks->pid);
        double bytes = (double)leak_all_bytes(leak) - (double)untouched_stack_bytes(leak, leaks);
        leak->bytes_per_hour = (int64_t)(bytes * SECONDS(3600) / (double)MAX(leaks->duration, 1));
    }
    leaks_rank(leaks);
    leaks_read_source(leaks, subject->borrowed->process);
}

struct error *subject_compare(struct subject *subject, bool is_last)
{
    uint64_t began = clock_monotonic();
    TRY(subject_poll(subject));
    log_if_error(store_log_read_sites(subject->stores), "reading the stores");
    uint64_t work = work_so_far(subject);
    uint64_t polled_at = clock_since_boot();
    SCOPED(snapshot) latest = NULL;
    if (subject->first)
        TRY(note_no_room(subject, take(subject, &latest)));
    if (!latest) {
        if (is_last)
            survivor_log_poll(subject->survivors, true);
        return NULL;
    }
    const struct store_log *log = stores_for(subject, latest);
    note_flaws(subject, latest, log);

    SCOPED(changes) changes = changes_between(subject->first->heap, latest->heap);
    if (is_last)
        g_clear_pointer(&subject->first->heap, heap_destroy);
    struct comparison comparison = {latest, changes, log, NULL, polled_at};
    find_rows(subject, &comparison);
    leak_history_add(subject->history, comparison.leaks, latest, work);
    leaks_judge(comparison.leaks, subject->history, log);
    SCOPED(error) unconfirmed = is_last ? confirm(subject, &comparison) : NULL;
    if (unconfirmed)
        sentences_add(subject->flaws,
                      "work in progress may show as growth, since a further snapshot failed: %s",
                      unconfirmed->message);
    if (is_last && !subject->leaks && comparison.leaks->duration >= LEAKS_MIN_WINDOW)
        sentences_add(subject->flaws,
                      "no snapshot fitted within the wait, so growth that only running code "
                      "holds could not be told from work in progress, and is left out; try "
                      "a longer --duration");
    SCOPED(error) unjoined = NULL;
    if (latest->sample)
        unjoined = leaks_join_stores(comparison.leaks, log, &subject->source);
    if (unjoined)
        sentences_add(subject->flaws, "the lines that add to the holders are missing: %s",
                      unjoined->message);
    describe(subject, latest, comparison.leaks);
    g_clear_pointer(&subject->leaks, leaks_destroy);
    subject->leaks = comparison.leaks;
    subject->snapshot_time = clock_monotonic() - began;
    return NULL;
}

static void warn_of_no_comparison(const struct subject *subject, bool has_names, bool has_survivors)
{
    if (subject->no_room)
        sentences_add(subject->flaws, "%s", subject->no_room->message);
    sentences_add(
        subject->flaws,
        "there was no %ssnapshot, so these rows are %sthe collections and Strings that were seen "
        "to get longer%s, and their bytes %s",
        subject->first ? "second " : "", has_survivors ? "" : "only ",
        has_names ? "" : ", with no names",
        has_survivors ? "are estimated from the objects that outlived collections"
                      : "leave out what the entries keep");
    if (!has_names)
        sentences_add(
            subject->flaws,
            "without a snapshot, a collection that was dropped cannot be told from one that is "
            "kept, so a line that fills one after another counts as bounded. Growth through "
            "variables, as in a linked list, shows only once the GC has run a few times and the "
            "process has grown");
}

static struct leaks *leaks_without_comparison(struct subject *subject)
{
    struct store_log *log = subject->stores;
    log_if_error(store_log_read_sites(log), "reading the last stores");
    const struct snapshot *first = subject->first;
    bool has_names = first && log->move_sequence == first->move_sequence;
    struct leaks *leaks =
        has_names ? leaks_from_stores(log, first->heap) : leaks_by_storing_line(log);
    leaks->lacks_snapshot = true;
    leaks->duration = clock_since_boot() - subject->began_at;
    log_if_error(leaks_join_stores(leaks, log, &subject->source), "naming the last stores");
    bool has_survivors =
        subject->survivors && !subject->lacks_allocators &&
        log_if_error(leaks_share_survivors(leaks, subject->survivors, log,
                                           subject->rss_bytes - subject->first_rss_bytes),
                     "sharing out the survivors");
    struct heap_totals heap = {subject->first_rss_bytes / BYTES_PER_OBJECT,
                               subject->first_rss_bytes};
    for (guint i = 0; i < leaks->rows->len; i++) {
        struct leak *leak = leak_at(leaks, i);
        if (leak->class_name)
            leak->significant |= leak_is_significant(leak, heap);
        else
            leak->significant &= leak_is_significant(leak, heap);
    }
    leaks_judge(leaks, NULL, log);
    describe(subject, NULL, leaks);
    warn_of_no_comparison(subject, has_names, has_survivors);
    return leaks;
}

struct leaks *subject_end(struct subject *subject)
{
    struct leaks *leaks =
        subject->leaks ? g_steal_pointer(&subject->leaks) : leaks_without_comparison(subject);
    growth_explain_end(subject->growth, leaks);
    g_ptr_array_extend_and_steal(subject->warnings, g_steal_pointer(&subject->flaws));
    /* A failed detach is only a warning, since the findings are still worth having. */
    SCOPED(error) error = borrowed_end(subject->borrowed, subject->warnings);
    if (error)
        sentences_add(subject->warnings, "%s", error->message);
    return leaks;
}

void subject_destroy(struct subject *subject)
{
    g_clear_pointer(&subject->leaks, leaks_destroy);
    g_clear_pointer(&subject->history, leak_history_destroy);
    g_clear_pointer(&subject->growth, growth_log_destroy);
    g_clear_pointer(&subject->stores, store_log_destroy);
    g_clear_pointer(&subject->survivors, survivor_log_destroy);
    error_destroy(subject->no_room);
    g_clear_pointer(&subject->first, snapshot_destroy);
    g_clear_pointer(&subject->live, live_destroy);
    g_clear_pointer(&subject->borrowed, borrowed_destroy);
    g_clear_pointer(&subject->flaws, g_ptr_array_unref);
    g_ptr_array_unref(subject->warnings);
    fd_close(&subject->shared_fd);
    g_free(subject->command);
    g_free(subject);
}
