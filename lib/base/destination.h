/* Finding where a file is to be written, without being led elsewhere by another user's link. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

struct destination {
    int folder;         /* opened with O_PATH, so that a later change of the path cannot move it */
    char *name;         /* in the folder */
    int existing;       /* what is there now, opened with O_PATH, or -1 */
    struct stat status; /* of `existing` */
    bool is_descriptor; /* it was reached as /proc/PID/fd/N is, so it has no name to replace */
};

/*
 * Follows the links of this user and of root. Another user's link is followed only into a folder,
 * or to a pipe or device, which that user owns. Without `follow_last`, a link at the end of the
 * path is itself the destination. Clear the result even after an error.
 */
MUST_CHECK struct error *destination_find(const char *path, bool follow_last,
                                          struct destination *destination);
void destination_clear(struct destination *destination);
