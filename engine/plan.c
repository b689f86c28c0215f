/* Running a plan: a span is cut into tiles for the pool, and a tile into runs for a kernel. */
#include "engine/plan.h"

#include <string.h>

#include "engine/values.h"

enum {
    TILE = 1 << 18,
    POOL_THRESHOLD = 1 << 20, /* below this many values, waking a worker costs what it saves */
};

size_t plan_output_bytes(const struct plan *plan, size_t count)
{
    if (plan->form != FORM_SIGNS)
        return count * dtypes[plan->output].bytes;
    size_t row = plan->layout.slices;
    return count ? count / row * divide_up(row, 8) + divide_up(count % row, 8) : 0;
}

/* The place in a span, at or before `at`, where a byte of the output starts; or the span's end. */
static size_t cut_at(const struct plan *plan, struct span span, size_t at)
{
    if (at >= span.count)
        return span.count;
    return plan->form == FORM_SIGNS ? at - (span.first + at) % plan->layout.slices % 8 : at;
}

static char *output_at(const struct plan *plan, struct span span, char *out, size_t at)
{
    return out + (plan_output_bytes(plan, span.first + at) - plan_output_bytes(plan, span.first));
}

static bool run_signs(const struct plan *plan, const struct kernels *kernels, struct span span,
                      char *out)
{
    /* Rows of whole bytes pack as one. Taking 128 from a byte flips its top bit. */
    struct layout rows =
        plan->layout.slices % 8 ? (struct layout){1, plan->layout.slices} : WHOLE_TENSOR;
    uint8_t flip = plan->output == DTYPE_INT8 ? 0x80 : 0;
    struct cursor cursor = cursor_at(rows, span.first);
    bool met_nan = false;
    for (size_t done = 0, count; done < span.count; done += count, out += divide_up(count, 8)) {
        count = cursor_pass(&cursor, rows, span.count - done);
        met_nan |= kernels->signs(span_part(span, done, count).data, (uint8_t *)out, count, flip);
    }
    return met_nan;
}

/* Runs the next `count` values, and moves past them. */
static bool advance(const struct plan *plan, const struct kernels *kernels, struct run *run,
                    size_t count)
{
    run->count = count;
    bool met_nan = kernels->map[plan->form][plan->output](run);
    run->in = (const char *)run->in + count * sizeof(float);
    run->out = (char *)run->out + count * dtypes[plan->output].bytes;
    return met_nan;
}

/* Long runs share one column of the table; on the last axis, values walk along its rows. */
static bool run_from_table(const struct plan *plan, const struct kernels *kernels, struct span span,
                           char *out)
{
    bool each = plan->layout.inner == 1, met_nan = false;
    size_t slices = plan->layout.slices;
    struct layout runs = each ? (struct layout){1, slices} : plan->layout;
    struct cursor cursor = cursor_at(runs, span.first);
    struct run run = {.in = span.data, .out = out, .stride = slices, .each = each};
    for (size_t left = span.count, count; left; left -= count) {
        run.table = plan->table + (each ? slices - cursor.left : cursor.slice);
        count = cursor_pass(&cursor, runs, left);
        met_nan |= advance(plan, kernels, &run, count);
    }
    return met_nan;
}

enum { SPLAT = 8, SPREAD_STRIDE = LANE_BLOCK + SPLAT };

/* Gives `count` values a column each. Writing past a run is harmless: the next overwrites it. */
static void spread(const struct plan *plan, size_t first, size_t count, float *restrict columns)
{
    struct cursor cursor = cursor_at(plan->layout, first);
    for (size_t done = 0, run; done < count; done += run) {
        const float *column = plan->table + cursor.slice;
        run = cursor_pass(&cursor, plan->layout, count - done);
        for (size_t at = done; at < done + run; at += SPLAT)
            for (size_t k = 0; k < COEFFICIENTS; k++)
                for (size_t i = 0; i < SPLAT; i++)
                    columns[k * SPREAD_STRIDE + at + i] = column[k * plan->layout.slices];
    }
}

/* Short runs read a table with a column for each value, made once if the layout repeats. */
static bool run_spread(const struct plan *plan, const struct kernels *kernels, struct span span,
                       char *out)
{
    _Alignas(64) float columns[TABLE_FLOATS(SPREAD_STRIDE)] = {0};
    size_t cycle = layout_cycle(plan->layout), block = cycle ? cycle : LANE_BLOCK;
    struct run run = {span.data, out, 0, columns, SPREAD_STRIDE, true};
    bool met_nan = false;
    for (size_t done = 0; done < span.count; done += block) {
        size_t count = min_size(block, span.count - done);
        if (!done || !cycle)
            spread(plan, span.first + done, count, columns);
        met_nan |= advance(plan, kernels, &run, count);
    }
    return met_nan;
}

static bool run_floats(const struct plan *plan, const struct kernels *kernels, struct span span,
                       char *out)
{
    struct layout layout = plan->layout;
    if (plan->form == FORM_SIGNS)
        return run_signs(plan, kernels, span, out);
    if ((layout.inner == 1 ? layout.slices : layout.inner) >= SHORT_RUN)
        return run_from_table(plan, kernels, span, out);
    return run_spread(plan, kernels, span, out);
}

struct tiling {
    const struct plan *plan;
    const struct kernels *kernels;
    struct span span;
    char *out;
    atomic_bool met_nan;
};

static void run_tile(void *context, size_t tile)
{
    struct tiling *tiling = context;
    const struct plan *plan = tiling->plan;
    struct span span = tiling->span;
    _Alignas(64) float block[WIDEN_BLOCK];
    size_t end = cut_at(plan, span, (tile + 1) * TILE);
    for (size_t at = cut_at(plan, span, tile * TILE), next; at < end; at = next) {
        next = min_size(cut_at(plan, span, at + floats_at_once(span)), end);
        struct span floats = as_floats(tiling->kernels, span_part(span, at, next - at), block);
        if (run_floats(plan, tiling->kernels, floats, output_at(plan, span, tiling->out, at)))
            atomic_store(&tiling->met_nan, true);
    }
}

bool plan_run(const struct plan *plan, const struct engine *engine, struct span span, void *out)
{
    struct tiling tiling = {plan, engine->kernels, span, out, false};
    struct engine runner = *engine;
    if (span.count < POOL_THRESHOLD)
        runner.pool = NULL;
    engine_run(&runner, divide_up(span.count, TILE), run_tile, &tiling);
    return atomic_load(&tiling.met_nan);
}
