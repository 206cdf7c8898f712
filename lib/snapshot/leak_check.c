#include "snapshot/leak_check.h"

#include "base/clock.h"
#include "heap/changes.h"
#include "process/tree.h"

#define TICK MILLISECONDS(50)
#define MIN_SETTLING MILLISECONDS(100)
#define MAX_SETTLING SECONDS(2)
#define MAX_CONFIRMATIONS 3
/* With fewer new objects than this on the stacks, no request is taken to be running. */
#define OBJECTS_OF_A_REQUEST 20
#define MIN_OUTSIDE_BYTES (8U << 20)

struct checker {
    struct process *process;
    const struct leak_check *leak_check;
    uint64_t pause;
    uint64_t allocations; /* as last counted */
    uint64_t active_at;   /* when that count last changed */
};

static void note_activity(struct checker *checker, const struct live *live)
{
    struct agent_shared header;
    bool is_known = live && succeeded(tables_read_header(&live->source, &header));
    if (!is_known || tables_seen(&header) != checker->allocations)
        checker->active_at = clock_since_boot();
    checker->allocations = is_known ? tables_seen(&header) : 0;
}

static struct error *wait_for_growth(struct checker *checker, const struct live *live)
{
    const struct leak_check *leak_check = checker->leak_check;
    uint64_t start = clock_monotonic();
    for (uint64_t waited = 0; waited < leak_check->duration &&
                              leak_check->waiting(leak_check, checker->process->pid, waited);
         waited = clock_monotonic() - start) {
        note_activity(checker, live);
        clock_sleep(MIN(TICK, leak_check->duration - waited));
        if (!process_is_same_program(checker->process))
            return error_wrap(process_gone_error(checker->process), "no second snapshot");
    }
    return NULL;
}

static struct error *take(struct checker *checker, struct snapshot **snapshot)
{
    TRY(snapshot_take(checker->process, &checker->leak_check->options, snapshot));
    checker->pause = MAX(checker->pause, (*snapshot)->pause);
    return NULL;
}

static uint64_t rise(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

static void describe(struct leaks *leaks, const struct checker *checker,
                     const struct snapshot *before, const struct snapshot *after)
{
    g_autofree char *command = process_command(checker->process->pid);
    leaks->pid = checker->process->pid;
    leaks->command = g_string_chunk_insert(leaks->texts, command);
    leaks->ruby_version = g_string_chunk_insert(leaks->texts, after->ruby_version);
    leaks->duration = after->taken_since_boot - before->taken_since_boot;
    leaks->pause = checker->pause;
    leaks->rss_before = before->rss_bytes;
    leaks->rss_after = after->rss_bytes;

    /* The objects' bytes include their slots, which are in the pages. */
    uint64_t inside = rise(rise(leaks->before.objects * after->smallest_slot, leaks->before.bytes),
                           rise(leaks->after.objects * after->smallest_slot, leaks->after.bytes)) +
                      rise(before->heap_page_bytes, after->heap_page_bytes);
    uint64_t outside = rise(inside, rise(before->private_bytes, after->private_bytes));
    /* Less is the usual swing of garbage that awaits a GC. */
    if (outside >= MAX(MIN_OUTSIDE_BYTES, before->private_bytes / 10) && outside > inside)
        leaks->outside_bytes = outside;
}

static struct error *confirm_once(struct checker *checker, const struct snapshot *after,
                                  uint64_t settling, struct changes *changes)
{
    clock_sleep(rise(clock_since_boot(), after->taken_since_boot + settling));
    SCOPED(snapshot) next = NULL;
    TRY(take(checker, &next));
    changes_confirm(changes, next->heap, next->compactions != after->compactions);
    return NULL;
}

static uint64_t significant_objects(const struct leaks *leaks)
{
    uint64_t objects = 0;
    for (guint i = 0; i < leaks->significant; i++)
        objects += g_array_index(leaks->rows, struct leak, i).objects;
    return objects;
}

/*
 * A request in flight can hang its objects on old ones, such as a thread's locals or a connection's
 * query cache. They are gone once it has ended, which a further snapshot shows.
 */
static struct error *confirm(struct checker *checker, const struct snapshot *after,
                             uint64_t elapsed, struct changes *changes, struct leaks **leaks)
{
    uint64_t settling = CLAMP(elapsed / 8, MIN_SETTLING, MAX_SETTLING);
    bool in_doubt = checker->active_at + settling > after->taken_since_boot;
    for (int round = 0; round < MAX_CONFIRMATIONS && (*leaks)->significant; round++) {
        if (!in_doubt && (*leaks)->on_stacks < OBJECTS_OF_A_REQUEST)
            break;
        uint64_t suspects = significant_objects(*leaks);
        TRY(confirm_once(checker, after, settling, changes));
        leaks_destroy(*leaks);
        *leaks = changes_find_leaks(changes);
        in_doubt = significant_objects(*leaks) < suspects - suspects / 20;
        settling = 2 * (clock_since_boot() - after->taken_since_boot);
    }
    return NULL;
}

static void add_warnings(const struct snapshot *after, GPtrArray *warnings)
{
    snapshot_add_warnings(after, warnings);
    if (after->sample > 1)
        g_ptr_array_add(warnings, g_strdup_printf("the process is attached with --sample %u, so "
                                                  "only that share of the objects have sites",
                                                  after->sample));
    else if (!after->sample)
        g_ptr_array_add(warnings, g_strdup("the recording was ended meanwhile, so the objects "
                                           "have no sites"));
}

/* A server's master does no work, so it is steady however much its workers leak. */
static void mention_workers(const struct process *process, GPtrArray *warnings)
{
    g_autoptr(GArray) workers = process_forked_children(process);
    if (workers->len)
        g_ptr_array_add(warnings,
                        g_strdup_printf("this is about process %d alone, not the children that it "
                                        "has forked; for one of those, run `memprof leaks %d`",
                                        process->pid, g_array_index(workers, pid_t, 0)));
}

struct error *leak_check_run(struct process *process, const struct leak_check *leak_check,
                             struct leaks **result, GPtrArray *warnings)
{
    struct checker checker = {.process = process, .leak_check = leak_check};
    SCOPED(live) live = NULL;
    SCOPED(snapshot) before = NULL;
    SCOPED(snapshot) after = NULL;
    TRY(live_find(process, &live));
    TRY(take(&checker, &before));
    TRY(wait_for_growth(&checker, live));
    TRY(take(&checker, &after));
    /* With no sites before, every object that has one would seem new. */
    for (uint32_t i = 1; before->sites_lost && i < after->heap->first_root; i++)
        heap_at(after->heap, i)->site = 0;
    /* What the first snapshot lacks misleads as much: it would seem new. */
    after->sites_lost |= before->sites_lost;
    after->missed = MAX(after->missed, before->missed);
    after->unwalked = MAX(after->unwalked, before->unwalked);
    after->unnamed = MAX(after->unnamed, before->unnamed);
    add_warnings(after, warnings);
    mention_workers(process, warnings);

    SCOPED(changes) changes = changes_between(before->heap, after->heap);
    heap_destroy(g_steal_pointer(&before->heap));
    SCOPED(leaks) leaks = changes_find_leaks(changes);
    note_activity(&checker, live);
    SCOPED(error)
    error = confirm(&checker, after, after->taken_since_boot - before->taken_since_boot, changes,
                    &leaks);
    if (error)
        g_ptr_array_add(warnings, g_strdup_printf("work in progress may show as growth, since a "
                                                  "further snapshot failed: %s",
                                                  error->message));
    describe(leaks, &checker, before, after);
    *result = g_steal_pointer(&leaks);
    return NULL;
}
