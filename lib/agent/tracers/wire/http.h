#pragma once

#include "agent/tracers/wire/connections.h"

/* A write to a socket of no known protocol, which may answer a request from before the attach. */
void http_on_unknown_output(const struct transfer *transfer);
