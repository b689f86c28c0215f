#include "server/measure/directions.h"

enum {
    STRIP = 128,  /* a thread takes so many rows and inner terms at a time, which stay in cache */
    PADDING = 16, /* rows whose length is a power of two would share few lines of the cache */
};

struct multiplication {
    const struct kernels *kernels;
    struct matrix_product product;
};

static void multiply_strip(void *context, size_t strip)
{
    const struct multiplication *job = context;
    const struct matrix_product *whole = &job->product;
    struct matrix_product part = *whole;
    part.rows = min_size(STRIP, whole->rows - strip * STRIP);
    part.out += strip * STRIP * whole->columns;
    for (size_t done = 0; done < whole->inner; done += STRIP) {
        part.inner = min_size(STRIP, whole->inner - done);
        part.left = whole->left + strip * STRIP * whole->left_down + done * whole->left_across;
        part.right = whole->right + done * whole->columns;
        job->kernels->add_product(part);
    }
}

static void multiply(const struct engine *engine, struct matrix_product product)
{
    memset(product.out, 0, product.rows * product.columns * sizeof(float));
    engine_run(engine, divide_up(product.rows, STRIP), multiply_strip,
               &(struct multiplication){engine->kernels, product});
}

/* Gram and Schmidt's method, on the columns. One that adds only rounding to the others becomes
 * zeros. */
static void orthonormalize(sketch_row *rows, size_t count, double (*exact)[DIRECTIONS])
{
    double squares[DIRECTIONS] = {0};
    for (size_t row = 0; row < count; row++) {
        for (size_t k = 0; k < DIRECTIONS; k++) {
            exact[row][k] = rows[row][k];
            squares[k] += exact[row][k] * exact[row][k];
        }
    }
    for (size_t column = 0; column < DIRECTIONS; column++) {
        double shares[DIRECTIONS] = {0};
        for (size_t row = 0; row < count; row++)
            for (size_t k = column; k < DIRECTIONS; k++)
                shares[k] += exact[row][column] * exact[row][k];
        double inverse = shares[column] > 1e-16 * squares[column] ? 1 / sqrt(shares[column]) : 0;
        for (size_t row = 0; row < count; row++) {
            double unit = exact[row][column] * inverse;
            rows[row][column] = (float)unit;
            for (size_t k = column + 1; k < DIRECTIONS; k++)
                exact[row][k] -= unit * inverse * shares[k];
        }
    }
}

bool add_to_sketch(struct runner *runner, const struct product *product, const double *sums,
                   sketch_row *sketch, struct buffer *room)
{
    size_t columns = product->columns, line = columns + PADDING,
           count = DIRECTIONS + product->count;
    if (!buffer_reserve(
            runner->account, room,
            count * (sizeof(double[DIRECTIONS]) + sizeof(sketch_row) + line * sizeof(float))))
        return false;
    double(*exact)[DIRECTIONS] = (double(*)[DIRECTIONS])room->data;
    sketch_row *mixtures = (sketch_row *)(exact + count);
    /* The sketch's directions stand for all earlier inputs. */
    float *samples = (float *)(mixtures + count);
    runner->engine->kernels->transpose(sketch, columns, DIRECTIONS, sizeof(float), samples,
                                       line * sizeof(float));
    for (size_t row = 0; row < product->count; row++)
        memcpy(samples + (DIRECTIONS + row) * line, product->inputs[row], columns * sizeof(float));

    /* Dividing by the sums gives the directions of correlation, which a few huge columns cannot
     * take for themselves. A little of some inputs starts any direction that is still empty. */
    for (size_t column = 0; column < columns; column++) {
        float inverse = sums[column] > 1e-30 ? (float)(1 / sums[column]) : 0;
        for (size_t k = 0; k < DIRECTIONS; k++)
            sketch[column][k] =
                (sketch[column][k] +
                 1e-3f * samples[(DIRECTIONS + k * product->count / DIRECTIONS) * line + column]) *
                inverse;
    }
    multiply(runner->engine, (struct matrix_product){count, columns, DIRECTIONS, samples, line, 1,
                                                     *sketch, 1, *mixtures});
    orthonormalize(mixtures, count, exact);
    multiply(runner->engine, (struct matrix_product){columns, count, DIRECTIONS, samples, 1, line,
                                                     *mixtures, 1, *sketch});
    return true;
}
