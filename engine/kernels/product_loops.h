/* The product of two matrices. Like lane_loops.h, any `vec` runs it. */
#include "engine/kernels/kernels.h"

enum { PRODUCT_ROWS = 4, PRODUCT_VECTORS = 2 }; /* so many sums stay in registers */

INLINE void add_product_tile(const struct matrix_product *product, size_t row, size_t rows,
                             size_t column, size_t vectors)
{
    const float *left = product->left + row * product->left_down, *right = product->right + column;
    vec sums[PRODUCT_ROWS][PRODUCT_VECTORS] = {0};
    for (size_t k = 0; k < product->inner;
         k++, left += product->left_across, right += product->columns) {
#pragma GCC unroll 4
        for (size_t r = 0; r < rows; r++)
#pragma GCC unroll 2
            for (size_t v = 0; v < vectors; v++)
                sums[r][v] = vec_fma(vec_splat(left[r * product->left_down]),
                                     vec_load(right + v * LANES), sums[r][v]);
    }
#pragma GCC unroll 4
    for (size_t r = 0; r < rows; r++) {
        float *out = product->out + (row + r) * product->columns + column;
#pragma GCC unroll 2
        for (size_t v = 0; v < vectors; v++)
            vec_store(out + v * LANES, vec_load(out + v * LANES) + sums[r][v] * product->scale);
    }
}

INLINE void add_product_rows(const struct matrix_product *product, size_t row, size_t rows)
{
    size_t column = 0, columns = product->columns;
    for (; column + (size_t)PRODUCT_VECTORS * LANES <= columns;
         column += (size_t)PRODUCT_VECTORS * LANES)
        add_product_tile(product, row, rows, column, PRODUCT_VECTORS);
    for (; column + LANES <= columns; column += LANES)
        add_product_tile(product, row, rows, column, 1);
    for (; column < columns; column++) {
        for (size_t r = row; r < row + rows; r++) {
            float sum = 0;
            for (size_t k = 0; k < product->inner; k++)
                sum = fmaf(product->left[r * product->left_down + k * product->left_across],
                           product->right[k * columns + column], sum);
            product->out[r * columns + column] += sum * product->scale;
        }
    }
}

static void add_product(struct matrix_product product)
{
    size_t row = 0;
    for (; row + PRODUCT_ROWS <= product.rows; row += PRODUCT_ROWS)
        add_product_rows(&product, row, PRODUCT_ROWS);
    for (; row < product.rows; row++)
        add_product_rows(&product, row, 1);
}
