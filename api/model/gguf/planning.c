#include "api/model/gguf/planning.h"

#include <stdlib.h>

#include "api/formats/gguf/keys.h"
#include "api/model/container.h"
#include "api/model/gguf/as_gguf.h"
#include "api/model/gguf/rules.h"
#include "api/model/selection.h"
#include "api/model/sources/gguf_widened.h"

static bool check_is_model(const struct source *source)
{
    struct error *error = source->account->error;
    struct bytes keys = source->facts.gguf_keys,
                 type = gguf_text(gguf_find(keys, bytes_of("general."), "type"));
    if (bytes_is(type, "imatrix"))
        return fail(error, MALFORMED_BODY,
                    "this GGUF file is an importance matrix (imatrix), and no model; give it to "
                    "--importance");
    if (bytes_is(type, "adapter"))
        return fail(error, MALFORMED_BODY,
                    "this GGUF file is an adapter; merge it into its model first, with llama.cpp's "
                    "llama-export-lora");
    if (!source->is_whole && gguf_integer(gguf_find(keys, bytes_of("split."), "count"), 1) > 1) {
        error_set(error, MALFORMED_BODY, NULL, "this GGUF file is one part of a split model;");
        return advise_command(error);
    }
    if (!gguf_text(gguf_find(keys, bytes_of("general."), "architecture")).size)
        return fail(
            error, MALFORMED_BODY,
            "this GGUF file has no general.architecture, so it is no model that llama.cpp loads");
    if (!source->tensor_count)
        return fail(error, MALFORMED_BODY,
                    "this GGUF file has no tensors, so there is nothing to convert");
    return true;
}

/* Whether the scheme is BF16, and every override is a type of floats. Only then may the source be
 * quantized. */
static bool writes_only_floats(const struct model_plan *plan)
{
    bool are_floats = gguf_type_of(plan->type)->dtype == DTYPE_BFLOAT16;
    struct pattern_reader reader = patterns_of(plan->params, P_OVERRIDE);
    for (struct pattern pattern; pattern_open_next(&reader, &pattern, plan->account->error);
         pattern_close(&pattern))
        are_floats &=
            gguf_type_of(type_named(plan->container, pattern.value))->dtype != DTYPE_COUNT;
    return are_floats;
}

/* Sets the plan's source to one that has GGUF's names and keys, and no quantized tensor. */
static bool open_floats(struct model_plan *plan)
{
    const struct source *source = plan->source;
    struct error *error = plan->account->error;
    bool widens_all = writes_only_floats(plan);
    if (!is_gguf(source) && !source->is_whole) {
        error_set(error, INVALID_PARAMETER, "scheme",
                  "scheme %s writes GGUF, which needs more than a shard; send a GGUF file, or",
                  plan->scheme->name);
        return advise_command(error);
    }
    if (!is_gguf(source))
        return see_folder_as_gguf(plan, widens_all);
    if (plan->adapter)
        return fail(error, INVALID_PARAMETER,
                    "--adapter needs the model's Hugging Face folder, whose names the adapter has, "
                    "and no GGUF file");
    if (!check_is_model(source))
        return false;
    const struct source_tensor *quantized = first_quantized(source, widens_all);
    if (quantized && !widens_all)
        return fail(error, MALFORMED_BODY,
                    "tensor %s is quantized already, as %s, and a second rounding would add to "
                    "that loss; start from the model in F32, F16 or BF16",
                    tensor_name(quantized).text, quantized->entry.type_name);
    plan->source = quantized ? widen_gguf(&plan->chain, source) : source;
    return plan->source;
}

static struct gguf_model model_of(const struct model_plan *plan)
{
    struct bytes keys = plan->source->facts.gguf_keys;
    struct bytes name = gguf_text(gguf_find(keys, bytes_of("general."), "architecture"));
    size_t heads = gguf_integer(gguf_find(keys, name, ".attention.head_count"), 0);
    return (struct gguf_model){
        .scheme = plan->scheme->name,
        .main_type = gguf_type_of(plan->type),
        .architecture = name,
        .layers = (uint32_t)gguf_integer(gguf_find(keys, name, ".block_count"), 0),
        .experts = gguf_integer(gguf_find(keys, name, ".expert_count"), 0),
        .heads = heads,
        .key_value_heads = gguf_integer(gguf_find(keys, name, ".attention.head_count_kv"), heads),
        .has_tied_output = !source_find(plan->source, bytes_of("output.weight"), "", ""),
        .has_importance = plan->importance,
    };
}

static const char *reason_to_copy(const struct model_plan *plan, const struct step *step)
{
    struct bytes architecture = BUFFER_ITEMS(&plan->details, struct gguf_model)->architecture;
    const char *name = step->tensor->entry.name;
    if (tensor_rows(step->tensor) < 2)
        return "it is not a matrix";
    if (!ends_with(name, "weight"))
        return "its name does not end in weight";
    if (gguf_is_beside_text(architecture, name))
        return "it is in a tower or a projector, which must stay as floats";
    if (step->tensor->entry.dtype == DTYPE_COUNT)
        return "it is quantized already";
    if (gguf_keeps_as_float(architecture, name))
        return "llama.cpp keeps it as it is";
    return common_reason_to_copy(step);
}

/* -1 outside the layers. */
static long layer_number(const struct step *step)
{
    struct bytes name = bytes_of(step->tensor->entry.name);
    return bytes_drop_prefix(&name, "blk.") ? strtol(name.data, NULL, 10) : -1;
}

static int by_layer(const void *a, const void *b)
{
    const struct step *x = *(struct step *const *)a, *y = *(struct step *const *)b;
    if (layer_number(x) != layer_number(y))
        return layer_number(x) < layer_number(y) ? -1 : 1;
    return strcmp(x->tensor->entry.name, y->tensor->entry.name);
}

void give_type(const struct model_plan *plan, struct step *step, const struct gguf_type *wanted)
{
    const struct source_tensor *tensor = step->tensor;
    const struct gguf_type *type = gguf_type_that_fits(
        step->is_overridden ? gguf_type_of(step->type) : wanted, tensor_columns(tensor));
    if (type->dtype == tensor->entry.dtype) {
        step->reason = tensor->is_widened ? "BF16 only widens it" : "it has that type already";
        step->type = NULL;
        return;
    }
    const struct codec *codec = type->base.codec;
    step->type = &type->base;
    step->format = (struct matrix_format){
        .codec = codec,
        .rows = tensor_rows(tensor),
        .columns = tensor_columns(tensor),
        .block_rows = 1,
        .block_columns = codec_of_type(type)->block_values,
        .input_type = tensor->entry.dtype,
        .searches = will_search(codec, false, plan->importance),
        .rows_per_expert = tensor->entry.dims[tensor->entry.rank - 2],
    };
    decide_on_feedback(step);
}

/* An ignored or overridden tensor is still counted, so that no other tensor's type changes. */
static void give_types_in_order(const struct model_plan *plan, struct step *const *in_order)
{
    const struct gguf_model model = model_of(plan);
    size_t counts[ROLES] = {0}, places[ROLES] = {0};
    for (size_t i = 0; i < plan->steps.count; i++)
        counts[gguf_role_of(&model, in_order[i]->tensor->entry.name)]++;
    counts[ROLE_UP] = counts[ROLE_GATE] = counts[ROLE_DOWN] = model.layers;
    for (size_t i = 0; i < plan->steps.count; i++) {
        struct step *step = in_order[i];
        const char *name = step->tensor->entry.name;
        if (!is_converted(step) && !(step->is_ignored && ends_with(name, "weight")))
            continue;
        enum gguf_role role = gguf_role_of(&model, name);
        size_t order = places[role]++;
        struct gguf_tensor tensor = {name,  role,  tensor_columns(step->tensor),
                                     order, order, counts[role]};
        /* With experts a layer may have several tensors of a role, so its number is the place. */
        if (role >= ROLE_UP && model.experts > 1)
            tensor.place = (size_t)layer_number(step);
        if (is_converted(step))
            give_type(plan, step, gguf_type_by_rules(&model, &tensor));
    }
}

bool give_types(const struct model_plan *plan)
{
    struct buffer order = {0};
    struct step **in_order =
        buffer_extend(plan->account, &order, plan->steps.count * sizeof(void *));
    if (!in_order)
        return false;
    for (size_t i = 0; i < plan->steps.count; i++)
        in_order[i] = &plan->steps.first[i];
    qsort((void *)in_order, plan->steps.count, sizeof(void *), by_layer);
    give_types_in_order(plan, in_order);
    buffer_free(plan->account, &order);
    return true;
}

/* As in llama-quantize, an embedding and an output never need importance, which seldom covers them.
 */
static bool needs_importance(const struct model_plan *plan, const struct step *step)
{
    enum gguf_role role =
        gguf_role_of(BUFFER_ITEMS(&plan->details, struct gguf_model), step->tensor->entry.name);
    if (!is_converted(step) || role == ROLE_OUTPUT || role == ROLE_EMBEDDING)
        return false;
    return gguf_type_of(step->type)->needs_importance ||
           (plan->scheme->needs_importance && step->type == plan->type &&
            !strcmp(step->type->name, "Q2_K"));
}

static bool refuse_without_importance(const struct model_plan *plan, const char *parameter,
                                      const char *name)
{
    struct error *error = plan->account->error;
    if (plan->source->is_whole)
        return fail_on(
            error, INVALID_PARAMETER, parameter,
            "%s needs an importance matrix; make one with `quantd measure MODEL stats.gguf --text "
            "FILE` or with llama-imatrix, and add --importance stats.gguf",
            name);
    error_set(error, INVALID_PARAMETER, parameter,
              "%s needs an importance matrix, which this route cannot take; with --importance,",
              name);
    return advise_command(error);
}

bool raise_unmeasured_to_q4_k(struct model_plan *plan)
{
    size_t count = 0;
    FOR_EACH_STEP (step, plan->steps) {
        if (uses_importance(step) || !needs_importance(plan, step))
            continue;
        if (!plan->importance)
            return refuse_without_importance(plan, "override", step->type->name);
        step->type = &gguf_type_named("Q4_K")->base;
        give_type(plan, step, gguf_type_of(step->type));
        if (!count++)
            buffer_printf(plan->account, &plan->notes, "The importance has no data for %s",
                          tensor_name(step->tensor).text);
    }
    if (count > 1)
        buffer_printf(plan->account, &plan->notes, " and %zu more", count - 1);
    if (count)
        buffer_printf(plan->account, &plan->notes, ", so %s Q4_K, as fewer bits would need it\n",
                      count > 1 ? "they are" : "it is");
    return !plan->account->error->code;
}

static bool check_has_matrices(const struct model_plan *plan)
{
    FOR_EACH_STEP (step, plan->steps)
        if (is_converted(step))
            return true;
    return fail(plan->account->error, MALFORMED_BODY,
                "the model has nothing to convert: it has no matrix of floats that is not ignored");
}

bool plan_gguf(struct model_plan *plan)
{
    param_set unused = BIT(P_TARGETS) | BIT(P_WEIGHT_METHOD) | BIT(P_RUNTIME) | BIT(P_GROUP_SIZE);
    if (plan->scheme->needs_importance && !plan->importance)
        return refuse_without_importance(plan, "scheme", plan->scheme->name);
    if (!check_not_given(plan, unused | (is_gguf(plan->source) ? BIT(P_MODEL_TYPE) : 0),
                         "writes GGUF by llama.cpp's rules") ||
        !open_floats(plan))
        return false;
    struct gguf_model model = model_of(plan);
    if (!buffer_append(plan->account, &plan->details,
                       (struct bytes){(const char *)&model, sizeof model}) ||
        !select_matrices(plan, &(struct selector){.reason_to_copy = reason_to_copy}) ||
        !check_has_matrices(plan))
        return false;
    return give_types(plan);
}
