#include "engine/codecs/encode.h"

#include "engine/codecs/search.h"

enum {
    TILE_VALUES = 1 << 13,
    TILES_AT_ONCE = 256,
    POOL_PAYS = 1 << 18, /* from this many values on, where there is no search */
};

size_t tile_rows(const struct matrix_format *format)
{
    size_t unit = max_size(format->block_rows, format->codec->rows_per_zero_point_word);
    return divide_up(TILE_VALUES, unit * format->columns) * unit;
}

static bool are_finite(struct ranges ranges, struct grids grids)
{
    int32_t strays = 0;
    for (size_t i = 0; i < ranges.count; i++)
        strays |=
            (greater(-ranges.mins[i], ranges.maxes[i]) > FLT_MAX) | (grids.scales[i] > FLT_MAX);
    return !strays;
}

static double sum_of(const float *terms, size_t count)
{
    double sums[4] = {0}; /* so that no addition waits for the last */
    for (size_t i = 0; i < count; i++)
        sums[i % 4] += (double)terms[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* The kernel squares in float32, which overflows from weights of about 1e19. */
static struct weight_loss loss_in_doubles(const struct block_batch *batch, struct grids grids)
{
    enum dtype type = batch->format->codec->code_type;
    struct weight_loss loss = {0};
    for (size_t i = 0; i < batch->chunk_values; i++) {
        struct grid grid = grid_of(grids, i / batch->segment_size);
        float code;
        batch->kernels->widen[is_minifloat(type) ? type : DTYPE_INT8](&batch->codes[i], &code, 1);
        double weight = batch->values[i];
        double error = weight - (double)(code - grid.zero_point) * (double)grid.scale;
        weight_loss_add(&loss, (struct weight_loss){weight * weight, error * error});
    }
    return loss;
}

static struct weight_loss chunk_loss(const struct block_batch *batch, struct grids grids)
{
    struct block_numbers errors;
    struct weight_loss loss = {0};
    batch_measure_chunk(batch, grids, errors.of, &loss.squared_signal);
    loss.squared_error = sum_of(errors.of, batch->segments);
    return isfinite(loss.squared_signal + loss.squared_error) ? loss
                                                              : loss_in_doubles(batch, grids);
}

static bool encode_batch(struct block_batch *batch, char *const out[PARTS],
                         struct weight_loss *loss)
{
    const struct matrix_format *format = batch->format;
    const struct codec *codec = format->codec;
    struct block_numbers mins, maxes, scales, zero_points;
    struct ranges ranges = {batch->blocks, mins.of, maxes.of};
    struct grids grids = batch_grids(batch, &scales, &zero_points);
    batch_find_ranges(batch, ranges);
    codec->fit(format, ranges, 1, grids);
    if (!are_finite(ranges, grids))
        return false;
    if (format->searches)
        search_grids(batch, ranges, grids);
    for (size_t start = batch->first; start < batch->end; start += batch->stride) {
        if (!batch_round_chunk(batch, start, grids))
            return false;
        codec->pack_codes(batch->kernels, batch->codes, batch->chunk_values,
                          (uint8_t *)out[CODES] + dtype_bytes(codec->code_type, start));
        if (loss)
            weight_loss_add(loss, chunk_loss(batch, grids));
    }
    codec->pack_grids(format, grids, batch->first_block, out);
    return true;
}

/* What the threads share. */
struct tiling {
    const struct matrix_format *format;
    const struct kernels *kernels;
    struct matrix_rows rows;
    bool measures;
    struct weight_loss losses[TILES_AT_ONCE]; /* added in order, whichever thread made them */
    atomic_bool has_failed;
};

static struct matrix_rows rows_part(const struct matrix_format *format, struct matrix_rows rows,
                                    size_t skip, size_t most)
{
    rows.in += dtype_bytes(format->input_type, skip * format->columns);
    rows.count = min_size(most, rows.count - skip);
    for (enum part part = 0; part < PARTS; part++)
        rows.out[part] += part_bytes(format, part, skip);
    return rows;
}

static void encode_tile(void *context, size_t tile)
{
    struct tiling *tiling = context;
    const struct matrix_format *format = tiling->format;
    size_t height = tile_rows(format);
    struct matrix_rows rows = rows_part(format, tiling->rows, tile * height, height);
    struct weight_loss loss = {0};
    struct block_batch batch;
    memset(rows.out[ZERO_POINTS], 0, part_bytes(format, ZERO_POINTS, rows.count));
    batch_open(&batch, format, tiling->kernels, rows.in, rows.count);
    while (batch_next(&batch)) {
        if (!encode_batch(&batch, rows.out, tiling->measures ? &loss : NULL)) {
            tiling->has_failed = true;
            break;
        }
    }
    tiling->losses[tile] = loss;
}

bool encode_rows(const struct matrix_format *format, const struct engine *engine,
                 struct matrix_rows rows, struct weight_loss *loss)
{
    assert(format->columns && format->columns % format->block_columns == 0);
    struct engine runner = *engine;
    if (!format->searches && rows.count * format->columns < POOL_PAYS)
        runner.pool = NULL;
    struct tiling tiling; /* field by field, so that the losses are not zeroed */
    tiling.format = format;
    tiling.kernels = engine->kernels;
    tiling.measures = loss;
    atomic_init(&tiling.has_failed, false);
    size_t height = tile_rows(format);
    for (size_t done = 0; done < rows.count && !tiling.has_failed; done += tiling.rows.count) {
        tiling.rows = rows_part(format, rows, done, TILES_AT_ONCE * height);
        size_t tiles = divide_up(tiling.rows.count, height);
        engine_run(&runner, tiles, encode_tile, &tiling);
        if (engine_stopped(engine))
            break;
        for (size_t tile = 0; loss && tile < tiles; tile++)
            weight_loss_add(loss, tiling.losses[tile]);
    }
    return !tiling.has_failed;
}
