#include "serve/server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/cpu_budget.h"
#include "base/file.h"
#include "base/log.h"
#include "serve/http_child.h"
#include "serve/listener.h"
#include "serve/metrics.h"
#include "serve/profile_job.h"

#define START_TIMEOUT_MS 20000
#define MIN_RESTART_DELAY MILLISECONDS(250)
#define MAX_RESTART_DELAY SECONDS(60)

#define MAX_REQUESTS_PER_SECOND 32
#define MAX_QUEUED_PROFILES 8
#define MAX_DIFFERENCES 4 /* at a time, beside one other profile */
/* Profiles may take one part in this many of a CPU, and save up for a burst. */
#define CPU_SHARE 10
#define MAX_CPU_BURST SECONDS(10)

/* The saved struct alloc_history of the profiles of one process or, with pid 0, of all. */
struct history {
    uint32_t pid;
    int fd;
};

struct server {
    struct server_source source;
    char *url;
    int listener;
    int epoll;
    int timer; /* starts the child again, or goes on reading its requests */

    pid_t child;
    int channel; /* -1 while there is no child */
    uint64_t child_started;
    uint64_t restart_delay;

    uint64_t second_began;
    unsigned requests_this_second;
    struct series_table *series;

    GArray *queue;            /* struct request: profiles that wait their turn */
    GPtrArray *jobs;          /* struct profile_job * */
    GArray *histories;        /* struct history */
    struct cpu_budget budget; /* of the profiles */
};

static void set_polled(struct server *server, int fd, bool is_polled)
{
    epoll_ctl(server->epoll, is_polled ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, fd,
              &(struct epoll_event){.events = EPOLLIN, .data.fd = fd});
}

static void set_timer(struct server *server, uint64_t at)
{
    struct itimerspec when = {.it_value = clock_timespec(at)};
    timerfd_settime(server->timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static void send_reply(struct server *server, uint32_t id, enum reply_status status, int body)
{
    struct reply reply = {id, status};
    /* The child answers a reply without a body with an error of its own. */
    if (fcntl(body, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) != 0 ||
        !channel_send(server->channel, &reply, sizeof(reply), body))
        channel_send(server->channel, &reply, sizeof(reply), -1);
}

static void send_text(struct server *server, uint32_t id, enum reply_status status,
                      const char *text)
{
    SCOPED_FD body = body_create();
    if (!file_pwrite(body, 0, text, strlen(text)))
        fd_close(&body);
    send_reply(server, id, status, body);
}

/* Consumes the error. */
static void refuse(struct server *server, uint32_t id, struct error *error)
{
    g_autofree char *line = refusal_body(error);
    send_text(server, id, error->kind == ERROR_GONE ? REPLY_NOT_FOUND : REPLY_UNAVAILABLE, line);
    log_if_error(error, "refused a request");
}

static struct served_state describe(const struct server *server)
{
    struct served_state state = {g_array_new(FALSE, FALSE, sizeof(struct served_process)),
                                 g_array_new(FALSE, FALSE, sizeof(struct served_count)),
                                 g_array_new(FALSE, FALSE, sizeof(struct served_count))};
    server->source.describe(server->source.context, &state);
    return state;
}

static void state_clear(struct served_state *state)
{
    g_array_unref(state->processes);
    g_array_unref(state->incidents);
    g_array_unref(state->unwatched);
}
#define SCOPED_STATE __attribute__((cleanup(state_clear))) struct served_state

static const struct served_process *find_process(const GArray *processes, uint32_t pid)
{
    for (guint i = 0; i < processes->len; i++) {
        const struct served_process *process = &g_array_index(processes, struct served_process, i);
        if ((uint32_t)process->pid == pid)
            return process;
    }
    return NULL;
}

static void history_clear(void *history)
{
    fd_close(&((struct history *)history)->fd);
}

static int *history_fd_of(struct server *server, uint32_t pid)
{
    guint i = 0;
    while (i < server->histories->len &&
           g_array_index(server->histories, struct history, i).pid != pid)
        i++;
    if (i == server->histories->len)
        g_array_append_vals(server->histories, &(struct history){pid, -1}, 1);
    return &g_array_index(server->histories, struct history, i).fd;
}

static void forget_ended(struct server *server, const GArray *processes)
{
    for (guint i = server->histories->len; i-- > 0;) {
        uint32_t pid = g_array_index(server->histories, struct history, i).pid;
        if (pid && !find_process(processes, pid))
            g_array_remove_index_fast(server->histories, i);
    }
}

static struct error *start_job(struct server *server, const struct request *request)
{
    uint64_t excess = rise(MAX_CPU_BURST, cpu_budget_debt(&server->budget));
    if (excess)
        return error_create("profiles have used up their %d%% of a CPU; try again in %u s, and "
                            "scrape them less often",
                            100 / CPU_SHARE, (unsigned)(excess * CPU_SHARE / SECONDS(1)) + 1);
    SCOPED_STATE state = describe(server);
    forget_ended(server, state.processes);
    if (request->pid) {
        const struct served_process *found = find_process(state.processes, request->pid);
        if (!found)
            return error_of_kind(ERROR_GONE,
                                 "process %u is not watched; memprof_process_id in /metrics has "
                                 "those that are",
                                 request->pid);
        g_array_index(state.processes, struct served_process, 0) = *found;
        g_array_set_size(state.processes, 1);
    }
    struct profile_job *job;
    TRY(profile_job_start(request, state.processes,
                          request->seconds ? -1 : *history_fd_of(server, request->pid), &job));
    g_ptr_array_add(server->jobs, job);
    set_polled(server, job->done_fd, true);
    return NULL;
}

static guint count_jobs(const struct server *server, bool of_differences)
{
    guint count = 0;
    for (guint i = 0; i < server->jobs->len; i++) {
        const struct profile_job *job = server->jobs->pdata[i];
        count += (job->request.seconds > 0) == of_differences;
    }
    return count;
}

/* One profile at a time, since each needs the history that the one before it leaves. */
static void start_queued(struct server *server)
{
    while (server->queue->len && count_jobs(server, false) == 0) {
        struct request request = g_array_index(server->queue, struct request, 0);
        g_array_remove_index(server->queue, 0);
        struct error *error = start_job(server, &request);
        if (error)
            refuse(server, request.id, error);
    }
}

static void finish_job(struct server *server, guint index)
{
    SCOPED(profile_job) job = g_ptr_array_steal_index(server->jobs, index);
    set_polled(server, job->done_fd, false);
    enum reply_status status;
    uint64_t cpu_time;
    struct error *error = profile_job_finish(job, &status, &cpu_time);
    cpu_budget_charge(&server->budget, cpu_time);
    log_debug("a profile took %u ms of CPU", (unsigned)(cpu_time / MILLISECONDS(1)));
    if (error) {
        refuse(server, job->request.id, error);
        return;
    }
    if (status == REPLY_OK && !job->request.seconds) {
        int *history_fd = history_fd_of(server, job->request.pid);
        fd_close(history_fd);
        *history_fd = fd_steal(&job->history_fd);
    }
    send_reply(server, job->request.id, status, job->body_fd);
}

static struct error *answer(struct server *server, const struct request *request)
{
    if (request->kind == REQUEST_METRICS) {
        SCOPED_STATE state = describe(server);
        forget_ended(server, state.processes);
        g_autofree char *text = metrics_text(&state, server->series, clock_since_boot());
        send_text(server, request->id, REPLY_OK, text);
        return NULL;
    }
    if (request->seconds ? count_jobs(server, true) >= MAX_DIFFERENCES
                         : server->queue->len >= MAX_QUEUED_PROFILES)
        return error_create("too many profiles are being made; try again later");
    if (request->seconds)
        return start_job(server, request);
    g_array_append_vals(server->queue, request, 1);
    return NULL;
}

static struct error *start_child(struct server *server)
{
    server->child_started = clock_monotonic();
    TRY(http_child_start(server->listener, &server->child, &server->channel));
    set_polled(server, server->channel, true);
    return NULL;
}

/* The next child would use the same ids for other requests, so the pending profiles end too. */
static char *end_child(struct server *server)
{
    g_array_set_size(server->queue, 0);
    for (guint i = 0; i < server->jobs->len; i++)
        set_polled(server, ((struct profile_job *)server->jobs->pdata[i])->done_fd, false);
    g_ptr_array_set_size(server->jobs, 0);
    set_polled(server, server->channel, false);
    return http_child_end(server->child, &server->channel);
}

static void restart_later(struct server *server, const char *cause)
{
    uint64_t now = clock_monotonic();
    server->restart_delay =
        now - server->child_started > MAX_RESTART_DELAY
            ? MIN_RESTART_DELAY
            : CLAMP(2 * server->restart_delay, MIN_RESTART_DELAY, MAX_RESTART_DELAY);
    set_timer(server, now + server->restart_delay);
    g_autofree char *sentence = g_strdup_printf("%s; it will be started again", cause);
    server->source.notice(server->source.context, sentence);
}

/* False if the child has ended or broken the protocol. Descriptors that it sends are dropped. */
static bool take_request(struct server *server)
{
    struct request request;
    ssize_t length = recv(server->channel, &request, sizeof(request), MSG_TRUNC);
    if (length < 0 && errno == EAGAIN)
        return true;
    if (length != sizeof(request) || request.kind > REQUEST_ALLOCS || request.pid > INT32_MAX ||
        request.seconds > MAX_DIFFERENCE_SECONDS)
        return false;
    struct error *error = request.kind == REQUEST_READY ? NULL : answer(server, &request);
    if (error)
        refuse(server, request.id, error);
    return true;
}

static void on_channel(struct server *server)
{
    uint64_t now = clock_monotonic();
    if (now - server->second_began >= SECONDS(1)) {
        server->second_began = now;
        server->requests_this_second = 0;
    }
    if (server->requests_this_second++ >= MAX_REQUESTS_PER_SECOND) {
        set_polled(server, server->channel, false);
        set_timer(server, server->second_began + SECONDS(1));
    } else if (!take_request(server)) {
        g_autofree char *how = end_child(server);
        g_autofree char *cause = g_strconcat("the HTTP server ", how, NULL);
        restart_later(server, cause);
    }
}

static void on_timer(struct server *server)
{
    set_timer(server, 0);
    if (server->channel >= 0) {
        set_polled(server, server->channel, true);
        return;
    }
    SCOPED(error) error = start_child(server);
    if (error)
        restart_later(server, error->message);
}

void server_step(struct server *server)
{
    struct epoll_event event;
    /* A bounded number, so that the caller's own work gets its turn. */
    for (int i = 0; i < MAX_REQUESTS_PER_SECOND && epoll_wait(server->epoll, &event, 1, 0) > 0;
         i++) {
        if (event.data.fd == server->channel) {
            on_channel(server);
        } else if (event.data.fd == server->timer) {
            on_timer(server);
        } else {
            guint index = 0;
            while (((struct profile_job *)server->jobs->pdata[index])->done_fd != event.data.fd)
                index++;
            finish_job(server, index);
        }
        start_queued(server);
    }
}

static struct error *await_child(struct server *server)
{
    struct pollfd readable = {.fd = server->channel, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&readable, 1, START_TIMEOUT_MS)) > 0 && take_request(server))
        return NULL;
    g_autofree char *how = end_child(server);
    return error_create("the HTTP server of --listen %s", how);
}

struct error *server_create(const char *address, const struct server_source *source,
                            struct server **result)
{
    SCOPED(server) server = g_new(struct server, 1);
    *server = (struct server){
        .source = *source,
        .listener = -1,
        .channel = -1,
        .budget = {.duty = CPU_SHARE},
        .series = series_table_create(),
        .queue = g_array_new(FALSE, FALSE, sizeof(struct request)),
        .jobs = g_ptr_array_new_with_free_func((GDestroyNotify)profile_job_destroy),
        .histories = g_array_new(FALSE, FALSE, sizeof(struct history)),
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
    };
    if (server->epoll < 0 || server->timer < 0)
        return error_from_errno("cannot start the HTTP server");
    g_array_set_clear_func(server->histories, history_clear);
    set_polled(server, server->timer, true);
    TRY(listener_open(address, &server->listener, &server->url));
    TRY(start_child(server));
    TRY(await_child(server));
    *result = g_steal_pointer(&server);
    return NULL;
}

void server_destroy(struct server *server)
{
    if (server->channel >= 0)
        g_free(end_child(server));
    g_array_unref(server->queue);
    g_ptr_array_unref(server->jobs);
    g_array_unref(server->histories);
    series_table_destroy(server->series);
    fd_close(&server->listener);
    fd_close(&server->timer);
    fd_close(&server->epoll);
    g_free(server->url);
    g_free(server);
}

const char *server_url(const struct server *server)
{
    return server->url;
}

int server_fd(const struct server *server)
{
    return server->epoll;
}
