/*
 * DWARF's tree of debugging information entries (DIEs). Only die.c calls libdwarf, which is not
 * safe on damaged input: use this only in an isolated job.
 *
 * The reader keeps its first failure. From then on every entry looks absent, so a walk ends by
 * itself and checks die_reader_error() once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"

struct die_reader;
struct die;

/* The caller keeps the descriptors. `companion_fd` is the dwz file's, or -1. */
struct die_reader *die_reader_create(int fd, int companion_fd);
void die_reader_destroy(struct die_reader *reader);
DEFINE_SCOPED(die_reader)
/* The first failure, or NULL. */
const char *die_reader_error(const struct die_reader *reader);

/* The caller owns the entries that these give. NULL means that there is none. */
struct die *die_reader_next_unit(struct die_reader *reader);
struct die *die_first_child(const struct die *die);
/* Destroys `die` and gives the entry after it. */
struct die *die_advance(struct die *die);
/* The entry that an attribute refers to, in either file. */
struct die *die_follow(const struct die *die, unsigned attribute);
void die_destroy(struct die *die);
DEFINE_SCOPED(die)

unsigned die_tag(const struct die *die);
/* Lives as long as the reader. NULL if the entry has no name. */
const char *die_name(const struct die *die);
/* Differs between any two entries of a reader. */
uint64_t die_identity(const struct die *die);
bool die_has(const struct die *die, unsigned attribute);
/* False unless the attribute is there and is a constant that is not negative. */
bool die_number(const struct die *die, unsigned attribute, uint64_t *value);
/* Lives as long as the reader. NULL if the attribute is absent. */
const char *die_text(const struct die *die, unsigned attribute);

struct code_range {
    uint64_t start;
    uint64_t end;
};

/* What the ranges of a unit's entries are relative to. */
uint64_t die_base_address(const struct die *unit);
/* Replaces `ranges` (struct code_range) with the code that the entry covers. */
void die_ranges(const struct die *die, uint64_t base, GArray *ranges);

struct line_range {
    struct code_range code;
    uint64_t file;
    uint64_t line;
};

/* A unit's line table, as struct line_range. */
GArray *die_lines(const struct die *unit);
/* A unit's source files (char *, or NULL), at the indexes that its lines and entries use. */
GPtrArray *die_files(const struct die *unit);
