#include "snapshot/snapshot.h"

#include <inttypes.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/sentences.h"
#include "base/spill.h"
#include "inject/plan.h"
#include "ruby/versions.h"
#include "snapshot/run_walker.h"
#include "snapshot/sites.h"
#include "snapshot/spare_memory.h"

#define ATTEMPTS 10
/* The first attempts are given up if a GC is under way, or if the walker crashes on any object. */
#define STRICT_ATTEMPTS 3
/* Of the attempts, so many may run out of memory because the pause came too late. */
#define MAX_LATE_PAUSES 3
#define MAX_REST SECONDS(3)

static const struct snapshot_backend *const backends[BACKEND_COUNT] = {
    [BACKEND_YARV] = &yarv_snapshot_backend, [BACKEND_RUBY18] = &ruby18_snapshot_backend};

struct job {
    const struct snapshot_backend *backend;
    struct plan *plan;
    const struct live *live; /* NULL if the process is not attached */
    const struct snapshot_options *options;
    struct safe_point_request safe_point;
    struct snapshot *snapshot;

    /* Of the latest attempt. */
    struct guard_terms terms;
    bool lacks_disk; /* memprof itself ran out of memory, since it had no disk to spill to */
};

static struct launch_request launch_request_for(const struct job *job)
{
    uint64_t area = job->live ? job->live->area.address : 0;
    /* A copy's control page is wiped, so a thread could not go on inside the agent. */
    return (struct launch_request){.modules = job->plan->vm->modules,
                                   .ignore_seccomp = job->options->ignore_seccomp,
                                   .unsafe_start = area + AREA_CODE,
                                   .unsafe_end = area ? area + AREA_SIZE : 0};
}

static void weigh_process(const struct job *job)
{
    struct process *process = job->plan->process;
    uint64_t own = job->live ? live_bytes_in_use(job->live) : 0;
    uint64_t used = process_private_bytes(process);
    uint64_t resident = process_resident_bytes(process->pid);
    job->snapshot->taken_since_boot = clock_since_boot();
    job->snapshot->private_bytes = rise(own, used);
    job->snapshot->rss_bytes = rise(own, resident);
}

static uint32_t move_sequence(const struct job *job)
{
    struct agent_shared header;
    return job->live && succeeded(tables_read_header(&job->live->source, &header))
               ? header.move_sequence
               : 0;
}

static struct error *copy_and_walk(struct job *job, bool strict, bool last)
{
    struct snapshot *snapshot = job->snapshot;
    const struct plan *plan = job->plan;
    SCOPED(copy) copy = NULL;
    struct launch_request launch = launch_request_for(job);
    uint32_t moves_before = move_sequence(job);
    struct error *error = copy_create(plan->process, &launch, &job->terms, &copy);
    /* copy_create() has done its own retries, so this is final. */
    if (error && error->kind == ERROR_AGAIN)
        error->kind = ERROR_FAILED;
    TRY(error);
    snapshot->move_sequence = moves_before == move_sequence(job) ? moves_before : UINT32_MAX - 1;
    copy->has_read_barrier = version_traits(plan->vm->series).compacts_behind_barrier;
    struct safe_point point;
    job->safe_point.may_finish_gc = !strict;
    job->safe_point.max_written_bytes = job->terms.budget.settling_bytes;
    TRY(copy_explain(copy, safe_point_reach(copy, &job->safe_point, &point)));
    /* The hooks are off in the copy, so the shadow misses a compaction that ends there. */
    snapshot->sites_lost = job->live && copy->ended_compaction;
    if (snapshot->sites_lost && !last)
        return error_of_kind(ERROR_AGAIN, "it is compacting");

    struct walk_request walk = {plan->vm, &plan->findings.description,
                                snapshot->sites_lost ? NULL : job->live, job->options};
    error = copy_explain(copy, job->backend->walk(copy, &point, &walk, snapshot));
    job->lacks_disk = error && error->kind == ERROR_NO_ROOM && copy->guard;
    return error;
}

static struct error *try_once(struct job *job, bool strict, bool last)
{
    struct snapshot *snapshot = job->snapshot;
    snapshot->unwalked = snapshot->unnamed = snapshot->missed = snapshot->unchecked = 0;
    weigh_process(job);
    struct error *error = copy_and_walk(job, strict, last);
    snapshot->pause = MAX(snapshot->pause, job->terms.pause);
    if (job->terms.paused_walk && job->options->paused)
        job->options->paused(job->plan->process->pid, job->terms.pause);
    TRY(error);
    /* A few objects more are not worth a second pause, and a warning tells of them. */
    bool is_flawed = (snapshot->unwalked || snapshot->unnamed) && !job->terms.paused_walk;
    return is_flawed && strict ? error_of_kind(ERROR_AGAIN, "the walk was flawed") : NULL;
}

/* Whether what the process wrote before the pause took the room that the walk needed. */
static bool pause_came_late(const struct job *job, const struct error *error)
{
    const struct guard_terms *terms = &job->terms;
    return error->kind == ERROR_NO_ROOM && !job->lacks_disk && terms->policy != PAUSE_NEVER &&
           !terms->is_final;
}

static struct error *try_until_taken(struct job *job)
{
    for (int attempt = 1, late_pauses = 0;; attempt++) {
        g_clear_pointer(&job->snapshot->heap, heap_destroy);
        garbage_clear(&job->snapshot->garbage);
        malloc_trim(0);
        job->terms = (struct guard_terms){0};
        TRY(spare_memory_check(job->plan->vm, job->options->may_pause, &job->terms.budget));
        if (job->options->may_pause)
            job->terms.policy =
                late_pauses || job->terms.budget.needs_pause ? PAUSE_AT_ONCE : PAUSE_IF_SHORT;
        struct error *error = try_once(job, attempt <= STRICT_ATTEMPTS, attempt == ATTEMPTS);
        if (!error || attempt == ATTEMPTS)
            return error;
        bool is_late = pause_came_late(job, error) && ++late_pauses <= MAX_LATE_PAUSES;
        if (!is_late && error->kind != ERROR_AGAIN)
            return error;
        log_if_error(error, "snapshot: attempt %d of %d", attempt, ATTEMPTS);
        /* Each attempt pauses the process, so it is left to run for ten times as long. */
        clock_sleep(MILLISECONDS(10 * attempt) + MIN(10 * job->snapshot->pause, MAX_REST));
    }
}

/* Takes a snapshot in which each object's `site` is still its row of the recording. */
static struct error *take_with_rows(struct process *process, const struct live *live,
                                    const struct snapshot_options *options,
                                    struct snapshot **result)
{
    /* If the graph exhausts the memory, the OOM killer should take memprof and not the target. */
    process_offer_to_oom_killer(getpid());
    SCOPED(plan) plan = NULL;
    TRY(plan_create(process, &plan));
    ruby_vm_find_debug_file(plan->vm);
    TRY(ruby_describe(plan->vm, &plan->findings));
    const struct snapshot_backend *backend = backends[plan->findings.description.backend];
    if (backend->check_supported)
        TRY(backend->check_supported(plan->vm));

    SCOPED(snapshot) snapshot = g_new0(struct snapshot, 1);
    g_strlcpy(snapshot->ruby_version, plan->vm->version, sizeof(snapshot->ruby_version));
    snapshot->smallest_slot = plan->findings.description.objects.slots.smallest;
    struct job job = {
        .backend = backend, .plan = plan, .live = live, .options = options, .snapshot = snapshot};
    g_autoptr(GArray) allocators = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    job.safe_point.allocators = allocators;
    job.safe_point.during_gc = ruby_vm_function(plan->vm, "rb_during_gc");
    TRY(ruby_find_safe_points(plan->vm, allocators, &job.safe_point.compacting));
    /* The process and its copy may come to have a version each of every page. */
    heap_plan_memory(process_private_bytes(process), process_private_bytes(process));
    spill_trim();
    struct error *error = try_until_taken(&job);
    TRY(job.lacks_disk
            ? error
            : spare_memory_advise(error, process, &job.terms.budget, options->may_pause));
    TRY(heap_check_memory(snapshot->heap));
    heap_seal(snapshot->heap);
    log_debug("snapshot: %u objects, of which %" PRIu64 " could not be walked and %" PRIu64
              " not named",
              snapshot->heap->first_root - 1, snapshot->unwalked, snapshot->unnamed);
    /* Once the gate closes, slots are reused without the shadow being told. */
    if (live && live_state(live) != LIVE_RECORDING)
        return error_of_kind(ERROR_AGAIN, "the recording of process %d ended during the snapshot",
                             process->pid);
    *result = g_steal_pointer(&snapshot);
    return NULL;
}

/* The copy's shadow has the rows' numbers from when it was made. */
static struct error *check_rows_stand(const struct live *live)
{
    if (live_was_emptied(live))
        return error_of_kind(
            ERROR_AGAIN,
            "the recording of process %d was reset or pruned during the snapshot; try again",
            live->process->pid);
    return NULL;
}

struct error *snapshot_take(struct process *process, const struct snapshot_options *options,
                            struct snapshot **result)
{
    SCOPED(live) live = NULL;
    TRY(live_find(process, &live));
    if (live && live_state(live) != LIVE_RECORDING)
        live_destroy(g_steal_pointer(&live));
    SCOPED(snapshot) snapshot = NULL;
    TRY(take_with_rows(process, live, options, &snapshot));
    if (live) {
        TRY(sites_from_rows(snapshot, live));
        TRY(check_rows_stand(live));
    }
    *result = g_steal_pointer(&snapshot);
    return NULL;
}

struct error *snapshot_count_reachable(struct live *live, const struct snapshot_options *options,
                                       GPtrArray *warnings)
{
    struct agent_shared header;
    TRY(tables_read_header(&live->source, &header));
    SCOPED(snapshot) snapshot = NULL;
    TRY(take_with_rows(live->process, live, options, &snapshot));
    TRY(check_rows_stand(live));
    if (snapshot->sites_lost)
        return error_create("process %d was compacting its heap at every try; try again",
                            live->process->pid);
    snapshot_add_warnings(snapshot, warnings);
    g_clear_pointer(&live->census, census_destroy);
    live->census = census_from_rows(snapshot->heap, live, header.window.epoch);
    live->census->taken_since_boot = snapshot->taken_since_boot;
    return NULL;
}

void snapshot_destroy(struct snapshot *snapshot)
{
    if (snapshot->heap)
        heap_destroy(snapshot->heap);
    garbage_clear(&snapshot->garbage);
    g_free(snapshot);
}

void snapshot_add_warnings(const struct snapshot *snapshot, GPtrArray *warnings)
{
    if (snapshot->unwalked)
        sentences_add(warnings,
                      "the size or the references of %" PRIu64 " of the objects could "
                      "not be read, so what only they hold is missing",
                      snapshot->unwalked);
    if (snapshot->missed)
        sentences_add(
            warnings,
            "a full GC would keep at least %" PRIu64
            " more objects than the snapshot reached, so the figures are too low and may hide "
            "a leak; Ruby or a C extension holds them in a way that only the GC sees",
            snapshot->missed);
    else if (snapshot->unchecked)
        sentences_add(
            warnings,
            "the last GC kept %" PRIu64
            " more objects than the snapshot reached. They have probably died since, but there "
            "was too little memory to check that, so the figures may be too low",
            snapshot->unchecked);
    if (snapshot->unattributed)
        sentences_add(warnings,
                      "the recording's tables were full, so the site of %" PRIu64
                      " of the objects is " UNATTRIBUTED
                      "; a new recording with a larger --max-memory has room for more sites",
                      snapshot->unattributed);
    if (snapshot->unseen)
        sentences_add(warnings,
                      "the recording missed %" PRIu64
                      " of Ruby's allocations, so as many objects may have no "
                      "site, or that of the object that had the slot before",
                      snapshot->unseen);
    if (snapshot->sites_lost)
        sentences_add(warnings, "the process was compacting its heap at every try, so "
                                "no object has its allocation site");
    if (snapshot->unnamed)
        sentences_add(warnings, "some names are missing from %" PRIu64 " of the holders",
                      snapshot->unnamed);
}
