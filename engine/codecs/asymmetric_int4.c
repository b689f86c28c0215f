/* 4-bit codes with a zero point, so that all sixteen lie within a block's own range. */
#include "engine/codecs/parts.h"
#include "engine/codecs/rounding.h"

enum { LOWEST = -8, HIGHEST = 7, ROWS_PER_WORD = 8 };

static const struct stretch stretches[] = {{1, 1},         {0.985f, 0.985f}, {1.015f, 1.015f},
                                           {0.97f, 0.97f}, {1.03f, 1.03f},   {0.955f, 0.955f},
                                           {1.05f, 1.05f}, {0.94f, 0.94f},   {1.07f, 1.07f},
                                           {0.92f, 0.92f}, {1.09f, 1.09f},   {0.9f, 0.9f},
                                           {1.12f, 1.12f}, {0.87f, 0.87f},   {1.15f, 1.15f},
                                           {1, 0.9f},      {0.9f, 1},        {1.04f, 0.92f},
                                           {0.92f, 1.04f}, {1, 0.8f},        {0.8f, 1},
                                           {0, 0}};

/* Like rintf() for a small value, but the baseline instruction set can vectorise it. */
INLINE float round_to_whole(float x)
{
    return x + 0x1.8p23f - 0x1.8p23f;
}

INLINE void fit_each(enum dtype type, struct ranges ranges, float *restrict scales,
                     float *restrict zero_points)
{
    for (size_t i = 0; i < ranges.count; i++) {
        float min = ranges.mins[i], max = ranges.maxes[i];
        float scale = round_to(type, round_to(type, max - min) / (HIGHEST - LOWEST));
        float zero_point = round_to(type, LOWEST - round_to(type, min / scale));
        zero_point = round_to_whole(lesser(greater(zero_point, LOWEST), HIGHEST));
        scales[i] = nonzero_scale(type, scale);
        zero_points[i] = pick((scale == 0) & (min == 0), 0, zero_point);
    }
}

static void fit(const struct matrix_format *format, struct ranges ranges, struct grids grids)
{
    FOR_INPUT_TYPE(format->input_type, fit_each, ranges, grids.scales, grids.zero_points);
}

/* A word has the zero points of one column of blocks in eight rows. The part starts as zeros. */
static void pack_grids(const struct matrix_format *format, struct grids grids, size_t first_block,
                       char *const parts[PARTS])
{
    pack_float_scales(format, grids, first_block, parts);
    size_t across = blocks_across(format);
    size_t row = first_block / across, column = first_block % across;
    for (size_t i = 0; i < grids.count; i++) {
        size_t word = row / ROWS_PER_WORD * across + column, place = row % ROWS_PER_WORD;
        uint8_t *byte = (uint8_t *)parts[ZERO_POINTS] + word * sizeof(uint32_t) + place / 2;
        *byte |= (uint8_t)(((int)grids.zero_points[i] - LOWEST) << place % 2 * 4);
        if (++column == across) {
            column = 0;
            row++;
        }
    }
}

const struct part_codec asymmetric_int4_codec = {
    {PART_STEPS(SEARCHES_WITH_IMPORTANCE), .rows_per_zero_point_word = ROWS_PER_WORD},
    DTYPE_INT4,
    SAME_AS_INPUT,
    fit,
    pack_grids,
    .flipped_bits = 0x88,
    .stretches = stretches};
