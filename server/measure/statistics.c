#include "server/measure/statistics.h"

#include <stdio.h>

static bool wants_all(struct observer *observer, const char *name, bool is_lookup)
{
    (void)observer, (void)name, (void)is_lookup;
    return true;
}

/* Null on failure. */
static struct matrix_statistics *find_or_add(struct statistics *statistics,
                                             const struct product *product)
{
    size_t count = BUFFER_COUNT(&statistics->matrices, struct matrix_statistics);
    for (size_t tried = 0; tried < count; tried++) {
        struct matrix_statistics *matrix =
            BUFFER_ITEMS(&statistics->matrices, struct matrix_statistics) +
            statistics->next++ % count;
        if (!strcmp(matrix->name, product->name))
            return matrix;
    }
    struct matrix_statistics *matrix =
        BUFFER_ADD(statistics->runner->account, &statistics->matrices, struct matrix_statistics);
    if (!matrix)
        return NULL;
    *matrix = (struct matrix_statistics){"",
                                         product->columns,
                                         product->matrices,
                                         product->has_experts ? product->matrices : 1,
                                         .first_sum = BUFFER_COUNT(&statistics->sums, double),
                                         .first_in_sketch = NO_INDEX};
    snprintf(matrix->name, sizeof matrix->name, "%s", product->name);
    size_t numbers = matrix->columns * matrix->matrices + matrix->counted;
    return buffer_extend_zeroed(statistics->runner->account, &statistics->sums,
                                numbers * sizeof(double))
               ? matrix
               : NULL;
}

static bool start_sketch(struct statistics *statistics, struct matrix_statistics *matrix,
                         const struct product *product)
{
    matrix->owns_sketch = product->input_id != statistics->last_input;
    statistics->last_input = product->input_id;
    if (matrix->owns_sketch &&
        !buffer_extend_zeroed(statistics->runner->account, &statistics->sketches,
                              matrix->columns * sizeof(sketch_row)))
        return false;
    matrix->first_in_sketch = BUFFER_COUNT(&statistics->sketches, sketch_row) - matrix->columns;
    return true;
}

static void add_inputs(struct observer *observer, const struct product *product)
{
    struct statistics *statistics = (struct statistics *)observer;
    struct matrix_statistics *matrix = find_or_add(statistics, product);
    if (!matrix)
        return;
    *(product->inputs ? &matrix->is_multiplied : &matrix->is_looked_up) = true;
    double *sums = sums_of(statistics, matrix), *counts = sums + matrix->columns * matrix->matrices;
    for (size_t row = 0; product->inputs && row < product->count; row++) {
        size_t number = product->matrix_of[row];
        const float *restrict input = product->inputs[row];
        double *restrict own = sums + number * product->columns;
        for (size_t column = 0; column < product->columns; column++)
            own[column] += (double)(input[column] * input[column]);
        counts[number % matrix->counted] += product->has_experts || !number;
    }
    if (!product->inputs || matrix->matrices > 1 || is_router(matrix))
        return;
    if ((sketch_of(statistics, matrix) || start_sketch(statistics, matrix, product)) &&
        matrix->owns_sketch)
        add_to_sketch(statistics->runner, product, sums, sketch_of(statistics, matrix),
                      &statistics->room);
}

bool add_importance(struct statistics *statistics, struct session *session, size_t chunk)
{
    statistics->observer = (struct observer){false, wants_all, add_inputs};
    statistics->runner = &session->runner;
    statistics->last_input = NULL;
    session->runner.observer = &statistics->observer;
    /* The last layer sees only the tokens whose logits are wanted, so all are. */
    bool ok =
        runner_predict(&session->runner, session->tokens + chunk * CHUNK_TOKENS, CHUNK_TOKENS, 0);
    session->runner.observer = NULL;
    return ok;
}
