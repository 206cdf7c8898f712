/*
 * Charges each request for what threads did on its behalf. A server's reactor may read it, and a
 * worker then run it with no system call in between. So a thread's counts pile up until something
 * shows whose they are: it writes a response, reads a request, or is done with a connection.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* This thread has read the first line of a request. */
void requests_on_request(uint32_t endpoint, int fd);
/* It has written part of a response, so what it did since its last request was for this one. */
void requests_on_response(uint32_t endpoint, int fd, bool is_start);
/* It has answered a request that memprof did not see, so what it did is charged to none. */
void requests_on_unknown_response(void);
/* It is done with the request that it last worked on. The second acts only if that came from `fd`.
 */
void requests_let_go(void);
void requests_let_go_of(int fd);
