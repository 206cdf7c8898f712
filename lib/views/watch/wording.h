/* An incident in words. All of it is safe to show, and the caller frees each result. */
#pragma once

#include "views/watch/held.h"

/* What follows the name of the process, such as "was OOM-killed, at an RSS of 1.2 GiB". */
char *incident_what_happened(const struct incident *incident);
/* As in "at the peak". */
const char *held_moment(const struct incident *incident, const struct held *held);
/* Sentences (char *) on the analysis and on what was held, the more telling first. */
GPtrArray *incident_sentences(const struct incident *incident, const struct held *held);
