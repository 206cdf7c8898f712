/*
 * The highest count that a keeper has made, in the state folder while its recording is live. A
 * checkpoint cannot carry it to a report, since a profile's rows do not say which of the agent's
 * they are.
 */
#pragma once

#include "tables/peak.h"

MUST_CHECK struct error *peak_file_save(uint64_t id, const struct peak *peak);
/* NULL if there is none, or it is damaged. */
struct peak *peak_file_load(const struct table_source *source);
