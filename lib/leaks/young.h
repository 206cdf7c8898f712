#pragma once

#include "heap/graph.h"
#include "recording/live.h"

/*
 * The hooks take an object with a row for a new one, unless it is old. In a recording that began
 * before the first snapshot, this tells them which young objects were there already.
 */
MUST_CHECK struct error *stores_mark_young(const struct live *live, const struct heap *first);
