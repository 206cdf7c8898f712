#include "process/rss_meter.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <time.h>

#include "base/log.h"
#include "base/signals.h"

#define TIMER_SIGNAL SIGALRM
#define TIMER_INTERVAL MILLISECONDS(20)
#define MAX_READINGS 512

struct rss_meter {
    int statm;
    bool has_timer;
    timer_t timer;
    size_t count;
    uint64_t interval; /* between those that are kept */
    struct rss_reading readings[MAX_READINGS];
};

struct rss_reading rss_meter_read(const struct rss_meter *meter)
{
    struct resident_bytes bytes = statm_read(meter->statm);
    return (struct rss_reading){clock_since_boot(), bytes.all, bytes.anonymous};
}

static struct rss_reading higher(struct rss_reading a, struct rss_reading b)
{
    return b.resident >= a.resident ? b : a;
}

/* When the readings fill up, the higher of each two is kept, and later ones are merged likewise. */
static void keep_reading(struct rss_meter *meter)
{
    struct rss_reading *readings = meter->readings;
    struct rss_reading reading = rss_meter_read(meter);
    if (meter->count == MAX_READINGS) {
        meter->count /= 2;
        meter->interval *= 2;
        for (size_t i = 0; i < meter->count; i++)
            readings[i] = higher(readings[2 * i], readings[2 * i + 1]);
    }
    struct rss_reading *last = meter->count ? &readings[meter->count - 1] : NULL;
    if (last && last->since_boot / meter->interval == reading.since_boot / meter->interval)
        *last = higher(*last, reading);
    else
        readings[meter->count++] = reading;
}

static void on_timer(G_GNUC_UNUSED int signal, siginfo_t *info, G_GNUC_UNUSED void *context)
{
    int saved = errno;
    if (info->si_code == SI_TIMER)
        keep_reading(info->si_value.sival_ptr);
    errno = saved;
}

struct rss_meter *rss_meter_create(const struct process *process)
{
    struct rss_meter *meter = g_new0(struct rss_meter, 1);
    meter->statm = openat(process->proc_fd, "statm", O_RDONLY | O_CLOEXEC);
    struct sigaction action = {.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(TIMER_SIGNAL, &action, NULL);
    struct sigevent event = {
        .sigev_notify = SIGEV_SIGNAL, .sigev_signo = TIMER_SIGNAL, .sigev_value.sival_ptr = meter};
    meter->has_timer = timer_create(CLOCK_MONOTONIC, &event, &meter->timer) == 0;
    if (!meter->has_timer)
        log_if_error(error_from_errno("cannot create a timer"), "reading the RSS during counts");
    return meter;
}

void rss_meter_destroy(struct rss_meter *meter)
{
    if (meter->has_timer)
        timer_delete(meter->timer);
    fd_close(&meter->statm);
    g_free(meter);
}

static void set_timer(const struct rss_meter *meter, long interval)
{
    struct itimerspec times = {.it_value.tv_nsec = interval, .it_interval.tv_nsec = interval};
    if (meter->has_timer)
        timer_settime(meter->timer, 0, &times, NULL);
    sigset_t only = signals_only(TIMER_SIGNAL);
    sigprocmask(interval ? SIG_UNBLOCK : SIG_BLOCK, &only, NULL);
}

void rss_meter_start(struct rss_meter *meter)
{
    meter->count = 0;
    meter->interval = TIMER_INTERVAL;
    set_timer(meter, TIMER_INTERVAL);
}

const struct rss_reading *rss_meter_stop(struct rss_meter *meter, size_t *count)
{
    set_timer(meter, 0);
    *count = meter->count;
    return meter->readings;
}
