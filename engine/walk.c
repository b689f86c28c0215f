/*
 * Cuts a tile into runs, each of which is one kernel call. walk_span() chooses one of four ways:
 *
 *     walk_signs()    mode BINARY, which has no coefficients
 *     walk_table()    long runs, which read the plan's table as it is
 *     walk_blocks()   long runs, with a column of the table for each block
 *     walk_spread()   short runs, for which the table is first copied out to a column for each
 * value
 */
#include "engine/walk.h"

#include "engine/bit_rows.h"
#include "engine/values.h"

enum { LEAST_VALUES_TO_SPREAD = 16 * CHUNK };

/* A tile on its way through a plan. */
struct walk {
    _Alignas(64) float widened[CHUNK];
    uint8_t unpacked[BLOCK_CHUNK + 2]; /* codes that wait to be packed */
    bool met_nan;
    size_t outside; /* the count that FORM_OUTSIDE makes */
    const struct plan *plan;
    const struct kernels *kernels;
    struct span rest;
    char *out;
    size_t unpacked_count;
};

/* Takes up to `most` values: as they are if a kernel reads their type, and else widened. */
static struct span take(struct walk *walk, size_t most)
{
    const struct plan *plan = walk->plan;
    struct span part = span_part(walk->rest, 0, most);
    if (plan->form == FORM_LINEAR && is_minifloat(plan->type))
        part = as_minifloat_values(walk->kernels, span_part(part, 0, CHUNK), plan->type,
                                   walk->widened);
    else if (plan->form != FORM_LINEAR || part.dtype > DTYPE_INT32)
        part = as_floats(walk->kernels, span_part(part, 0, floats_at_once(part)), walk->widened);
    walk->rest = span_part(walk->rest, part.count, SIZE_MAX);
    return part;
}

/* Packs as one row, and then starts each of the true rows on a byte of its own. */
static void pack_odd_rows(struct walk *walk, size_t count, uint8_t flip)
{
    uint8_t bits[CHUNK / 8 + BIT_ROWS_SLACK] = {0}, padded[CHUNK + BIT_ROWS_SLACK];
    size_t row = walk->plan->layout.slices;
    struct bit_rows rows = {bits, count, row, walk->rest.first % row, flip};
    walk->met_nan |= walk->kernels->signs(take(walk, count).data, bits, count, 0);
    walk->out = mempcpy(walk->out, padded, pad_bit_rows(rows, padded));
}

static void walk_signs(struct walk *walk)
{
    uint8_t flip = walk->plan->type == DTYPE_INT8 ? 0x80 : 0; /* which takes 128 from a byte */
    while (walk->rest.count) {
        if (walk->plan->layout.slices % 8) {
            pack_odd_rows(walk, plan_cut(walk->plan, walk->rest, CHUNK), flip);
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

/* Packs the codes that wait, but for an odd last one before the tile's end. */
static void pack_waiting(struct walk *walk)
{
    size_t odd = walk->rest.count ? walk->unpacked_count % 2 : 0,
           count = walk->unpacked_count - odd;
    walk->kernels->pack(walk->unpacked, (uint8_t *)walk->out, count);
    walk->out += count / 2;
    if (odd)
        walk->unpacked[0] = walk->unpacked[count];
    walk->unpacked_count = odd;
}

/* The coefficients from a column on, where `share` values have one column. */
static struct run run_from(const struct plan *plan, const float *const *rows, size_t column,
                           size_t share)
{
    struct run run = {.share = share};
    for (enum coefficient k = 0; k < COEFFICIENTS; k++)
        run.rows[k] = rows[k] + (varies(plan->form, k) ? column : 0);
    return run;
}

static void map_run(struct walk *walk, struct run *run, enum dtype input_type)
{
    const struct plan *plan = walk->plan;
    enum dtype written = is_minifloat(plan->type) ? plan->type : unpacked_type(plan->type);
    run->out = plan->packs ? (char *)walk->unpacked + walk->unpacked_count : walk->out;
    walk->met_nan |=
        walk->kernels->map[plan->form][plan->form == FORM_LINEAR ? input_type : written](run);
    if (plan->skips_int32_min)
        skip_int32_min(walk->out, run->count);
    if (plan->packs) {
        walk->unpacked_count += run->count;
        pack_waiting(walk);
    } else {
        walk->out += run->count * width_of(map_output(plan->form, plan->type));
    }
}

/* Takes the next `count` values through the plan's kernel, with the coefficients of `run`. */
static void advance(struct walk *walk, struct run run, size_t count)
{
    const struct plan *plan = walk->plan;
    while (count) {
        struct span part = take(walk, plan->packs ? min_size(count, BLOCK_CHUNK) : count);
        run.in = part.data;
        run.count = part.count;
        if (plan->form == FORM_OUTSIDE)
            walk->outside += walk->kernels->count_outside(&run);
        else
            map_run(walk, &run, part.dtype);
        count -= run.count;
        if (count && run.share)
            run = run_from(plan, run.rows, run.count / run.share, run.share);
    }
}

/* Long runs share one column of the table; on the last axis, values walk along its rows. */
static void walk_table(struct walk *walk)
{
    const struct plan *plan = walk->plan;
    bool is_last_axis = plan->layout.inner == 1;
    struct layout runs = is_last_axis ? (struct layout){1, plan->layout.slices} : plan->layout;
    struct cursor cursor = cursor_at(runs, walk->rest.first);
    while (walk->rest.count) {
        struct run run = run_from(
            plan, plan->rows, is_last_axis ? runs.inner - cursor.left : cursor.slice, is_last_axis);
        advance(walk, run, cursor_advance(&cursor, runs, walk->rest.count));
    }
}

enum { SPLAT = 8, SPREAD_STRIDE = CHUNK + 2 * SPLAT /* whole cache lines */ };
typedef float spread_table[COEFFICIENTS][SPREAD_STRIDE];

/* Gives `count` values a column each. Writing past a run is harmless: the next overwrites it. */
static void spread_slices(const struct plan *plan, size_t first, size_t count, spread_table columns)
{
    struct layout layout = plan->layout;
    struct cursor cursor = cursor_at(layout, first);
    size_t period = min_size(layout.slices * layout.inner, count);
    for (size_t done = 0, run; done < period; done += run) {
        float column[COEFFICIENTS];
        for (size_t k = 0; k < COEFFICIENTS; k++)
            column[k] = plan->rows[k][cursor.slice];
        run = cursor_advance(&cursor, layout, period - done);
        for (size_t at = done; at < done + run; at += SPLAT)
            for (size_t k = 0; k < COEFFICIENTS; k++)
                for (size_t i = 0; i < SPLAT; i++)
                    columns[k][at + i] = column[k];
    }
    for (size_t done = period; done < count; done *= 2)
        for (size_t k = 0; k < COEFFICIENTS; k++)
            memcpy(columns[k] + done, columns[k], min_size(done, count - done) * sizeof(float));
}

static void spread_blocks(const struct plan *plan, size_t first, size_t count, spread_table columns)
{
    size_t blocks[CHUNK];
    struct block_cursor cursor = block_cursor_at(plan->layout, plan->block_size, first);
    for (size_t i = 0; i < count; i++)
        blocks[i] = block_cursor_next(&cursor, plan->layout, plan->block_size);
    for (enum coefficient k = 0; k < COEFFICIENTS; k++) {
        columns[k][0] = plan->rows[k][0];
        if (!varies(plan->form, k))
            continue;
        for (size_t i = 0; i < count; i++)
            columns[k][i] = plan->rows[k][blocks[i]];
    }
}

/*
 * Short runs read a table with a column for each value, made once if the layout repeats.
 * Not inlined, so that the other walks do not pay for its stack.
 */
static __attribute__((noinline)) void walk_spread(struct walk *walk)
{
    const struct plan *plan = walk->plan;
    _Alignas(64) spread_table columns;
    struct run run = {.share = 1};
    for (size_t k = 0; k < COEFFICIENTS; k++)
        run.rows[k] = columns[k];
    size_t cycle = plan->block_size ? 0 : layout_cycle(plan->layout);
    bool can_reuse_columns = false;
    while (walk->rest.count) {
        size_t count = min_size(cycle ? cycle : CHUNK, walk->rest.count);
        if (plan->block_size)
            spread_blocks(plan, walk->rest.first, count, columns);
        else if (!can_reuse_columns)
            spread_slices(plan, walk->rest.first, count, columns);
        can_reuse_columns = cycle != 0;
        advance(walk, run, count);
    }
}

/* Whether a kernel can take many blocks of this size in one run. */
static bool is_kernel_block(size_t size)
{
    return size % BLOCK_MULTIPLE == 0 && CHUNK % size == 0;
}

/* Along the last axis a block is a run of values; along another, a slice crosses many blocks. */
static void walk_blocks(struct walk *walk, struct layout layout)
{
    const struct plan *plan = walk->plan;
    size_t size = plan->block_size;
    while (walk->rest.count) {
        size_t index = walk->rest.first, share = layout.inner > 1;
        size_t row = share ? layout.inner : layout.slices, in_row = index % row;
        size_t count = min_size(row - in_row, walk->rest.count);
        if (!share && is_kernel_block(size) && in_row % size == 0 && count >= size) {
            share = size;
            count -= count % BLOCK_MULTIPLE;
        } else if (!share) {
            count = min_size(count, size - in_row % size);
        }
        advance(walk, run_from(plan, plan->rows, block_at(layout, size, index), share), count);
    }
}

static bool has_short_block_runs(struct layout layout, size_t size)
{
    if (layout.inner > 1)
        return layout.inner < SHORT_RUN / 2;
    return (is_kernel_block(size) ? layout.slices : min_size(size, layout.slices)) < SHORT_RUN / 2;
}

/* Rows that fit a chunk several times are worth spreading too, once there are enough of them. */
static bool spreads(struct layout layout, size_t count)
{
    return (layout.inner == 1 ? layout.slices : layout.inner) < SHORT_RUN ||
           (layout_cycle(layout) && count >= LEAST_VALUES_TO_SPREAD);
}

static void walk_span(struct walk *walk, const struct plan *plan, const struct kernels *kernels,
                      struct span span, void *out)
{
    walk->plan = plan; /* field by field, so that its arrays are not zeroed */
    walk->kernels = kernels;
    walk->rest = span;
    walk->out = out;
    walk->met_nan = false;
    walk->outside = 0;
    walk->unpacked_count = plan->packs && span.first % 2;
    if (walk->unpacked_count) { /* the span completes a byte that another began */
        assert(out);
        walk->out--;
        walk->unpacked[0] = (uint8_t)*walk->out;
    }
    struct layout layout =
        plan->block_size ? joined_rows(plan->layout, plan->block_size) : plan->layout;
    if (plan->form == FORM_SIGNS) {
        walk_signs(walk);
    } else if (!plan->block_size && !spreads(layout, span.count)) {
        walk_table(walk);
    } else if (!plan->block_size || has_short_block_runs(layout, plan->block_size)) {
        walk_spread(walk);
    } else {
        walk_blocks(walk, layout);
    }
}

bool walk_tile(const struct plan *plan, const struct kernels *kernels, struct span span, void *out)
{
    struct walk walk;
    walk_span(&walk, plan, kernels, span, out);
    return walk.met_nan;
}

size_t count_outside(const struct plan *plan, const struct kernels *kernels, struct span span)
{
    assert(plan->form == FORM_OUTSIDE);
    if (!span.count)
        return 0;
    struct walk walk;
    walk_span(&walk, plan, kernels, span, NULL);
    return walk.outside;
}
