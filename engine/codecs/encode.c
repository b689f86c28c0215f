#include "engine/codecs/encode.h"

#include "engine/codecs/chunk.h"
#include "engine/codecs/feedback.h"

enum {
    TILE_VALUES = 1 << 13,
    TILES_AT_ONCE = 256,
    POOL_PAYS = 1 << 18, /* from this many values on, where there is no search */
};

size_t tile_rows(const struct matrix_format *format)
{
    size_t unit = format->feeds_back
                      ? FEEDBACK_ROWS
                      : max_size(format->block_rows, format->codec->rows_per_zero_point_word);
    return divide_up(TILE_VALUES, unit * format->columns) * unit;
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
    rows.first += skip;
    rows.count = min_size(most, rows.count - skip);
    for (enum part part = 0; part < PARTS; part++)
        rows.out[part] += part_bytes(format, part, skip);
    return rows;
}

static bool encode_by_format(const struct matrix_format *format, const struct kernels *kernels,
                             struct matrix_rows rows, struct weight_loss *loss)
{
    if (format->feeds_back)
        return encode_with_feedback(format, kernels, rows, loss);
    if (format->codec->encode_by_formula && !format->searches)
        return format->codec->encode_by_formula(format, kernels, rows, loss);
    return encode_in_chunks(format, kernels, rows, loss);
}

static void encode_tile(void *context, size_t tile)
{
    struct tiling *tiling = context;
    const struct matrix_format *format = tiling->format;
    size_t height = tile_rows(format);
    struct matrix_rows rows = rows_part(format, tiling->rows, tile * height, height);
    struct weight_loss loss = {0};
    memset(rows.out[ZERO_POINTS], 0, part_bytes(format, ZERO_POINTS, rows.count));
    if (!encode_by_format(format, tiling->kernels, rows, tiling->measures ? &loss : NULL))
        tiling->has_failed = true;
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
