#include "api/model/gguf_plan.h"

#include <stdlib.h>

#include "api/formats/gguf_keys.h"
#include "api/model/as_gguf/as_gguf.h"
#include "api/model/containers/gguf.h"
#include "api/model/families/gguf_rules.h"
#include "api/model/runtimes.h"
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
    if (!source->is_whole && gguf_integer(gguf_find(keys, bytes_of("split."), "count"), 1) > 1)
        return fail(error, MALFORMED_BODY,
                    "this GGUF file is one part of a split model; use the command quantd convert "
                    "on its first part");
    if (!gguf_text(gguf_find(keys, bytes_of("general."), "architecture")).size)
        return fail(
            error, MALFORMED_BODY,
            "this GGUF file has no general.architecture, so it is no model that llama.cpp loads");
    if (!source->tensor_count)
        return fail(error, MALFORMED_BODY,
                    "this GGUF file has no tensors, so there is nothing to convert");
    return true;
}

/* Sets the plan's source to one that has GGUF's names and keys, and no quantized tensor. */
static bool open_floats(struct model_plan *plan, const struct source *source)
{
    if (!is_gguf(source) && !source->is_whole)
        return fail_on(plan->account->error, INVALID_PARAMETER, "scheme",
                       "scheme %s writes GGUF, which needs more than a shard; send a GGUF file, or "
                       "use the command quantd convert on the model's folder",
                       plan->scheme->name);
    if (!is_gguf(source))
        return see_folder_as_gguf(plan, source);
    if (!check_is_model(source))
        return false;
    const struct source_tensor *quantized = first_quantized(source, plan->writes_only_floats);
    if (!quantized)
        return true;
    if (!plan->writes_only_floats)
        return fail(plan->account->error, MALFORMED_BODY,
                    "tensor %s is quantized already, as %s, and a second rounding would add to "
                    "that loss; start from the model in F32, F16 or BF16",
                    tensor_name(quantized).text, quantized->entry.type_name);
    plan->source = &plan->widened.derived.source;
    return widen_gguf(&plan->widened.derived, source, plan->engine);
}

static struct gguf_model model_of(const struct model_plan *plan)
{
    struct bytes keys = plan->source->facts.gguf_keys;
    struct bytes name = gguf_text(gguf_find(keys, bytes_of("general."), "architecture"));
    size_t heads = gguf_integer(gguf_find(keys, name, ".attention.head_count"), 0);
    return (struct gguf_model){
        .architecture = name,
        .layers = (uint32_t)gguf_integer(gguf_find(keys, name, ".block_count"), 0),
        .experts = gguf_integer(gguf_find(keys, name, ".expert_count"), 0),
        .heads = heads,
        .key_value_heads = gguf_integer(gguf_find(keys, name, ".attention.head_count_kv"), heads),
        .has_tied_output = !source_find(plan->source, bytes_of("output.weight"), "", ""),
        .has_importance = plan->importance,
    };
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

static void give_codec(const struct model_plan *plan, struct step *step, const struct codec *codec)
{
    const struct source_tensor *tensor = step->tensor;
    codec = gguf_codec_that_fits(step->is_overridden ? step->scheme->codec : codec,
                                 tensor_columns(tensor));
    if (gguf_type_of_codec(codec)->dtype == tensor->entry.dtype) {
        step->reason = tensor->is_widened ? "BF16 only widens it" : "it has that type already";
        step->scheme = NULL;
        return;
    }
    step->next_fused = step;
    step->format = (struct matrix_format){
        .codec = codec,
        .rows = tensor_rows(tensor),
        .columns = tensor_columns(tensor),
        .block_rows = 1,
        .block_columns = codec->block_values,
        .input_type = tensor->entry.dtype,
        .searches = will_search(codec, false, plan->importance),
    };
}

/* What the user ignores or overrides keeps its place, so that no other tensor's type changes. */
static void give_codecs(const struct model_plan *plan, struct step *const *in_order)
{
    struct gguf_model model = model_of(plan);
    size_t counts[ROLES] = {0}, places[ROLES] = {0};
    for (size_t i = 0; i < plan->steps.count; i++)
        counts[gguf_role_of(&model, in_order[i]->tensor->entry.name)]++;
    counts[ROLE_DOWN] = model.layers;
    for (size_t i = 0; i < plan->steps.count; i++) {
        struct step *step = in_order[i];
        const char *name = step->tensor->entry.name;
        if (!is_converted(step) && !(step->is_ignored && ends_with(name, "weight")))
            continue;
        enum gguf_role role = gguf_role_of(&model, name);
        struct gguf_tensor tensor = {name, role, places[role]++, counts[role]};
        /* With experts a layer may have several ffn_down tensors, so its number is the place. */
        if (role == ROLE_DOWN && model.experts > 1)
            tensor.place = (size_t)layer_number(step);
        if (is_converted(step))
            give_codec(plan, step, gguf_codec_by_rules(&model, plan->scheme, &tensor));
    }
}

static bool check_has_matrices(const struct model_plan *plan)
{
    if (!schemes_of_steps(plan->steps))
        return fail(
            plan->account->error, MALFORMED_BODY,
            "the model has nothing to convert: it has no matrix of floats that is not ignored");
    return true;
}

bool plan_gguf(struct model_plan *plan, const struct source *source, struct writer *unmatched)
{
    plan->container = &gguf_container;
    plan->family = &unknown_family;
    if (!open_floats(plan, source) || !list_steps(plan) || !select_matrices(plan, unmatched) ||
        !check_has_matrices(plan))
        return false;
    struct buffer order = {0};
    struct step **in_order =
        buffer_extend(plan->account, &order, plan->steps.count * sizeof(void *));
    if (!in_order)
        return false;
    for (size_t i = 0; i < plan->steps.count; i++)
        in_order[i] = &plan->steps.first[i];
    qsort((void *)in_order, plan->steps.count, sizeof(void *), by_layer);
    give_codecs(plan, in_order);
    buffer_free(plan->account, &order);
    return true;
}
