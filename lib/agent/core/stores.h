#pragma once

#include "agent/core/agent.h"

/* For each object that a compaction has moved, while there are stores. */
void stores_follow_move(VALUE from, uint32_t row, VALUE to);
