/* Finds the two offsets that change between releases, for a Ruby that nothing describes. */
#pragma once

#include "agent/core/agent.h"

/* Completes VM.layout with what fits the live context. That is a guess until it is checked. */
bool layout_probe(uint64_t context);
