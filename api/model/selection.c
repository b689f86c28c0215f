#include "api/model/selection.h"
#include "api/params/patterns.h"

#include "api/base/stop.h"
#include "api/formats/gguf_keys.h"
#include "api/model/families/gguf_rules.h"

bool serves_runtime(const struct model_plan *plan, enum runtime runtime)
{
    size_t asked = param_choice(plan->params, P_RUNTIME);
    if (asked == BOTH_RUNTIMES)
        return !plan->family->in[runtime].lacks_family;
    return asked == runtime;
}

bool is_weight_matrix(const struct step *step)
{
    return step->tensor->entry.rank == 2 && is_weight_name(bytes_of(step->tensor->entry.name));
}

bool is_layer_weight(const struct model_plan *plan, const struct step *step)
{
    struct bytes module = step_module(step);
    return step->tensor->entry.rank >= 2 && !step->tensor->shard->is_extra && is_in_layer(module) &&
           !tower_of(plan->family, module).size;
}

bool is_stacked_experts(const struct model_plan *plan, const struct step *step)
{
    return step->tensor->entry.rank == 3 && tensor_bytes(step->tensor) &&
           is_layer_weight(plan, step) &&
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
        step->scheme = scheme_named(marking->pattern->value);
        step->is_overridden = true;
    }
    marking->has_matched = true;
    marking->has_effect |=
        id == P_OVERRIDE ? is_converted(step) : is_weight_matrix(step) && can_be_converted(step);
}

/* A stack has no .weight after its module's name. */
static const struct source_tensor *find_module(const struct source *source, const char *name)
{
    const struct source_tensor *tensor = source_find(source, bytes_of(name), WEIGHT_SUFFIX, "");
    return tensor ? tensor : source_find(source, bytes_of(name), "", "");
}

/* A stack's name marks each matrix that is cut from it. */
static void mark_by_name(struct marking *marking)
{
    const struct model_plan *plan = marking->plan;
    const struct source_tensor *tensor = find_module(plan->source, marking->pattern->text);
    if (tensor) {
        mark(marking, step_of(plan, tensor));
        return;
    }
    const struct source_tensor *origin =
        plan->arranged.inner ? find_module(plan->arranged.inner, marking->pattern->text) : NULL;
    for (size_t i = origin ? first_made_from(&plan->arranged, origin) : NO_INDEX;
         i < plan->steps.count && origin_of(plan, &plan->steps.first[i]) == origin; i++)
        mark(marking, &plan->steps.first[i]);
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
    for (struct step *step = plan->steps.first; step < plan->steps.first + plan->steps.count;
         step++) {
        if (error->code || !check_not_stopped(plan->engine, error))
            break;
        if (expression_matches(plan, marking->pattern, step))
            mark(marking, step);
    }
}

/*
 * A loader matches an expression against its own names, not the file's. It can have the user's only
 * if that cannot then take in a converted layer, by a name that the file does not show.
 */
static bool suits_loaders(const struct model_plan *plan, const struct pattern *pattern)
{
    if (plan->family->renames || plan->arranged.inner ||
        strncmp(pattern->text, "re:.*", strlen("re:.*")) != 0)
        return false;
    for (const struct fused_set *set = fused_sets; set->members; set++)
        if (pattern_matches(pattern, bytes_of(set->fused_name), plan->account->error))
            return false;
    return true;
}

static void apply_pattern(struct model_plan *plan, const struct pattern *pattern,
                          struct writer *unmatched)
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
        apply_pattern(plan, &pattern, unmatched);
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

static const char *reason_in_gguf(struct bytes architecture, const struct step *step)
{
    const char *name = step->tensor->entry.name;
    if (tensor_rows(step->tensor) < 2)
        return "it is not a matrix";
    if (!ends_with(name, "weight"))
        return "its name does not end in weight";
    if (gguf_is_beside_text(architecture, name))
        return "it is in a tower or a projector, which must stay as floats";
    if (step->tensor->entry.dtype == DTYPE_COUNT)
        return "it is quantized already";
    if (gguf_leaves(architecture, name))
        return "llama.cpp keeps it as it is";
    if (step->is_ignored)
        return "ignore names it";
    if (!has_floats(step->tensor))
        return "it is not bfloat16, float16 or float32";
    return tensor_bytes(step->tensor) ? NULL : "it is empty";
}

static const char *reason_to_copy(const struct model_plan *plan, const struct step *step)
{
    const struct entry *entry = &step->tensor->entry;
    if (only_widens(plan->scheme))
        return step->tensor->is_widened ? "BF16 only widens it" : "it is not quantized";
    if (is_stacked_experts(plan, step))
        return "its experts are ignored";
    if (entry->rank != 2)
        return "it is not a matrix";
    if (!is_weight_matrix(step))
        return "its name does not end in .weight";
    if (step->tensor->shard->is_extra)
        return "its file is not in the model's index";
    if (step->is_ignored)
        return "ignore names it";
    if (!has_floats(step->tensor))
        return "it is not bfloat16, float16 or float32";
    if (entry->begin == entry->end)
        return "it is empty";
    return step->is_targeted ? NULL : reason_by_family(plan, step_module(step));
}

bool select_matrices(struct model_plan *plan, struct writer *unmatched)
{
    struct step *first = plan->steps.first, *end = first + plan->steps.count;
    struct bytes architecture =
        gguf_text(gguf_find(plan->source->facts.gguf_keys, bytes_of("general."), "architecture"));
    plan->ignore_expressions.size = 0;
    if (!apply_patterns(plan, P_IGNORE, unmatched) || !apply_patterns(plan, P_TARGETS, unmatched))
        return false;
    for (struct step *step = first; step < end; step++) {
        step->reason = is_for_gguf(plan->scheme) ? reason_in_gguf(architecture, step)
                                                 : reason_to_copy(plan, step);
        step->scheme = plan->scheme;
    }
    if (!apply_patterns(plan, P_OVERRIDE, unmatched))
        return false;
    for (struct step *step = first; step < end; step++) {
        if (is_for_gguf(plan->scheme) && only_widens(step->scheme))
            step->scheme = &schemes[GGUF_BF16];
        if (is_converted(step) && only_widens(step->scheme)) {
            step->reason = "override keeps it as floats";
            step->is_ignored = true;
        }
        if (!is_converted(step))
            step->scheme = NULL;
    }
    return true;
}

bool list_steps(struct model_plan *plan)
{
    size_t count = plan->source->tensor_count;
    plan->step_storage.size = 0;
    struct step *steps =
        buffer_extend_zeroed(plan->account, &plan->step_storage, count * sizeof *steps);
    if (!steps)
        return false;
    plan->steps = (struct steps){steps, count};
    for (size_t i = 0; i < count; i++)
        step_by_name(plan, i)->tensor = source_tensors(plan->source)[i];
    return true;
}
