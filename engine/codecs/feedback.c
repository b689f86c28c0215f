#include "engine/codecs/feedback.h"

#include <stdlib.h>

#include "engine/codecs/chunk.h"

enum { WIDEST_BLOCK = 256, SLAB_VALUES = FEEDBACK_ROWS * WIDEST_BLOCK, FEEDBACK_BELOW_BITS = 6 };

bool gains_by_feedback(const struct matrix_format *format)
{
    return format->searches &&
           part_bytes(format, CODES, 1) * 8 < FEEDBACK_BELOW_BITS * format->columns;
}

static size_t blocks_in_row(const struct matrix_format *format)
{
    return format->columns / format->block_columns;
}

size_t feedback_bytes(const struct matrix_format *format)
{
    return 2 * format->columns * sizeof(float[DIRECTIONS]) +
           blocks_in_row(format) * sizeof(struct ranked_block);
}

struct feedback feedback_in(void *room, const struct matrix_format *format)
{
    float *directions = room, *gains = directions + DIRECTIONS * format->columns;
    return (struct feedback){directions, gains,
                             (struct ranked_block *)(gains + DIRECTIONS * format->columns)};
}

/* In four sums, so that no addition waits for the last. */
static float dot_product(const float *a, const float *b)
{
    float sums[4] = {0};
    for (size_t k = 0; k < DIRECTIONS; k += 4)
        for (size_t i = 0; i < 4; i++)
            sums[i] += a[k + i] * b[k + i];
    return sums[0] + sums[1] + (sums[2] + sums[3]);
}

static int most_correlated_first(const void *a, const void *b)
{
    const struct ranked_block *x = a, *y = b;
    if (x->correlated != y->correlated)
        return x->correlated > y->correlated ? -1 : 1;
    return x->number < y->number ? -1 : 1;
}

/* Nothing makes up for the errors of the last block, so that is the one that matters least. */
static void rank_blocks(struct feedback feedback, const struct matrix_format *format)
{
    for (size_t block = 0; block < blocks_in_row(format); block++) {
        feedback.order[block] = (struct ranked_block){0, (uint32_t)block};
        for (size_t i = 0; i < format->block_columns; i++) {
            const float *u = feedback.directions + (block * format->block_columns + i) * DIRECTIONS;
            feedback.order[block].correlated += dot_product(u, u);
        }
    }
    qsort(feedback.order, blocks_in_row(format), sizeof *feedback.order, most_correlated_first);
}

/* `cost` is the matrix P, where s'P s is what a drift costs once the later columns have worked on
 * it. */
static void multiply_by_cost(const struct kernels *kernels, const float *directions, size_t count,
                             const float *cost, float *out)
{
    memset(out, 0, count * sizeof(float[DIRECTIONS]));
    kernels->add_product((struct matrix_product){count, DIRECTIONS, DIRECTIONS, directions,
                                                 DIRECTIONS, 1, cost, 1, out});
}

/* Takes `cost` from just after a block to just before it. */
static void prepare_block(struct feedback feedback, const struct matrix_format *format,
                          const struct kernels *kernels, size_t first, float *cost)
{
    size_t width = format->block_columns;
    const float *directions = feedback.directions + first * DIRECTIONS;
    _Alignas(64) float times_cost[WIDEST_BLOCK][DIRECTIONS];
    float diagonal[WIDEST_BLOCK]; /* D */
    for (size_t i = 0; i < width; i++) {
        const float *u = directions + i * DIRECTIONS;
        diagonal[i] = format->importance[first + i] - dot_product(u, u);
        multiply_by_cost(kernels, u, 1, cost, *times_cost);
        kernels->add_product(
            (struct matrix_product){DIRECTIONS, 1, DIRECTIONS, *times_cost, 1, 0, *times_cost,
                                    -1 / (diagonal[i] + dot_product(u, *times_cost)), cost});
    }
    multiply_by_cost(kernels, directions, width, cost, *times_cost);
    for (size_t i = 0; i < width; i++)
        for (size_t k = 0; k < DIRECTIONS; k++)
            times_cost[i][k] /= diagonal[i];
    kernels->transpose(times_cost, width, DIRECTIONS, sizeof(float),
                       feedback.gains + first * DIRECTIONS, width * sizeof(float));
}

void prepare_feedback(struct feedback feedback, const struct matrix_format *format,
                      const struct kernels *kernels)
{
    assert(format->block_columns <= WIDEST_BLOCK);
    _Alignas(64) float cost[DIRECTIONS][DIRECTIONS] = {0};
    for (size_t k = 0; k < DIRECTIONS; k++)
        cost[k][k] = 1;
    rank_blocks(feedback, format);
    for (size_t left = blocks_in_row(format); left > 0; left--)
        prepare_block(feedback, format, kernels,
                      feedback.order[left - 1].number * format->block_columns, *cost);
}

/* One block of each of some rows, which the codec takes as a matrix of its own. */
struct slab {
    struct matrix_format format;
    size_t first_row, first_column;
    _Alignas(64) float weights[SLAB_VALUES];
    float values[SLAB_VALUES];
    float drifts[FEEDBACK_ROWS * DIRECTIONS];
    char parts[PARTS][SLAB_VALUES];
};

static void store_slab(const struct slab *slab, const struct matrix_format *format,
                       struct matrix_rows rows)
{
    for (enum part part = 0; part < PARTS; part++) {
        size_t height =
            part == ZERO_POINTS ? max_size(format->codec->rows_per_zero_point_word, 1) : 1;
        size_t run = part_bytes(&slab->format, part, height), line = run * blocks_in_row(format);
        char *out = rows.out[part] + slab->first_row / height * line +
                    slab->first_column / format->block_columns * run;
        for (size_t i = 0; run && i * height < slab->format.rows; i++)
            memcpy(out + i * line, slab->parts[part] + i * run, run);
    }
}

static bool encode_slab(struct slab *slab, const struct matrix_format *format,
                        const struct kernels *kernels, struct matrix_rows rows,
                        struct weight_loss *loss)
{
    const struct feedback *feedback = format->feedback;
    size_t height = slab->format.rows, width = format->block_columns, first = slab->first_column;
    for (size_t row = 0; row < height; row++)
        kernels->widen[format->input_type](
            rows.in +
                dtype_bytes(format->input_type, (slab->first_row + row) * format->columns + first),
            slab->weights + row * width, width);
    memcpy(slab->values, slab->weights, height * width * sizeof(float));
    kernels->add_product(
        (struct matrix_product){height, DIRECTIONS, width, slab->drifts, DIRECTIONS, 1,
                                feedback->gains + first * DIRECTIONS, 1, slab->values});

    /* The search still goes by the whole importance, not by what later blocks leave of it. A text's
     * first token follows no main direction, and needs its few huge columns to be precise. */
    slab->format.importance = format->importance + first;
    memset(slab->parts[ZERO_POINTS], 0, part_bytes(&slab->format, ZERO_POINTS, height));
    struct matrix_rows own = {NULL,
                              0,
                              height,
                              {slab->parts[CODES], slab->parts[SCALES], slab->parts[ZERO_POINTS]},
                              slab->values};
    if (!encode_in_chunks(&slab->format, kernels, own, NULL))
        return false;
    store_slab(slab, format, rows);

    if (loss)
        squares_add(&loss->plain,
                    squares_of(kernels, slab->weights, slab->values, NULL, height * width));
    for (size_t row = 0; loss && row < height; row++)
        squares_add(&loss->weighted,
                    squares_of(kernels, slab->weights + row * width, slab->values + row * width,
                               format->importance + first, width));
    for (size_t i = 0; i < height * width; i++)
        slab->values[i] = slab->weights[i] - slab->values[i];
    kernels->add_product((struct matrix_product){height, width, DIRECTIONS, slab->values, width, 1,
                                                 feedback->directions + first * DIRECTIONS, 1,
                                                 slab->drifts});
    return true;
}

bool encode_with_feedback(const struct matrix_format *format, const struct kernels *kernels,
                          struct matrix_rows rows, struct weight_loss *loss)
{
    struct slab slab; /* field by field, so that the arrays are not zeroed */
    slab.format = *format;
    slab.format.columns = format->block_columns;
    for (slab.first_row = 0; slab.first_row < rows.count; slab.first_row += FEEDBACK_ROWS) {
        slab.format.rows = min_size(FEEDBACK_ROWS, rows.count - slab.first_row);
        memset(slab.drifts, 0, sizeof slab.drifts);
        for (size_t i = 0; i < blocks_in_row(format); i++) {
            slab.first_column = format->feedback->order[i].number * format->block_columns;
            if (!encode_slab(&slab, format, kernels, rows, loss))
                return false;
        }
    }
    return true;
}
