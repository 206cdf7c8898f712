/* What each descriptor stands for. It is found out at first use, so earlier ones are known too. */
#pragma once

#include "agent/tracers/tracer.h"

enum descriptor_kind {
    DESCRIPTOR_UNKNOWN,
    DESCRIPTOR_FILE,
    DESCRIPTOR_SOCKET,
};

struct descriptor {
    _Alignas(DESCRIPTOR_SIZE) uint32_t file; /* a tally, if the fd tracer is on */
    uint32_t connection;                     /* it stays with the number, for the next to use */
    uint8_t kind;
    uint8_t protocol; /* enum protocol */
    bool accepted;
};

_Static_assert(sizeof(struct descriptor) == DESCRIPTOR_SIZE, "the host reserves this much");

/* NULL if it is not open, or there is no room for so high a number. */
struct descriptor *descriptor_of(int fd);
/* For a number that has just been given out. NULL as above. */
struct descriptor *descriptor_renew(int fd);
/* Names it after the peer that it is being connected to, which may never answer. */
void descriptor_connecting(int fd, uint64_t address, uint32_t size);

/* Whether the kernel would not have answered EFAULT. It costs system calls. */
bool can_read_range(uint64_t address, uint64_t size);
