/* What `memprof list` prints. */
#pragma once

#include <stdio.h>

#include "recording/listing.h"
#include "render/report_format.h"

/*
 * Writes the results of list_processes() and list_recordings() as text, YAML or JSON. The caller
 * checks `out` for write errors.
 */
MUST_CHECK struct error *list_write(const GArray *processes, const GArray *recordings,
                                    enum report_format format, FILE *out);
