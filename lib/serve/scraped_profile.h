/* Reads live recordings, and writes them as one profile in the form that a Go program serves. */
#pragma once

#include <stdio.h>

#include "serve/alloc_history.h"
#include "serve/protocol.h"
#include "serve/server.h"

/*
 * `processes` are struct served_process. It sleeps for the request's seconds, if it has any, and
 * `history` should then be empty. Otherwise that comes back ready for the next profile.
 */
MUST_CHECK struct error *scraped_profile_write(const struct request *request,
                                               const GArray *processes,
                                               struct alloc_history *history, FILE *out);
