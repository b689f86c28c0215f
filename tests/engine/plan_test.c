/* Layouts, spans and the pool, held against one kernel call for each value. */
#include <criterion/criterion.h>
#include <pthread.h>

#include "engine/range.h"
#include "engine/run.h"
#include "engine/transpose.h"
#include "tests/support/blob.h"
#include "tests/support/random.h"

static const struct layout layouts[] = {{1, SIZE_MAX}, {1, 1},   {3, 1},    {63, 1},  {64, 1},
                                        {100, 1},      {300, 1}, {768, 1},  {5, 3},   {700, 2},
                                        {9, 63},       {9, 64},  {3, 1000}, {2100, 1}};

static void *allocate(struct blob *blob, size_t bytes)
{
    blob->size = bytes;
    return blob->data = calloc(bytes + 1, 1);
}

static void check_every_layout(const struct kernels *kernels, enum dtype type)
{
    enum { COUNT = 9001, SLICES = 2100 };
    SCOPED_BLOB input = random_floats(1, COUNT);
    const float *x = (const float *)input.data;
    struct span whole = {DTYPE_FLOAT32, x, 0, COUNT};
    struct quantizer quantizer = {.mode = &min_combined_mode, .type = type};
    size_t width = width_of(type);
    struct engine engine = {.kernels = kernels};
    uint64_t seed = 2;
    for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++) {
        float mins[SLICES], maxes[SLICES], low[SLICES] = {0}, high[SLICES] = {0},
                                           table[TABLE_FLOATS(SLICES)];
        struct grids grids = {layout->slices, .mins = mins, .maxes = maxes};
        ranges_begin((struct ranges){SLICES, low, high});
        ranges_begin(ranges_of(grids));
        for (size_t i = 0; i < COUNT; i++) {
            size_t slice = i / layout->inner % layout->slices;
            low[slice] = lesser(low[slice], x[i]);
            high[slice] = greater(high[slice], x[i]);
        }
        for (size_t at = 0, size; at < COUNT; at += size)
            cr_assert_not(ranges_add(ranges_of(grids), &engine, *layout,
                                     span_part(whole, at, size = 1 + random_below(&seed, 2000))));
        cr_assert_arr_eq(mins, low, grids.count * sizeof(float));
        cr_assert_arr_eq(maxes, high, grids.count * sizeof(float));

        cr_assert_eq(table_for_quantize(&engine, &quantizer, grids, table), NO_INDEX);
        struct plan plan = plan_for_quantize(&quantizer, *layout, table, grids.count);
        char codes[2 * COUNT] = {0}, wanted[2 * COUNT] = {0};
        for (size_t at = 0, size; at < COUNT; at += size)
            plan_run(&plan, &engine, span_part(whole, at, size = 1 + random_below(&seed, 2000)),
                     codes + at * width);
        for (size_t i = 0; i < COUNT; i++) {
            struct run one = {&x[i], &wanted[i * width], .count = 1};
            for (size_t k = 0; k < COEFFICIENTS; k++)
                one.rows[k] = plan.rows[k] + i / layout->inner % layout->slices;
            isas[0].kernels->map[plan.form][plan.type](&one);
        }
        cr_assert_arr_eq(codes, wanted, sizeof codes, "%zu slices of %zu", layout->slices,
                         layout->inner);
        /* A long span may take another walk. */
        memset(codes + 7 * width, 0, sizeof codes - 7 * width);
        plan_run(&plan, &engine, span_part(whole, 7, COUNT), codes + 7 * width);
        cr_assert_arr_eq(codes, wanted, sizeof codes, "%zu slices, uncut", layout->slices);
    }
}

Test(plan, every_layout_gives_each_value_its_slice_however_it_is_cut)
{
    for (const struct isa *isa = isas; isa->name; isa++) {
        if (isa->runs_here()) {
            check_every_layout(isa->kernels, DTYPE_INT8);
            check_every_layout(isa->kernels, DTYPE_INT16);
        }
    }
}

Test(plan, bits_restart_with_each_row_across_tiles)
{
    enum { LONGEST = 549999, COUNT = POOL_THRESHOLD + LONGEST };
    SCOPED_BLOB input = random_floats(3, COUNT);
    const float *x = (const float *)input.data;
    struct engine engine = {isa_best()->kernels, .pool = pool_create(3)};
    static const size_t rows[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 55, 57, 113, 300, 768, LONGEST};
    for (const size_t *row = rows; row < rows + COUNT_OF(rows); row++) {
        size_t count = COUNT / *row * *row, row_bytes = (*row + 7) / 8;
        struct plan plan = plan_for_quantize(&(struct quantizer){&binary_mode, .type = DTYPE_UINT8},
                                             (struct layout){*row, 1}, NULL, 0);
        SCOPED_BLOB got = {0};
        SCOPED_BLOB wanted = {0};
        uint8_t *bits = allocate(&wanted, count / *row * row_bytes);
        for (size_t i = 0; i < count; i++)
            bits[i / *row * row_bytes + i % *row / 8] |=
                (uint8_t)((x[i] > 0) << (7 - i % *row % 8));
        plan_run(&plan, &engine, (struct span){DTYPE_FLOAT32, x, 0, count},
                 allocate(&got, plan_output_bytes(&plan, count)));
        cr_expect(same_bytes(blob_bytes(got), blob_bytes(wanted)), "rows of %zu", *row);
    }
    pool_destroy(engine.pool);
}

Test(transpose, reverses_the_order_of_the_axes)
{
    enum { A = 35, B = 3, C = 4, D = 33 };
    static int32_t in[D][C][B][A], out[A][B][C][D];
    for (int i = 0; i < A * B * C * D; i++)
        in[i % D][i / D % C][i / D / C % B][i / D / C / B] = i;
    transpose(&(struct engine){0}, in, out, (size_t[]){1, A, B, 1, C, D}, 6, sizeof(int32_t));
    for (int i = 0; i < A * B * C * D; i++)
        cr_assert_eq(out[i / D / C / B][i / D / C % B][i / D % C][i % D], i);
}

static void count_tile(void *counts, size_t tile)
{
    ((int *)counts)[tile]++;
}

static void *run_batches(void *engine)
{
    int counts[50] = {0};
    for (int batch = 0; batch < 500; batch++)
        engine_run(engine, COUNT_OF(counts), count_tile, counts);
    for (size_t tile = 0; tile < COUNT_OF(counts); tile++)
        if (counts[tile] != 500)
            return NULL;
    return engine;
}

Test(pool, runs_each_tile_once_for_many_callers)
{
    struct engine engine = {.pool = pool_create(4)};
    pthread_t callers[6];
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        pthread_create(&callers[i], NULL, run_batches, &engine);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        void *result;
        pthread_join(callers[i], &result);
        cr_expect_not_null(result);
    }
    pool_destroy(engine.pool);
}

static void meet_twice(void *barrier, size_t tile)
{
    (void)tile;
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
}

struct hog {
    struct engine engine;
    pthread_barrier_t barrier;
};

static void *hog_the_pool(void *argument)
{
    struct hog *hog = argument;
    engine_run(&hog->engine, 2, meet_twice, &hog->barrier);
    return NULL;
}

Test(pool, a_caller_finishes_while_another_holds_every_worker, .timeout = 60)
{
    struct hog hog = {.engine.pool = pool_create(2)};
    pthread_t thread;
    pthread_barrier_init(&hog.barrier, NULL, 3);
    pthread_create(&thread, NULL, hog_the_pool, &hog);
    pthread_barrier_wait(&hog.barrier);
    cr_expect_not_null(run_batches(&hog.engine));
    pthread_barrier_wait(&hog.barrier);
    pthread_join(thread, NULL);
    pool_destroy(hog.engine.pool);
}
