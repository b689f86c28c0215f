#include "api/model/planner.h"

#include "api/model/compressed_tensors_plan.h"
#include "api/model/gguf_plan.h"
#include "api/model/importance.h"
#include "api/params/patterns.h"

static bool read_scheme(struct model_plan *plan)
{
    struct error *error = plan->account->error;
    if (!param_get(plan->params, P_SCHEME))
        return fail_on(error, MISSING_PARAMETER, "scheme", "scheme is required: one of %s",
                       scheme_names(ALL_SCHEMES).text);
    struct bytes name = param_text(plan->params, P_SCHEME);
    plan->scheme = scheme_named(bytes_trim(name));
    if (!plan->scheme)
        return fail_on(error, INVALID_PARAMETER, "scheme", "scheme is %s; it must be one of %s",
                       quoted(name).text, scheme_names(ALL_SCHEMES).text);
    return true;
}

static bool takes_group_size(const struct model_plan *plan, const struct scheme *scheme)
{
    return block_columns_of(plan, scheme) == plan->group_size;
}

static bool an_override_takes_group_size(const struct model_plan *plan)
{
    struct pattern_reader reader = patterns_of(plan->params, P_OVERRIDE);
    struct pattern pattern;
    bool takes_it = false;
    while (pattern_open_next(&reader, &pattern, plan->account->error)) {
        takes_it |= takes_group_size(plan, scheme_named(pattern.value));
        pattern_close(&pattern);
    }
    return takes_it;
}

static bool read_group_size(struct model_plan *plan)
{
    struct error *error = plan->account->error;
    size_t size = plan->group_size = param_choice(plan->params, P_GROUP_SIZE);
    if (size & (size - 1))
        return fail_on(error, INVALID_PARAMETER, "group_size",
                       "group_size is %zu; it must be 32, 64 or 128", size);
    if (param_get(plan->params, P_GROUP_SIZE) && !takes_group_size(plan, plan->scheme) &&
        !an_override_takes_group_size(plan))
        return fail_on(error, INVALID_PARAMETER, "group_size",
                       "scheme %s has no choice of group_size; leave it out", plan->scheme->name);
    return true;
}

static bool check_overrides_have_schemes(const struct model_plan *plan)
{
    struct error *error = plan->account->error;
    struct pattern_reader reader = patterns_of(plan->params, P_OVERRIDE);
    for (struct pattern pattern; pattern_open_next(&reader, &pattern, error);
         pattern_close(&pattern))
        if (!scheme_named(pattern.value))
            error_set(error, INVALID_PARAMETER, "override",
                      "override ends in %s; it must be a pattern, then = and one of %s",
                      quoted(pattern.value).text, scheme_names(ALL_SCHEMES).text);
    return !error->code;
}

bool read_model_options(struct model_plan *plan)
{
    static const enum param patterns[] = {P_IGNORE, P_TARGETS, P_OVERRIDE};
    if (!read_scheme(plan))
        return false;
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (!check_patterns(plan->params, patterns[i]))
            return false;
    return check_overrides_have_schemes(plan) && read_group_size(plan);
}

static bool choose_container(struct model_plan *plan, const struct source *source)
{
    if (!is_gguf(source) && !plan->prefers_gguf)
        return true;
    if (only_widens(plan->scheme))
        plan->scheme = &schemes[GGUF_BF16];
    if (!is_for_gguf(plan->scheme))
        return fail_on(plan->account->error, INVALID_PARAMETER, "scheme",
                       "scheme %s %s; for GGUF, use one of %s", plan->scheme->name,
                       is_gguf(source) ? "needs a Hugging Face model in safetensors"
                                       : "writes a folder, but the new name ends in .gguf",
                       scheme_names(GGUF_SCHEMES).text);
    return true;
}

/* A parameter that would have no effect is refused. */
static bool check_parameters_apply(const struct model_plan *plan)
{
    param_set unused = 0;
    if (only_widens(plan->scheme))
        unused = BIT(P_IGNORE) | BIT(P_TARGETS) | BIT(P_OVERRIDE) | BIT(P_WEIGHT_METHOD);
    if (is_for_gguf(plan->scheme))
        unused = BIT(P_TARGETS) | BIT(P_WEIGHT_METHOD) | BIT(P_RUNTIME) | BIT(P_GROUP_SIZE);
    if (is_gguf(plan->source))
        unused |= BIT(P_MODEL_TYPE);
    if (plan->importance && only_widens(plan->scheme))
        return fail(plan->account->error, INVALID_PARAMETER,
                    "scheme BF16 only widens, and has no search to guide; leave out --importance");
    for (enum param id = 0; id < PARAMS; id++)
        if (unused & BIT(id) && param_get(plan->params, id))
            return fail_on(plan->account->error, INVALID_PARAMETER, param_specs[id].name,
                           "scheme %s %s; leave out %s", plan->scheme->name,
                           only_widens(plan->scheme) ? "only widens, and does so to every weight"
                                                     : "writes GGUF by llama.cpp's rules",
                           param_specs[id].name);
    return true;
}

static bool check_overrides_suit(struct model_plan *plan)
{
    plan->writes_only_floats = plan->scheme == &schemes[GGUF_BF16];
    struct error *error = plan->account->error;
    unsigned suitable =
        is_for_gguf(plan->scheme) ? GGUF_SCHEMES : FOLDER_SCHEMES | scheme_bit(&schemes[BF16]);
    struct pattern_reader reader = patterns_of(plan->params, P_OVERRIDE);
    struct pattern pattern;
    while (pattern_open_next(&reader, &pattern, error)) {
        if (!(scheme_bit(scheme_named(pattern.value)) & suitable))
            error_set(error, INVALID_PARAMETER, "override",
                      "override %s has %s, which cannot be mixed with %s; use one of %s",
                      quoted(bytes_of(pattern.text)).text, scheme_named(pattern.value)->name,
                      plan->scheme->name, scheme_names(suitable).text);
        plan->writes_only_floats &= only_widens(scheme_named(pattern.value)) ||
                                    scheme_named(pattern.value) == &schemes[F16];
        pattern_close(&pattern);
    }
    return !error->code;
}

bool make_plan(struct model_plan *plan, const struct source *source, struct writer *unmatched)
{
    plan->source = source;
    if (!choose_container(plan, source) || !check_parameters_apply(plan) ||
        !check_overrides_suit(plan))
        return false;
    bool has_steps = is_for_gguf(plan->scheme) ? plan_gguf(plan, source, unmatched)
                                               : plan_compressed_tensors(plan, source, unmatched);
    if (!has_steps)
        return false;
    if (plan->importance)
        return assign_importance(plan);
    return true;
}
