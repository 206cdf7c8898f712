/*
 * Charges each request for what threads did on its behalf. A server's reactor may read it, and a
 * worker then run it with no system call in between. So a thread's counts pile up until something
 * shows whose they are: it writes a response, reads a request, or is done with a connection.
 */
#pragma once

#include "agent/tracers/wire/connections.h"

/* This thread has read the first line of a request. */
void requests_on_request(uint32_t endpoint, int fd);
/* It has written to a socket. `connection` may be NULL. False once that no longer speaks HTTP. */
bool requests_on_output(struct connection *connection, const struct transfer *transfer);
/* It is done with the request that it last worked on, if any, or if that came from `fd`. */
void requests_let_go(void);
void requests_let_go_of(int fd);
