#include "engine/codecs/blocks.h"

/* The predictions of real models chose these, and the candidates here and in the codecs. */
static const struct weighting by_size = {.floor = 1.25f}, more_evenly = {.floor = 3},
                              by_square = {.is_squared = true};

static bool has_offsets(const struct block_codec *codec)
{
    return codec->levels.lowest == 0;
}

static void try_scales_and_offsets(const struct kernels *kernels, const struct lanes *lanes,
                                   struct levels levels, struct lane_search *search)
{
    /* How many steps a block's two ends may lie beyond the lowest level, and beyond the highest. */
    static const float overhangs[][2] = {{0, 0},        {0.3f, 0.3f}, {-0.3f, 0.3f},
                                         {0.3f, -0.3f}, {0, -0.8f},   {-0.8f, 0}};
    for (size_t i = 0; i < sizeof overhangs / sizeof *overhangs; i++) {
        struct lane_grids trial;
        float below = overhangs[i][0], share = 1 / (levels.highest + below + overhangs[i][1]);
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
            float min = lesser(lanes->mins[lane], 0), scale = (lanes->maxes[lane] - min) * share;
            trial.scales[lane] = scale;
            trial.offsets[lane] = lesser(min + below * scale, 0);
        }
        kernels->try_grids(lanes, levels, REFIT_SCALE_AND_OFFSET, &trial, search);
    }
}

void weigh_side(struct chunk *chunk, size_t side, struct lanes *lanes)
{
    const struct block_codec *codec = block_codec_of(chunk->format);
    /* No block holds a larger weight, and below it no step of a search overflows. */
    chunk->has_overflowed |= chunk->peak >= 1e9f;
    chunk_open_lanes(chunk, side * codec->grid_values, codec->grid_values, lanes);
    /* Squares would all but drop a small value, even where importance says that it matters. */
    bool is_by_square = codec->weighs_by_square && !lanes->importance;
    chunk->kernels->weigh(lanes, is_by_square       ? by_square
                                 : codec->is_coarse ? more_evenly
                                                    : by_size);
}

/* Finds the best grids for one side of the lanes. A scale has either sign; an offset is at most 0.
 */
static struct lane_grids search_grids(struct chunk *chunk, size_t side, struct lanes *lanes)
{
    const struct kernels *kernels = chunk->kernels;
    const struct block_codec *codec = block_codec_of(chunk->format);
    struct lane_search search = new_lane_search();
    weigh_side(chunk, side, lanes);
    if (has_offsets(codec))
        try_scales_and_offsets(kernels, lanes, codec->levels, &search);
    for (const float *place = codec->peak_places; *place != 0; place++) {
        struct lane_grids trial = {0};
        float share = 1 / *place;
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
            trial.scales[lane] = lanes->peaks[lane] * share;
        kernels->try_grids(lanes, codec->levels, REFIT_SCALE, &trial, &search);
    }
    struct lane_grids best = search.best;
    if (codec->refines) /* a refit moves some values to other levels, which calls for another */
        kernels->try_grids(lanes, codec->levels,
                           has_offsets(codec) ? REFIT_SCALE_AND_OFFSET : REFIT_SCALE, &best,
                           &search);
    return search.best;
}

static void set_grid_of_chunk(struct chunk *chunk, size_t grid, float scale, float offset)
{
    chunk->scales[grid] = scale;
    chunk->offsets[grid] = offset;
    chunk->inverses[grid] = pick(scale == 0, 0, 1 / scale);
    chunk->biases[grid] = 0.5f - block_codec_of(chunk->format)->levels.lowest;
}

void fit_small_blocks(struct chunk *chunk)
{
    struct lanes lanes;
    struct lane_grids grids = search_grids(chunk, 0, &lanes);
    for (size_t i = 0; i < LANE_BLOCKS; i++)
        set_grid_of_chunk(chunk, i, storable(chunk, grids.scales[i]),
                          storable(chunk, grids.offsets[i]));
}

/* The multiple of a unit that is nearest to a value, with `shift` added before it is rounded. */
INLINE float nearest_multiple(const struct block_codec *codec, float unit, float value, float shift)
{
    float ratio = lesser(greater(pick(unit == 0, 0, value / unit) + shift, codec->lowest_multiple),
                         codec->highest_multiple);
    return nearest_whole(ratio);
}

/* A super-block's largest scale gets the multiple furthest from 0, as does its largest offset. */
static void choose_units(struct chunk *chunk, const struct lane_grids *grids, size_t sides,
                         struct lane_grids *units)
{
    const struct block_codec *codec = block_codec_of(chunk->format);
    float furthest = codec->lowest_multiple < 0 ? codec->lowest_multiple : codec->highest_multiple;
    for (size_t block = 0; block < SUPER_BLOCKS; block++) {
        float scale = 0, offset = 0;
        for (size_t lane = block * SUB_BLOCKS; lane < (block + 1) * SUB_BLOCKS; lane++) {
            for (const struct lane_grids *side = grids; side < grids + sides; side++) {
                scale = fabsf(side->scales[lane]) > fabsf(scale) ? side->scales[lane] : scale;
                offset = greater(-side->offsets[lane], offset);
            }
        }
        chunk->scale_units[block] = storable_unit(chunk, scale / furthest);
        chunk->offset_units[block] = storable_unit(chunk, offset / furthest);
        for (size_t lane = block * SUB_BLOCKS; lane < (block + 1) * SUB_BLOCKS; lane++) {
            units->scales[lane] = chunk->scale_units[block];
            units->offsets[lane] = -chunk->offset_units[block];
        }
    }
}

/* Gives the best of the multiples that lie next to some grids. */
static struct lane_grids settle_on_multiples(const struct chunk *chunk, const struct lanes *lanes,
                                             const struct lane_grids *units,
                                             const struct lane_grids *grids)
{
    static const float shifts[][2] = {{-0.5f, -0.5f}, {0.5f, 0.5f}, {-0.5f, 0.5f}, {0.5f, -0.5f}};
    const struct block_codec *codec = block_codec_of(chunk->format);
    struct lane_search search = new_lane_search();
    for (size_t i = 0; i < (has_offsets(codec) ? 4 : 2); i++) {
        struct lane_grids trial = {0};
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
            trial.scales[lane] =
                nearest_multiple(codec, units->scales[lane], grids->scales[lane], shifts[i][0]) *
                units->scales[lane];
        for (size_t lane = 0; has_offsets(codec) && lane < LANE_BLOCKS; lane++) {
            /* The offset makes up for the change of scale, so that the middle level stays put. */
            float offset = grids->offsets[lane] +
                           (grids->scales[lane] - trial.scales[lane]) * (codec->levels.highest / 2);
            trial.offsets[lane] =
                nearest_multiple(codec, units->offsets[lane], offset, shifts[i][1]) *
                units->offsets[lane];
        }
        chunk->kernels->try_grids(lanes, codec->levels, REFIT_NOTHING, &trial, &search);
    }
    return search.best;
}

/* A lane with two grids has two sides. The first sides are searched together, then the second. */
void fit_super_blocks(struct chunk *chunk)
{
    const struct block_codec *codec = block_codec_of(chunk->format);
    size_t sides = GGUF_BLOCK / codec->grid_values;
    struct lanes lanes[2];
    struct lane_grids grids[2], units;
    for (size_t side = 0; side < sides; side++)
        grids[side] = search_grids(chunk, side, &lanes[side]);
    choose_units(chunk, grids, sides, &units);
    for (size_t side = 0; side < sides && !chunk->has_overflowed; side++) {
        struct lane_grids best = settle_on_multiples(chunk, &lanes[side], &units, &grids[side]);
        lane_row of_scales, of_offsets;
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
            of_scales[lane] = nearest_multiple(codec, units.scales[lane], best.scales[lane], 0);
            of_offsets[lane] = nearest_multiple(codec, units.offsets[lane], best.offsets[lane], 0);
        }
        for (size_t lane = 0, grid = side; lane < LANE_BLOCKS; lane++, grid += sides) {
            set_grid_of_chunk(chunk, grid, best.scales[lane], best.offsets[lane]);
            chunk->scale_multiples[grid] = (int8_t)of_scales[lane];
            chunk->offset_multiples[grid] = (int8_t)of_offsets[lane];
        }
    }
}

void round_to_levels(struct chunk *chunk)
{
    const struct block_codec *codec = block_codec_of(chunk->format);
    struct block_rounding rounding = {codec->levels.kind == IQ4_LEVELS ? ROUND_TO_IQ4
                                                                       : ROUND_BY_BIAS,
                                      codec->grid_values,
                                      GGUF_CHUNK / codec->grid_values,
                                      codec->levels.highest - codec->levels.lowest,
                                      chunk->offsets,
                                      chunk->inverses,
                                      chunk->biases};
    chunk->kernels->round_blocks(chunk->values, &rounding, chunk->codes);
}

size_t bytes_of_blocks(const struct matrix_format *format, enum part part, size_t rows)
{
    const struct block_codec *codec = block_codec_of(format);
    return part == CODES ? rows * format->columns / codec->block_values * codec->block_bytes : 0;
}

void store_blocks(struct chunk *chunk)
{
    const struct block_codec *codec = block_codec_of(chunk->format);
    codec->pack_blocks(chunk, chunk->blocks);
    memcpy(chunk->rows.out[CODES] + chunk->first / codec->block_values * codec->block_bytes,
           chunk->blocks, chunk->count / codec->block_values * codec->block_bytes);
}

void widen_blocks(const struct chunk *chunk, float *out)
{
    const struct block_codec *codec = block_codec_of(chunk->format);
    for (size_t i = 0; i < chunk->count / codec->block_values; i++)
        codec->widen_block(chunk->blocks + i * codec->block_bytes, out + i * codec->block_values);
}

float load_float16(const float16 in)
{
    uint32_t bits = in[0] | (uint32_t)in[1] << 8, exponent = bits >> 10 & 31,
             fraction = bits & 1023;
    float size = float_of((exponent + 127 - 15) << 23 | fraction << 13);
    if (!exponent)
        size = (float)fraction * 0x1p-24f;
    if (exponent == 31)
        size = NAN;
    return float_of(bits_of(size) | bits >> 15 << 31);
}
