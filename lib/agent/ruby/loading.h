/*
 * Which file Ruby is compiling. A file has no frame until it runs, so its code would be billed to
 * the line that called `require`, which is the same line of RubyGems, Zeitwerk or Bootsnap for all
 * files. From 3.2 on Ruby pushes a frame of its own for a source file, but not for a cached one.
 */
#pragma once

#include "agent/core/agent.h"

struct loading {
    bool in_loader; /* the line allocates for many files, so its site must not be cached */
    uint32_t file;  /* the text of the path, or 0 if it is not known */
};

/* For an allocation whose nearest Ruby frame is `frame`. The lane is not LANE_SHARED. */
struct loading loading_at(uint32_t lane, uint64_t context, uint64_t frame);
/* To be called for each object on the slow path, which all those of a loader take. */
void loading_note_object(uint32_t lane, uint64_t context, VALUE object);
