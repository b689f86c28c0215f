/* Error feedback against a plain solution of the same least squares. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "engine/codecs/chunk.h"
#include "engine/codecs/encode.h"
#include "engine/codecs/feedback.h"
#include "tests/support/random.h"

enum { WIDTH = 16, BLOCKS = 6, COLUMNS = WIDTH * BLOCKS };

/* A codec that rounds to whole numbers, and keeps what it was given for each block in turn. */
static float targets[BLOCKS][WIDTH];
static size_t turn;

static size_t no_bytes(const struct matrix_format *format, enum part part, size_t rows)
{
    (void)format, (void)part, (void)rows;
    return 0;
}

static void keep_block(struct chunk *chunk)
{
    memcpy(targets[turn++], chunk->values, sizeof *targets);
}

static void do_nothing(struct chunk *chunk)
{
    (void)chunk;
}

static void widen_to_whole(const struct chunk *chunk, float *out)
{
    for (size_t i = 0; i < chunk->count; i++)
        out[i] = rintf(chunk->values[i]);
}

static const struct codec spy = {
    SEARCHES_ALWAYS, no_bytes, 0, keep_block, do_nothing, do_nothing, .widen = widen_to_whole};

/* Gauss and Jordan's step: the other rows lose this column. */
static void eliminate(double moments[COLUMNS][COLUMNS], size_t pivot)
{
    for (size_t row = 0; row < COLUMNS; row++) {
        double share = row == pivot ? 0 : moments[row][pivot] / moments[pivot][pivot];
        for (size_t column = 0; column < COLUMNS; column++)
            moments[row][column] -= share * moments[pivot][column];
    }
}

static void expect_least_squares(struct feedback feedback, const float *diagonal,
                                 const float *weights)
{
    static double moments[COLUMNS][COLUMNS];
    double errors[COLUMNS] = {0};
    for (size_t i = 0; i < COLUMNS; i++) {
        for (size_t j = 0; j < COLUMNS; j++) {
            moments[i][j] = 0;
            for (size_t k = 0; k < DIRECTIONS; k++)
                moments[i][j] += (double)feedback.directions[i * DIRECTIONS + k] *
                                 (double)feedback.directions[j * DIRECTIONS + k];
        }
        moments[i][i] = diagonal[i];
        size_t column = (size_t)feedback.order[i / WIDTH].number * WIDTH + i % WIDTH;
        errors[column] = weights[column] - rintf(targets[i / WIDTH][i % WIDTH]);
    }
    for (size_t place = BLOCKS; place-- > 0;) {
        size_t first = (size_t)feedback.order[place].number * WIDTH;
        for (size_t i = first; i < first + WIDTH; i++) {
            eliminate(moments, i);
            errors[i] = 0; /* those of the earlier blocks stay */
        }
        for (size_t i = first; i < first + WIDTH; i++) {
            double wanted = weights[i];
            for (size_t j = 0; j < COLUMNS; j++)
                wanted += moments[i][j] * errors[j] / moments[i][i];
            cr_assert_float_eq(targets[place][i - first], wanted, 1e-3, "block %zu", place);
        }
    }
}

Test(feedback, each_block_aims_at_the_least_squares_solution)
{
    for (uint64_t trial = 0, seed = 1; trial < 20; trial++) {
        float diagonal[COLUMNS], weights[COLUMNS];
        struct feedback feedback;
        struct matrix_format format = {
            &spy,     1, COLUMNS, 1,        WIDTH, DTYPE_FLOAT32, .searches = true,
            diagonal, 1, true,    &feedback};
        void *room = malloc(feedback_bytes(&format));
        feedback = feedback_in(room, &format);
        for (size_t i = 0; i < COLUMNS; i++) {
            float size = expf(random_between(&seed, -2, 2)), squares = 0;
            for (size_t k = 0; k < DIRECTIONS; k++) {
                float u = feedback.directions[i * DIRECTIONS + k] =
                    size * random_between(&seed, -1, 1) / (float)(1 + k * trial);
                squares += u * u;
            }
            diagonal[i] = squares * random_between(&seed, 1.1f, 3);
            weights[i] = random_between(&seed, -8, 8);
        }
        const struct kernels *kernels = (trial % 2 ? isa_best() : isas)->kernels;
        prepare_feedback(feedback, &format, kernels);
        char none;
        turn = 0;
        cr_assert(encode_rows(
            &format, &(struct engine){.kernels = kernels},
            (struct matrix_rows){(const char *)weights, 0, 1, .out = {&none, &none, &none}}, NULL));
        expect_least_squares(feedback, diagonal, weights);
        free(room);
    }
}
