#include "api/model/containers/quantization_config.h"

#include "api/base/json_tree.h"
#include "api/model/containers/module_lists.h"
#include "api/model/containers/storage.h"

/* These return false if cJSON has no memory. Members that have their default are left out. */
static bool add_arguments(cJSON *arguments, const struct codec *codec, const char *strategy,
                          size_t group_size, bool is_dynamic)
{
    return cJSON_AddNumberToObject(arguments, "num_bits", (double)dtypes[codec->code_type].bits) &&
           cJSON_AddStringToObject(arguments, "type",
                                   is_minifloat(codec->code_type) ? "float" : "int") &&
           cJSON_AddBoolToObject(arguments, "symmetric", !has_zero_points(codec)) &&
           cJSON_AddStringToObject(arguments, "strategy", strategy) &&
           (!group_size || cJSON_AddNumberToObject(arguments, "group_size", (double)group_size)) &&
           cJSON_AddBoolToObject(arguments, "dynamic", is_dynamic);
}

static bool add_weights(cJSON *weights, const struct scheme *scheme, size_t block_columns)
{
    const struct codec *codec = scheme->codec;
    const char *scale_dtype = storage_of(codec)->scale_dtype;
    if (scale_dtype && !cJSON_AddStringToObject(weights, "scale_dtype", scale_dtype))
        return false;
    if (has_zero_points(codec) && !cJSON_AddStringToObject(weights, "zp_dtype", "torch.int8"))
        return false;
    if (scheme->block_columns == WHOLE_ROW)
        return add_arguments(weights, codec, "channel", 0, false);
    if (scheme->block_rows == 1)
        return add_arguments(weights, codec, codec->global_scale ? "tensor_group" : "group",
                             block_columns, false);
    cJSON *block = cJSON_AddArrayToObject(weights, "block_structure");
    return block && cJSON_AddItemToArray(block, cJSON_CreateNumber((double)scheme->block_rows)) &&
           cJSON_AddItemToArray(block, cJSON_CreateNumber((double)block_columns)) &&
           add_arguments(weights, codec, "block", 0, false);
}

static bool add_activations(cJSON *group, const struct scheme *scheme)
{
    if (!scheme->quantizes_activations)
        return cJSON_AddNullToObject(group, "input_activations");
    cJSON *activations = cJSON_AddObjectToObject(group, "input_activations");
    const char *strategy = scheme->block_columns == WHOLE_ROW ? "token" : "group";
    return add_arguments(activations, scheme->codec, strategy, scheme->block_columns, true);
}

/* Appends a group's members, but for its targets. */
static void write_group_members(const struct scheme *scheme, size_t block_columns,
                                struct document *out)
{
    cJSON *group = cJSON_CreateObject();
    bool is_whole = cJSON_AddStringToObject(group, "format", storage_of(scheme->codec)->format) &&
                    add_weights(cJSON_AddObjectToObject(group, "weights"), scheme, block_columns) &&
                    add_activations(group, scheme);
    char text[1024];
    if (is_whole && cJSON_PrintPreallocated(group, text, sizeof text, false))
        document_printf(out, "%.*s", (int)strlen(text) - 2, text + 1);
    else
        refuse_out_of_memory(out->account->error);
    cJSON_Delete(group);
}

static const char *format_of(unsigned used)
{
    const char *format = NULL;
    for (const struct scheme *scheme = schemes; scheme < schemes + SCHEMES; scheme++) {
        if (!(used & scheme_bit(scheme)))
            continue;
        if (format && strcmp(format, storage_of(scheme->codec)->format) != 0)
            return "mixed-precision";
        format = storage_of(scheme->codec)->format;
    }
    return format;
}

static void write_group(const struct model_plan *plan, struct steps steps,
                        const struct scheme *scheme, struct document *out)
{
    document_printf(out, "\"%s\":{\"targets\":", scheme->name);
    if (scheme == plan->scheme)
        document_printf(out, "[\"Linear\"]");
    else
        write_module_list(plan, steps, scheme, out);
    document_printf(out, ",");
    write_group_members(scheme, block_columns_of(plan, scheme), out);
    document_printf(out, "}");
}

void write_quantization_config(const struct model_plan *plan, struct steps steps,
                               struct document *out)
{
    unsigned used = scheme_bit(plan->scheme) | schemes_of_steps(steps);
    document_printf(out,
                    "{\"quant_method\":\"compressed-tensors\",\"format\":\"%s\","
                    "\"quantization_status\":\"compressed\",\"config_groups\":{",
                    format_of(used));
    write_group(plan, steps, plan->scheme, out);
    for (const struct scheme *scheme = schemes; scheme < schemes + SCHEMES; scheme++) {
        if (scheme != plan->scheme && (used & scheme_bit(scheme))) {
            document_printf(out, ",");
            write_group(plan, steps, scheme, out);
        }
    }
    document_printf(out, "},\"ignore\":");
    write_module_list(plan, steps, NULL, out);
    document_printf(out, "}");
}
