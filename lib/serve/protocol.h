/* The messages between the server and its HTTP child, which it does not trust. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>

#include "base/channel.h"

/* The child has the listening socket beside its channel to the server. */
#define LISTENER_FD (CHANNEL_FD + 1)

#define MAX_DIFFERENCE_SECONDS 600
#define PROFILE_TIMEOUT_SECONDS 60 /* beyond a request's `seconds` */

enum child_exit_status {
    CHILD_NOT_CONFINED = 10,
    CHILD_STILL_ROOT,
};

enum request_kind {
    REQUEST_READY, /* the child's first message, which gets no reply */
    REQUEST_METRICS,
    REQUEST_HEAP,
    REQUEST_ALLOCS,
};

struct request {
    uint32_t id;
    uint32_t kind;    /* enum request_kind */
    uint32_t pid;     /* or 0 for all */
    uint32_t seconds; /* or 0 */
};

enum reply_status {
    REPLY_OK = 200,
    REPLY_BAD_REQUEST = 400,
    REPLY_NOT_FOUND = 404,
    REPLY_UNAVAILABLE = 503,
};

/* The body comes with it, as a sealed memfd. */
struct reply {
    uint32_t id;
    uint32_t status; /* enum reply_status */
};

static inline int body_create(void)
{
    return memfd_create("memprof-reply", MFD_CLOEXEC | MFD_ALLOW_SEALING);
}
