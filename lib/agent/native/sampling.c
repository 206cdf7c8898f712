/*
 * Points fall on the stream of a thread's allocated bytes, and each stands for the bytes since the
 * one before. The gaps are random, so that no period in the application lines up with them, but
 * within half of their mean, which makes estimates much steadier than independent samples would.
 */
#include "agent/native/mixed_stack.h"
#include "agent/native/native.h"
#include "agent/tables.h"

/* A quiet process is measured finely, and a busy one pays for that only briefly. */
#define DOUBLINGS 5
#define SAMPLES_A_DOUBLING 2048
#define LONGEST_CHAIN 4096

static uint32_t next_interval(void)
{
    struct native_header *header = native_header();
    if (control.native.interval)
        return control.native.interval;
    if (header->samples_epoch != shared()->window.epoch) {
        header->samples_epoch = shared()->window.epoch;
        header->samples = 0;
    }
    uint32_t doublings = header->samples / SAMPLES_A_DOUBLING;
    if (doublings < DOUBLINGS)
        header->samples++;
    uint32_t interval = NATIVE_FIRST_INTERVAL << (doublings < DOUBLINGS ? doublings : DOUBLINGS);
    header->interval = interval;
    return interval;
}

static uint32_t draw_below(struct thread_state *thread, uint32_t limit)
{
    thread->random = thread->random * 1664525 + 1013904223;
    return (uint32_t)((uint64_t)hash_mix(thread->random) * limit >> 32);
}

/* The last sixteenth is kept for the samples that have no stack, one tally for each reset. */
static uint32_t intern_tally(uint32_t stack)
{
    uint32_t epoch = shared()->window.epoch;
    uint32_t *bucket =
        (uint32_t *)NATIVE.tally_buckets.start +
        (hash_mix((uint64_t)epoch << 32 | stack) & (NATIVE.tally_buckets.capacity - 1));
    uint32_t first = ATOMIC_LOAD(*bucket);
    for (uint32_t index = first, steps = 0; index && steps < LONGEST_CHAIN; steps++) {
        const struct native_tally *tally = native_tally_at(index);
        if (tally->stack == stack && tally->epoch == epoch)
            return index;
        index = tally->next;
    }
    uint32_t capacity = (uint32_t)NATIVE.tallies.capacity;
    uint32_t index = take_units(&native_header()->tallies_used, 1,
                                stack == STACK_LOST ? capacity : capacity - capacity / 16);
    if (!index)
        return 0;
    struct native_tally *tally = native_tally_at(index);
    tally->stack = stack;
    tally->epoch = epoch;
    do {
        tally->next = first;
    } while (!ATOMIC_SWAP_IF(*bucket, &first, index));
    return index;
}

struct native_sample native_sample_of_weight(uint64_t size, uint64_t weight)
{
    uint32_t tally = intern_tally(mixed_stack_take());
    return (struct native_sample){tally ? tally : intern_tally(STACK_LOST), size, weight};
}

struct native_sample native_sample_slowly(struct thread_state *thread, uint64_t size)
{
    if (!thread->sample_interval) {
        thread->random = hash_mix(thread->owner ^ shared()->session.id);
        thread->sample_interval = next_interval();
        thread->bytes_to_sample = 1 + draw_below(thread, thread->sample_interval);
    }
    /* A block that would always hold a point needs no estimate. */
    uint32_t interval = thread->sample_interval;
    if (size >= interval + interval / 2) {
        uint32_t wanted = next_interval();
        thread->sample_interval = wanted;
        if (wanted != interval)
            thread->bytes_to_sample = 1 + draw_below(thread, wanted);
        return native_sample_of_weight(size, size);
    }

    uint64_t weight = 0, left = size;
    for (int points = 0; left >= thread->bytes_to_sample && points < 128; points++) {
        left -= thread->bytes_to_sample;
        weight += thread->sample_interval;
        interval = thread->sample_interval = next_interval();
        thread->bytes_to_sample = 1 + interval / 2 + draw_below(thread, interval);
    }
    thread->bytes_to_sample -= (uint32_t)left;
    return weight ? native_sample_of_weight(size, weight) : (struct native_sample){0};
}

void native_count(struct native_sample sample)
{
    struct native_header *header = native_header();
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
