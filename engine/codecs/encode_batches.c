#include "engine/codecs/batch.h"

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
    enum dtype type = kernel_type(part_codec_of(batch->format));
    struct weight_loss loss = {0};
    for (size_t i = 0; i < batch->chunk_values; i++) {
        struct grid grid = grid_of(grids, i / batch->segment_size);
        float code;
        batch->kernels->widen[type](&batch->codes[i], &code, 1);
        double weight = batch->values[i];
        double error = weight - (double)(code - grid.zero_point) * (double)grid.scale;
        squares_add(&loss.plain, (struct squares){weight * weight, error * error});
    }
    return loss;
}

static struct weight_loss chunk_loss(const struct block_batch *batch, struct grids grids)
{
    struct block_numbers errors;
    struct weight_loss loss = {0};
    batch_measure_chunk(batch, grids, errors.of, &loss.plain.signal);
    loss.plain.error = sum_of(errors.of, batch->segments);
    return isfinite(loss.plain.signal + loss.plain.error) ? loss : loss_in_doubles(batch, grids);
}

static bool encode_batch(struct block_batch *batch, char *const out[PARTS],
                         struct weight_loss *loss)
{
    const struct matrix_format *format = batch->format;
    const struct part_codec *codec = part_codec_of(format);
    struct block_numbers mins, maxes, scales, zero_points;
    struct ranges ranges = {batch->blocks, mins.of, maxes.of};
    struct grids grids = batch_grids(batch, &scales, &zero_points);
    batch_find_ranges(batch, ranges);
    codec->formula(format, ranges, grids);
    if (!are_finite(ranges, grids))
        return false;
    for (size_t start = batch->first; start < batch->end; start += batch->stride) {
        if (!batch_round_chunk(batch, start, grids))
            return false;
        pack_codes(codec, batch->kernels, batch->codes, start, batch->chunk_values, out[CODES]);
        if (loss)
            weight_loss_add(loss, chunk_loss(batch, grids));
    }
    codec->pack_grids(format, grids, batch->first_block, out);
    return true;
}

bool encode_in_batches(const struct matrix_format *format, const struct kernels *kernels,
                       struct matrix_rows rows, struct weight_loss *loss)
{
    struct block_batch batch;
    batch_open(&batch, format, kernels, rows.in, rows.count);
    while (batch_next(&batch))
        if (!encode_batch(&batch, rows.out, loss))
            return false;
    return true;
}
