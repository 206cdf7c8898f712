/*
 * Keeps the preload, which memprof has built in, where loaders can find it. It is an ordinary file
 * that stays, since the program may close any descriptor and exec at any later time.
 */
#pragma once

#include "base/error.h"

/*
 * Gives a path for LD_PRELOAD in `folder`, which is absolute. It writes only if the file is not
 * there yet, so a read-only folder can do. It fails if a loader could not use the file, or if
 * another user owns a folder on the way and so could replace it.
 */
MUST_CHECK struct error *preload_file_provide(const char *folder, char **path);
