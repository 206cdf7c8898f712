/* Takes the ids and secret tokens out of a URL's path. */
#pragma once

#include "agent/tracers/slice.h"

/*
 * Copies `path`, with ":id" for each part between slashes and dots that does not read as words.
 * `is_cut` says that the path's end is missing. Returns the length, which is at most `room`.
 */
uint32_t path_normalise(struct slice path, bool is_cut, char *out, uint32_t room);
