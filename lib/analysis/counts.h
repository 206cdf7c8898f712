/* A profile may hold any numbers, so sums and products stop at the largest instead of wrapping. */
#pragma once

#include "base/numbers.h"

static inline uint64_t count_sum(uint64_t a, uint64_t b)
{
    uint64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline void count_add(uint64_t *total, uint64_t count, uint64_t weight)
{
    uint64_t product;
    *total =
        __builtin_mul_overflow(count, weight, &product) ? UINT64_MAX : count_sum(*total, product);
}
