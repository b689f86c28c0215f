#include "api/model/compressed_tensors/loadable.h"

#include <stdlib.h>

#include "api/base/json_tree.h"
#include "api/model/compressed_tensors/runtimes.h"
#include "api/model/compressed_tensors/types.h"

static bool check_not_quantized(const struct model_plan *plan, const struct step *step)
{
    const struct entry *entry = &step->tensor->entry;
    bool holds_codes = entry->dtype < DTYPE_FLOAT32 && is_weight_matrix(step) &&
                       is_linear_layer(plan->family, step_module(step));
    if (!holds_codes && !has_any_ending(bytes_of(entry->name), common_facts.quantized_marks))
        return true;
    error_set(plan->account->error, MALFORMED_BODY, NULL,
              "tensor %s shows that the weights are quantized already, in a way that quantd cannot "
              "widen; start from the model in floats%s",
              tensor_name(step->tensor).text,
              plan->source->is_whole ? "" : ", or if its weight is in another shard,");
    return !plan->source->is_whole && advise_command(plan->account->error);
}

/* Loaders find no layer's weight under a training library's name. */
static bool check_not_in_training(const struct model_plan *plan, const struct step *step)
{
    const char *advice = advice_for_training_name(step_module(step));
    if (advice && is_layer_weight(plan, step) && !step->is_ignored && !step->is_targeted)
        return fail(plan->account->error, MALFORMED_BODY, "tensor %s %s",
                    tensor_name(step->tensor).text, advice);
    return true;
}

static bool check_not_stacked(const struct model_plan *plan, const struct step *step)
{
    if (is_stacked_experts(plan, step) && !step->is_ignored)
        return fail(plan->account->error, MALFORMED_BODY,
                    "tensor %s holds a layer's experts in three dimensions, in a way that is not "
                    "known for %s; name a family that has it with %s, or leave all experts as "
                    "floats, and so most of the model, with %s",
                    tensor_name(step->tensor).text, plan->family->name,
                    setting(plan, P_MODEL_TYPE, "NAME").text,
                    setting(plan, P_IGNORE, "re:.*(experts|moe)\\..*").text);
    return true;
}

static bool fits_family(const struct model_plan *plan, const struct step *step)
{
    struct bytes module = step_module(step);
    if (tower_of(plan->family, module).size)
        return plan->family->is_multimodal;
    if (experts_of(module).size)
        return false;
    if (!is_in_layer(module))
        return up_to_part_with(module, common_facts.head_words).size;
    return is_weight_matrix(step) && is_linear_layer(plan->family, module);
}

/* Of a model that we do not know, the user must account for each matrix that is not plain. */
static bool check_is_known(const struct model_plan *plan, const struct step *step)
{
    if (!plan->family->refuses_unknown_tensors || step->tensor->shard->is_extra ||
        step->is_ignored || step->is_targeted)
        return true;
    size_t rank = step->tensor->entry.rank;
    bool may_be_layer = is_weight_matrix(step) || (rank >= 2 && is_layer_weight(plan, step));
    if (!may_be_layer || fits_family(plan, step))
        return true;
    const struct model_facts *facts = &plan->source->facts;
    const char *type = plan->family->is_multimodal ? facts->text_model_type : facts->model_type;
    return fail(
        plan->account->error, MALFORMED_BODY,
        "the model's type%s%s is not known, and tensor %s is not of %s; name its family with "
        "%s, or name such linear layers in %s and all else in %s",
        type ? " " : "", type ? quoted(bytes_of(type)).text : "", tensor_name(step->tensor).text,
        plan->family->name, setting(plan, P_MODEL_TYPE, "NAME").text,
        setting(plan, P_TARGETS, "PATTERN").text, setting(plan, P_IGNORE, "PATTERN").text);
}

static bool check_tower(const struct model_plan *plan, const struct step *step)
{
    struct bytes module = step_module(step);
    if (!is_converted(step) || !serves_runtime(plan, TRANSFORMERS) || !is_in_layer(module) ||
        !bytes_contain(tower_of(plan->family, module), "vision"))
        return true;
    struct bytes type =
        json_text_of(json_member(plan->source->facts.config, "vision_config"), "model_type");
    if (!is_one_of_words(type, common_facts.siglip_towers) ||
        !(type_bit(step->type) & types_named(common_facts.unloadable_in_siglip)))
        return true;
    return fail(plan->account->error, INVALID_PARAMETER,
                "transformers cannot load tensor %s of a SigLIP tower in %s; leave it out of "
                "targets, or use %s",
                tensor_name(step->tensor).text, step->type->name,
                setting(plan, P_OVERRIDE, "PATTERN=FP8_DYNAMIC").text);
}

static bool check_target(const struct model_plan *plan, const struct step *step)
{
    if (!step->is_targeted || !is_converted(step))
        return true;
    struct error *error = plan->account->error;
    struct bytes module = step_module(step);
    if (has_any_ending(module, common_facts.embeddings))
        return fail_on(error, INVALID_PARAMETER, "targets",
                       "tensor %s is an embedding, and loaders take only linear layers quantized; "
                       "leave it out of targets",
                       tensor_name(step->tensor).text);
    if (plan->source->facts.has_tied_head && has_any_ending(module, "lm_head"))
        return fail_on(
            error, INVALID_PARAMETER, "targets",
            "tensor %s is tied to the embedding, by tie_word_embeddings in config.json, so "
            "loaders cannot take it quantized; leave it out of targets",
            tensor_name(step->tensor).text);
    if (serves_runtime(plan, VLLM) && has_any_ending(module, plan->family->in[VLLM].floats))
        return fail(error, INVALID_PARAMETER,
                    "vLLM takes tensor %s only as floats; leave it out of targets, or use %s",
                    tensor_name(step->tensor).text, setting(plan, P_RUNTIME, "transformers").text);
    return true;
}

static bool refuse_split_set(const struct model_plan *plan, const struct step *one,
                             const struct step *other, const char *set)
{
    if (is_converted(one) && is_converted(other))
        return fail_on(plan->account->error, INVALID_PARAMETER, "override",
                       "tensor %s gets %s, but vLLM fuses it with %s, which gets %s; override all "
                       "of %s, or none",
                       tensor_name(one->tensor).text, one->type->name,
                       tensor_name(other->tensor).text, other->type->name, set);
    const struct step *left = is_converted(one) ? other : one,
                      *converted = is_converted(one) ? one : other;
    return fail_on(
        plan->account->error, INVALID_PARAMETER, "ignore",
        "tensor %s is left as it is (%s), but vLLM fuses it with %s; ignore all of %s, or none",
        tensor_name(left->tensor).text, left->reason, tensor_name(converted->tensor).text, set);
}

static bool check_fused_set(const struct model_plan *plan, const struct step *step)
{
    const struct fused_set *set = fused_set_of(step_module(step));
    if (!set || !is_converted(step))
        return true;
    for (struct bytes rest = bytes_of(set->members); rest.size;) {
        const struct step *member = fused_member(plan, step, bytes_split(&rest, ' '));
        if (member && member->type != step->type && !member->tensor->shard->is_extra)
            return refuse_split_set(plan, member, step,
                                    is_expert(step) ? "that layer's experts" : "that set");
    }
    return true;
}

/* In the order of names, the experts of a layer lie together. */
static bool check_experts(const struct model_plan *plan)
{
    const struct step *previous = NULL;
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct step *step = step_by_name(plan, i);
        if (!is_expert(step) || !is_weight_matrix(step))
            continue;
        if (previous && previous->type != step->type &&
            same_bytes(experts_of(step_module(step)), experts_of(step_module(previous))))
            return refuse_split_set(plan, previous, step, "that layer's experts");
        previous = step;
    }
    return true;
}

/* Only a whole model can be judged so: a shard may well hold nothing but embeddings. */
static bool check_is_worthwhile(const struct model_plan *plan)
{
    size_t in_layers = 0, left_for_vllm = 0, converted = 0;
    FOR_EACH_STEP (step, plan->steps) {
        converted += is_converted(step);
        if (!is_layer_weight(plan, step))
            continue;
        in_layers += tensor_bytes(step->tensor);
        if (!is_converted(step) && !step->is_ignored &&
            has_any_ending(step_module(step), plan->family->in[VLLM].floats))
            left_for_vllm += tensor_bytes(step->tensor);
    }
    if (left_for_vllm > in_layers / 2 && serves_runtime(plan, TRANSFORMERS))
        return fail(plan->account->error, INVALID_PARAMETER,
                    "vLLM takes most of this model's layers only as floats; use %s to convert them",
                    setting(plan, P_RUNTIME, "transformers").text);
    if (!converted)
        return fail(
            plan->account->error, MALFORMED_BODY,
            "the model has nothing to convert: no matrix that is not ignored has the name of "
            "a known linear layer. If a module is a torch.nn.Linear, name it in targets");
    return true;
}

/* A layer that loaders are told of by its ending: one that is left, or has a scheme of its own. */
struct exception {
    struct bytes ending;
    const struct step *step;
};

static int by_ending(const void *a, const void *b)
{
    return compare_bytes(((const struct exception *)a)->ending,
                         ((const struct exception *)b)->ending);
}

static bool list_exceptions(const struct model_plan *plan, struct buffer *list)
{
    FOR_EACH_STEP (step, plan->steps) {
        if (step->type == plan->type || !is_weight_matrix(step) || !is_in_layer(step_module(step)))
            continue;
        struct exception *exception = BUFFER_ADD(plan->account, list, struct exception);
        if (!exception)
            return false;
        *exception = (struct exception){without_wrappers(step_module(step)), step};
    }
    if (list->size)
        qsort(list->data, BUFFER_COUNT(list, struct exception), sizeof(struct exception),
              by_ending);
    return true;
}

static bool refuse_namesake(const struct model_plan *plan, const struct step *exception,
                            const struct step *other)
{
    bool is_left = !is_converted(exception);
    return fail_on(
        plan->account->error, INVALID_PARAMETER, is_left ? "ignore" : "override",
        "tensor %s %s (%s), but loaders could not tell it from %s; treat both alike",
        tensor_name(exception->tensor).text, is_left ? "is left as it is" : "has its own scheme",
        is_left ? exception->reason : exception->type->name, tensor_name(other->tensor).text);
}

/* A suffix in `ignore` or `targets` must not match a layer that has another type. */
static bool check_endings(const struct model_plan *plan, struct buffer *list)
{
    if (!list_exceptions(plan, list))
        return false;
    const struct exception *exceptions = BUFFER_ITEMS(list, struct exception);
    size_t count = BUFFER_COUNT(list, struct exception);
    if (!count)
        return true;
    for (size_t i = 1; i < count; i++)
        if (!by_ending(&exceptions[i - 1], &exceptions[i]) &&
            exceptions[i - 1].step->type != exceptions[i].step->type)
            return refuse_namesake(plan, exceptions[i - 1].step, exceptions[i].step);
    FOR_EACH_STEP (step, plan->steps) {
        if (!is_converted(step))
            continue;
        for (struct exception key = {step_module(step), step}; key.ending.size;
             bytes_split(&key.ending, '.')) {
            const struct exception *found = bsearch(&key, exceptions, count, sizeof key, by_ending);
            if (found && found->step->type != step->type)
                return refuse_namesake(plan, found->step, step);
        }
    }
    return true;
}

typedef bool step_check(const struct model_plan *, const struct step *);

static bool check_each_step(const struct model_plan *plan, step_check *check)
{
    for (size_t i = 0; i < plan->steps.count; i++)
        if (!check(plan, step_by_name(plan, i)))
            return false;
    return true;
}

bool check_loadable(const struct model_plan *plan)
{
    if (!check_each_step(plan, check_not_quantized))
        return false;
    if (only_widens(plan))
        return !plan->source->is_whole || plan->source->facts.is_widened || plan->adapter ||
               fail(plan->account->error, MALFORMED_BODY,
                    "the model is not quantized, so BF16 has nothing to widen");
    static step_check *const checks[] = {check_not_in_training, check_is_known, check_not_stacked,
                                         check_target,          check_tower,    check_fused_set};
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        if (!check_each_step(plan, checks[i]))
            return false;
    if (!check_experts(plan) || !check_runtimes(plan))
        return false;
    if (plan->source->is_whole && !check_is_worthwhile(plan))
        return false;
    struct buffer names = {0};
    bool ok = check_endings(plan, &names);
    buffer_free(plan->account, &names);
    return ok;
}
