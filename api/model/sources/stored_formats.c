#include "api/model/sources/stored_formats.h"

#include "api/base/json_tree.h"

#define ADVICE "; start from the model in bfloat16, float16 or float32"

static void add(struct stored_formats *formats, struct stored_format format)
{
    for (struct stored_format *known = formats->of; known < formats->of + formats->count; known++) {
        if (known->code_type == format.code_type && known->block_rows == format.block_rows &&
            known->block_columns == format.block_columns) {
            known->has_zero_points &= format.has_zero_points;
            known->is_unpacked &= format.is_unpacked;
            return;
        }
    }
    if (formats->count < MAX_STORED_FORMATS) /* a tensor in any further one is refused */
        formats->of[formats->count++] = format;
}

static bool has_word(const cJSON *object, const char *name, const char *word)
{
    return bytes_is(json_text_of(object, name), word);
}

/* WHOLE_SIDE for anything but a positive number. */
static size_t size_in(const cJSON *number)
{
    return cJSON_IsNumber(number) && number->valueint > 0 ? (size_t)number->valueint : WHOLE_SIDE;
}

static struct stored_format blocks(enum dtype code_type, size_t rows, size_t columns)
{
    return (struct stored_format){code_type, rows, columns, .has_zero_points = false};
}

static struct stored_format blocks_of(enum dtype code_type, const cJSON *sizes)
{
    return blocks(code_type, size_in(cJSON_GetArrayItem(sizes, 0)),
                  size_in(cJSON_GetArrayItem(sizes, 1)));
}

static void add_fp8(const cJSON *config, struct stored_formats *formats)
{
    if (cJSON_IsArray(json_member(config, "weight_block_size"))) {
        add(formats, blocks_of(DTYPE_E4M3, json_member(config, "weight_block_size")));
        return;
    }
    add(formats, blocks(DTYPE_E4M3, WHOLE_SIDE, WHOLE_SIDE));
    add(formats, blocks(DTYPE_E4M3, 1, WHOLE_SIDE));
    add(formats, blocks(DTYPE_E4M3, WHOLE_SIDE, 1)); /* for transposed experts */
}

/* transformers stores the column scales of Llama 4's down_proj in the shape of row scales. */
static void add_fbgemm(const cJSON *config, struct stored_formats *formats)
{
    add_fp8(config, formats);
    formats->stacks_scale_columns = true;
}

/* ModelOpt's other algorithms get no format, so their tensors are refused. */
static void add_modelopt(const cJSON *config, struct stored_formats *formats)
{
    if (has_word(config, "quant_algo", "FP8"))
        add_fp8(config, formats);
}

static void add_mxfp4(const cJSON *config, struct stored_formats *formats)
{
    (void)config;
    add(formats, blocks(DTYPE_E2M1, 1, 32));
}

static void add_group(const cJSON *group, struct stored_formats *formats)
{
    const cJSON *weights = json_member(group, "weights");
    size_t bits = size_in(json_member(weights, "num_bits"));
    if (bits != 4 && bits != 8)
        return;
    enum dtype type = bits == 4 ? DTYPE_INT4 : DTYPE_INT8;
    if (has_word(weights, "type", "float"))
        type = bits == 4 ? DTYPE_E2M1 : DTYPE_E4M3;
    struct stored_format format = blocks(type, 1, size_in(json_member(weights, "group_size")));
    if (has_word(weights, "strategy", "block"))
        format = blocks_of(type, json_member(weights, "block_structure"));
    if (has_word(weights, "strategy", "tensor"))
        format = blocks(type, WHOLE_SIDE, WHOLE_SIDE);
    format.has_zero_points = cJSON_IsFalse(json_member(weights, "symmetric"));
    format.is_unpacked = has_word(group, "format", "int-quantized");
    add(formats, format);
}

static void add_compressed_tensors(const cJSON *config, struct stored_formats *formats)
{
    const cJSON *groups = json_member(config, "config_groups");
    for (const cJSON *group = groups ? groups->child : NULL; group; group = group->next)
        add_group(group, formats);
}

static const struct {
    const char *quant_method;
    void (*add_formats)(const cJSON *config, struct stored_formats *);
} methods[] = {{"fp8", add_fp8},
               {"fbgemm_fp8", add_fbgemm},
               {"modelopt", add_modelopt},
               {"mxfp4", add_mxfp4},
               {"compressed-tensors", add_compressed_tensors}};

/* Rotated weights, and those stored without their zeros, are not just codes times scales. */
static bool check_is_plain(const cJSON *config, struct error *error)
{
    const cJSON *transforms = json_member(config, "transform_config"),
                *sparsity = json_member(config, "sparsity_config");
    bool is_sparse = json_member(sparsity, "format") && !has_word(sparsity, "format", "dense");
    if (is_sparse || (transforms && transforms->child))
        return fail(error, MALFORMED_BODY,
                    "the model is quantized already, with a %s, which quantd does not undo" ADVICE,
                    is_sparse ? "sparsity_config" : "transform_config");
    return true;
}

bool read_stored_formats(const cJSON *config, struct stored_formats *formats, struct error *error)
{
    *formats = (struct stored_formats){0};
    const cJSON *method = json_member(config, "quant_method");
    if (!config || (cJSON_IsString(method) && !*method->valuestring)) {
        add(formats, blocks(DTYPE_E4M3, 128, 128));
        add_fp8(NULL, formats);
        add_mxfp4(NULL, formats);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (has_word(config, "quant_method", methods[i].quant_method)) {
            methods[i].add_formats(config, formats);
            return check_is_plain(config, error);
        }
    }
    return fail(error, MALFORMED_BODY,
                "the model is quantized already: its quantization_config has the quant_method %s, "
                "and quantd reads only fp8, fbgemm_fp8, modelopt's FP8, mxfp4 and "
                "compressed-tensors" ADVICE,
                quoted(json_text_of(config, "quant_method")).text);
}
