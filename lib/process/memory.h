/* A process's memory. Neither reading nor writing stops it, and both ignore page protection. */
#pragma once

#include "abi/vm.h"
#include "freestanding/memory_reader.h"
#include "process/process.h"

MUST_CHECK struct error *process_read(const struct process *process, uint64_t address, void *buffer,
                                      size_t size);
MUST_CHECK struct error *process_write(const struct process *process, uint64_t address,
                                       const void *buffer, size_t size);
/* For memory that may well not be there. */
MUST_CHECK bool process_peek(const struct process *process, uint64_t address, void *buffer,
                             size_t size);
/* The word there, or 0 if it cannot be read. */
uint64_t process_word(const struct process *process, uint64_t address);
/* Gives the memory as it would be without memprof's patches. */
bool process_read_unpatched(const struct process *process, uint64_t address, void *buffer,
                            size_t size);
/* Reads as process_read_unpatched() does. It is valid for as long as the process handle is. */
struct memory_reader process_reader(const struct process *process);
/*
 * Gives where a path leads before its last offset is added, or 0 if a pointer on the way is null.
 * False, and 0, if it is not absolute or cannot be read.
 */
bool process_follow_path(const struct process *process, const struct pointer_path *path,
                         uint64_t *base);
