/* Stripes are converted faster than they arrive, so only a huge one takes the pool. */
#include "engine/blocks.h"

#include "engine/range.h"
#include "engine/run.h"
#include "engine/values.h"
#include "engine/walk.h"

enum {
    SHORT_STRIPE = 128
}; /* below this, a kernel call for each stripe costs more than it saves */

/* A few whole stripes, or one long one. */
struct pass {
    const struct engine *engine;
    struct layout layout;
    size_t size;
    struct span span;
    struct grids grids; /* of these stripes alone */
};

/* For blocks along the last axis. It trusts that there is no NaN. */
static void ranges_of_rows(const struct pass *pass, bool peaks_only)
{
    const struct kernels *kernels = pass->engine->kernels;
    if (pass->span.count == pass->grids.count * pass->size) { /* no block is short */
        kernels->block_ranges(pass->span.data, pass->size, peaks_only, &pass->grids);
        return;
    }
    struct grids rest = pass->grids;
    for (size_t done = 0, count; done < pass->span.count; done += count) {
        count = min_size(pass->span.count - done,
                         pass->layout.slices - (pass->span.first + done) % pass->layout.slices);
        const char *row = span_part(pass->span, done, count).data;
        struct grids whole = grids_part(rest, 0, count / pass->size);
        size_t tail = count % pass->size;
        kernels->block_ranges(row, pass->size, peaks_only, &whole);
        rest = grids_part(rest, whole.count, SIZE_MAX);
        if (tail) {
            *rest.mins = *rest.maxes = 0;
            if (kernels->bounds(row + (count - tail) * sizeof(float), tail, rest.mins, rest.maxes))
                *rest.maxes = INFINITY; /* as block_ranges() would show an infinity */
            rest = grids_part(rest, 1, SIZE_MAX);
        }
    }
}

static bool ranges_by_value(const struct pass *pass)
{
    struct block_cursor cursor = block_cursor_at(pass->layout, pass->size, pass->span.first);
    size_t first_block = cursor.block;
    bool met_non_finite = false;
    for (size_t i = 0; i < pass->span.count; i++) {
        size_t block = block_cursor_next(&cursor, pass->layout, pass->size) - first_block;
        float x;
        memcpy(&x, (const char *)pass->span.data + i * sizeof x, sizeof x);
        met_non_finite |= !isfinite(x);
        x = isfinite(x) ? x : 0;
        pass->grids.mins[block] = lesser(x, pass->grids.mins[block]);
        pass->grids.maxes[block] = greater(x, pass->grids.maxes[block]);
    }
    return met_non_finite;
}

/* For any layout and any values. Returns whether one is not finite. */
static bool careful_ranges(const struct pass *pass)
{
    size_t inner = pass->layout.inner;
    memset(pass->grids.mins, 0, pass->grids.count * sizeof(float));
    memset(pass->grids.maxes, 0, pass->grids.count * sizeof(float));
    if (pass->span.count <= BLOCK_PASS &&
        min_size(pass->size, pass->layout.slices) * inner < SHORT_STRIPE)
        return ranges_by_value(pass);
    bool met_non_finite = false;
    for (size_t done = 0, block = 0; done < pass->span.count; block += inner) {
        struct span stripe = span_part(
            pass->span, done, stripe_length(pass->layout, pass->size, pass->span.first + done));
        done += stripe.count;
        stripe.first = 0;
        met_non_finite |= ranges_add(grids_part(pass->grids, block, inner), pass->engine,
                                     inner > 1 ? (struct layout){inner, 1} : WHOLE_TENSOR, stripe);
    }
    return met_non_finite;
}

/* The values of a pass, and their blocks. */
struct extent {
    size_t values, blocks;
};

static struct extent next_extent(struct layout layout, size_t size, struct span rest)
{
    size_t count = stripe_start(layout, size, rest.first + BLOCK_PASS) - rest.first;
    count = min_size(count ? count : stripe_length(layout, size, rest.first), rest.count);
    return (struct extent){count, blocks_within(layout, size, rest.first + count) -
                                      block_at(layout, size, rest.first)};
}

struct block_outcome quantize_blocks(const struct scheme *scheme, const struct plan *plan,
                                     struct grids grids, const struct engine *engine,
                                     struct span span, void *out)
{
    const struct kernels *kernels = engine->kernels;
    struct block_outcome outcome = {0};
    if (!span.count)
        return outcome;
    struct pass pass = {engine, joined_rows(plan->layout, plan->block_size),
                        .size = plan->block_size};
    bool (*derive)(const struct grids *, struct code_limits) = kernels->derive[scale_rule(scheme)];
    bool has_rows = pass.layout.inner == 1 && pass.size % BLOCK_MULTIPLE == 0 &&
                    pass.layout.slices >= SHORT_STRIPE;
    assert(stripe_start(pass.layout, pass.size, span.first) == span.first);
    _Alignas(64) float widened[BLOCK_PASS];
    size_t block = block_at(pass.layout, pass.size, span.first),
           bytes_before = plan_output_bytes(plan, span.first);
    struct extent extent = {SIZE_MAX, 0};
    for (; span.count && !outcome.overflows && !engine_stopped(engine); block += pass.grids.count) {
        /* In an endless row all passes but the last are alike, which saves their divisions. */
        if (pass.layout.slices != SIZE_MAX || span.count < extent.values)
            extent = next_extent(pass.layout, pass.size, span);
        pass.span = span_part(span, 0, extent.values);
        span = span_part(span, pass.span.count, SIZE_MAX);
        if (pass.span.count <= BLOCK_PASS)
            pass.span = as_floats(kernels, pass.span, widened);
        pass.grids = grids_part(grids, block, extent.blocks);
        char *codes = (char *)out + (plan_output_bytes(plan, pass.span.first) - bytes_before);

        /* A NaN or an infinity shows on the way, and only then is the pass made again with care. */
        if (has_rows && pass.span.count <= BLOCK_PASS) {
            ranges_of_rows(&pass, scheme->symmetric);
            if (derive(&pass.grids, code_limits(scheme)) &&
                !walk_tile(plan, kernels, pass.span, codes))
                continue;
        }
        outcome.met_non_finite |= careful_ranges(&pass);
        outcome.overflows = !derive(&pass.grids, code_limits(scheme));
        if (!outcome.overflows)
            plan_run(plan, engine, pass.span, codes);
    }
    return outcome;
}
