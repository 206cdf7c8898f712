/* The agent's code, for the host to copy to AREA_CODE. It starts with struct agent_entries. */
#pragma once

#include <stdint.h>

extern const uint8_t agent_blob[];
extern const uint64_t agent_blob_size;
