#include "api/model/selection.h"

#include "api/base/stop.h"
#include "api/model/container.h"

/* What a pattern has met so far. */
struct marking {
    struct model_plan *plan;
    const struct pattern *pattern;
    bool has_matched, has_effect;
};

static bool can_be_converted(const struct step *step)
{
    return step->tensor->entry.rank >= 2 && has_floats(step->tensor) && tensor_bytes(step->tensor);
}

static void mark(struct marking *marking, struct step *step)
{
    enum param id = marking->pattern->id;
    step->is_ignored |= id == P_IGNORE;
    step->is_targeted |= id == P_TARGETS;
    if (id == P_OVERRIDE) {
        step->type = type_named(marking->plan->container, marking->pattern->value);
        step->is_overridden = true;
    }
    marking->has_matched = true;
    marking->has_effect |=
        id == P_OVERRIDE ? is_converted(step) : is_weight_matrix(step) && can_be_converted(step);
}

/* A stack's name marks each matrix that is cut from it. */
static void mark_by_name(struct marking *marking)
{
    const struct model_plan *plan = marking->plan;
    struct bytes name = bytes_of(marking->pattern->text);
    const struct source_tensor *tensor = source_find_module(plan->source, name);
    if (tensor) {
        mark(marking, step_of(plan, tensor));
        return;
    }
    const struct source_tensor *origin = source_find_module(before_renaming(plan->source), name);
    /* The steps lie in the order of their origins. Those with none are passed over. */
    size_t low = 0, high = origin ? plan->steps.count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2, next = middle;
        while (next < high && !origin_of(plan, &plan->steps.first[next]))
            next++;
        if (next < high && origin_of(plan, &plan->steps.first[next])->number < origin->number)
            low = next + 1;
        else
            high = middle;
    }
    while (origin && low < plan->steps.count && !origin_of(plan, &plan->steps.first[low]))
        low++;
    for (; origin && low < plan->steps.count && origin_of(plan, &plan->steps.first[low]) == origin;
         low++)
        mark(marking, &plan->steps.first[low]);
}

static bool expression_matches(const struct model_plan *plan, const struct pattern *pattern,
                               const struct step *step)
{
    const struct entry *entry = &step->tensor->entry;
    if (entry->rank < 2 && !ends_with(entry->name, WEIGHT_SUFFIX))
        return false;
    const struct source_tensor *origin = origin_of(plan, step);
    return pattern_matches(pattern, step_module(step), plan->account->error) ||
           (origin &&
            pattern_matches(pattern, module_of(origin->entry.name), plan->account->error));
}

static void mark_by_expression(struct marking *marking)
{
    const struct model_plan *plan = marking->plan;
    struct error *error = plan->account->error;
    FOR_EACH_STEP (step, plan->steps) {
        if (error->code || !check_not_stopped(plan->engine, error))
            break;
        if (expression_matches(plan, marking->pattern, step))
            mark(marking, step);
    }
}

static void apply_pattern(struct model_plan *plan, const struct pattern *pattern,
                          const struct selector *selector)
{
    enum param id = pattern->id;
    struct marking marking = {plan, .pattern = pattern};
    (pattern->code ? mark_by_expression : mark_by_name)(&marking);
    bool has_matched = marking.has_matched;
    /* A shard may well lack what a pattern names. A GGUF file is the whole model. */
    bool could_match = has_matched || plan->source->is_whole || is_gguf(plan->source);
    if (id != P_IGNORE && could_match && !marking.has_effect) {
        error_set(plan->account->error, INVALID_PARAMETER, param_specs[id].name,
                  "%s %s matches no matrix that %s converted; an expression must match from "
                  "the start of a module's name, as re:.*down_proj does",
                  param_specs[id].name, quoted(bytes_of(pattern->text)).text,
                  id == P_OVERRIDE ? "is" : "can be");
        return;
    }
    bool names_head = pattern_matches(pattern, bytes_of("lm_head"), plan->account->error);
    if (selector->note_pattern)
        selector->note_pattern(plan, pattern, has_matched);
    /* A tied head is in no shard, yet every recipe ignores it. */
    if (plan->unmatched && !has_matched && !(id == P_IGNORE && names_head))
        write_choice(plan->unmatched, quoted(bytes_of(pattern->text)).text);
}

static bool apply_patterns(struct model_plan *plan, enum param id, const struct selector *selector)
{
    struct error *error = plan->account->error;
    struct pattern_reader reader = patterns_of(plan->params, id);
    struct pattern pattern;
    while (!error->code && pattern_open_next(&reader, &pattern, error)) {
        apply_pattern(plan, &pattern, selector);
        pattern_close(&pattern);
    }
    return !error->code;
}

const char *common_reason_to_copy(const struct step *step)
{
    if (step->is_ignored)
        return "ignore names it";
    if (!has_floats(step->tensor))
        return "it is not bfloat16, float16 or float32";
    return tensor_bytes(step->tensor) ? NULL : "it is empty";
}

bool select_matrices(struct model_plan *plan, const struct selector *selector)
{
    size_t count = plan->source->tensor_count;
    plan->step_storage.size = 0;
    plan->steps = (struct steps){
        buffer_extend_zeroed(plan->account, &plan->step_storage, count * sizeof(struct step)),
        count};
    if (!plan->steps.first)
        return false;
    FOR_EACH_TENSOR (tensor, plan->source)
        *step_of(plan, tensor) = (struct step){tensor, .type = plan->type};
    if (!apply_patterns(plan, P_IGNORE, selector) || !apply_patterns(plan, P_TARGETS, selector))
        return false;
    FOR_EACH_STEP (step, plan->steps)
        step->reason = selector->reason_to_copy(plan, step);
    if (!apply_patterns(plan, P_OVERRIDE, selector))
        return false;
    FOR_EACH_STEP (step, plan->steps) {
        if (is_converted(step) && !step->type->codec) {
            step->reason = "override keeps it as floats";
            step->is_ignored = true;
        }
        if (!is_converted(step))
            step->type = NULL;
    }
    return true;
}
