/* Speaks HTTP in the confined child, over the descriptors of protocol.h. Only it knows libevent. */
#pragma once

struct http;

/* Reads nothing from the network yet. NULL on failure. It lasts as long as the process. */
struct http *http_create(void);
/* Returns when the server has gone. */
void http_run(struct http *http);
