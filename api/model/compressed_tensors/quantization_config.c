#include "api/model/compressed_tensors/quantization_config.h"

#include "api/model/compressed_tensors/module_lists.h"
#include "api/model/compressed_tensors/types.h"

/* Ends an object. Members that have their default are left out. */
static void write_arguments(struct document *out, const struct part_codec *codec,
                            const char *strategy, size_t group_size, bool is_dynamic)
{
    document_printf(out, "\"num_bits\":%zu,\"type\":\"%s\",\"symmetric\":%s,\"strategy\":\"%s\",",
                    dtypes[codec->code_type].bits, is_minifloat(codec->code_type) ? "float" : "int",
                    has_zero_points(codec) ? "false" : "true", strategy);
    if (group_size)
        document_printf(out, "\"group_size\":%zu,", group_size);
    document_printf(out, "\"dynamic\":%s}", is_dynamic ? "true" : "false");
}

static void write_group(const struct model_plan *plan, struct steps steps,
                        const struct tensor_type *type, struct document *out)
{
    const struct stored_type *stored = stored_type_of(type);
    const struct part_codec *codec = (const struct part_codec *)type->codec;
    size_t columns = block_columns_of(plan, type);
    document_printf(out, "\"%s\":{\"targets\":%s", type->name,
                    type == plan->type ? "[\"Linear\"]" : "");
    if (type != plan->type)
        write_module_list(plan, steps, type, out);
    document_printf(out, ",\"format\":\"%s\",\"weights\":{", stored->format);
    if (stored->scale_dtype)
        document_printf(out, "\"scale_dtype\":\"%s\",", stored->scale_dtype);
    if (has_zero_points(codec))
        document_printf(out, "\"zp_dtype\":\"torch.int8\",");
    if (type->block_rows > 1) {
        document_printf(out, "\"block_structure\":[%zu,%zu],", type->block_rows, columns);
        write_arguments(out, codec, "block", 0, false);
    } else {
        const char *of_groups = type->codec->global_scale ? "tensor_group" : "group";
        write_arguments(out, codec, columns ? of_groups : "channel", columns, false);
    }
    document_printf(out, ",\"input_activations\":%s", stored->quantizes_activations ? "{" : "null");
    if (stored->quantizes_activations)
        write_arguments(out, codec, columns ? "group" : "token", columns, true);
    document_printf(out, "}");
}

void write_quantization_config(const struct model_plan *plan, struct steps steps,
                               struct document *out)
{
    type_set others = types_of_steps(steps) & ~type_bit(plan->type);
    const char *format = stored_type_of(plan->type)->format;
    for (const struct stored_type *type = stored_types; type->base.codec; type++)
        if (others & type_bit(&type->base) && strcmp(format, type->format) != 0)
            format = "mixed-precision";
    document_printf(out,
                    "{\"quant_method\":\"compressed-tensors\",\"format\":\"%s\",\"quantization_"
                    "status\":\"compressed\",\"config_groups\":{",
                    format);
    write_group(plan, steps, plan->type, out);
    for (const struct stored_type *type = stored_types; type->base.codec; type++) {
        if (others & type_bit(&type->base)) {
            document_printf(out, ",");
            write_group(plan, steps, &type->base, out);
        }
    }
    document_printf(out, "},\"ignore\":");
    write_module_list(plan, steps, NULL, out);
    document_printf(out, "}");
}
