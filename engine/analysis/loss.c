#include "engine/analysis/loss.h"

#include <math.h>
#include <string.h>

#include "engine/values.h"
#include "engine/walk.h"

enum { TILE = 1 << 18 };

/* One tile's sums. The tiles are added in order, whichever thread summed them. */
struct tile_sums {
    struct loss loss;
    struct bin {
        uint64_t count;
        double squared_error;
    } bins[];
};

struct measurement {
    const struct round_trip *trip; /* null where `restored` has the values that came back */
    const float *restored;
    const struct kernels *kernels;
    struct span span;
    struct histogram histogram;
    char *scratch;
};

struct round_trip round_trip_of(const struct quantizer *quantizer, struct plan forward,
                                const float *table, size_t columns)
{
    forward.packs = false;
    return (struct round_trip){
        forward, plan_for_floats(FORM_LINEAR, quantizer, forward.layout, table, columns),
        plan_for_floats(FORM_CLAMP, quantizer, forward.layout, table, columns)};
}

void restore(const struct round_trip *trip, const struct engine *engine, struct span chunk,
             float *restored)
{
    assert(chunk.count <= LONG_CHUNK);
    int32_t codes[LONG_CHUNK];
    plan_run(&trip->forward, engine, chunk, codes);
    plan_run(&trip->backward, engine,
             (struct span){unpacked_type(trip->forward.type), codes, chunk.first, chunk.count},
             restored);
}

/* The kernel's set-up costs more than a few values do. This adds them in the kernel's own order. */
static void add_few_errors(const float *values, const float *restored, size_t count, double *sum)
{
    for (size_t lane = 0; lane < min_size(count, PARTIAL_SUMS); lane++) {
        double partial = 0;
        for (size_t i = lane; i < count; i += PARTIAL_SUMS) {
            double error = (double)values[i] - (double)restored[i];
            partial += isfinite(values[i]) ? error * error : 0;
        }
        *sum += partial;
    }
}

void add_squared_errors(const struct round_trip *trip, const struct engine *engine,
                        const float *values, double *sums)
{
    struct engine one_thread = {.kernels = engine->kernels};
    size_t length = trip->forward.layout.inner;
    if (!length)
        return;
    struct span all = {DTYPE_FLOAT32, values, 0, trip->forward.layout.slices * length};
    float restored[LONG_CHUNK];
    /* A chunk is whole slices or part of one, so no slice's sum depends on its neighbours. */
    for (size_t done = 0; done < all.count && !engine_stopped(engine);) {
        size_t run = min_size(length - done % length, LONG_CHUNK);
        struct span chunk =
            span_part(all, done, length < LONG_CHUNK ? LONG_CHUNK / length * length : run);
        restore(trip, &one_thread, chunk, restored);
        double *sum = &sums[done / length];
        for (const float *back = restored; back < restored + chunk.count; back += run) {
            struct loss loss = {.squared_error = *sum};
            if (run < SHORT_RUN)
                add_few_errors(values + done, back, run, &loss.squared_error);
            else
                one_thread.kernels->loss(values + done, back, back, run, &loss);
            *sum++ = loss.squared_error;
            done += run;
        }
    }
}

/* A scatter, which no vector instruction does better. */
static void add_to_bins(struct histogram histogram, const float *values, const float *restored,
                        size_t count, struct bin *bins)
{
    const double *edges = histogram.edges;
    size_t last = histogram.bins - 1;
    double width = edges[histogram.bins] - edges[0];
    double per_unit = width > 0 ? (double)histogram.bins / width : 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            continue;
        double x = values[i], error = x - (double)restored[i];
        size_t bin = min_size((size_t)((x - edges[0]) * per_unit), last);
        /* The product may round across an edge; the edges that we report decide. */
        bin -= x < edges[bin];
        bin += bin < last && x >= edges[bin + 1] && width > 0;
        bins[bin].count++;
        bins[bin].squared_error += error * error;
    }
}

static size_t tile_sums_bytes(size_t bins)
{
    return sizeof(struct tile_sums) + bins * sizeof(struct bin);
}

static struct tile_sums *sums_of(const struct measurement *m, size_t tile)
{
    return (struct tile_sums *)(m->scratch + tile * tile_sums_bytes(m->histogram.bins));
}

static void measure_tile(void *context, size_t tile)
{
    const struct measurement *m = context;
    struct engine one_thread = {.kernels = m->kernels};
    struct span span = span_part(m->span, tile * TILE, TILE);
    struct tile_sums *sums = sums_of(m, tile);
    float restored[LONG_CHUNK], clamped[LONG_CHUNK];
    for (size_t done = 0; done < span.count; done += LONG_CHUNK) {
        struct span chunk = span_part(span, done, LONG_CHUNK);
        if (m->trip) {
            restore(m->trip, &one_thread, chunk, restored);
            plan_run(&m->trip->clamp, &one_thread, chunk, clamped);
        }
        const float *back = m->trip ? restored : m->restored + chunk.first;
        m->kernels->loss(chunk.data, back, m->trip ? clamped : chunk.data, chunk.count,
                         &sums->loss);
        if (m->histogram.bins)
            add_to_bins(m->histogram, chunk.data, back, chunk.count, sums->bins);
    }
}

size_t loss_scratch_bytes(size_t count, size_t bins)
{
    return divide_up(count, TILE) * tile_sums_bytes(bins);
}

static struct loss measure(struct measurement m, const struct engine *engine)
{
    struct histogram histogram = m.histogram;
    size_t tiles = divide_up(m.span.count, TILE);
    memset(m.scratch, 0, loss_scratch_bytes(m.span.count, histogram.bins));
    engine_run(engine, tiles, measure_tile, &m);

    struct loss total = {0};
    for (size_t tile = 0; tile < tiles; tile++)
        loss_add(&total, sums_of(&m, tile)->loss);
    for (size_t bin = 0; bin < histogram.bins; bin++) {
        histogram.counts[bin] = 0;
        histogram.squared_errors[bin] = 0;
        for (size_t tile = 0; tile < tiles; tile++) {
            histogram.counts[bin] += sums_of(&m, tile)->bins[bin].count;
            histogram.squared_errors[bin] += sums_of(&m, tile)->bins[bin].squared_error;
        }
    }
    return total;
}

struct loss measure_loss(const struct round_trip *trip, const struct engine *engine,
                         struct span span, struct histogram histogram, void *scratch)
{
    return measure((struct measurement){trip, NULL, engine->kernels, span, histogram, scratch},
                   engine);
}

struct loss measure_errors(const float *restored, const struct engine *engine, struct span span,
                           struct histogram histogram, void *scratch)
{
    return measure((struct measurement){NULL, restored, engine->kernels, span, histogram, scratch},
                   engine);
}

void restore_in_place(const struct round_trip *trip, const struct engine *engine, float *values,
                      size_t count)
{
    struct span all = {DTYPE_FLOAT32, values, 0, count};
    for (size_t done = 0; done < count && !engine_stopped(engine); done += LONG_CHUNK)
        restore(trip, engine, span_part(all, done, LONG_CHUNK), values + done);
}

void set_edges(struct histogram histogram, struct span span)
{
    const float *values = span.data;
    float min = INFINITY, max = -INFINITY;
    for (size_t i = 0; i < span.count; i++) {
        min = isfinite(values[i]) && values[i] < min ? values[i] : min;
        max = isfinite(values[i]) && values[i] > max ? values[i] : max;
    }
    double width = ((double)max - (double)min) / (double)histogram.bins;
    for (size_t edge = 0; edge < histogram.bins; edge++)
        histogram.edges[edge] = (double)edge * width + (double)min;
    histogram.edges[histogram.bins] = (double)max + 0.0; /* adding 0 turns -0 into 0 */
}

size_t count_clipped(const struct plan *plan, const struct engine *engine, struct span span)
{
    size_t clipped = 0;
    for (size_t done = 0; done < span.count && !engine_stopped(engine); done += STOP_INTERVAL)
        clipped += count_outside(plan, engine->kernels, span_part(span, done, STOP_INTERVAL));
    return clipped;
}

void add_span_squares(struct square_sums *sums, const struct engine *engine, struct span span)
{
    _Alignas(64) float widened[LONG_CHUNK];
    for (size_t done = 0; done < span.count && !engine_stopped(engine); done += LONG_CHUNK) {
        struct span floats = as_floats(engine->kernels, span_part(span, done, LONG_CHUNK), widened);
        engine->kernels->add_squares(floats.data, floats.count, sums);
    }
}

double sum_of_squares(const struct square_sums *sums)
{
    double sum = 0;
    for (size_t i = 0; i < PARTIAL_SUMS; i++)
        sum += sums->squares[i];
    return sum;
}
