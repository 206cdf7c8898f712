#include "leaks/check.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/sentences.h"
#include "leaks/merge.h"
#include "leaks/subject.h"
#include "process/room.h"
#include "process/tree.h"
#include "render/figures.h"

#define USUAL_WORKERS 2
#define TICK MILLISECONDS(50)
#define MIN_POLL_INTERVAL MILLISECONDS(200)
/* Polls get further apart, so that a wait of days has only a few thousand. */
#define POLLS_A_DOUBLING 300
#define MIN_STAGE SECONDS(2)
#define FIRST_STAGE_OF_LONG_WAIT SECONDS(20)
/* Snapshots within the wait may take up this much of it. */
#define SNAPSHOT_DUTY 0.5
/* What the last count, the detach and the report may take, while the target goes on growing. */
#define WINDING_UP_TIME SECONDS(6)
#define WINDING_UP_BYTES MEBIBYTES(8)
#define MIN_LOSS MEBIBYTES(2)

struct examined {
    pid_t pid;
    struct subject *subject;
    struct error *failure; /* why it has dropped out, or NULL */
};

static void examined_clear(void *item)
{
    struct examined *examined = item;
    subject_destroy(examined->subject);
    error_destroy(examined->failure);
}

static int by_size(const void *left, const void *right)
{
    uint64_t a = process_resident_bytes(*(const pid_t *)left);
    uint64_t b = process_resident_bytes(*(const pid_t *)right);
    return COMPARE(b, a);
}

static struct error *begin(GArray *all, pid_t pid, const struct leak_check *check)
{
    /* Each process takes a keeper and a watchdog, and for a moment one task more. */
    if (all->len)
        TRY(room_check_tasks(NULL, 3, SPARE_TASKS, "another worker"));
    struct examined examined = {0};
    TRY(subject_begin(pid, &check->options, check->max_memory, &examined.subject));
    examined.pid = examined.subject->borrowed->process->pid;
    g_array_append_val(all, examined);
    return NULL;
}

/* A server's master does no work, so it is steady however much its workers leak. */
static void begin_workers(GArray *all, const struct leak_check *check, GPtrArray *warnings)
{
    const struct process *master =
        g_array_index(all, struct examined, 0).subject->borrowed->process;
    g_autoptr(GArray) workers = process_forked_children(master);
    g_array_sort(workers, by_size);
    guint next = 0;
    for (; next < workers->len && (check->all_children || all->len <= USUAL_WORKERS); next++) {
        pid_t pid = g_array_index(workers, pid_t, next);
        SCOPED(error) error = begin(all, pid, check);
        if (error)
            sentences_add(warnings, "worker %d was not examined: %s", pid, error->message);
    }
    if (next < workers->len)
        sentences_add(warnings,
                      "%u more of its %u workers %s not examined; --children examines all",
                      workers->len - next, workers->len, workers->len - next == 1 ? "was" : "were");
}

/* Returns whether any process is left. */
static bool poll_all(GArray *all)
{
    bool any = false;
    for (guint i = 0; i < all->len; i++) {
        struct examined *examined = &g_array_index(all, struct examined, i);
        if (!examined->failure)
            examined->failure = subject_poll(examined->subject);
        any |= !examined->failure;
    }
    return any;
}

/*
 * When the next snapshot is due: at a third and at two thirds of the wait. A long wait also has
 * earlier ones, so that there is an answer if the process dies early.
 */
static uint64_t next_stage(uint64_t duration, uint64_t waited)
{
    uint64_t stage = duration / 3;
    if (stage < MIN_STAGE || waited >= 2 * stage)
        return duration;
    if (waited >= stage)
        return 2 * stage;
    while (stage / 3 > waited && stage / 3 >= FIRST_STAGE_OF_LONG_WAIT)
        stage /= 3;
    return stage;
}

static void pass_on_answer(const struct subject *subject, const struct leak_check *check)
{
    if (!check->compared || !subject->leaks)
        return;
    g_autoptr(GPtrArray) warnings = sentences_create();
    sentences_add(warnings, "this covers only the first %s",
                  figure_duration(subject->leaks->duration).text);
    sentences_copy(warnings, subject->warnings);
    sentences_copy(warnings, subject->flaws);
    check->compared(subject->leaks, warnings);
}

/* One snapshot at a time, since each needs spare memory. Returns whether it tried any. */
static bool compare_within_wait(GArray *all, const struct leak_check *check, uint64_t since_last)
{
    uint64_t allowed = (uint64_t)((double)since_last * SNAPSHOT_DUTY);
    bool has_tried = false;
    for (guint i = all->len; i-- > 0;) {
        const struct examined *examined = &g_array_index(all, struct examined, i);
        if (examined->failure || examined->subject->snapshot_time > allowed) {
            log_debug("no time for a snapshot of process %d within the wait", examined->pid);
            continue;
        }
        if (log_if_error(subject_compare(examined->subject, false), "a snapshot within the wait"))
            pass_on_answer(examined->subject, check);
        allowed = rise(examined->subject->snapshot_time, allowed);
        has_tried = true;
        poll_all(all);
    }
    return has_tried;
}

/* Whether memory is about to run so low that memprof must exit without writing its report. */
static bool is_nearly_out(const struct room *room, uint64_t at_first, uint64_t waited)
{
    if (room->bytes >= 2 * room_reserve(room))
        return false;
    double lost = (double)rise(room->bytes, at_first);
    double to_lose = lost * WINDING_UP_TIME / (double)MAX(waited, WINDING_UP_TIME);
    return room->bytes < at_first / 2 ||
           (lost >= MIN_LOSS && (double)room->bytes < to_lose + WINDING_UP_BYTES);
}

static bool ends_for_memory(GArray *all, const struct room_meter *own_room, uint64_t at_first,
                            uint64_t waited)
{
    struct room room = room_meter_read(own_room);
    if (!is_nearly_out(&room, at_first, waited))
        return false;
    for (guint i = 0; i < all->len; i++) {
        struct examined *examined = &g_array_index(all, struct examined, i);
        SCOPED(error)
        error = error_create("too little memory to go on, since only %s was left %s. Raise the "
                             "limit, or run memprof outside the group",
                             figure_bytes(room.bytes).text, room.where);
        /* An answer from the recording needs no last snapshot, so only its wait is shorter. */
        if (!examined->failure && !examined->subject->first)
            sentences_add(examined->subject->warnings, "the wait ended early: %s", error->message);
        else if (!examined->failure)
            examined->failure = g_steal_pointer(&error);
    }
    return true;
}

static void wait_for_growth(GArray *all, const struct leak_check *check)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    for (guint i = 0; i < all->len; i++)
        g_array_append_val(pids, g_array_index(all, struct examined, i).pid);
    SCOPED(room_meter) own_room = room_meter_create(NULL);
    uint64_t room_at_first = room_meter_read(own_room).bytes;
    uint64_t start = clock_monotonic();
    uint64_t last_stage = 0;
    uint64_t stage = next_stage(check->duration, 0);
    uint64_t next_poll = 0;
    for (uint64_t waited = 0; waited < check->duration && check->waiting(check, pids, waited);
         waited = clock_monotonic() - start) {
        if (ends_for_memory(all, own_room, room_at_first, waited))
            return;
        if (waited >= next_poll) {
            if (!poll_all(all))
                return;
            next_poll = waited + MAX(MIN_POLL_INTERVAL, waited / POLLS_A_DOUBLING);
        }
        if (waited >= stage) {
            if (compare_within_wait(all, check, waited - last_stage))
                last_stage = waited;
            stage = next_stage(check->duration, waited);
        } else {
            clock_sleep(MIN(TICK, check->duration - waited));
        }
    }
}

static struct leaks *finish(struct examined *examined, bool is_alone, GPtrArray *warnings)
{
    struct subject *subject = examined->subject;
    if (!examined->failure)
        examined->failure = subject_compare(subject, true);
    struct leaks *leaks = subject_end(subject);
    if (examined->failure)
        g_ptr_array_insert(subject->warnings, 0,
                           g_strdup_printf("this covers only the first %s: %s",
                                           figure_duration(leaks->duration).text,
                                           examined->failure->message));
    for (guint i = 0; i < subject->warnings->len; i++) {
        const char *warning = subject->warnings->pdata[i];
        g_ptr_array_add(warnings, is_alone
                                      ? g_strdup(warning)
                                      : g_strdup_printf("process %d: %s", examined->pid, warning));
    }
    return leaks;
}

static void estimate_time_to_limit(struct leaks *leaks, const struct room *room)
{
    double per_hour = 0;
    for (guint i = 0; i < leaks->significant; i++) {
        const struct leak *leak = leak_at(leaks, i);
        /* Shared objects are in two rows. */
        double all = (double)leak_all_bytes(leak);
        per_hour +=
            all > 0 ? (double)leak->bytes_per_hour * (1 - (double)leak->shared_bytes / 2 / all) : 0;
    }
    for (guint i = 0; i < leaks->findings->len; i++)
        per_hour += (double)finding_at(leaks, i)->bytes_per_hour;
    if (!room->is_group_limit)
        return;
    leaks->limit_bytes = room->limit;
    if (per_hour >= 1)
        leaks->seconds_to_limit = (uint64_t)((double)room->bytes / per_hour * 3600) + 1;
}

struct error *leak_check_run(pid_t pid, const struct leak_check *check, struct leaks **result,
                             GPtrArray *warnings)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct examined));
    g_array_set_clear_func(all, examined_clear);
    TRY(begin(all, pid, check));
    if (!check->skips_children)
        begin_workers(all, check, warnings);
    struct examined *first = &g_array_index(all, struct examined, 0);
    SCOPED(room_meter) meter = room_meter_create(first->subject->borrowed->process);
    wait_for_growth(all, check);
    struct room room = room_meter_read(meter);

    struct leaks *leaks = finish(first, all->len == 1, warnings);
    for (guint i = 1; i < all->len; i++) {
        leaks_merge(leaks, finish(&first[i], false, warnings));
    }
    leaks_rank(leaks);
    if (!first->failure)
        estimate_time_to_limit(leaks, &room);
    *result = leaks;
    return g_steal_pointer(&first->failure);
}
