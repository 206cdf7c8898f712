#pragma once

#include "agent/tracers/wire/connections.h"

/* Counts a read() or write() that libc made itself. */
void io_count_unseen(struct transfer transfer, uint64_t requested);
