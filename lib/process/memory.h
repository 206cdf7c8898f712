/* A process's memory. Neither reading nor writing stops it. */
#pragma once

#include "abi/vm.h"
#include "freestanding/memory_reader.h"
#include "process/process.h"

MUST_CHECK struct error *process_read(const struct process *process, uint64_t address, void *buffer,
                                      size_t size);
/*
 * For a read-only page, the calling thread must trace the main thread and have it stopped. Should
 * memprof be killed, only changes that lie within eight bytes are sure to be made all or not at
 * all.
 */
MUST_CHECK struct error *process_write(const struct process *process, uint64_t address,
                                       const void *buffer, size_t size);
/*
 * Whether that read-only page takes a system call for each word that is written to it. To find out
 * it writes a byte back, so nothing else may be writing there.
 */
bool process_write_is_slow(const struct process *process, uint64_t address);
/* For memory that may well not be there. */
MUST_CHECK bool process_peek(const struct process *process, uint64_t address, void *buffer,
                             size_t size);
/* False also if the memory cannot be read. */
bool process_has_bytes(const struct process *process, uint64_t address, const void *bytes,
                       size_t size);
/* The word there, or 0 if it cannot be read. */
uint64_t process_word(const struct process *process, uint64_t address);
/* Gives the memory as it would be without memprof's patches. */
bool process_read_unpatched(const struct process *process, uint64_t address, void *buffer,
                            size_t size);
/* Reads as process_read_unpatched() does. It is valid for as long as the process handle is. */
struct memory_reader process_reader(const struct process *process);
/* The same, but it reads as process_peek() does, which is quicker where there are no patches. */
struct memory_reader process_raw_reader(const struct process *process);
/*
 * Gives where a path leads before its last offset is added, or 0 if a pointer on the way is null.
 * False, and 0, if it is not absolute or cannot be read.
 */
bool process_follow_path(const struct process *process, const struct pointer_path *path,
                         uint64_t *base);
