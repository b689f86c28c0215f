#include "api/model/selection.h"

#include "api/base/stop.h"
#include "api/model/patterns.h"

bool serves_runtime(const struct model_plan *plan, enum runtime runtime)
{
    size_t asked = param_choice(plan->params, P_RUNTIME);
    if (asked == BOTH_RUNTIMES)
        return !plan->family->in[runtime].lacks_family;
    return asked == runtime;
}

bool is_weight_matrix(const struct step *step)
{
    return step->tensor->entry.rank == 2 && ends_with(step->tensor->entry.name, WEIGHT_SUFFIX);
}

bool is_layer_weight(const struct model_plan *plan, const struct step *step)
{
    struct bytes module = step_module(step);
    return step->tensor->entry.rank >= 2 && !step->tensor->shard->is_extra && is_in_layer(module) &&
           !tower_of(plan->family, module).size;
}

bool is_stacked_experts(const struct model_plan *plan, const struct step *step)
{
    return step->tensor->entry.rank == 3 && is_layer_weight(plan, step) &&
           up_to_part_with(step_module(step), common_facts.stacked_experts).size;
}

struct step *fused_member(const struct model_plan *plan, const struct step *step,
                          struct bytes member)
{
    char name[64];
    struct writer writer = WRITER_ON(name);
    write_bytes(&writer, member);
    return step_of(plan,
                   source_find(plan->source, parent_of(step_module(step)), name, WEIGHT_SUFFIX));
}

static void mark(struct step *step, enum param id)
{
    if (id == P_IGNORE)
        step->is_ignored = true;
    else
        step->is_targeted = true;
}

/* These two return whether the pattern matched anything. */
static bool mark_by_name(struct model_plan *plan, const struct pattern *pattern, enum param id)
{
    const struct source_tensor *tensor =
        source_find(plan->source, bytes_of(pattern->text), WEIGHT_SUFFIX, "");
    if (!tensor) /* stacked experts have no such suffix */
        tensor = source_find(plan->source, bytes_of(pattern->text), "", "");
    if (tensor)
        mark(step_of(plan, tensor), id);
    return tensor;
}

static bool mark_by_expression(struct model_plan *plan, const struct pattern *pattern,
                               enum param id)
{
    struct error *error = plan->account->error;
    bool has_matched = false;
    for (struct step *step = plan->steps.first; step < plan->steps.first + plan->steps.count;
         step++) {
        if (error->code || !check_not_stopped(plan->engine, error))
            break;
        const struct entry *entry = &step->tensor->entry;
        bool is_weight = entry->rank >= 2 || ends_with(entry->name, WEIGHT_SUFFIX);
        if (is_weight && pattern_matches(pattern, step_module(step), error)) {
            mark(step, id);
            has_matched = true;
        }
    }
    return has_matched;
}

/*
 * A loader matches an expression against its own names, not the file's. It can have the user's only
 * if that cannot then take in a converted layer, by a name that the file does not show.
 */
static bool suits_loaders(const struct model_plan *plan, const struct pattern *pattern)
{
    if (plan->family->renames || strncmp(pattern->text, "re:.*", strlen("re:.*")) != 0)
        return false;
    for (const struct fused_set *set = fused_sets; set->members; set++)
        if (pattern_matches(pattern, bytes_of(set->fused_name), plan->account->error))
            return false;
    return true;
}

static void apply_pattern(struct model_plan *plan, const struct pattern *pattern, enum param id,
                          struct writer *unmatched)
{
    bool is_expression = pattern->code;
    bool has_matched =
        is_expression ? mark_by_expression(plan, pattern, id) : mark_by_name(plan, pattern, id);
    bool names_head = pattern_matches(pattern, bytes_of("lm_head"), plan->account->error);
    if (id == P_TARGETS && names_head)
        plan->targets_head = true;
    if (id == P_IGNORE && has_matched && suits_loaders(plan, pattern))
        buffer_append(plan->account, &plan->ignore_expressions,
                      (struct bytes){pattern->text, strlen(pattern->text) + 1});
    /* A tied head is in no shard, yet every recipe ignores it. */
    if (unmatched && !has_matched && !(id == P_IGNORE && names_head))
        write_choice(unmatched, quoted(bytes_of(pattern->text)).text);
}

static bool apply_patterns(struct model_plan *plan, enum param id, struct writer *unmatched)
{
    struct error *error = plan->account->error;
    struct pattern_reader reader = patterns_of(plan->params, id);
    struct pattern pattern;
    while (!error->code && pattern_open_next(&reader, &pattern, error)) {
        apply_pattern(plan, &pattern, id, unmatched);
        pattern_close(&pattern);
    }
    return !error->code;
}

/* For a matrix that the user has not named. */
static const char *reason_by_family(const struct model_plan *plan, struct bytes module)
{
    const struct family *family = plan->family;
    if (tower_of(family, module).size)
        return "it is in a tower or a projector, beside the language model; targets can name it";
    if (!is_in_layer(module))
        return "it is outside the numbered layers, as embeddings and heads are";
    if (!is_linear_layer(family, module))
        return "its name is not that of a known linear layer; targets can name it";
    if (serves_runtime(plan, VLLM) && has_any_ending(module, family->in[VLLM].floats))
        return "vLLM takes it only as floats";
    if (source_find(plan->source, parent_of(module), "in_proj_weight", ""))
        return "torch.nn.MultiheadAttention reads its weight directly";
    return NULL;
}

static const char *reason_to_copy(const struct model_plan *plan, const struct step *step)
{
    const struct entry *entry = &step->tensor->entry;
    if (is_stacked_experts(plan, step))
        return "experts stored as one 3-D tensor are not converted";
    if (entry->rank != 2)
        return "it is not a matrix";
    if (!is_weight_matrix(step))
        return "its name does not end in .weight";
    if (step->tensor->shard->is_extra)
        return "its file is not in the model's index";
    if (step->is_ignored)
        return "ignore names it";
    if (entry->dtype < DTYPE_FLOAT32 || entry->dtype > DTYPE_BFLOAT16)
        return "it is not bfloat16, float16 or float32";
    if (entry->begin == entry->end)
        return "it is empty";
    return step->is_targeted ? NULL : reason_by_family(plan, step_module(step));
}

bool select_matrices(struct model_plan *plan, struct writer *unmatched)
{
    if (!apply_patterns(plan, P_IGNORE, unmatched) || !apply_patterns(plan, P_TARGETS, unmatched))
        return false;
    for (struct step *step = plan->steps.first; step < plan->steps.first + plan->steps.count;
         step++)
        step->reason = reason_to_copy(plan, step);
    return true;
}
