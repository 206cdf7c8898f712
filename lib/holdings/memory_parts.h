/* What a process's resident memory is for, in parts that add up to its RSS. */
#pragma once

#include "holdings/tree.h"
#include "maps/footprint.h"

enum memory_part {
    PART_LIVE_OBJECTS,
    PART_CODE,
    PART_GARBAGE,
    PART_FREE_SLOTS,
    PART_MALLOC_FREE,
    PART_NATIVE,
    PART_STACKS,
    PART_IMAGES,
    PART_MEMPROF,
    PART_OTHER,
    MEMORY_PARTS,
};

/* As in YAML. */
const char *memory_part_name(enum memory_part part);

struct memory_parts {
    uint64_t bytes[MEMORY_PARTS];
    uint64_t rss;
    uint64_t mapped_files;   /* of PART_OTHER */
    uint64_t transient_heap; /* likewise; Ruby 2.6 to 3.2 fill it, whatever the program does */
    uint64_t not_resident;   /* of the bytes that Ruby gives for the live objects and the code */
    bool knows_malloc;       /* else its blocks and its free space are in PART_OTHER */
};

/* The bytes that the objects take in Ruby's heap and in malloc's, as far as a snapshot shows. */
struct object_demand {
    uint64_t live;
    uint64_t code;
    uint64_t garbage;
    uint64_t untouched; /* capacity that is known not to be resident; it is in none of the others */
};

struct object_demand object_demand_of(const struct holder_tree *tree, uint64_t garbage);
/* The footprint must be known. */
struct memory_parts memory_parts_divide(const struct footprint *footprint,
                                        struct object_demand demand);
