/* Floats in; what quantization would lose out. */
#include <math.h>

#include "api/ops/many.h"
#include "api/ops/tensor_task.h"
#include "engine/analysis/loss.h"
#include "engine/analysis/recall.h"

struct report {
    struct tensor_task base;
    struct recall recall;
    struct round_trip trip;
    struct shape bins_shape, edges_shape;
    struct buffer bins, scratch, offset;
};

static bool check(struct tensor_task *self)
{
    self->intake.needs.keeps_values = true;
    if (!conversion_check(&self->conversion, DTYPE_COUNT))
        return false;
    if (param_get(self->task->params, P_CANDIDATES) && !param_get(self->task->params, P_METRIC))
        return fail_on(self->task->account->error, MISSING_PARAMETER, "metric",
                       "candidates needs a metric to rescore by: dot, cosine or l2");
    const struct mode *mode = self->conversion.quantizer.mode;
    const struct params *params = self->task->params;
    bool is_centered = param_get(params, P_OFFSET) || param_flag(params, P_CENTER);
    if (is_centered && mode->fit && param_get(params, P_METRIC) &&
        param_choice(params, P_METRIC) == METRIC_DOT)
        return fail_on(self->task->account->error, INVALID_PARAMETER, "metric",
                       "centred codes keep L2 distances but not dot products, so a store must rank "
                       "them by L2; use metric=l2, or metric=cosine for vectors of length 1");
    self->intake.summary.sums_squares = counts_non_finite(self);
    self->intake.keeps_sent = mode->invert && (is_centered || param_get(params, P_ROTATION_SEED));
    if (!mode->invert && param_get(self->task->params, P_BINS))
        return fail_on(
            self->task->account->error, INVALID_PARAMETER, "bins",
            "mode %s has no error to put in bins; leave out bins, and judge it by metric",
            mode->name);
    return true;
}

static bool make_histogram(struct tensor_task *self, struct report *report,
                           struct histogram *histogram)
{
    size_t bins = histogram->bins;
    double *numbers =
        buffer_extend(self->task->account, &report->bins, (3 * bins + 1) * sizeof(double));
    if (!numbers)
        return false;
    *histogram =
        (struct histogram){bins, numbers, (uint64_t *)(numbers + bins + 1), numbers + 2 * bins + 1};
    set_edges(*histogram, intake_sent(&self->intake));
    return true;
}

static void report_histogram(struct result *result, struct report *report,
                             struct histogram histogram)
{
    for (size_t bin = 0; bin < histogram.bins; bin++)
        histogram.squared_errors[bin] =
            sqrt(histogram.squared_errors[bin] / (double)histogram.counts[bin]);
    report->bins_shape = (struct shape){1, {histogram.bins}};
    report->edges_shape = (struct shape){1, {histogram.bins + 1}};
    result_add_mark(result, "histogram", MEMBER_OPEN);
    result_add_tensor(result, "edges", DTYPE_FLOAT64, &report->edges_shape, histogram.edges);
    result_add_tensor(result, "counts", DTYPE_INT64, &report->bins_shape, histogram.counts);
    result_add_tensor(result, "rmse", DTYPE_FLOAT64, &report->bins_shape, histogram.squared_errors);
    result_add_mark(result, NULL, MEMBER_CLOSE);
}

/* The size of the codes and the grids, as a binary reply of quantize would hold them. */
static size_t stored_bytes(const struct tensor_task *self)
{
    const struct quantizer *quantizer = &self->conversion.quantizer;
    size_t grid_bytes = 2 * sizeof(float); /* a range */
    if (quantizer->mode->has_scale) {
        size_t scale_bytes = quantizer->mode->has_e8m0_scale ? 1 : sizeof(float);
        size_t zero_point_bytes = is_minifloat(quantizer->type) ? 0 : width_of(quantizer->type);
        grid_bytes = scale_bytes + zero_point_bytes;
    }
    return plan_output_bytes(&self->conversion.plan, self->intake.tensor.count) +
           self->conversion.grids.count * grid_bytes;
}

/* Turns the kept rows, which were centred or rotated, into what dequantize would give. */
static const float *restore_moved_rows(struct tensor_task *self, const struct round_trip *trip)
{
    const struct engine *engine = self->task->engine;
    float *values = BUFFER_ITEMS(&self->intake.kept, float);
    struct span rows = intake_kept(&self->intake);
    restore_in_place(trip, engine, values, rows.count);
    if (self->intake.needs.rotates)
        unrotate_rows(&self->intake.rotator.rotation, engine, values, rows.count);
    if (self->intake.needs.centers)
        add_row(param_row(self->task->params, P_OFFSET), engine, rows, values);
    return values;
}

/* It may overwrite the kept values. */
static bool find_loss(struct tensor_task *self, struct report *report, struct histogram *histogram,
                      struct loss *loss)
{
    const struct engine *engine = self->task->engine;
    if (histogram->bins && !make_histogram(self, report, histogram))
        return false;
    size_t scratch_bytes = loss_scratch_bytes(self->intake.tensor.count, histogram->bins);
    if (!buffer_reserve(self->task->account, &report->scratch, scratch_bytes))
        return false;
    struct span kept = intake_kept(&self->intake);
    void *scratch = report->scratch.data;
    if (!self->intake.keeps_sent) {
        *loss = measure_loss(&report->trip, engine, kept, *histogram, scratch);
        return true;
    }
    size_t clipped =
        measure_loss(&report->trip, engine, kept, (struct histogram){0}, scratch).clipped;
    *loss = measure_errors(restore_moved_rows(self, &report->trip), engine,
                           intake_sent(&self->intake), *histogram, scratch);
    loss->clipped = clipped;
    return true;
}

static bool report_loss(struct tensor_task *self, struct report *report)
{
    struct result *result = &self->task->result;
    const struct square_sums *sums = &self->intake.summary.squares;
    struct figures *figures = &self->task->figures;
    *figures =
        (struct figures){self->intake.tensor.count, stored_bytes(self), sums->count - sums->finite,
                         .has_loss = self->conversion.quantizer.mode->invert,
                         .counts_non_finite = counts_non_finite(self)};
    struct histogram histogram = {.bins = (size_t)param_number(self->task->params, P_BINS)};
    if (figures->has_loss && !find_loss(self, report, &histogram, &figures->loss))
        return false;
    report_figures(result, figures);
    if (histogram.edges)
        report_histogram(result, report, histogram);
    return true;
}

/* The rows were rotated after they were centred, so this offset leads back to the whole rows. */
static bool rotate_offset(struct tensor_task *self, struct buffer *offset)
{
    if (!buffer_append(self->task->account, offset, param_text(self->task->params, P_OFFSET)))
        return false;
    if (self->intake.needs.rotates)
        rotate_rows(&self->intake.rotator.rotation, self->task->engine, BUFFER_ITEMS(offset, float),
                    BUFFER_COUNT(offset, float));
    return true;
}

static bool find_recall(struct tensor_task *self, struct report *report)
{
    const struct shape *shape = &self->intake.tensor.shape;
    if (shape->rank != 2 || shape->dims[0] <= NEIGHBOURS || !shape->dims[1])
        return fail_on(self->task->account->error, INVALID_PARAMETER, "metric",
                       "metric needs a matrix of 11 rows or more, but the input has shape %s",
                       shape_text(shape).text);
    size_t candidates = param_choice(self->task->params, P_CANDIDATES);
    if (self->intake.needs.centers && !rotate_offset(self, &report->offset))
        return false;
    struct matrix matrix = {intake_kept(&self->intake).data, shape->dims[0], shape->dims[1],
                            BUFFER_ITEMS(&report->offset, float)};
    if (!buffer_reserve(self->task->account, &report->scratch,
                        recall_scratch_bytes(matrix, candidates)))
        return false;
    report->recall = recall_at_10(&report->trip, self->task->engine, matrix,
                                  (enum metric)param_choice(self->task->params, P_METRIC),
                                  candidates, report->scratch.data);
    return true;
}

static bool finish(struct tensor_task *self)
{
    struct report *report = (struct report *)self;
    const struct params *params = self->task->params;
    struct result *result = &self->task->result;
    if (!conversion_finish(&self->conversion, &self->intake.tensor))
        return false;
    report->trip.forward = self->conversion.plan;
    if (self->conversion.quantizer.mode->invert &&
        !conversion_round_trip(&self->conversion, &report->trip))
        return false;
    if (param_get(params, P_METRIC) && !find_recall(self, report))
        return false;
    if (!report_loss(self, report))
        return false;
    if (param_get(params, P_METRIC))
        result_add_tensor(result, "recall_at_10", DTYPE_FLOAT64, NULL, &report->recall.plain);
    if (param_get(params, P_CANDIDATES))
        result_add_tensor(result, "rescored_recall_at_10", DTYPE_FLOAT64, NULL,
                          &report->recall.rescored);
    buffer_free(self->task->account, &report->scratch);
    report_name(self);
    return true;
}

const struct operation evaluate_operation = {
    .name = "evaluate",
    .params = QUANTIZE_PARAMS | BIT(P_TENSORS) | BIT(P_BINS) | BIT(P_METRIC) | BIT(P_CANDIDATES) |
              BIT(P_CENTER),
    .answers_json = true,
    .open = one_or_many_open,
    .hooks = &(const struct tensor_hooks){sizeof(struct report), check, start_conversion,
                                          convert_or_observe, finish},
};
