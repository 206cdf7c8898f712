/* Adds up the native samples by the Ruby line that they came from. */
#pragma once

#include "heap/leaks.h"
#include "leaks/native_log.h"
#include "process/process.h"
#include "profile/profile.h"

struct native_line {
    char *place;    /* as place_key() gives it */
    char *receiver; /* the class of the method that allocates most there, or NULL */
    char *library;  /* the outermost module of that method, or NULL */
    /* The sum over its stacks. Only `stack` and `fallen` are those of the one likeliest to leak. */
    struct native_course course;
    struct native_course steady; /* of the stacks whose memory hardly ever fell */
    bool is_foreign;             /* the likeliest stack is a call through libffi */
    uint64_t rank;               /* what the likeliest stack was chosen by */
    uint64_t most_held;          /* what the likeliest stack holds */
    /* The part that was taken through Ruby, as the memory of its own objects is. */
    uint64_t held_by_ruby;
    uint64_t allocated_by_ruby;
    uint64_t held_by_core; /* the part of that with no extension between the line and malloc */

    /* For native_owners.h. */
    uint64_t unowned; /* the held bytes that no object accounts for */
    uint64_t garbage; /* an estimate of those that dead objects own, beyond their buffers */
};

struct native_lines {
    GPtrArray *all; /* struct native_line * */
    GHashTable *by_place;
    struct profile *named;
};

/* Gives no lines if the samples cannot be read. */
struct native_lines *native_lines_create(const struct native_log *log,
                                         const struct table_source *source);
void native_lines_destroy(struct native_lines *lines);
DEFINE_SCOPED(native_lines)

/* NULL if nothing was sampled there. */
struct native_line *native_line_at(const struct native_lines *lines, const char *file,
                                   int32_t line);
/* "file:line". The caller frees it. */
char *place_key(const char *file, int32_t line);
/* Whether the least that it held rose through the whole wait, and was still rising at the end. */
bool native_line_accumulates(const struct native_line *line);
/* How much of what it holds came in that way. */
uint64_t native_line_accumulated(const struct native_line *line);
/* Gives struct leak_frame, C and Ruby, innermost first, with names that `leaks` owns. */
GArray *native_line_frames(const struct native_lines *lines, const struct native_line *line,
                           struct process *process, struct leaks *leaks);
