/* What the walker needs to read the VM's control frames. It lies just after the struct walker. */
#pragma once

#include "abi/walker.h"

#define WALKER_DEPTH_SLOTS 4096

struct walker_frames {
    struct vm_layout layout; /* from the host; its `frame_size` is 0 if it is not known */

    /* The walker's own. */
    uint32_t local_count_offset; /* words from an iseq's body to `local_table_size`, or 0 */
    uint32_t fiber_offset;       /* words from a context to its fiber, or 0 */
    struct walker_label {
        char bytes[WALKER_MAX_TEXT_LENGTH];
        uint64_t length;
    } label;
    struct walker_depth {
        VALUE iseq;
        uint32_t owner; /* the thread or fiber on whose stack they were counted */
        uint32_t frames;
    } depths[WALKER_DEPTH_SLOTS];
};
