/* The watch's figures for --listen. */
#pragma once

#include "serve/server.h"
#include "watch/discovery.h"

void metrics_describe(const struct watch *watch, const struct discovery *discovery,
                      struct served_state *state);
