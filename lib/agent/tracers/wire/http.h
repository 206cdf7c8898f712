#pragma once

#include "agent/tracers/wire/connections.h"

/* A write to a socket of no known protocol, which may answer a request from before the attach. */
void http_on_unknown_output(const struct transfer *transfer);
/* The size of the PROXY protocol's version 2 header, if a connection starts with one, else 0. */
uint32_t http_binary_proxy_header_size(struct slice start);
