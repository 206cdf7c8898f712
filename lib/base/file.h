#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* Reads until `contents` has `wanted` bytes or the file ends. */
MUST_CHECK struct error *file_read_up_to(int fd, uint64_t wanted, GString *contents);
/* Reads from the descriptor's position to its end. A NUL follows, and `size` may be NULL. */
MUST_CHECK struct error *file_read_fd(int fd, char **data, size_t *size);
/* The same for a whole file. `path` is relative to the folder `dir_fd`, or AT_FDCWD. */
MUST_CHECK struct error *file_read(int dir_fd, const char *path, char **data, size_t *size);

/* Both transfer every byte or fail with errno set; an early end of file sets ESRCH. */
MUST_CHECK bool file_pread(int fd, uint64_t offset, void *buffer, size_t size);
MUST_CHECK bool file_pwrite(int fd, uint64_t offset, const void *buffer, size_t size);

/* "/proc/self/fd/N". The caller frees it. */
char *fd_path(int fd);
/* Opens the very file that `fd` has, perhaps with O_PATH, so it cannot have been swapped since. */
int fd_reopen(int fd, int flags);
/*
 * Closes the O_PATH descriptor, which may be -1, and opens its file for reading if that is regular.
 * Merely opening a device or a FIFO can have effects, or block.
 */
int fd_reopen_if_regular(int path_fd);

/*
 * Opens a private file with no name in the folder at `path` from `dir_fd`. Fails with EOPNOTSUPP
 * where there are no such files, as on NFS, gVisor and some overlays.
 */
int fd_create_unnamed(int dir_fd, const char *path);

/* It makes only system calls, so it can follow a raw clone. */
bool standard_streams_to_null(void);

/* The size of a file on tmpfs, whose pages are memory that cannot be dropped; 0 for any other. */
uint64_t file_bytes_in_memory(int fd);

/* Replaces `path` atomically with a file of mode 0600. On failure the old file stands. */
MUST_CHECK struct error *file_replace(const char *path, const void *data, size_t size);
/* The same, with what `write` puts in the stream. */
MUST_CHECK struct error *file_replace_with(const char *path,
                                           void (*write)(FILE *out, void *context), void *context);
/* Says whether file_replace() could write there, and leaves nothing behind. */
MUST_CHECK struct error *file_check_replaceable(const char *path);
