#include "engine/rotation.h"

static size_t window_of(size_t width)
{
    assert(width && width <= WIDEST_ROTATION);
    return (size_t)1 << (63 - __builtin_clzl(width));
}

size_t rotation_floats(size_t width)
{
    return ROTATION_ROUNDS * window_of(width);
}

/* SplitMix64. */
static uint64_t next_bits(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

struct rotation rotation_make(uint64_t seed, size_t width, float *storage)
{
    size_t window = window_of(width);
    uint32_t size = bits_of(1 / sqrtf((float)window));
    uint64_t signs = 0;
    for (size_t i = 0; i < rotation_floats(width); i++, signs >>= 1) {
        if (i % 64 == 0)
            signs = next_bits(&seed);
        storage[i] = float_of(size | (uint32_t)signs << 31);
    }
    return (struct rotation){width, window, storage};
}

/* The window lies at the row's front, then its back, then its middle, so that all values mix. */
static float *window_in(const struct rotation *rotation, float *row, size_t round)
{
    size_t slack = rotation->width - rotation->window;
    const size_t offsets[] = {0, slack, slack / 2};
    return row + offsets[round % 3];
}

static void flip_and_scale(const struct rotation *rotation, float *restrict window, size_t round)
{
    const float *restrict factors = rotation->factors + round * rotation->window;
    for (size_t i = 0, count = rotation->window; i < count; i++)
        window[i] *= factors[i];
}

void rotate_rows(const struct rotation *rotation, const struct engine *engine, float *values,
                 size_t count)
{
    assert(count % rotation->width == 0);
    for (float *row = values; row < values + count && !engine_stopped(engine);
         row += rotation->width) {
        for (size_t round = 0; round < ROTATION_ROUNDS; round++) {
            flip_and_scale(rotation, window_in(rotation, row, round), round);
            engine->kernels->hadamard(window_in(rotation, row, round), rotation->window);
        }
    }
}

void unrotate_rows(const struct rotation *rotation, const struct engine *engine, float *values,
                   size_t count)
{
    assert(count % rotation->width == 0);
    for (float *row = values; row < values + count && !engine_stopped(engine);
         row += rotation->width) {
        for (size_t round = ROTATION_ROUNDS; round--;) {
            engine->kernels->hadamard(window_in(rotation, row, round), rotation->window);
            flip_and_scale(rotation, window_in(rotation, row, round), round);
        }
    }
}
