/*
 * Times one piece of work for each line of stdin, and prints its GB/s of float32. engine.py asks
 * for each row and its peers in turn. A line is
 *
 *     WORK MODE ROUNDING TYPE ISA THREADS VALUES SLICES INNER BLOCK
 *
 * where WORK is quantize, blocks, dequantize, ranges, or xnnpack; or move-quantize, move-dequantize
 * or move-ranges for a loop that only moves the same bytes.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef HAVE_XNNPACK
#include <xnnpack.h>
#endif

#include "api/base/budget.h"
#include "api/base/clock.h"
#include "engine/blocks.h"
#include "engine/range.h"
#include "engine/run.h"

enum { MAX_VALUES = 64 << 20, MAX_SLICES = 1 << 16, MOVE_TILE = 1 << 18 };

struct bench {
    float *floats;
    char *codes;
    struct engine engine;
    struct quantizer quantizer;
    struct plan plan;
    struct grids grids;
    size_t count;
    size_t bits; /* of a code */
    void *xnnpack;
};

typedef uint64_t lanes __attribute__((vector_size(32)));

/* Reads `reads` vectors for each `writes` that it writes; volatile keeps the reads in order.
 * Prefetching made it slower. */
INLINE void move(const volatile lanes *in, lanes *out, size_t steps, size_t reads, size_t writes)
{
    for (size_t step = 0; step < steps; step++, in += reads, out += writes) {
        lanes mixed = {0};
#pragma GCC unroll 32
        for (size_t i = 0; i < reads; i++)
            mixed ^= in[i];
#pragma GCC unroll 4
        for (size_t i = 0; i < writes; i++)
            out[i] = mixed;
    }
}

#ifdef __x86_64__
#define WIDEST __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST
#endif

WIDEST static void move_tile(void *context, size_t tile)
{
    const struct bench *bench = context;
    size_t first = tile * MOVE_TILE, vectors = min_size(MOVE_TILE, bench->count - first) / 8;
    lanes *floats = (lanes *)(bench->floats + first);
    lanes *codes = (lanes *)(bench->codes + first * bench->bits / 8);
    if (bench->plan.form == FORM_LINEAR)
        move(codes, floats + MAX_VALUES / 8, vectors / 4, 1, 4);
    else if (bench->bits <= 1)
        move(floats, codes, vectors / 32, 32, 1);
    else if (bench->bits == 4)
        move(floats, codes, vectors / 8, 8, 1);
    else if (bench->bits == 8)
        move(floats, codes, vectors / 4, 4, 1);
    else if (bench->bits == 16)
        move(floats, codes, vectors / 4, 4, 2);
    else
        move(floats, codes, vectors / 4, 4, 4);
}

static void run_move(struct bench *bench)
{
    engine_run(&bench->engine, divide_up(bench->count, MOVE_TILE), move_tile, bench);
}

static void run_quantize(struct bench *bench)
{
    struct span floats = {DTYPE_FLOAT32, bench->floats, 0, bench->count};
    plan_run(&bench->plan, &bench->engine, floats, bench->codes);
}

static void run_blocks(struct bench *bench)
{
    struct span floats = {DTYPE_FLOAT32, bench->floats, 0, bench->count};
    struct grids grids = {bench->count / bench->quantizer.block_size,
                          .scales = bench->floats + MAX_VALUES,
                          .zero_points = bench->floats + MAX_VALUES * 3 / 2};
    plan_use_grids(&bench->plan, grids);
    quantize_blocks(&bench->quantizer, &bench->plan, grids, &bench->engine, floats, bench->codes);
}

static void run_dequantize(struct bench *bench)
{
    struct span codes = {DTYPE_INT8, bench->codes, 0, bench->count};
    plan_run(&bench->plan, &bench->engine, codes, bench->floats + MAX_VALUES);
}

static void run_ranges(struct bench *bench)
{
    struct span floats = {DTYPE_FLOAT32, bench->floats, 0, bench->count};
    ranges_begin(ranges_of(bench->grids));
    ranges_add(ranges_of(bench->grids), &bench->engine, bench->plan.layout, floats);
}

#ifdef HAVE_XNNPACK
static void run_xnnpack(struct bench *bench)
{
    xnn_operator_t convert = bench->xnnpack;
    if (!convert && !xnn_initialize(NULL) &&
        !xnn_create_convert_nc_f32_qs8(1, 1, 1, 4.0f / 127, 0, INT8_MIN, INT8_MAX, 0, &convert))
        bench->xnnpack = convert;
    if (xnn_setup_convert_nc_f32_qs8(convert, bench->count, bench->floats, (int8_t *)bench->codes,
                                     NULL) ||
        xnn_run_operator(convert, NULL))
        abort();
}
#endif

static double rate_of(void (*run)(struct bench *), struct bench *bench)
{
    size_t runs = 0;
    if (bench->count < MAX_VALUES / 4) /* warms the cache, where there is room in it */
        run(bench);
    int64_t start = clock_now(), elapsed;
    do {
        run(bench);
        runs++;
    } while ((elapsed = clock_now() - start) < 25 * MILLISECOND);
    return (double)(runs * bench->count * sizeof(float)) / (double)elapsed;
}

enum { WORK, MODE, ROUNDING, TYPE, ISA, THREADS, VALUES, SLICES, INNER, BLOCK, FIELDS };

static struct quantizer quantizer_of(char *const *fields)
{
    struct quantizer quantizer = {.rounding = strcmp(fields[ROUNDING], "even") ? HALF_AWAY_FROM_ZERO
                                                                               : HALF_TO_EVEN};
    for (const struct mode *const *mode = modes; *mode; mode++)
        if (!strcmp((*mode)->name, fields[MODE]))
            quantizer.mode = *mode;
    while (strcmp(dtypes[quantizer.type].code_name, fields[TYPE]) != 0)
        quantizer.type++;
    assert(quantizer.mode);
    quantizer.symmetric = quantizer.type == DTYPE_INT32 || is_minifloat(quantizer.type);
    quantizer.block_size = strtoul(fields[BLOCK], NULL, 10);
    return quantizer;
}

static double measure(struct bench *bench, char *const *fields)
{
    static const struct {
        const char *name;
        void (*run)(struct bench *);
    } works[] = {
        {"quantize", run_quantize},    {"dequantize", run_dequantize}, {"ranges", run_ranges},
        {"blocks", run_blocks},        {"move-blocks", run_move},      {"move-quantize", run_move},
        {"move-dequantize", run_move}, {"move-ranges", run_move},
#ifdef HAVE_XNNPACK
        {"xnnpack", run_xnnpack},
#endif
    };
    static _Alignas(64) float mins[MAX_SLICES], maxes[MAX_SLICES], table[TABLE_FLOATS(MAX_SLICES)];
    static _Alignas(64) float scales[MAX_SLICES], zero_points[MAX_SLICES];
    struct quantizer quantizer = bench->quantizer = quantizer_of(fields);
    struct layout layout = {strtoul(fields[SLICES], NULL, 10), strtoul(fields[INNER], NULL, 10)};
    bench->count = strtoul(fields[VALUES], NULL, 10);
    bench->grids =
        (struct grids){quantizer.mode->fit ? layout.slices : 0, mins, maxes, scales, zero_points};
    for (size_t slice = 0; slice < bench->grids.count; slice++) {
        mins[slice] = -3 - (float)(slice % 7) / 7;
        maxes[slice] = 3 + (float)(slice % 5) / 5;
    }
    table_for_quantize(&bench->engine, &quantizer, bench->grids, table);
    bench->plan = plan_for_quantize(&quantizer, layout, table, bench->grids.count);
    bench->bits = strstr(fields[WORK], "ranges") ? 0
                  : quantizer.mode->fit          ? dtypes[quantizer.type].bits
                                                 : 1;
    if (strstr(fields[WORK], "dequantize")) {
        table_for_dequantize(&bench->engine, &quantizer, bench->grids, table);
        bench->plan = plan_for_floats(FORM_LINEAR, &quantizer, layout, table, bench->grids.count);
    }
    for (const struct isa *isa = isas; isa->name; isa++)
        if (!strcmp(isa->name, fields[ISA]))
            bench->engine.kernels = isa->kernels;
    for (size_t i = 0; i < sizeof works / sizeof *works; i++)
        if (!strcmp(works[i].name, fields[WORK]))
            return rate_of(works[i].run, bench);
    return 0;
}

/* In huge pages and already faulted in, like the server's reused buffers. */
static void *allocate(size_t bytes)
{
    void *data = aligned_alloc(HUGE_PAGE, bytes);
    if (!data)
        abort();
    madvise(data, bytes, MADV_HUGEPAGE);
    return memset(data, 1, bytes);
}

int main(void)
{
    size_t bytes = MAX_VALUES * sizeof(float);
    struct bench bench = {.floats = allocate(2 * bytes), .codes = allocate(bytes)};
    for (uint32_t i = 0; i < MAX_VALUES; i++)
        bench.floats[i] = (float)(int32_t)(i * 2654435761u) * 0x1p-29f; /* scattered over [-4, 4] */

    for (char line[256]; fgets(line, sizeof line, stdin);) {
        char *fields[FIELDS], *rest = line;
        for (size_t i = 0; i < FIELDS; i++)
            if (!(fields[i] = strsep(&rest, " \n")))
                abort();
        bench.engine.pool = pool_create(strtoul(fields[THREADS], NULL, 10));
        printf("%f\n", measure(&bench, fields));
        fflush(stdout);
        pool_destroy(bench.engine.pool);
    }
    free(bench.floats);
    free(bench.codes);
}
