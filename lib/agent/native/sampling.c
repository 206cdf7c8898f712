/*
 * Samples allocations by bytes. Sampling points are spread along each stream of allocated bytes,
 * and a block that holds one is weighted by the mean gap between two. The gaps are random, so that
 * no period in the application lines up with them, but within a quarter of their mean. That, and a
 * stream for each call site, make estimates much steadier than independent samples would: other
 * allocations cannot take a leak's share of the points.
 */
#include "agent/core/chain.h"
#include "agent/core/tables.h"
#include "agent/native/mixed_stack.h"
#include "agent/native/native.h"

/* The interval starts short, for a quiet process, and doubles as stack walks add up. */
#define DOUBLINGS 5
#define FRAMES_PER_DOUBLING 40000
#define FRAMES_PER_SAMPLE 10 /* the fixed cost of a sample, in frames walked */
#define MAX_POINTS 64

static uint32_t next_interval(void)
{
    struct native_header *header = native_header();
    if (control.native.interval)
        return control.native.interval;
    if (header->frames_epoch != shared()->window.epoch) {
        header->frames_epoch = shared()->window.epoch;
        header->frames = 0;
    }
    uint32_t doublings = header->frames / FRAMES_PER_DOUBLING;
    uint32_t interval = NATIVE_FIRST_INTERVAL << (doublings < DOUBLINGS ? doublings : DOUBLINGS);
    header->interval = interval;
    return interval;
}

/* From 1 to `max`. */
static uint32_t draw(struct byte_stream *stream, uint32_t max)
{
    stream->random = stream->random * 1664525 + 1013904223;
    uint64_t mixed = stream->random * 0x9e3779b97f4a7c15U;
    return 1 + (uint32_t)((uint64_t)hash_mix(mixed ^ mixed >> 32) * max >> 32);
}

/* The last sixteenth is kept for the samples that have no stack, one tally for each reset. */
static uint32_t intern_tally(uint32_t stack)
{
    uint32_t epoch = shared()->window.epoch;
    struct chain chain =
        chain_open(CHAINED_TABLE(NATIVE.tallies, NATIVE.tally_buckets, struct native_tally),
                   hash_mix((uint64_t)epoch << 32 | stack));
    for (const struct native_tally *tally; (tally = chain_next(&chain));) {
        if (tally->stack == stack && tally->epoch == epoch)
            return chain.index;
    }
    uint32_t capacity = (uint32_t)NATIVE.tallies.capacity;
    uint32_t *used = &native_header()->tallies_used;
    uint32_t index = stack == STACK_LOST
                         ? take_units(used, 1, capacity)
                         : take_budgeted(used, 1, capacity - capacity / 16,
                                         sizeof(struct native_tally), PRIORITY_RESERVED);
    if (!index)
        return 0;
    struct native_tally *tally = native_tally_at(index);
    tally->stack = stack;
    tally->epoch = epoch;
    return chain_add(&chain, index);
}

struct block_sample native_sample_of_weight(uint64_t size, uint64_t weight)
{
    uint32_t frames = 0;
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t stack = mixed_stack_take(&frames);
    if (tables_were_emptied(wipes))
        return (struct block_sample){0};
    uint32_t tally = intern_tally(stack);
    if (native_header()->frames < DOUBLINGS * FRAMES_PER_DOUBLING)
        native_header()->frames += frames + FRAMES_PER_SAMPLE;
    return (struct block_sample){tally ? tally : intern_tally(STACK_LOST), wipes, size, weight};
}

/* Returns the weight of the point that has been reached, and places the next. */
static uint32_t pass_point(struct byte_stream *stream)
{
    uint32_t before = stream->interval;
    stream->interval = next_interval();
    if (stream->interval == before) {
        uint32_t spread = before / 4;
        stream->until_point = before - spread - 1 + draw(stream, 2 * spread + 1);
        return before;
    }
    /* A new interval restarts the stream, so this point stands only for the half gap before it. */
    stream->until_point = draw(stream, stream->interval);
    return before / 2;
}

struct block_sample native_sample_slowly(struct byte_stream *shared_stream, uint64_t size)
{
    struct byte_stream stream = *shared_stream;
    if (!stream.interval || stream.epoch != shared()->window.epoch) {
        stream.epoch = shared()->window.epoch;
        stream.random += hash_mix((uint64_t)shared_stream ^ shared()->session.id);
        stream.interval = next_interval();
        stream.until_point = draw(&stream, stream.interval);
    }
    uint64_t weight = 0, left = size;
    /* A block that would always hold a point needs no estimate. */
    if (size > stream.interval + stream.interval / 4) {
        weight = size;
        left = 0;
        uint32_t interval = next_interval();
        if (interval != stream.interval)
            stream.until_point = draw(&stream, interval);
        stream.interval = interval;
    }
    for (int points = 0; left >= stream.until_point && points < MAX_POINTS; points++) {
        left -= stream.until_point;
        weight += pass_point(&stream);
    }
    stream.until_point -= (uint32_t)left;
    *shared_stream = stream;
    return weight ? native_sample_of_weight(size, weight) : (struct block_sample){0};
}

void native_count(struct block_sample sample)
{
    struct native_header *header = native_header();
    if (block_sample_is_stale(sample))
        return;
    if (sample.tally) {
        ATOMIC_ADD(native_tally_at(sample.tally)->samples, 1);
        ATOMIC_ADD(native_tally_at(sample.tally)->allocated, sample.weight);
        return;
    }
    if (header->lost_epoch != shared()->window.epoch) {
        header->lost_epoch = shared()->window.epoch;
        header->bytes_lost = 0;
    }
    ATOMIC_ADD(header->bytes_lost, sample.weight);
}
