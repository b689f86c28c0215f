#include "api/model/compressed_tensors/types.h"

#define FP8 "float-quantized", DTYPE_E4M3, "", .quantizes_activations = true
#define PACKED "pack-quantized", DTYPE_INT32, .codes_suffix = "_packed"
#define FP4(scale_dtype) DTYPE_UINT8, "_packed", scale_dtype, false

const struct stored_type stored_types[] = {
    {{"FP8_DYNAMIC", &fp8_codec.codec, 1, WHOLE_ROW}, FP8},
    {{"FP8_BLOCK", &fp8_codec.codec, 128, 128}, FP8},
    {{"W8A8", &int8_codec.codec, 1, WHOLE_ROW}, "int-quantized", DTYPE_INT8, "", NULL, true},
    {{"W8A16", &offset_int8_codec.codec, 1, GROUP_SIZE}, PACKED},
    {{"W4A16", &int4_codec.codec, 1, GROUP_SIZE}, PACKED},
    {{"W4A16_ASYM", &asymmetric_int4_codec.codec, 1, GROUP_SIZE}, PACKED},
    {{"NVFP4A16", &nvfp4_codec.codec, 1, 16}, "nvfp4-pack-quantized", FP4("torch.float8_e4m3fn")},
    {{"MXFP4A16", &mxfp4_codec.codec, 1, 32}, "mxfp4-pack-quantized", FP4("torch.uint8")},
    {.base.name = "BF16"},
};

type_set types_named(const char *words)
{
    type_set set = 0;
    for (const struct stored_type *type = stored_types; type->base.codec; type++)
        if (bytes_is(bytes_of(words), "all") || is_one_of_words(bytes_of(type->base.name), words))
            set |= type_bit(&type->base);
    return set;
}

type_set types_of_steps(struct steps steps)
{
    type_set set = 0;
    FOR_EACH_STEP (step, steps)
        set |= is_converted(step) ? type_bit(step->type) : 0;
    return set;
}

struct quotation type_names(type_set set)
{
    struct quotation names;
    struct writer writer = WRITER_ON(names.text);
    for (const struct stored_type *type = stored_types; type->base.codec; type++)
        if (set & type_bit(&type->base))
            write_choice(&writer, type->base.name);
    return names;
}

type_set loadable_types(const struct family *family, enum runtime runtime, bool of_experts)
{
    const struct runtime_facts *facts = &family->in[runtime];
    type_set unloadable = types_named(facts->lacks_family ? "all" : facts->unloadable);
    if (of_experts)
        unloadable |= types_named(facts->unloadable_experts);
    if (of_experts && !facts->keeps_experts_apart)
        unloadable |= types_named(common_facts.unloadable_experts[runtime]);
    return types_named("all") & ~unloadable;
}

bool serves_runtime(const struct model_plan *plan, enum runtime runtime)
{
    size_t asked = param_choice(plan->params, P_RUNTIME);
    if (asked == BOTH_RUNTIMES)
        return !plan->family->in[runtime].lacks_family;
    return asked == runtime;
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
    struct bytes parent = parent_of(step_module(step));
    return step_of(plan, source_find(plan->source, parent, as_string(member).text, WEIGHT_SUFFIX));
}
