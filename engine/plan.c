/* Running a plan: a span is cut into tiles for the pool, and a tile into runs for a kernel. */
#include "engine/plan.h"

#include <string.h>

#include "engine/bit_rows.h"
#include "engine/values.h"

enum {
    TILE = 1 << 18,
    SPREAD_PAYS = 16 * STRIP,
};

size_t plan_output_bytes(const struct plan *plan, size_t count)
{
    if (plan->form != FORM_SIGNS)
        return dtype_bytes(plan->output, count);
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

/* A tile on its way through a plan. */
struct walk {
    const struct plan *plan;
    const struct kernels *kernels;
    struct span rest;
    char *out;
    bool met_nan;
    _Alignas(64) float widened[STRIP];
};

/* Takes up to `most` values: as they are if a kernel reads their type, and else widened. */
static struct span take(struct walk *walk, size_t most)
{
    struct span part = span_part(walk->rest, 0, most);
    if (walk->plan->form != FORM_LINEAR || (int)part.dtype >= CODE_TYPES)
        part = as_floats(walk->kernels, span_part(part, 0, floats_at_once(part)), walk->widened);
    walk->rest = span_part(walk->rest, part.count, SIZE_MAX);
    return part;
}

/* Packs as one row, and then starts each of the true rows on a byte of its own. */
static void pack_odd_rows(struct walk *walk, size_t count, uint8_t flip)
{
    uint8_t bits[STRIP / 8 + BIT_ROWS_SLACK] = {0}, padded[STRIP + BIT_ROWS_SLACK];
    size_t row = walk->plan->layout.slices;
    struct bit_rows rows = {bits, count, row, walk->rest.first % row, flip};
    walk->met_nan |= walk->kernels->signs(take(walk, count).data, bits, count, 0);
    walk->out = mempcpy(walk->out, padded, pad_bit_rows(rows, padded));
}

static void walk_signs(struct walk *walk)
{
    uint8_t flip = walk->plan->output == DTYPE_INT8 ? 0x80 : 0; /* which takes 128 from a byte */
    while (walk->rest.count) {
        if (walk->plan->layout.slices % 8) {
            pack_odd_rows(walk, cut_at(walk->plan, walk->rest, STRIP), flip);
            continue;
        }
        struct span part = take(walk, SIZE_MAX);
        walk->met_nan |= walk->kernels->signs(part.data, (uint8_t *)walk->out, part.count, flip);
        walk->out += part.count / 8;
    }
}

static void skip_int32_min(char *codes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int32_t code;
        memcpy(&code, codes + i * sizeof code, sizeof code);
        code += code == INT32_MIN;
        memcpy(codes + i * sizeof code, &code, sizeof code);
    }
}

/* Maps the next `count` values by the coefficients of `run`. */
static void advance(struct walk *walk, struct run run, size_t count)
{
    const struct plan *plan = walk->plan;
    for (; count; count -= run.count, run.table += run.each ? run.count : 0) {
        struct span part = take(walk, count);
        run.in = part.data;
        run.out = walk->out;
        run.count = part.count;
        enum dtype map_type = plan->form == FORM_LINEAR ? part.dtype : plan->output;
        walk->met_nan |= walk->kernels->map[plan->form][map_type](&run);
        if (plan->skips_int32_min)
            skip_int32_min(walk->out, run.count);
        walk->out += dtype_bytes(plan->output, run.count);
    }
}

/* Long runs share one column of the table; on the last axis, values walk along its rows. */
static void walk_table(struct walk *walk)
{
    const struct plan *plan = walk->plan;
    struct run run = {.stride = plan->layout.slices, .each = plan->layout.inner == 1};
    struct layout runs = run.each ? (struct layout){1, run.stride} : plan->layout;
    for (struct cursor cursor = cursor_at(runs, walk->rest.first); walk->rest.count;) {
        run.table = plan->table + (run.each ? run.stride - cursor.left : cursor.slice);
        advance(walk, run, cursor_pass(&cursor, runs, walk->rest.count));
    }
}

enum { SPLAT = 8, SPREAD_STRIDE = STRIP + 2 * SPLAT /* whole cache lines */ };

/* Gives `count` values a column each. Writing past a run is harmless: the next overwrites it. */
static void spread(const struct plan *plan, size_t first, size_t count, float *restrict columns)
{
    struct layout layout = plan->layout;
    struct cursor cursor = cursor_at(layout, first);
    size_t period = min_size(layout.slices * layout.inner, count);
    for (size_t done = 0, run; done < period; done += run) {
        const float *column = plan->table + cursor.slice;
        run = cursor_pass(&cursor, layout, period - done);
        for (size_t at = done; at < done + run; at += SPLAT)
            for (size_t k = 0; k < COEFFICIENTS; k++)
                for (size_t i = 0; i < SPLAT; i++)
                    columns[k * SPREAD_STRIDE + at + i] = column[k * layout.slices];
    }
    for (size_t done = period; done < count; done *= 2)
        for (float *row = columns; row < columns + COEFFICIENTS * (size_t)SPREAD_STRIDE;
             row += SPREAD_STRIDE)
            memcpy(row + done, row, min_size(done, count - done) * sizeof *row);
}

/*
 * Short runs read a table with a column for each value, made once if the layout repeats.
 * Not inlined, so that the other walks do not pay for its stack.
 */
static __attribute__((noinline)) void walk_spread(struct walk *walk)
{
    _Alignas(64) float columns[TABLE_FLOATS(SPREAD_STRIDE)] = {0};
    size_t cycle = layout_cycle(walk->plan->layout);
    for (bool is_made = false; walk->rest.count; is_made = cycle) {
        size_t count = min_size(cycle ? cycle : STRIP, walk->rest.count);
        if (!is_made)
            spread(walk->plan, walk->rest.first, count, columns);
        advance(walk, (struct run){.table = columns, .stride = SPREAD_STRIDE, .each = true}, count);
    }
}

/* Rows that fit a strip several times are worth spreading too, once there are enough of them. */
static bool spreads(struct layout layout, size_t count)
{
    return (layout.inner == 1 ? layout.slices : layout.inner) < SHORT_RUN ||
           (layout_cycle(layout) && count >= SPREAD_PAYS);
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
    size_t start = cut_at(plan, span, tile * TILE), end = cut_at(plan, span, (tile + 1) * TILE);
    struct walk walk; /* field by field, so that `widened` is not zeroed */
    walk.plan = plan;
    walk.kernels = tiling->kernels;
    walk.rest = span_part(span, start, end - start);
    walk.out = tiling->out +
               (plan_output_bytes(plan, walk.rest.first) - plan_output_bytes(plan, span.first));
    walk.met_nan = false;
    if (plan->form == FORM_SIGNS)
        walk_signs(&walk);
    else if (spreads(plan->layout, walk.rest.count))
        walk_spread(&walk);
    else
        walk_table(&walk);
    if (walk.met_nan)
        atomic_store(&tiling->met_nan, true);
}

bool plan_run(const struct plan *plan, const struct engine *engine, struct span span, void *out)
{
    assert(plan->form == FORM_SIGNS || plan->table);
    struct tiling tiling = {plan, engine->kernels, span, out, false};
    struct engine runner = *engine;
    if (span.count < POOL_THRESHOLD)
        runner.pool = NULL;
    engine_run(&runner, divide_up(span.count, TILE), run_tile, &tiling);
    return atomic_load(&tiling.met_nan);
}
