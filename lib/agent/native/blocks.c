/*
 * The table of sampled blocks, and the hooks on mappings. munmap() can release any part of a
 * mapping, so one is stored in pieces, each under the address of its granule.
 */
#include "agent/native/blocks.h"

#include <linux/mman.h>

#define GRANULE (1ULL << 20)
#define MAX_MAPPING_SIZE (1ULL << 44)

static uint64_t key_of(uint64_t address)
{
    return address & BLOCK_MAPPED ? address / GRANULE * GRANULE | BLOCK_MAPPED : address;
}

void block_keep(uint64_t address, struct block_sample sample)
{
    if (sample.tally && sample.weight && !block_sample_is_stale(sample) &&
        !block_table_add(&NATIVE.blocks, &native_header()->blocks_used, PRIORITY_RESERVED,
                         key_of(address), address, &sample))
        ATOMIC_ADD(native_tally_at(sample.tally)->untracked, sample.weight);
}

/* weight * part / whole, worked out in pages so that it cannot overflow. */
static uint64_t scaled(uint64_t weight, uint64_t part, uint64_t whole)
{
    uint64_t pages = whole / PAGE_BYTES ? whole / PAGE_BYTES : 1;
    return weight / pages * (part / PAGE_BYTES) + weight % pages * (part / PAGE_BYTES) / pages;
}

/* Takes the first `size` bytes off a sampled range, with their share of its weight. */
static struct block_sample split_off(struct block_sample *rest, uint64_t size)
{
    struct block_sample part = {rest->tally, rest->wipes, size,
                                scaled(rest->weight, size, rest->size)};
    rest->size -= size;
    rest->weight -= part.weight;
    return part;
}

static void mapping_keep(uint64_t start, struct block_sample rest)
{
    while (rest.size && rest.weight) {
        uint64_t room = GRANULE - start % GRANULE;
        struct block_sample piece = split_off(&rest, room < rest.size ? room : rest.size);
        block_keep(start | BLOCK_MAPPED, piece);
        start += piece.size;
    }
}

/* Gives the weight that was released. */
static uint64_t release_in_granule(uint64_t key, uint64_t start, uint64_t end)
{
    uint64_t released = 0;
    struct chain chain = block_chain(&NATIVE.blocks, key);
    for (struct followed_block *block; (block = chain_next(&chain));) {
        uint64_t address = ATOMIC_LOAD(block->address), first = address - BLOCK_MAPPED;
        if (key_of(address) != key || first >= end || first + block->size <= start ||
            !block_claim(block, address))
            continue;
        struct block_sample rest = block_vacate(&NATIVE.blocks, block, key);
        if (first < start) {
            block_keep(address, split_off(&rest, start - first));
            first = start;
        }
        struct block_sample gone =
            split_off(&rest, end - first < rest.size ? end - first : rest.size);
        block_count_release(gone);
        released += gone.weight;
        block_keep(end | BLOCK_MAPPED, rest);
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
        if (block_may_be_followed(&NATIVE.blocks, granule | BLOCK_MAPPED))
            released += release_in_granule(granule | BLOCK_MAPPED, start, end);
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
    struct block_sample sample =
        is_counted(call) ? native_sample(call, size) : (struct block_sample){0};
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
        struct block_sample sample = native_sample_of_weight(size, weight);
        native_count(sample);
        mapping_keep(call->result, sample);
    }
}
