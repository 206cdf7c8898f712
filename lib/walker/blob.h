/* The walker's code, which can run at any address. It starts with struct walker_entries. */
#pragma once

#include <stdint.h>

extern const uint8_t walker_blob[];
extern const uint64_t walker_blob_size;
