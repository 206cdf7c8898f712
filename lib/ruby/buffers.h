/* Finds what the agent needs to count the VM's buffers; see abi/buffers.h. */
#pragma once

#include "abi/buffers.h"
#include "ruby/vm.h"

struct buffer_findings {
    struct buffer_setup setup;
    uint64_t transient_allocator; /* rb_transient_heap_alloc() in the image, or 0 */
    const char *obstacle;         /* why buffers cannot be counted, or NULL */
};

struct buffer_findings ruby_find_buffers(const struct ruby_vm *vm);
