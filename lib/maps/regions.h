/*
 * Divides a process's mappings into regions by what they are for. The kernel merges neighbours, and
 * one allocator can live inside another, so a region is often only part of a mapping.
 */
#pragma once

#include "process/usage.h"

enum region_kind {
    KIND_RUBY_HEAP,
    KIND_MALLOC,
    KIND_IMAGE,
    KIND_MAPPED_FILE,
    KIND_STACK,
    KIND_JIT,
    KIND_MEMPROF,
    KIND_OTHER,
    REGION_KINDS,
};

/* As in YAML. */
const char *region_kind_name(enum region_kind kind);

struct region_use {
    enum region_kind kind;
    const char *name; /* interned; NULL leaves it to the mapping's path */
    uint32_t owner;   /* the module's or arena's index plus one, or the thread's id; else 0 */
};

struct region {
    uint64_t start;
    uint64_t end;
    struct region_use use;
    char protection[5];
    struct memory_sizes sizes;
};

/* Whether to look for something page by page in a mapping. A larger one is a mere reservation. */
static inline bool mapping_is_searchable(const struct mapping *mapping)
{
    return !mapping->inode && mapping->writable && mapping->end - mapping->start <= 256ULL << 30;
}

/* What each range has been found to be. The first claim to an address stands. */
struct claims;

struct claims *claims_create(void);
void claims_destroy(struct claims *claims);
DEFINE_SCOPED(claims)
void claims_add(struct claims *claims, uint64_t start, uint64_t end, struct region_use use);
bool claims_include(const struct claims *claims, uint64_t address);
/* The first address in [start, end) that has no claim, or `end`. */
uint64_t claims_next_free(const struct claims *claims, uint64_t start, uint64_t end);
/* How much of the range has been claimed for that kind. */
uint64_t claims_bytes_of(const struct claims *claims, uint64_t start, uint64_t end,
                         enum region_kind kind);

/* Gives struct region in ascending order. Their sizes add up to those of the mappings exactly. */
GArray *regions_divide(const struct process *process, const GArray *usage,
                       const struct claims *claims);
