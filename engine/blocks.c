/* Rows of blocks are converted faster than they arrive, so only a huge row takes the pool. */
#include "engine/blocks.h"

#include "engine/range.h"
#include "engine/run.h"
#include "engine/values.h"
#include "engine/walk.h"

/* Below this many values, a kernel call for each block row costs more than it saves. */
enum { SHORT_BLOCK_ROW = 128 };

/* A few whole block rows, or one long one. */
struct chunk {
    const struct engine *engine;
    struct layout layout;
    size_t size;
    struct span span;
    struct ranges ranges; /* of these block rows alone */
};

/* The quick way, for blocks along the last axis. A block with a NaN gets an unspecified range. */
static void ranges_of_rows(const struct chunk *chunk, bool peaks_only)
{
    const struct kernels *kernels = chunk->engine->kernels;
    if (chunk->span.count == chunk->ranges.count * chunk->size) { /* no block is short */
        kernels->block_ranges(chunk->span.data, chunk->size, peaks_only, &chunk->ranges);
        return;
    }
    struct ranges rest = chunk->ranges;
    for (size_t done = 0; done < chunk->span.count;) {
        size_t count =
            min_size(chunk->span.count - done,
                     chunk->layout.slices - (chunk->span.first + done) % chunk->layout.slices);
        const char *row = span_part(chunk->span, done, count).data;
        done += count;
        struct ranges whole = ranges_part(rest, 0, count / chunk->size);
        size_t tail = count % chunk->size;
        kernels->block_ranges(row, chunk->size, peaks_only, &whole);
        rest = ranges_part(rest, whole.count, SIZE_MAX);
        if (tail) {
            *rest.mins = *rest.maxes = 0;
            if (kernels->bounds(row + (count - tail) * sizeof(float), tail, rest.mins, rest.maxes))
                *rest.maxes = INFINITY; /* as block_ranges() would show an infinity */
            rest = ranges_part(rest, 1, SIZE_MAX);
        }
    }
}

static bool ranges_by_value(const struct chunk *chunk)
{
    struct block_cursor cursor = block_cursor_at(chunk->layout, chunk->size, chunk->span.first);
    size_t first_block = cursor.block;
    bool met_non_finite = false;
    for (size_t i = 0; i < chunk->span.count; i++) {
        size_t block = block_cursor_next(&cursor, chunk->layout, chunk->size) - first_block;
        float x;
        memcpy(&x, (const char *)chunk->span.data + i * sizeof x, sizeof x);
        met_non_finite |= !isfinite(x);
        x = isfinite(x) ? x : 0;
        chunk->ranges.mins[block] = lesser(x, chunk->ranges.mins[block]);
        chunk->ranges.maxes[block] = greater(x, chunk->ranges.maxes[block]);
    }
    return met_non_finite;
}

/* For any layout and any values. Returns whether one is not finite. */
static bool ranges_of_any_values(const struct chunk *chunk)
{
    size_t inner = chunk->layout.inner;
    memset(chunk->ranges.mins, 0, chunk->ranges.count * sizeof(float));
    memset(chunk->ranges.maxes, 0, chunk->ranges.count * sizeof(float));
    if (chunk->span.count <= BLOCK_CHUNK &&
        min_size(chunk->size, chunk->layout.slices) * inner < SHORT_BLOCK_ROW)
        return ranges_by_value(chunk);
    bool met_non_finite = false;
    for (size_t done = 0, block = 0; done < chunk->span.count; block += inner) {
        struct span block_row =
            span_part(chunk->span, done,
                      block_row_length(chunk->layout, chunk->size, chunk->span.first + done));
        done += block_row.count;
        block_row.first = 0;
        met_non_finite |=
            ranges_add(ranges_part(chunk->ranges, block, inner), chunk->engine,
                       inner > 1 ? (struct layout){inner, 1} : WHOLE_TENSOR, block_row);
    }
    return met_non_finite;
}

/* The values of a chunk, and their blocks. */
struct extent {
    size_t values, blocks;
};

static struct extent next_extent(struct layout layout, size_t size, struct span rest)
{
    size_t count = block_row_start(layout, size, rest.first + BLOCK_CHUNK) - rest.first;
    count = min_size(count ? count : block_row_length(layout, size, rest.first), rest.count);
    return (struct extent){count, blocks_within(layout, size, rest.first + count) -
                                      block_at(layout, size, rest.first)};
}

static bool derive_scales(const struct quantizer *quantizer, const struct chunk *chunk,
                          float *scales, float *zero_points)
{
    return chunk->engine->kernels->derive[scale_rule(quantizer)](
        &chunk->ranges, code_limits(quantizer), scales, zero_points);
}

struct block_outcome quantize_blocks(const struct quantizer *quantizer, const struct plan *plan,
                                     struct grids grids, const struct engine *engine,
                                     struct span span, void *out)
{
    const struct kernels *kernels = engine->kernels;
    struct block_outcome outcome = {0};
    if (!span.count)
        return outcome;
    struct chunk chunk = {engine, joined_rows(plan->layout, plan->block_size),
                          .size = plan->block_size};
    bool has_rows = chunk.layout.inner == 1 && chunk.size % BLOCK_MULTIPLE == 0 &&
                    chunk.layout.slices >= SHORT_BLOCK_ROW;
    assert(block_row_start(chunk.layout, chunk.size, span.first) == span.first);
    _Alignas(64) float widened[BLOCK_CHUNK];
    size_t block = block_at(chunk.layout, chunk.size, span.first),
           bytes_before = plan_output_bytes(plan, span.first);
    struct extent extent = {SIZE_MAX, 0};
    while (span.count && !outcome.overflows && !engine_stopped(engine)) {
        /* In joined rows every chunk but the last has the same extent, so it is computed once. */
        if (chunk.layout.slices != SIZE_MAX || span.count < extent.values)
            extent = next_extent(chunk.layout, chunk.size, span);
        chunk.span = span_part(span, 0, extent.values);
        span = span_part(span, chunk.span.count, SIZE_MAX);
        if (chunk.span.count <= BLOCK_CHUNK)
            chunk.span = as_floats(kernels, chunk.span, widened);
        /* The ranges are needed only for a moment, so they borrow the room of their results. */
        float *scales = grids.scales + block, *zero_points = grids.zero_points + block;
        chunk.ranges = (struct ranges){extent.blocks, scales, zero_points};
        block += extent.blocks;
        char *codes = (char *)out + (plan_output_bytes(plan, chunk.span.first) - bytes_before);

        /* The quick way assumes finite values. If it meets another, the chunk is done again. */
        if (has_rows && chunk.span.count <= BLOCK_CHUNK) {
            ranges_of_rows(&chunk, quantizer->symmetric);
            if (derive_scales(quantizer, &chunk, scales, zero_points) &&
                !walk_tile(plan, kernels, chunk.span, codes))
                continue;
        }
        outcome.met_non_finite |= ranges_of_any_values(&chunk);
        outcome.overflows = !derive_scales(quantizer, &chunk, scales, zero_points);
        if (!outcome.overflows)
            plan_run(plan, engine, chunk.span, codes);
    }
    return outcome;
}
