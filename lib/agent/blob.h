/* The agent's code, for the host to copy to AREA_CODE. It starts with struct agent_entries. */
#pragma once

#include <stdint.h>

extern const uint8_t agent_blob[];
extern const uint64_t agent_blob_size;
/* All from AREA_IMPORT_STUBS to AREA_BINDINGS. */
extern const uint8_t agent_import_stubs[];
