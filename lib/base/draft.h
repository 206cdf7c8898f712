/*
 * A file that is being written. It has no name until it is committed, and then replaces the old
 * file at once, so a failure or a kill loses nothing and leaves nothing.
 */
#pragma once

#include <stdio.h>

#include "base/scope.h"

enum draft_kind {
    /* Mode 0600, and only ever in place of a regular file. */
    DRAFT_PRIVATE,
    /*
     * What a shell's ">" would write to. A safe link is followed, a replaced file keeps its mode,
     * and a pipe, a device or /dev/fd/N is written directly.
     */
    DRAFT_OUTPUT,
};

struct draft;

MUST_CHECK struct error *draft_create(const char *path, enum draft_kind kind, struct draft **draft);
FILE *draft_stream(const struct draft *draft);
MUST_CHECK struct error *draft_commit(struct draft *draft);
/* Discards it unless it was committed. */
void draft_destroy(struct draft *draft);
DEFINE_SCOPED(draft)

/* For signal handlers: the descriptor of the latest draft that is still open, or -1. */
int draft_current_fd(void);
/* For a signal handler that is about to exit: removes that draft, if it had to be given a name. */
void draft_abandon_current(void);
