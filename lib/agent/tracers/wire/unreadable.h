/* Recognises the connections that no parser can follow, so that a report can say why. */
#pragma once

#include "agent/tracers/wire/connections.h"

/* For a transfer on a connection of no known protocol. Notes the reason if it is true. */
bool is_unreadable(struct descriptor *descriptor, const struct transfer *transfer);
