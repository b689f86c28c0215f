#include "api/model/sources/widened.h"

#include "api/model/module_names.h"
#include "api/model/sources/widening.h"

/* A kind of tensor that holds codes. */
static const struct packing {
    const char *suffix; /* after the weight's name */
    const char *scale_suffixes[2];
    enum dtype stored_type;
    enum dtype code_types[2]; /* that it may hold */
    bool is_published;   /* some models come in no wider form, so any scheme may start from it */
    bool has_block_axis; /* its last dimension is one block, and the weight is transposed */
} packings[] = {
    {"", {"_scale_inv", "_scale"}, DTYPE_E4M3, {DTYPE_E4M3, DTYPE_E4M3}, true, false},
    {"", {"_scale_inv", "_scale"}, DTYPE_E5M2, {DTYPE_E4M3, DTYPE_E4M3}, true, false},
    {"_blocks", {"_scales", "_scales"}, DTYPE_UINT8, {DTYPE_E2M1, DTYPE_E2M1}, true, true},
    {"_packed", {"_scale", "_scale"}, DTYPE_UINT8, {DTYPE_E2M1, DTYPE_E2M1}, false, false},
    {"_packed", {"_scale", "_scale"}, DTYPE_INT32, {DTYPE_INT4, DTYPE_INT8}, false, false},
    {"", {"_scale", "_scale"}, DTYPE_INT8, {DTYPE_INT8, DTYPE_INT8}, false, false},
};

/* The suffixes of what is stored beside a weight's codes. */
static const char *const companions[] = {"_scale",      "_scale_inv",    "_scales",
                                         "_zero_point", "_global_scale", "_shape"};

/* These belong to the old scheme's activations and attention cache, and would mislead a loader. */
static const char run_time_scales[] =
    "input_scale input_scale_ub input_zero_point input_global_scale activation_scale output_scale "
    "q_scale k_scale v_scale kv_scale "
    "gate_up_proj_activation_scale down_proj_activation_scale";

static struct bytes less_suffix(const struct source_tensor *tensor, const char *suffix)
{
    return (struct bytes){tensor->entry.name, strlen(tensor->entry.name) - strlen(suffix)};
}

/* Null for a tensor that holds no weight's codes. */
static const struct packing *packing_of(const struct source_tensor *tensor)
{
    if (!tensor || tensor->entry.rank < 2 || !tensor_bytes(tensor))
        return NULL;
    for (const struct packing *packing = packings; packing < packings + COUNT_OF(packings);
         packing++) {
        if (tensor->entry.dtype != packing->stored_type ||
            !ends_with(tensor->entry.name, packing->suffix))
            continue;
        size_t rank = tensor->entry.rank - packing->has_block_axis;
        bool is_weight = is_weight_name(less_suffix(tensor, packing->suffix));
        bool is_stack = rank == 3 && has_any_ending(less_suffix(tensor, packing->suffix),
                                                    "gate_up_proj down_proj");
        if (is_stack || (is_weight && (rank == 2 || rank == 3)))
            return packing;
    }
    return NULL;
}

/* The codes that a scale, or the like, is stored beside. Null if the tensor is no such thing. */
static const struct source_tensor *owner_of(const struct source *stored,
                                            const struct source_tensor *tensor)
{
    for (size_t i = 0; i < COUNT_OF(companions); i++) {
        if (!ends_with(tensor->entry.name, companions[i]))
            continue;
        for (const struct packing *packing = packings; packing < packings + COUNT_OF(packings);
             packing++) {
            const struct source_tensor *codes =
                source_find(stored, less_suffix(tensor, companions[i]), packing->suffix, "");
            if (packing_of(codes) == packing)
                return codes;
        }
    }
    return NULL;
}

/* One weight, while its parts are being found. */
struct weight {
    const struct packing *packing;
    struct bytes name;
    const struct source_tensor *parts[STORED_PARTS];
    struct shape shape;
    const struct stored_format *format;
};

static struct shape shape_with_codes(const struct weight *weight, enum dtype code_type)
{
    const struct entry *codes = &weight->parts[STORED_CODES]->entry;
    struct shape shape = shape_of(codes->dims, codes->rank - weight->packing->has_block_axis);
    shape.dims[shape.rank - 1] =
        dtype_count(code_type, (codes->end - codes->begin) / shape_rows(&shape));
    return shape;
}

static struct shape without_ones(struct shape shape)
{
    struct shape squeezed = {0};
    for (size_t d = 0; d < shape.rank; d++)
        if (shape.dims[d] != 1)
            squeezed.dims[squeezed.rank++] = shape.dims[d];
    return squeezed;
}

static bool has_shape(const struct source_tensor *tensor, struct shape wanted, bool may_lack_ones)
{
    struct shape shape = shape_of(tensor->entry.dims, tensor->entry.rank);
    if (may_lack_ones && shape.rank < wanted.rank) {
        shape = without_ones(shape);
        wanted = without_ones(wanted);
    }
    return shape.rank == wanted.rank &&
           !memcmp(shape.dims, wanted.dims, shape.rank * sizeof(size_t));
}

static struct shape shape_of_scales(struct shape shape, const struct stored_format *format)
{
    size_t *rows = &shape.dims[shape.rank - 2], *columns = rows + 1;
    *rows = format->block_rows == WHOLE_SIDE ? 1 : divide_up(*rows, format->block_rows);
    *columns = format->block_columns == WHOLE_SIDE ? 1 : divide_up(*columns, format->block_columns);
    return shape;
}

static bool may_be_in_format(const struct stored_formats *formats, const struct weight *weight,
                             const struct stored_format *format)
{
    const struct packing *packing = weight->packing;
    if (format->code_type != packing->code_types[0] && format->code_type != packing->code_types[1])
        return false;
    struct shape shape = shape_with_codes(weight, format->code_type);
    if (formats->stacks_scale_columns && shape.rank == 3)
        return format->block_columns == 1;
    if (packing->stored_type != DTYPE_INT32)
        return true;
    /* The same words may hold 4 bits or 8, but as a rule only one reading gives whole groups. */
    bool has_whole_groups =
        format->block_columns == WHOLE_SIDE || shape_width(&shape) % format->block_columns == 0;
    return has_whole_groups && !format->is_unpacked;
}

static bool do_scales_fit(const struct stored_formats *formats, const struct source_tensor *scales,
                          const struct stored_format *format, struct shape wanted)
{
    /* A plain list of scales is one for each row, and never one for each column. */
    if (has_shape(scales, wanted, format->block_columns != 1))
        return true;
    return formats->stacks_scale_columns && wanted.rank == 3 &&
           has_shape(scales, (struct shape){3, {wanted.dims[0], wanted.dims[2], 1}}, false);
}

/* Chooses the declared format that the scales' shape fits. */
static bool find_format(const struct stored_formats *formats, struct weight *weight,
                        struct error *error)
{
    const struct source_tensor *codes = weight->parts[STORED_CODES],
                               *scales = weight->parts[STORED_SCALES];
    struct shape_text wanted = {""};
    for (const struct stored_format *format = formats->of; format < formats->of + formats->count;
         format++) {
        if (!may_be_in_format(formats, weight, format))
            continue;
        struct shape shape = shape_with_codes(weight, format->code_type),
                     of_scales = shape_of_scales(shape, format);
        if (!*wanted.text)
            wanted = shape_text(&of_scales);
        if (!do_scales_fit(formats, scales, format, of_scales))
            continue;
        if (weight->format && weight->format->code_type != format->code_type)
            return fail(error, MALFORMED_BODY,
                        "tensor %s fits both 4 and 8 bits in the quantization_config; start from "
                        "the model in floats",
                        tensor_name(codes).text);
        if (!weight->format) {
            weight->format = format;
            weight->shape = shape;
        }
    }
    if (weight->format)
        return true;
    if (!*wanted.text)
        return fail(error, MALFORMED_BODY,
                    "tensor %s is quantized already, in a way that no quantization_config "
                    "declares; start from the model in floats",
                    tensor_name(codes).text);
    struct shape shape = shape_of(scales->entry.dims, scales->entry.rank);
    return fail(error, SHAPE_MISMATCH,
                "tensor %s has the shape %s, but its weight needs scales of %s; the checkpoint is "
                "damaged, or is not what its quantization_config says",
                tensor_name(scales).text, shape_text(&shape).text, wanted.text);
}

static bool are_zero_points_sound(const struct weight *weight)
{
    struct shape shape = shape_of_scales(weight->shape, weight->format);
    shape.dims[0] = divide_up(shape.dims[0], ZERO_POINTS_A_WORD);
    const struct source_tensor *zero_points = weight->parts[STORED_ZERO_POINTS];
    return weight->format->code_type == DTYPE_INT4 && weight->format->block_rows == 1 &&
           shape.rank == 2 && zero_points->entry.dtype == DTYPE_INT32 &&
           has_shape(zero_points, shape, false);
}

/* Null if all parts have a type and a shape that can be read. */
static const struct source_tensor *unsound_part(const struct weight *weight)
{
    const struct source_tensor *scales = weight->parts[STORED_SCALES],
                               *global = weight->parts[STORED_GLOBAL_SCALE],
                               *shape = weight->parts[STORED_SHAPE];
    if (!has_floats(scales) && scales->entry.dtype != DTYPE_E4M3 && !holds_exponents(scales))
        return scales;
    if (weight->parts[STORED_ZERO_POINTS] && !are_zero_points_sound(weight))
        return weight->parts[STORED_ZERO_POINTS];
    if (global && (!has_floats(global) || tensor_rows(global) * tensor_columns(global) != 1))
        return global;
    if (shape && (shape->entry.dtype != DTYPE_INT64 ||
                  tensor_bytes(shape) != weight->shape.rank * sizeof(int64_t)))
        return shape;
    return NULL;
}

static bool refuse_missing(const struct source *stored, const struct weight *weight,
                           const char *suffix)
{
    error_set(stored->account->error, MALFORMED_BODY, NULL,
              "tensor %s is quantized already, but its %s tensor is missing; %s",
              tensor_name(weight->parts[STORED_CODES]).text, suffix,
              stored->is_whole
                  ? "the download is incomplete, or names it in a way that quantd does not know"
                  : "if that is in another shard,");
    return !stored->is_whole && advise_command(stored->account->error);
}

static bool find_parts(const struct derived_source *derived, struct weight *weight)
{
    const struct source *stored = derived->source.inner;
    struct error *error = stored->account->error;
    const struct source_tensor **parts = weight->parts;
    for (size_t i = 0; i < COUNT_OF(weight->packing->scale_suffixes) && !parts[STORED_SCALES]; i++)
        parts[STORED_SCALES] =
            source_find(stored, weight->name, weight->packing->scale_suffixes[i], "");
    parts[STORED_ZERO_POINTS] = source_find(stored, weight->name, "_zero_point", "");
    parts[STORED_GLOBAL_SCALE] = source_find(stored, weight->name, "_global_scale", "");
    parts[STORED_SHAPE] = source_find(stored, weight->name, "_shape", "");
    if (!parts[STORED_SCALES])
        return refuse_missing(stored, weight, "scale");
    if (!find_format(BUFFER_ITEMS(&derived->details, struct stored_formats), weight, error))
        return false;
    if (weight->format->has_zero_points && !parts[STORED_ZERO_POINTS])
        return refuse_missing(stored, weight, "zero point");
    if (parts[STORED_SCALES]->entry.dtype == DTYPE_E4M3 && !parts[STORED_GLOBAL_SCALE])
        return refuse_missing(stored, weight, "global scale");
    const struct source_tensor *unsound = unsound_part(weight);
    if (unsound)
        return fail(error, MALFORMED_BODY,
                    "tensor %s has a type or a shape that quantd cannot widen with; start from the "
                    "model in floats",
                    tensor_name(unsound).text);
    return true;
}

static bool add_weight(struct derived_source *derived, const struct source_tensor *codes,
                       bool takes_all)
{
    struct account *account = derived->source.account;
    struct weight weight = {packing_of(codes), .parts[STORED_CODES] = codes};
    weight.name = less_suffix(codes, weight.packing->suffix);
    if (!takes_all && !weight.packing->is_published)
        return fail(account->error, MALFORMED_BODY,
                    "tensor %s shows that the weights are quantized already, and a second rounding "
                    "would add to that loss; start from the model in floats or FP8",
                    tensor_name(codes).text);
    if (!find_parts(derived, &weight))
        return false;
    struct buffer name = {0};
    if (!buffer_extend_zeroed(account, &name, weight.name.size + 1))
        return false;
    memcpy(name.data, weight.name.data, weight.name.size);
    struct entry entry = {name.data, "BF16", DTYPE_BFLOAT16, weight.shape.dims,
                          .rank = weight.shape.rank};
    derived_add(derived,
                (struct source_tensor){entry, codes->shard, .is_widened = true,
                                       .is_transposed = weight.packing->has_block_axis},
                widening_recipe(weight.format));
    buffer_free(account, &name);
    add_stored_parts(derived, weight.parts);
    return true;
}

const struct source *widen_source(struct source_chain *chain, const struct source *stored,
                                  bool takes_all)
{
    struct stored_formats formats;
    if (!read_stored_formats(stored->facts.quantization_config, &formats, stored->account->error))
        return NULL;
    bool has_codes = false;
    FOR_EACH_TENSOR (tensor, stored)
        has_codes = has_codes || packing_of(tensor);
    if (!has_codes)
        return stored;
    struct derived_source *derived = derived_open(chain, stored);
    if (!derived || !buffer_append(stored->account, &derived->details,
                                   (struct bytes){(const char *)&formats, sizeof formats}))
        return NULL;
    derived->source.facts.is_widened = true;
    FOR_EACH_TENSOR (tensor, stored) {
        if (packing_of(tensor)) {
            if (!add_weight(derived, tensor, takes_all))
                return NULL;
        } else if (!owner_of(stored, tensor) &&
                   !has_any_ending(bytes_of(tensor->entry.name), run_time_scales)) {
            derived_keep(derived, tensor);
        }
    }
    return derived_finish(derived);
}
