#include "process/room_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "base/draft.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/signals.h"
#include "base/spill.h"
#include "debuginfo/confine.h"

/* Faster than one thread can fault in small pages. */
#define MAX_BYTES_PER_NANOSECOND 4
#define MIN_INTERVAL (MILLISECONDS(1) / 2)
#define MAX_INTERVAL MILLISECONDS(50)
#define MIN_ROOM_FOR_HUGE_PAGES MEBIBYTES(2048)
/* How much code that has blocked signals may still grow once the room is short. */
#define MAX_GROWTH_WHEN_SHORT MEBIBYTES(2)
#define LENIENT_SHARE 4

static struct {
    struct room_meter *meter;
    int statm;
    timer_t timer;
    give_up_fn *give_up;
    uint64_t held_with_room; /* when there last was enough */
    uint64_t room_when_written;
    uint64_t output_before; /* what the standard output had on tmpfs at the start */
    volatile sig_atomic_t is_lenient;
    bool bounds_children;
    struct rlimit data_limit; /* as memprof was given it */
} guard;

static uint64_t bytes_held(void)
{
    return statm_read(guard.statm).anonymous + file_bytes_in_memory(draft_current_fd()) +
           rise(guard.output_before, file_bytes_in_memory(STDOUT_FILENO));
}

/* While memprof is small it leaves as much as it holds, so that it can work in a tight group. */
static uint64_t bytes_to_leave(const struct room *room, uint64_t held)
{
    return MIN(held, room_reserve(room) / (guard.is_lenient ? LENIENT_SHARE : 1));
}

static void check_again_in(uint64_t interval)
{
    struct itimerspec once = {.it_value.tv_nsec =
                                  (long)CLAMP(interval, MIN_INTERVAL, MAX_INTERVAL)};
    timer_settime(guard.timer, 0, &once, NULL);
}

static void check_room(bool signals_are_blocked)
{
    uint64_t held = bytes_held();
    struct room room = room_meter_read(guard.meter);
    /* Spilled pages take room until they are written, and may have no more than half of it. */
    if (room.bytes < MAX(guard.room_when_written / 2, room_reserve(&room))) {
        spill_write_back();
        room = room_meter_read(guard.meter);
        guard.room_when_written = room.bytes;
    }
    guard.room_when_written = MAX(guard.room_when_written, room.bytes);
    if (room.bytes < room_reserve(&room)) {
        /* What memprof wrote to a disk counts as used until it has got there. */
        fdatasync(STDOUT_FILENO);
        fdatasync(draft_current_fd());
        room = room_meter_read(guard.meter);
    }
    /* With huge pages, scattered writes take memory several times as fast. */
    if (room.bytes < MIN_ROOM_FOR_HUGE_PAGES)
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);

    uint64_t to_leave = bytes_to_leave(&room, held);
    bool is_short = room.bytes < to_leave;
    guard.held_with_room = is_short ? MIN(held, guard.held_with_room) : held;
    if (is_short && (!signals_are_blocked || held > guard.held_with_room + MAX_GROWTH_WHEN_SHORT)) {
        draft_abandon_current();
        guard.give_up(&room, held);
    }
    uint64_t next_look = MAX(to_leave, MIN(room.bytes, guard.room_when_written / 2));
    check_again_in(is_short ? 0 : (room.bytes - next_look) / MAX_BYTES_PER_NANOSECOND);
}

static void on_timer(G_GNUC_UNUSED int signal, siginfo_t *info, void *context)
{
    int saved = errno;
    if (info->si_code == SI_TIMER)
        check_room(sigismember(&((ucontext_t *)context)->uc_sigmask, SIGTERM) == 1);
    errno = saved;
}

/* A child has no timer, and may be sandboxed, so the kernel bounds it. */
static void bound_child(void)
{
    process_offer_to_oom_killer(PID_SELF);
    struct room room = process_room(NULL);
    uint64_t share = room.bytes - MIN(room.bytes / 2, 2 * room_reserve(&room));
    g_autofree char *status = process_file(PID_SELF, "status");
    struct rlimit limit = guard.data_limit;
    uint64_t in_use = status_number(status, "VmData") * 1024;
    limit.rlim_cur = MIN(limit.rlim_cur, in_use + MIN(share, INT64_MAX));
    if (CONFINE_LIMITS_MEMORY && in_use)
        setrlimit(RLIMIT_DATA, &limit);
}

void room_guard_look_soon(void)
{
    if (guard.give_up)
        check_again_in(0);
}

void room_guard_be_lenient(bool is_lenient)
{
    guard.is_lenient = is_lenient;
}

void room_bound_children(void)
{
    if (guard.bounds_children)
        return;
    guard.bounds_children = true;
    getrlimit(RLIMIT_DATA, &guard.data_limit);
    pthread_atfork(NULL, NULL, bound_child);
}

struct error *room_guard_start(enum guard_clock clock, give_up_fn *give_up)
{
    if (guard.bounds_children)
        setrlimit(RLIMIT_DATA, &guard.data_limit);
    room_bound_children();
    process_offer_to_oom_killer(PID_SELF);
    guard.meter = room_meter_create(NULL);
    guard.statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    guard.give_up = give_up;
    guard.output_before = file_bytes_in_memory(STDOUT_FILENO);
    guard.held_with_room = bytes_held();

    struct sigaction action = {.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGNAL_ROOM_GUARD, &action, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGNAL_ROOM_GUARD};
    event._sigev_un._tid = gettid();
    if (timer_create(clock == GUARD_ALWAYS ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID, &event,
                     &guard.timer) != 0)
        return error_from_errno("cannot start the timer that watches memprof's memory; see "
                                "`ulimit -i`");
    check_room(true);
    sigset_t only = signals_only(SIGNAL_ROOM_GUARD);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return NULL;
}
