#include "serve/http.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/scope.h"
#include "serve/protocol.h"

#define MAX_CONNECTIONS 64
#define MAX_WAITING_REQUESTS 16
#define MAX_REQUEST_BYTES 8192
#define MAX_UNSENT_BYTES (64U << 20)
#define REQUEST_TIMEOUT SECONDS(10)
#define SEND_TIMEOUT SECONDS(30)

#define TEXT_TYPE "text/plain; charset=utf-8"
#define PATHS "memprof serves /metrics, /debug/pprof/heap and /debug/pprof/allocs."

/*
 * A connection carries one request. evhttp bounds neither their number nor their whole time, so
 * they are followed here, through a reference to each one's bufferevent.
 */
struct connection {
    struct bufferevent *stream;
    uint64_t deadline;
};

struct waiting_request {
    struct evhttp_request *client; /* NULL in a free entry */
    struct request request;
};

struct http {
    struct event_base *base;
    GArray *connections; /* struct connection, oldest first */
    struct waiting_request waiting[MAX_WAITING_REQUESTS];
    uint32_t last_id;
};

static struct bufferevent *stream_of(struct evhttp_request *client)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(client);
    return connection ? evhttp_connection_get_bufferevent(connection) : NULL;
}

static void set_timeout(struct http *http, struct evhttp_request *client, uint64_t timeout)
{
    for (guint i = 0; i < http->connections->len; i++) {
        struct connection *connection = &g_array_index(http->connections, struct connection, i);
        if (connection->stream == stream_of(client))
            connection->deadline = clock_monotonic() + timeout;
    }
}

static bool awaits_reply(const struct http *http, const struct bufferevent *stream)
{
    for (size_t i = 0; i < MAX_WAITING_REQUESTS; i++) {
        if (http->waiting[i].client && stream_of(http->waiting[i].client) == stream)
            return true;
    }
    return false;
}

/* bufferevent_free() clears the callbacks, even while another reference is left. */
static bool is_closed(struct bufferevent *stream)
{
    bufferevent_event_cb on_event;
    bufferevent_getcb(stream, NULL, NULL, &on_event, NULL);
    return !on_event;
}

static void drop_connection(struct http *http, guint index)
{
    struct bufferevent *stream = g_array_index(http->connections, struct connection, index).stream;
    g_array_remove_index(http->connections, index);
    bufferevent_trigger_event(stream, BEV_EVENT_READING | BEV_EVENT_ERROR, 0);
    bufferevent_decref(stream);
}

/* The oldest give way, so idle or slow clients cannot keep a scraper out. */
static void drop_connections(struct http *http)
{
    uint64_t now = clock_monotonic();
    size_t unsent = 0;
    guint kept = 0;
    for (guint i = http->connections->len; i-- > 0;) {
        struct connection connection = g_array_index(http->connections, struct connection, i);
        size_t size = evbuffer_get_length(bufferevent_get_output(connection.stream));
        bool is_surplus = kept >= MAX_CONNECTIONS - MAX_WAITING_REQUESTS ||
                          (size && unsent + size > MAX_UNSENT_BYTES);
        if (is_closed(connection.stream) || now > connection.deadline ||
            (is_surplus && !awaits_reply(http, connection.stream))) {
            drop_connection(http, i);
        } else {
            kept++;
            unsent += size;
        }
    }
}

static void on_tick(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *http)
{
    drop_connections(http);
}

static struct bufferevent *on_connection(struct event_base *base, void *context)
{
    struct http *http = context;
    drop_connections(http);
    struct connection connection = {bufferevent_socket_new(base, -1, 0),
                                    clock_monotonic() + REQUEST_TIMEOUT};
    if (!connection.stream)
        g_abort();
    /* evhttp goes on reading while it answers. */
    bufferevent_setwatermark(connection.stream, EV_READ, 0, (size_t)2 * MAX_REQUEST_BYTES);
    bufferevent_incref(connection.stream);
    g_array_append_val(http->connections, connection);
    return connection.stream;
}

/* The body is in the request's output buffer. */
static void respond(struct http *http, struct evhttp_request *client, int status, const char *type)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(client);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Connection", "close");
    /* `go tool pprof` shows the text of an error only with this. */
    if (status != REPLY_OK)
        evhttp_add_header(headers, "X-Go-Pprof", "1");
    /* evhttp would send the body even in answer to HEAD. */
    if (evhttp_request_get_command(client) == EVHTTP_REQ_HEAD)
        evbuffer_drain(evhttp_request_get_output_buffer(client), SIZE_MAX);
    set_timeout(http, client, SEND_TIMEOUT);
    evhttp_send_reply(client, status, NULL, NULL);
}

static void respond_with_text(struct http *http, struct evhttp_request *client, int status,
                              const char *text)
{
    evbuffer_add_printf(evhttp_request_get_output_buffer(client), "%s\n", text);
    respond(http, client, status, TEXT_TYPE);
}

static bool take_number(const struct evkeyvalq *query, const char *name, uint32_t max,
                        uint32_t *result)
{
    const char *text = evhttp_find_header(query, name);
    guint64 number = 0;
    bool valid = !text || !*text || g_ascii_string_to_unsigned(text, 10, 1, max, &number, NULL);
    *result = (uint32_t)number;
    return valid;
}

/* Returns what is wrong, or NULL. Go's `gc` and `debug`, and any others, are ignored. */
static const char *parse_query(const char *text, struct request *request)
{
    struct evkeyvalq query;
    const char *fault = NULL;
    if (evhttp_parse_query_str(text ? text : "", &query) != 0)
        fault = "the query must have the form NAME=VALUE&NAME=VALUE";
    else if (!take_number(&query, "pid", INT32_MAX, &request->pid))
        fault = "pid must be a process id";
    else if (!take_number(&query, "seconds", MAX_DIFFERENCE_SECONDS, &request->seconds))
        fault = "seconds must be a whole number from 1 to " G_STRINGIFY(MAX_DIFFERENCE_SECONDS);
    evhttp_clear_headers(&query);
    return fault;
}

static void pass_on(struct http *http, struct evhttp_request *client, struct request request)
{
    request.id = ++http->last_id;
    for (size_t i = 0; i < MAX_WAITING_REQUESTS; i++) {
        if (!http->waiting[i].client && send(CHANNEL_FD, &request, sizeof(request), 0) > 0) {
            http->waiting[i] = (struct waiting_request){client, request};
            set_timeout(http, client, SECONDS(request.seconds + 2 * PROFILE_TIMEOUT_SECONDS));
            return;
        }
    }
    respond_with_text(http, client, REPLY_UNAVAILABLE, "too many requests are waiting");
}

static void on_request(struct evhttp_request *client, void *http)
{
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(client);
    const char *path = evhttp_uri_get_path(uri) ? evhttp_uri_get_path(uri) : "";
    bool is_heap = g_str_equal(path, "/debug/pprof/heap");
    if (is_heap || g_str_equal(path, "/debug/pprof/allocs")) {
        struct request request = {.kind = is_heap ? REQUEST_HEAP : REQUEST_ALLOCS};
        const char *fault = parse_query(evhttp_uri_get_query(uri), &request);
        if (fault)
            respond_with_text(http, client, REPLY_BAD_REQUEST, fault);
        else
            pass_on(http, client, request);
    } else if (g_str_equal(path, "/metrics")) {
        pass_on(http, client, (struct request){.kind = REQUEST_METRICS});
    } else {
        bool is_index = g_str_equal(path, "/") || g_str_equal(path, "/debug/pprof/");
        respond_with_text(http, client, is_index ? REPLY_OK : REPLY_NOT_FOUND, PATHS);
    }
}

static bool read_body(int fd, struct evbuffer *body)
{
    if (lseek(fd, 0, SEEK_SET) != 0)
        return false;
    int length;
    do {
        length = evbuffer_read(body, fd, -1);
    } while (length > 0);
    return length == 0;
}

static void finish(struct http *http, struct waiting_request *waiting, int status, int body_fd)
{
    struct evhttp_request *client = g_steal_pointer(&waiting->client);
    struct evbuffer *body = evhttp_request_get_output_buffer(client);
    if (!read_body(body_fd, body)) {
        evbuffer_drain(body, SIZE_MAX);
        respond_with_text(http, client, REPLY_UNAVAILABLE, "memprof is short of memory or files");
    } else if (status != REPLY_OK) {
        respond(http, client, status, TEXT_TYPE);
    } else {
        respond(http, client, status,
                waiting->request.kind == REQUEST_METRICS
                    ? "text/plain; version=0.0.4; charset=utf-8"
                    : "application/octet-stream");
    }
}

static void on_reply(evutil_socket_t channel, G_GNUC_UNUSED short what, void *context)
{
    struct http *http = context;
    struct reply reply;
    SCOPED_FD body = -1;
    ssize_t length = channel_receive(channel, &reply, sizeof(reply), &body);
    if (length != sizeof(reply)) {
        if (length >= 0 || errno != EAGAIN)
            event_base_loopbreak(http->base);
        return;
    }
    for (size_t i = 0; i < MAX_WAITING_REQUESTS; i++) {
        if (http->waiting[i].client && http->waiting[i].request.id == reply.id)
            finish(http, &http->waiting[i], (int)reply.status, body);
    }
    drop_connections(http);
}

/* The standard descriptors are closed, so a client's socket may have the number of stderr. */
static void discard_log(G_GNUC_UNUSED int severity, G_GNUC_UNUSED const char *line)
{
}

static bool add_event(struct http *http, int fd, short what, event_callback_fn callback,
                      const struct timeval *interval)
{
    struct event *event = event_new(http->base, fd, (short)(what | EV_PERSIST), callback, http);
    return event && event_add(event, interval) == 0;
}

struct http *http_create(void)
{
    static struct http http;
    event_set_log_callback(discard_log);
    http.connections = g_array_new(FALSE, FALSE, sizeof(struct connection));
    http.base = event_base_new();
    struct evhttp *parser = http.base ? evhttp_new(http.base) : NULL;
    if (!parser)
        return NULL;
    evhttp_set_allowed_methods(parser, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(parser, MAX_REQUEST_BYTES);
    evhttp_set_max_body_size(parser, 0);
    evhttp_set_bevcb(parser, on_connection, &http);
    evhttp_set_gencb(parser, on_request, &http);
    bool ready = add_event(&http, CHANNEL_FD, EV_READ, on_reply, NULL) &&
                 add_event(&http, -1, 0, on_tick, &(struct timeval){.tv_sec = 1}) &&
                 evhttp_accept_socket(parser, LISTENER_FD) == 0;
    return ready ? &http : NULL;
}

void http_run(struct http *http)
{
    struct request ready = {.kind = REQUEST_READY};
    if (send(CHANNEL_FD, &ready, sizeof(ready), 0) > 0)
        event_base_dispatch(http->base);
}
