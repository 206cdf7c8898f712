/* A table of the blocks of memory that the agent follows until they are released. */
#pragma once

#include "abi/tracers.h"

/* In place of a block's address, while a thread changes the record. */
#define BLOCK_BUSY 1
/* Set in the address of a piece of a mapping. */
#define BLOCK_MAPPED 2

/* A record stays in its bucket's chain, to be used again. */
struct followed_block {
    uint32_t next;
    uint32_t tally;
    uint64_t address; /* 0 if it is vacant */
    uint64_t size;
    uint64_t weight; /* the bytes that it stands for */
};

/* All of it is private. */
struct block_geometry {
    uint64_t filter_bits;       /* a bit for each entry of the filter, set unless that is 0 */
    struct trace_array filter;  /* how many blocks have each hash, as 16 bits */
    struct trace_array records; /* entry 0 is not used */
    struct trace_array buckets;
};
