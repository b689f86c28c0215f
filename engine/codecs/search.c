#include "engine/codecs/search.h"

#include "engine/codecs/lane_search.h"

/*
 * Plain squared error clips a group's largest weights, and can double a model's divergence. So an
 * error counts by its weight's square. Importance already tells which weights matter, and then a
 * milder weighting predicts better.
 */
static const struct weighting without_importance = {.is_squared = true},
                              with_importance = {.floor = 2.5f};

/* With zero points, the search counts levels from 0, and a zero point becomes an offset. */
static struct levels levels_of(const struct codec *codec)
{
    float lowest = (float)dtypes[codec->code_type].lowest,
          highest = (float)dtypes[codec->code_type].highest;
    if (has_zero_points(codec))
        return (struct levels){0, highest - lowest, WHOLE_LEVELS};
    return (struct levels){lowest, highest,
                           is_minifloat(codec->code_type) ? FP4_LEVELS : WHOLE_LEVELS};
}

static void fit_stretched(const struct matrix_format *format, const struct lanes *lanes,
                          struct stretch stretch, struct lane_grids *grids)
{
    lane_row mins, maxes, zero_points = {0};
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
        mins[lane] = lesser(lanes->mins[lane], 0) * stretch.of_min;
        maxes[lane] = greater(lanes->maxes[lane], 0) * stretch.of_max;
    }
    const struct codec *codec = format->codec;
    codec->fit(format, (struct ranges){LANE_BLOCKS, mins, maxes},
               (struct grids){LANE_BLOCKS, .scales = grids->scales, .zero_points = zero_points});
    float lowest = has_zero_points(codec) ? (float)dtypes[codec->code_type].lowest : 0;
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
        grids->offsets[lane] = (lowest - zero_points[lane]) * grids->scales[lane];
}

/* False if even the formula's scale overflows. One of the others that does has no error, and never
 * wins. */
static bool search_grids(const struct matrix_format *format, const struct lane_chunk *chunk,
                         struct grids best)
{
    const struct codec *codec = format->codec;
    struct lanes lanes;
    chunk_open_lanes(chunk, 0, format->block_columns, &lanes);
    chunk->kernels->weigh(&lanes, chunk->has_importance ? with_importance : without_importance);
    struct lane_search search = new_lane_search();
    fit_stretched(format, &lanes, (struct stretch){1, 1}, &search.best);
    if (chunk->kernels->bounds(search.best.scales, LANE_BLOCKS, &(float){0}, &(float){0}))
        return false;
    for (const struct stretch *stretch = codec->stretches; stretch->of_min != 0; stretch++) {
        struct lane_grids trial;
        fit_stretched(format, &lanes, *stretch, &trial);
        chunk->kernels->try_grids(&lanes, levels_of(codec), REFIT_NOTHING, &trial, &search);
    }
    for (size_t lane = 0; lane < best.count; lane++) {
        best.scales[lane] = search.best.scales[lane];
        best.zero_points[lane] = 0;
        if (has_zero_points(codec))
            best.zero_points[lane] = (float)dtypes[codec->code_type].lowest -
                                     rintf(search.best.offsets[lane] / best.scales[lane]);
    }
    return true;
}

static enum dtype kernel_type(const struct codec *codec)
{
    return is_minifloat(codec->code_type) ? codec->code_type : DTYPE_INT8;
}

/* A search need not match llm-compressor, so it divides in float32, which is more exact. */
static void round_chunk(const struct matrix_format *format, struct lane_chunk *chunk,
                        struct grids grids)
{
    const struct codec *codec = format->codec;
    float lowest = (float)dtypes[codec->code_type].lowest,
          highest = (float)dtypes[codec->code_type].highest;
    struct run run = {chunk->values, chunk->codes, grids.count * format->block_columns,
                      .rows = {[SHIFT] = &lowest,
                               [SCALE] = grids.scales,
                               [OFFSET] = grids.zero_points,
                               [LOW] = &lowest,
                               [HIGH] = &highest},
                      .share = format->block_columns};
    chunk->kernels->map[has_zero_points(codec) ? FORM_SHIFTED_WEIGHT_F32 : FORM_WEIGHT_F32]
                       [kernel_type(codec)](&run);
}

static void measure(const struct matrix_format *format, const struct lane_chunk *chunk,
                    struct grids grids, struct weight_loss *loss)
{
    _Alignas(64) float restored[LONGEST_CHUNK];
    size_t size = format->block_columns;
    chunk->kernels->widen[kernel_type(format->codec)](chunk->codes, restored, grids.count * size);
    for (size_t block = 0; block < grids.count; block++) {
        float scale = grids.scales[block], zero_point = grids.zero_points[block];
        for (size_t i = block * size; i < (block + 1) * size; i++)
            restored[i] = (restored[i] - zero_point) * scale;
    }
    chunk_measure(chunk, restored, grids.count * size, loss);
}

bool encode_by_search(const struct matrix_format *format, const struct kernels *kernels,
                      struct matrix_rows rows, struct weight_loss *loss)
{
    const struct codec *codec = format->codec;
    size_t size = format->block_columns, values = rows.count * format->columns;
    assert(format->block_rows == 1 && size <= MAX_LANE_SIZE);
    struct lane_chunk chunk; /* field by field, so that the arrays are not zeroed */
    chunk.kernels = kernels;
    for (size_t done = 0; done < values; done += LANE_BLOCKS * size) {
        size_t count = min_size(LANE_BLOCKS * size, values - done);
        lane_row scales, zero_points;
        struct grids grids = {count / size, .scales = scales, .zero_points = zero_points};
        if (!chunk_load(&chunk, format, rows, done, count, size) ||
            !search_grids(format, &chunk, grids))
            return false;
        round_chunk(format, &chunk, grids);
        codec->pack_codes(kernels, chunk.codes, count,
                          (uint8_t *)rows.out[CODES] + dtype_bytes(codec->code_type, done));
        codec->pack_grids(format, grids, done / size, rows.out);
        if (loss)
            measure(format, &chunk, grids, loss);
    }
    return true;
}
