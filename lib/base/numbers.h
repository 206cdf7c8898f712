/* Arithmetic that cannot wrap. */
#pragma once

#include <stdint.h>

/* For sorting: negative, zero or positive. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* 0 if it fell. */
static inline uint64_t rise(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

/* Stops at INT64_MAX or its negative. */
static inline int64_t saturating_sum(int64_t a, int64_t b)
{
    int64_t sum;
    if (!__builtin_add_overflow(a, b, &sum))
        return sum;
    return a < 0 ? -INT64_MAX : INT64_MAX;
}

static inline int64_t count_signed(uint64_t count)
{
    return count > INT64_MAX ? INT64_MAX : (int64_t)count;
}
