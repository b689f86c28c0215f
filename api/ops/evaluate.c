/* Floats in; what quantization would lose out. */
#include <math.h>

#include "api/job.h"
#include "engine/loss.h"
#include "engine/range.h"
#include "engine/recall.h"

struct report {
    double max_abs_error, rmse, sqnr_db, recall;
    struct shape bins_shape, edges_shape;
    struct buffer histogram, scratch;
};

static bool check(struct job *job)
{
    job->intake.keeps = true;
    if (!quantizer_check(job, DTYPE_COUNT))
        return false;
    const struct mode *mode = job->quantizer.scheme.mode;
    return mode->invert || !param_get(&job->params, P_BINS) ||
           fail_on(job->error, INVALID_PARAMETER, "bins",
                   "mode %s has no error to put in bins; leave out bins, and judge it by metric",
                   mode->name);
}

static bool make_histogram(struct job *job, struct report *report, struct histogram *histogram)
{
    size_t bins = histogram->bins;
    double *numbers =
        buffer_extend(job->account, &report->histogram, (3 * bins + 1) * sizeof(double));
    if (!numbers)
        return false;
    *histogram =
        (struct histogram){bins, numbers, (uint64_t *)(numbers + bins + 1), numbers + 2 * bins + 1};
    float min = INFINITY, max = -INFINITY;
    struct grids range = {1, {&min}, {&max}};
    ranges_add(range, job->engine.kernels, WHOLE_TENSOR, intake_kept(job));
    /* With no finite value the bounds stay infinite, and the edges come out as null. */
    for (size_t edge = 0; edge < bins; edge++)
        histogram->edges[edge] =
            (double)edge * (((double)max - (double)min) / (double)bins) + (double)min;
    histogram->edges[bins] = max;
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
    result_add(result, "histogram", MEMBER_OPEN);
    result_add_tensor(result, "edges", DTYPE_FLOAT64, &report->edges_shape, histogram.edges);
    result_add_tensor(result, "counts", DTYPE_INT64, &report->bins_shape, histogram.counts);
    result_add_tensor(result, "rmse", DTYPE_FLOAT64, &report->bins_shape, histogram.squared_errors);
    result_add(result, NULL, MEMBER_CLOSE);
}

static bool report_loss(struct job *job, struct report *report)
{
    struct result *result = &job->result;
    bool has_inverse = job->quantizer.scheme.mode->invert;
    struct histogram histogram = {.bins = (size_t)param_number(&job->params, P_BINS)};
    struct loss loss = {0};
    if (has_inverse) {
        struct round_trip trip = {job->quantizer.plan, quantizer_invert(job)};
        if (!trip.backward || (histogram.bins && !make_histogram(job, report, &histogram)) ||
            !buffer_reserve(job->account, &report->scratch,
                            loss_scratch_bytes(job->intake.count, histogram.bins)))
            return false;
        loss = measure_loss(&trip, &job->engine, intake_kept(job), histogram, report->scratch.data);
    }
    report->max_abs_error = loss.finite ? loss.max_error : (double)NAN;
    report->rmse = sqrt(loss.squared_error / (double)loss.finite);
    report->sqnr_db = 10 * log10(loss.squared_signal / loss.squared_error);
    result_add(result, "count", MEMBER_INTEGER)->integer = (int64_t)job->intake.count;
    result_add(result, "clipped", has_inverse ? MEMBER_INTEGER : MEMBER_NULL)->integer =
        (int64_t)loss.clipped;
    result_add_tensor(result, "max_abs_error", DTYPE_FLOAT64, NULL, &report->max_abs_error);
    result_add_tensor(result, "rmse", DTYPE_FLOAT64, NULL, &report->rmse);
    result_add_tensor(result, "sqnr_db", DTYPE_FLOAT64, NULL, &report->sqnr_db);
    if (histogram.edges)
        report_histogram(result, report, histogram);
    return true;
}

static bool report_recall(struct job *job, struct report *report)
{
    const struct shape *shape = &job->intake.shape;
    if (shape->rank != 2 || shape->dims[0] <= NEIGHBOURS || !shape->dims[1])
        return fail_on(job->error, INVALID_PARAMETER, "metric",
                       "metric needs a matrix of 11 rows or more, but the input has shape %s",
                       shape_text(shape).text);
    struct matrix matrix = {intake_kept(job).data, shape->dims[0], shape->dims[1]};
    if (!buffer_reserve(job->account, &report->scratch, recall_scratch_bytes(matrix)))
        return false;
    report->recall =
        recall_at_10(&job->quantizer.plan, &job->engine, matrix,
                     (enum metric)param_choice(&job->params, P_METRIC), report->scratch.data);
    result_add_tensor(&job->result, "recall_at_10", DTYPE_FLOAT64, NULL, &report->recall);
    return true;
}

static bool finish(struct job *job)
{
    struct report *report =
        buffer_extend_zeroed(job->account, &job->operation_state, sizeof *report);
    if (!report || !quantizer_finish(job) || !report_loss(job, report) ||
        (param_get(&job->params, P_METRIC) && !report_recall(job, report)))
        return false;
    buffer_free(job->account, &report->scratch);
    report_name(job);
    return true;
}

const struct operation evaluate_operation = {
    .name = "evaluate",
    .params = QUANTIZE_PARAMS | BIT(P_BINS) | BIT(P_METRIC),
    .answers_json = true,
    .check = check,
    .start = quantizer_start,
    .span = quantizer_observe,
    .finish = finish,
};
