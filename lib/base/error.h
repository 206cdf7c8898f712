/*
 * A function that can fail returns NULL or an error, which the caller owns, and gives its results
 * through trailing parameters. A message names the cause and, where there is one, the fix. It may
 * quote a target's bytes, so whoever prints it escapes it.
 */
#pragma once

#include <glib.h>

#define MUST_CHECK __attribute__((warn_unused_result))

enum error_kind {
    ERROR_FAILED,
    ERROR_USAGE,    /* the command line is wrong */
    ERROR_AGAIN,    /* the same call may work in a moment */
    ERROR_GONE,     /* the target has exited or become another program */
    ERROR_STARTING, /* the target is not ready to be attached */
    ERROR_NOT_RUBY,
    ERROR_NO_ROOM,      /* a snapshot was refused or given up for want of memory */
    ERROR_NO_ALLOCATOR, /* the objects of this Ruby cannot be counted, but all else may work */
};

struct error {
    enum error_kind kind;
    int errnum; /* 0 unless a system call failed */
    char *message;
};

MUST_CHECK G_GNUC_PRINTF(1, 2) struct error *error_create(const char *format, ...);
MUST_CHECK G_GNUC_PRINTF(2, 3) struct error *error_of_kind(enum error_kind kind, const char *format,
                                                           ...);
/* Appends ": " and the description of the current errno. */
MUST_CHECK G_GNUC_PRINTF(1, 2) struct error *error_from_errno(const char *format, ...);
/* Puts the text and ": " before the message. Passes NULL through. */
MUST_CHECK G_GNUC_PRINTF(2, 3) struct error *error_wrap(struct error *error, const char *format,
                                                        ...);
void error_destroy(struct error *error);

/* Consumes the error, for callers that only need to know whether there was one. */
static inline gboolean succeeded(struct error *error)
{
    gboolean none = error == NULL;
    error_destroy(error);
    return none;
}

#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *tried_ = (call);                                                             \
        if (tried_)                                                                                \
            return tried_;                                                                         \
    } while (0)
