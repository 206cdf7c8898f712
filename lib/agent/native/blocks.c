/*
 * The table of sampled blocks, and the hooks on mappings. munmap() can release any part of a
 * mapping, so one is stored in pieces, each under the address of its granule.
 */
#include "agent/native/blocks.h"

#include <linux/mman.h>

#include "agent/core/chain.h"
#include "agent/core/tables.h"

#define GRANULE (1ULL << 20)
#define MAX_MAPPING_SIZE (1ULL << 44)

static uint64_t key_of(uint64_t address)
{
    return address & NATIVE_BLOCK_MAPPED ? address / GRANULE * GRANULE | NATIVE_BLOCK_MAPPED
                                         : address;
}

static ALWAYS_INLINE struct chain chain_of(uint64_t key)
{
    return chain_open(CHAINED_TABLE(NATIVE.blocks, NATIVE.block_buckets, struct native_block),
                      hash_mix(key) >> 8);
}

static bool claim(struct native_block *block, uint64_t address)
{
    return ATOMIC_LOAD(block->address) == address &&
           ATOMIC_SWAP_IF(block->address, &address, NATIVE_BLOCK_BUSY);
}

static struct native_block *claim_vacant(uint64_t key)
{
    struct chain chain = chain_of(key);
    struct native_block *block;
    while ((block = chain_next(&chain))) {
        if (claim(block, 0))
            return block;
    }
    /* One more record would put the oldest beyond a walk's bound, and it would look leaked. */
    if (chain_is_too_long(&chain))
        return NULL;
    uint32_t index =
        take_budgeted(&native_header()->blocks_used, 1, (uint32_t)NATIVE.blocks.capacity,
                      sizeof(struct native_block), PRIORITY_RESERVED);
    if (!index)
        return NULL;
    block = (struct native_block *)NATIVE.blocks.start + index;
    block->address = NATIVE_BLOCK_BUSY;
    chain_add(&chain, index);
    return block;
}

void block_keep(uint64_t address, struct native_sample sample)
{
    if (!sample.tally || !sample.weight || native_sample_is_stale(sample))
        return;
    struct native_block *block = claim_vacant(key_of(address));
    if (!block) {
        ATOMIC_ADD(native_tally_at(sample.tally)->untracked, sample.weight);
        return;
    }
    block->tally = sample.tally;
    block->size = sample.size;
    block->weight = sample.weight;
    ATOMIC_ADD(*block_filter(key_of(address)), 1);
    ATOMIC_STORE(block->address, address);
}

static struct native_sample vacate(struct native_block *claimed, uint64_t key)
{
    struct native_sample taken = {claimed->tally, control.wipes, claimed->size, claimed->weight};
    ATOMIC_ADD(*block_filter(key), -1);
    ATOMIC_STORE(claimed->address, 0);
    return taken;
}

struct native_sample block_take_slowly(uint64_t address)
{
    struct chain chain = chain_of(address);
    for (struct native_block *block; address > NATIVE_BLOCK_BUSY && (block = chain_next(&chain));) {
        if (claim(block, address))
            return vacate(block, address);
    }
    return (struct native_sample){0};
}

/* weight * part / whole, worked out in pages so that it cannot overflow. */
static uint64_t scaled(uint64_t weight, uint64_t part, uint64_t whole)
{
    uint64_t pages = whole / PAGE_BYTES ? whole / PAGE_BYTES : 1;
    return weight / pages * (part / PAGE_BYTES) + weight % pages * (part / PAGE_BYTES) / pages;
}

/* Takes the first `size` bytes off a sampled range, with their share of its weight. */
static struct native_sample split_off(struct native_sample *rest, uint64_t size)
{
    struct native_sample part = {rest->tally, rest->wipes, size,
                                 scaled(rest->weight, size, rest->size)};
    rest->size -= size;
    rest->weight -= part.weight;
    return part;
}

static void mapping_keep(uint64_t start, struct native_sample rest)
{
    while (rest.size && rest.weight) {
        uint64_t room = GRANULE - start % GRANULE;
        struct native_sample piece = split_off(&rest, room < rest.size ? room : rest.size);
        block_keep(start | NATIVE_BLOCK_MAPPED, piece);
        start += piece.size;
    }
}

/* Gives the weight that was released. */
static uint64_t release_in_granule(uint64_t key, uint64_t start, uint64_t end)
{
    uint64_t released = 0;
    struct chain chain = chain_of(key);
    for (struct native_block *block; (block = chain_next(&chain));) {
        uint64_t address = ATOMIC_LOAD(block->address), first = address - NATIVE_BLOCK_MAPPED;
        if (key_of(address) != key || first >= end || first + block->size <= start ||
            !claim(block, address))
            continue;
        struct native_sample rest = vacate(block, key);
        if (first < start) {
            block_keep(address, split_off(&rest, start - first));
            first = start;
        }
        struct native_sample gone =
            split_off(&rest, end - first < rest.size ? end - first : rest.size);
        block_count_release(gone);
        released += gone.weight;
        block_keep(end | NATIVE_BLOCK_MAPPED, rest);
    }
    return released;
}

static uint64_t whole_pages(uint64_t size)
{
    return size <= MAX_MAPPING_SIZE ? (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES : 0;
}

static uint64_t mapping_release(uint64_t start, uint64_t size)
{
    uint64_t released = 0, end = start + whole_pages(size);
    for (uint64_t granule = start / GRANULE * GRANULE; start % PAGE_BYTES == 0 && granule < end;
         granule += GRANULE) {
        if (*block_filter(granule | NATIVE_BLOCK_MAPPED))
            released += release_in_granule(granule | NATIVE_BLOCK_MAPPED, start, end);
    }
    return released;
}

static bool has_failed(const struct hooked_call *call)
{
    return call->result == UINT64_MAX;
}

/*
 * Skip what malloc() maps, which is counted when it is given out, and reserved ranges and stacks,
 * since few of their pages are resident.
 */
static bool is_counted(const struct hooked_call *call)
{
    uint32_t protection = (uint32_t)call->arguments[2], flags = (uint32_t)call->arguments[3];
    return flags & MAP_ANONYMOUS && !(flags & MAP_STACK) && protection != PROT_NONE &&
           !memory_range_has(control.native.allocator, call->return_address);
}

void native_on_mmap(struct hooked_call *call)
{
    uint64_t size = whole_pages(call->arguments[1]);
    struct native_sample sample =
        is_counted(call) ? native_sample(call, size) : (struct native_sample){0};
    if (!call_original(call) || has_failed(call))
        return;
    /* MAP_FIXED may have replaced an earlier mapping. */
    mapping_release(call->result, size);
    if (sample.weight) {
        native_count(sample);
        mapping_keep(call->result, sample);
    }
}

void native_on_munmap(struct hooked_call *call)
{
    mapping_release(call->arguments[0], call->arguments[1]);
}

/* Only a sampled mapping is known to be anonymous. Its weight is scaled to the new size. */
void native_on_mremap(struct hooked_call *call)
{
    uint64_t old_size = whole_pages(call->arguments[1]), size = whole_pages(call->arguments[2]);
    if (!call_original(call) || has_failed(call))
        return;
    uint64_t weight = scaled(mapping_release(call->arguments[0], old_size), size, old_size);
    mapping_release(call->result, size);
    if (weight) {
        struct native_sample sample = native_sample_of_weight(size, weight);
        native_count(sample);
        mapping_keep(call->result, sample);
    }
}
