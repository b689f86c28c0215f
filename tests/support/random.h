/* Seeded random numbers (SplitMix64), so that a failure comes back. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t random_bits(uint64_t *seed)
{
    uint64_t z = *seed += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static inline size_t random_below(uint64_t *seed, size_t limit)
{
    return random_bits(seed) % limit;
}

static inline float random_between(uint64_t *seed, float low, float high)
{
    return low + (high - low) * (float)(random_bits(seed) >> 40) * 0x1p-24f;
}
