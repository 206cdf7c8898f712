/* What each descriptor is. It is identified at first use, even if it was opened before attach. */
#pragma once

#include "agent/tracers/tracer.h"

enum descriptor_kind {
    DESCRIPTOR_UNKNOWN,
    DESCRIPTOR_FILE,
    DESCRIPTOR_SOCKET,
};

struct descriptor {
    _Alignas(DESCRIPTOR_SIZE) uint32_t file; /* a tally, if the fd tracer is on */
    uint32_t connection;                     /* kept at close(), for the number's next use */
    uint32_t tls;                            /* a tally, once it is known to be encrypted */
    uint8_t kind;
    uint8_t protocol; /* enum protocol */
    bool accepted;
};

_Static_assert(sizeof(struct descriptor) == DESCRIPTOR_SIZE, "the host reserves this much");

/* NULL if it is not open, or there is no room for so high a number. */
struct descriptor *descriptor_of(int fd);
/* Clears the entry of a number that has just been opened or closed. NULL if there is no room. */
struct descriptor *descriptor_renew(int fd);
/* Names it after the peer that it is being connected to, which may never answer. */
void descriptor_connecting(int fd, uint64_t address, uint32_t size);

enum tls_role {
    TLS_EITHER,
    TLS_CLIENT,
    TLS_SERVER,
};

/* Sets its `tls`. */
void descriptor_encrypted(int fd, struct descriptor *descriptor, enum tls_role role);

/* Whether the kernel would not have answered EFAULT. It costs system calls. */
bool can_read_range(uint64_t address, uint64_t size);
