/*
 * Serves /metrics and /debug/pprof for a loop that follows processes. Requests are parsed in a
 * confined child, and profiles are read and built in other children, so no call here blocks. The
 * server uses no thread and no signal, and waits only for its own children.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "heap/leaks.h"

/* The hidden command that the confined child runs. It calls http_child_run(). */
#define SERVER_COMMAND "http-server"

/* Bits for the growing rows and the findings of an analysis that the watch takes for no leak. */
struct dismissed {
    uint64_t rows;
    uint64_t findings;
};

/* A process with a live recording, as of the caller's latest reading. */
struct served_process {
    pid_t pid;
    uint64_t started;      /* as in struct process */
    const char *title;     /* as process_public_title() gives it */
    const char *container; /* a short id, or NULL */
    uint64_t rss_bytes;
    uint64_t limit_bytes; /* as `limit` and `bytes` in struct room; 0 if not known */
    uint64_t room_bytes;
    uint64_t allocated_objects; /* both are scaled, and never fall */
    uint64_t allocated_bytes;
    uint64_t table_bytes;      /* what memprof has added to it */
    const struct leaks *leaks; /* its latest analysis, or NULL */
    uint64_t analysed_at;      /* since the Unix epoch */
    struct dismissed dismissed;
};

struct served_count {
    const char *reason; /* a constant */
    uint64_t count;
};

/* The arrays come empty. What their entries point to must last until server_step() returns. */
struct served_state {
    GArray *processes; /* struct served_process */
    GArray *incidents; /* struct served_count: since the start, with every reason even at 0 */
    GArray *unwatched; /* struct served_count: the Rubies that run now and are not attached */
};

struct server_source {
    /* Called for each request. It should only copy figures that the caller has already. */
    void (*describe)(void *context, struct served_state *state);
    /* A sentence for the user, such as that the child died and was started again. */
    void (*notice)(void *context, const char *sentence);
    void *context;
};

struct server;

/* `address` is HOST:PORT or [HOST]:PORT, or :PORT or PORT for loopback. Port 0 takes a free one. */
MUST_CHECK struct error *server_create(const char *address, const struct server_source *source,
                                       struct server **server);
/* Ends the server's children, so a forked child of the caller must not call it. */
void server_destroy(struct server *server);
DEFINE_SCOPED(server)

/* Such as "http://127.0.0.1:9090", with the port that was taken. */
const char *server_url(const struct server *server);
/* One descriptor for the server's life. Call server_step() whenever it is readable. */
int server_fd(const struct server *server);
void server_step(struct server *server);
