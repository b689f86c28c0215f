#include "api/model/gguf/estimates.h"

#include "api/base/stop.h"
#include "api/model/gguf/planning.h"
#include "api/model/importance.h"

/* Trying every type on one row of 96 costs less than converting a matrix to Q4_K. */
enum { ONE_ROW_IN = 96, FEWEST_ROWS = 4, MOST_ROWS = 32 };

/* Divergence grows faster than the error. At a relative error of 0.06, as in 2 bits, this adds a
 * quarter. */
#define LARGE_ERROR_PENALTY 4

/* The divergence if all matrices of a role had errors as large as their weights. These are about
 * what quantd measure finds in SmolLM2 and Granite. The figures go with the plain error: where one
 * column has nearly all the importance, the weighted error is a tiny share in every type. */
static const double sensitivity_of_role[ROLES] = {
    [ROLE_OTHER] = 3,  [ROLE_OUTPUT] = 8,    [ROLE_EMBEDDING] = 1.5,        [ROLE_VALUES] = 2.5,
    [ROLE_KEYS] = 1.2, [ROLE_QUERIES] = 0.8, [ROLE_ATTENTION_OUTPUT] = 1.7, [ROLE_UP] = 4,
    [ROLE_GATE] = 3,   [ROLE_DOWN] = 5,
};

struct sampler {
    const struct model_plan *plan;
    struct source_reader reader;
    struct buffer importance, blocks;
    size_t expert; /* whose importance is held, or NO_INDEX */
};

static bool try_row(struct sampler *sampler, const struct type_choices *choices, size_t row,
                    struct weight_loss losses[MOST_CHOICES])
{
    const struct model_plan *plan = sampler->plan;
    struct step step = *choices->step;
    float *importance = BUFFER_ITEMS(&sampler->importance, float);
    size_t expert = row / step.format.rows_per_expert;
    if (step.is_measured && expert != sampler->expert &&
        !read_importance(plan, &sampler->reader, &step, expert, 1, importance))
        return false;
    sampler->expert = expert;
    struct span values;
    if (!source_fetch_rows(plan->source, &sampler->reader, step.tensor, row, 1, &values))
        return false;
    for (size_t i = 0; i < choices->count; i++) {
        give_type(plan, &step, choices->of[i].type);
        step.format.importance = step.is_measured ? importance : NULL;
        step.format.feeds_back = false; /* it gains about alike in all types */
        char *out = sampler->blocks.data;
        struct weight_loss loss = {0};
        if (!encode_rows(&step.format, &(struct engine){.kernels = plan->engine->kernels},
                         (struct matrix_rows){values.data, 0, 1, .out = {out, out, out}}, &loss))
            return true; /* the conversion itself will name the cause */
        squares_add(&losses[i].plain, loss.plain);
        squares_add(&losses[i].weighted, step.is_measured ? loss.weighted : loss.plain);
    }
    return true;
}

/* NaN if the importance has none. */
static double measured_sensitivity(struct sampler *sampler, const struct step *step)
{
    const struct source *file = sampler->plan->importance;
    const struct source_tensor *tensor =
        file ? source_find(file, bytes_of(step->tensor->entry.name), ".", SENSITIVITY_TENSOR)
             : NULL;
    float value = NAN;
    if (!tensor)
        return NAN;
    if (tensor->entry.dtype == DTYPE_FLOAT32 && tensor_bytes(tensor) == sizeof value)
        source_fetch_floats(file, &sampler->reader, sampler->plan->engine->kernels, tensor, 0, 1,
                            &value);
    if (!(value >= 0 && value <= FLT_MAX))
        error_set(sampler->reader.account->error, MALFORMED_BODY, "importance",
                  "the importance %s is damaged; run quantd measure again",
                  tensor_name(tensor).text);
    return value;
}

static bool estimate(struct sampler *sampler, struct type_choices *choices)
{
    const struct step *step = choices->step;
    const struct gguf_model *model = BUFFER_ITEMS(&sampler->plan->details, struct gguf_model);
    struct account *account = sampler->reader.account;
    size_t rows = step->format.rows, row_bytes = step->format.columns * sizeof(float);
    size_t sampled = min_size(rows, min_size(max_size(rows / ONE_ROW_IN, FEWEST_ROWS), MOST_ROWS));
    if (!buffer_reserve(account, &sampler->importance, row_bytes) ||
        !buffer_reserve(account, &sampler->blocks, row_bytes))
        return false;
    struct weight_loss losses[MOST_CHOICES] = {0};
    /* The steps are uneven, so as not to meet the same row of each head. */
    for (size_t i = 0; i < sampled; i++)
        if (!try_row(sampler, choices,
                     (i * rows + i * i * 37 % (rows / sampled) * sampled) / sampled, losses))
            return false;
    double measured = measured_sensitivity(sampler, step);
    enum gguf_role role = gguf_role_of(model, step->tensor->entry.name);
    double typical = sensitivity_of_role[role] /
                     (is_in_layer(step_module(step)) ? (double)max_size(model->layers, 1) : 1);
    for (size_t i = 0; i < choices->count; i++) {
        struct squares sums = isnan(measured) ? losses[i].plain : losses[i].weighted;
        double relative = sums.signal > 0 ? sums.error / sums.signal : 0;
        double linear = isnan(measured) ? typical * relative
                                        : measured * sums.error * (double)rows / (double)sampled;
        choices->of[i].divergence = linear * (1 + LARGE_ERROR_PENALTY * relative);
    }
    return !account->error->code;
}

struct estimation {
    const struct model_plan *plan;
    struct type_choices *all;
    atomic_bool has_failed; /* the first matrix to set it gives the error */
};

static void estimate_on_thread(void *context, size_t number)
{
    struct estimation *job = context;
    struct error error = {0};
    struct account account = {.budget = job->plan->account->budget, .error = &error};
    struct sampler sampler = {job->plan, .reader = source_reader(&account), .expert = NO_INDEX};
    if (!job->has_failed && !estimate(&sampler, &job->all[number]) &&
        !atomic_exchange(&job->has_failed, true))
        *job->plan->account->error = error;
    source_reader_close(&sampler.reader);
    account_close(&account);
}

bool estimate_divergences(const struct model_plan *plan, struct type_choices *all, size_t count)
{
    struct estimation job = {plan, all, false};
    engine_run(plan->engine, count, estimate_on_thread, &job);
    return !job.has_failed && check_not_stopped(plan->engine, plan->account->error);
}
