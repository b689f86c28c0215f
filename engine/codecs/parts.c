#include "engine/codecs/parts.h"

#include "engine/codecs/rounding.h"

/*
 * Plain squared error clips a group's largest weights, and can double a model's divergence. So an
 * error counts by its weight's square. Importance already tells which weights matter, and then a
 * milder weighting predicts better.
 */
static const struct weighting without_importance = {.is_squared = true},
                              with_importance = {.floor = 2.5f};

/* With zero points, the search counts levels from 0, and a zero point becomes an offset. */
static struct levels levels_of(const struct part_codec *codec)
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
    const struct part_codec *codec = part_codec_of(format);
    codec->formula(
        format, (struct ranges){LANE_BLOCKS, mins, maxes},
        (struct grids){LANE_BLOCKS, .scales = grids->scales, .zero_points = zero_points});
    float lowest = has_zero_points(codec) ? (float)dtypes[codec->code_type].lowest : 0;
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
        grids->offsets[lane] = (lowest - zero_points[lane]) * grids->scales[lane];
}

/* A candidate that overflows scores NaN, and never wins. `offsets` gets the zero points. */
void search_stretches(struct chunk *chunk)
{
    const struct matrix_format *format = chunk->format;
    const struct part_codec *codec = part_codec_of(format);
    struct lanes lanes;
    chunk_open_lanes(chunk, 0, format->block_columns, &lanes);
    chunk->kernels->weigh(&lanes, format->importance ? with_importance : without_importance);
    struct lane_search search = new_lane_search();
    fit_stretched(format, &lanes, (struct stretch){1, 1}, &search.best);
    chunk->has_overflowed =
        chunk->kernels->bounds(search.best.scales, LANE_BLOCKS, &(float){0}, &(float){0});
    for (const struct stretch *stretch = codec->stretches; stretch->of_min != 0; stretch++) {
        struct lane_grids trial;
        fit_stretched(format, &lanes, *stretch, &trial);
        chunk->kernels->try_grids(&lanes, levels_of(codec), REFIT_NOTHING, &trial, &search);
    }
    float lowest = (float)dtypes[codec->code_type].lowest;
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
        float scale = chunk->scales[lane] = search.best.scales[lane];
        chunk->offsets[lane] =
            has_zero_points(codec) ? lowest - rintf(search.best.offsets[lane] / scale) : 0;
    }
}

/* A search need not match llm-compressor, so it divides in float32, which is more exact. */
void round_to_grids(struct chunk *chunk)
{
    const struct part_codec *codec = part_codec_of(chunk->format);
    float lowest = (float)dtypes[codec->code_type].lowest,
          highest = (float)dtypes[codec->code_type].highest;
    struct run run = {chunk->values, chunk->codes, chunk->count,
                      .rows = {[SHIFT] = &lowest,
                               [SCALE] = chunk->scales,
                               [OFFSET] = chunk->offsets,
                               [LOW] = &lowest,
                               [HIGH] = &highest},
                      .share = chunk->format->block_columns};
    chunk->kernels->map[has_zero_points(codec) ? FORM_SHIFTED_WEIGHT_F32 : FORM_WEIGHT_F32]
                       [kernel_type(codec)](&run);
}

void pack_parts(struct chunk *chunk)
{
    const struct part_codec *codec = part_codec_of(chunk->format);
    size_t size = chunk->format->block_columns;
    struct grids grids = {chunk->count / size, .scales = chunk->scales,
                          .zero_points = chunk->offsets};
    pack_codes(codec, chunk->kernels, chunk->codes, chunk->first, chunk->count,
               chunk->rows.out[CODES]);
    codec->pack_grids(chunk->format, grids, chunk->first / size, chunk->rows.out);
}

void widen_parts(const struct chunk *chunk, float *out)
{
    size_t size = chunk->format->block_columns;
    chunk->kernels->widen[kernel_type(part_codec_of(chunk->format))](chunk->codes, out,
                                                                     chunk->count);
    for (size_t block = 0; block < chunk->count / size; block++) {
        float scale = chunk->scales[block], zero_point = chunk->offsets[block];
        for (size_t i = block * size; i < (block + 1) * size; i++)
            out[i] = (out[i] - zero_point) * scale;
    }
}

size_t bytes_of_part(const struct matrix_format *format, enum part part, size_t rows)
{
    size_t rows_per_word = format->codec->rows_per_zero_point_word;
    if (part == CODES)
        return dtype_bytes(part_codec_of(format)->code_type, rows * format->columns);
    if (part == SCALES)
        return dtype_bytes(stored_scale_type(format),
                           divide_up(rows, format->block_rows) * blocks_across(format));
    return rows_per_word ? divide_up(rows, rows_per_word) * blocks_across(format) * sizeof(uint32_t)
                         : 0;
}

void pack_codes(const struct part_codec *codec, const struct kernels *kernels, const uint8_t *codes,
                size_t first, size_t count, char *part)
{
    uint8_t *out = (uint8_t *)part + dtype_bytes(codec->code_type, first),
            flipped = codec->flipped_bits;
    size_t bytes = dtype_bytes(codec->code_type, count);
    if (is_packed(codec->code_type))
        kernels->pack(codes, out, count);
    else
        memcpy(out, codes, count);
    for (size_t i = 0; flipped && i < bytes; i++)
        out[i] ^= flipped;
}

void pack_float_scales(const struct matrix_format *format, struct grids grids, size_t first_block,
                       char *const parts[PARTS])
{
    enum dtype type = format->input_type;
    char *out = parts[SCALES] + dtype_bytes(type, first_block);
    if (type == DTYPE_FLOAT32) {
        memcpy(out, grids.scales, grids.count * sizeof(float));
        return;
    }
    for (size_t i = 0; i < grids.count; i++) {
        uint16_t bits =
            (uint16_t)(type == DTYPE_BFLOAT16 ? bits_of(grids.scales[i]) >> 16
                                              : minifloat_bits(grids.scales[i], 10, -14));
        memcpy(out + i * sizeof bits, &bits, sizeof bits);
    }
}
