/*
 * Random bytes would never pass for a target's memory. So a fuzz target builds a valid one from
 * parts, and reads its input as a list of edits to them. An empty input leaves it valid.
 */
#pragma once

#include "process/process.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void require(bool promise);

struct part {
    uint64_t address;
    void *bytes;
    size_t size;
};

#define PART(address, object)                                                                      \
    {                                                                                              \
        address, &(object), sizeof(object)                                                         \
    }

void parts_edit(const struct part *parts, size_t count, const uint8_t *data, size_t size);
/* A stand-in with no /proc folder, whose memory is `size` bytes of a memfd that hold the parts. */
struct process *process_of_parts(const struct part *parts, size_t count, uint64_t size);
