#include "api/model/sources/widening.h"

/* A weight's parts and sizes. A stack of experts counts as several matrices. */
struct weight {
    const struct reading *reading;
    struct account *account;
    const struct kernels *kernels;
    const struct source_tensor *tensor, *parts[STORED_PARTS];
    enum dtype code_type;
    size_t matrix_rows, columns;
    size_t block_rows, block_columns, blocks_across;
};

/* A part that is absent is given as the codes again, so that each part keeps its place. */
void add_stored_parts(struct derived_source *derived,
                      const struct source_tensor *const parts[STORED_PARTS])
{
    size_t count = STORED_PARTS;
    while (!parts[count - 1])
        count--;
    for (size_t i = 0; i < count; i++)
        derived_add_input(derived,
                          (struct input){.tensor = parts[i] ? parts[i] : parts[STORED_CODES]});
}

static struct weight weight_of(const struct reading *reading)
{
    const struct source_tensor *tensor = reading->tensor;
    const struct input *inputs = reading->inputs;
    const struct stored_format *format = reading->details;
    struct weight weight = {reading, reading->reader->account, reading->derived->engine->kernels,
                            tensor, .parts[STORED_CODES] = inputs->tensor};
    for (size_t i = 1; i < reading->input_count; i++)
        weight.parts[i] = inputs[i].tensor == inputs->tensor ? NULL : inputs[i].tensor;
    weight.code_type =
        format->code_type == DTYPE_E4M3 ? inputs->tensor->entry.dtype : format->code_type;
    weight.matrix_rows = tensor->entry.dims[tensor->entry.rank - 2];
    weight.columns = tensor_columns(tensor);
    weight.block_rows = format->block_rows == WHOLE_SIDE ? weight.matrix_rows : format->block_rows;
    weight.block_columns =
        format->block_columns == WHOLE_SIDE ? weight.columns : format->block_columns;
    weight.blocks_across = divide_up(weight.columns, weight.block_columns);
    return weight;
}

static size_t row_of_blocks(const struct weight *weight, size_t row)
{
    return row / weight->matrix_rows * divide_up(weight->matrix_rows, weight->block_rows) +
           row % weight->matrix_rows / weight->block_rows;
}

/* For the scales, or the global scale. */
static bool read_floats(const struct weight *weight, enum stored_part part, size_t first,
                        size_t count, float *out)
{
    const struct source_tensor *tensor = weight->parts[part];
    assert(tensor);
    bool has_exponents = holds_exponents(tensor);
    size_t width = has_exponents ? 1 : width_of(tensor->entry.dtype);
    const char *in = read_input(weight->reading, weight->parts[part], first * width, count * width);
    if (!in)
        return false;
    if (has_exponents) {
        for (size_t i = 0; i < count; i++) /* 255 stands for NaN, and comes out infinite */
            out[i] = e8m0_value((uint8_t)in[i]);
    } else {
        weight->kernels->widen[tensor->entry.dtype](in, out, count);
    }
    if (weight->kernels->bounds(out, count, &(float){0}, &(float){0}))
        return fail(weight->account->error, NON_FINITE_INPUT,
                    "tensor %s has a scale that is NaN or infinite; the checkpoint is damaged",
                    tensor_name(tensor).text);
    return true;
}

static bool read_scales(const struct weight *weight, size_t first_row, struct grids grids)
{
    if (!read_floats(weight, STORED_SCALES, first_row * weight->blocks_across, grids.count,
                     grids.scales))
        return false;
    if (!weight->parts[STORED_GLOBAL_SCALE])
        return true;
    float global;
    if (!read_floats(weight, STORED_GLOBAL_SCALE, 0, 1, &global))
        return false;
    for (size_t i = 0; i < grids.count; i++)
        grids.scales[i] /= global;
    return true;
}

/* Packed integers are stored with half their range added, as their zero points are. */
static bool is_offset(const struct weight *weight)
{
    return weight->parts[STORED_CODES]->entry.dtype == DTYPE_INT32;
}

static bool read_zero_points(const struct weight *weight, size_t first_row, struct grids grids)
{
    if (!weight->parts[STORED_ZERO_POINTS]) {
        float offset = is_offset(weight) ? (float)-dtypes[weight->code_type].lowest : 0;
        for (size_t i = 0; i < grids.count; i++)
            grids.zero_points[i] = offset;
        return true;
    }
    size_t across = weight->blocks_across, row_bytes = across * sizeof(uint32_t);
    for (size_t done = 0, row = first_row; done < grids.count; done += across, row++) {
        const char *words = read_input(weight->reading, weight->parts[STORED_ZERO_POINTS],
                                       row / ZERO_POINTS_A_WORD * row_bytes, row_bytes);
        if (!words)
            return false;
        size_t place = row % ZERO_POINTS_A_WORD;
        for (size_t i = 0; i < across; i++)
            grids.zero_points[done + i] =
                (float)((uint8_t)words[i * sizeof(uint32_t) + place / 2] >> place % 2 * 4 & 15);
    }
    return true;
}

/* The scales of the kept rows of blocks lie first, and their zero points after them. */
static struct grids kept_grids(const struct weight *weight, const struct kept_rows *kept)
{
    size_t count = kept->count * weight->blocks_across;
    float *scales = BUFFER_ITEMS(&kept->bytes, float);
    return (struct grids){count, .scales = scales, .zero_points = scales + count};
}

static bool keep_grids(const struct weight *weight, size_t first_row, size_t last_row)
{
    struct kept_rows *kept = &weight->reading->scratch->kept;
    size_t first = row_of_blocks(weight, first_row),
           count = row_of_blocks(weight, last_row) + 1 - first;
    if (has_rows(kept, weight->tensor, first, count))
        return true;
    kept->tensor = NULL;
    kept->first = first;
    kept->count = count;
    if (!buffer_reserve(weight->account, &kept->bytes,
                        2 * count * weight->blocks_across * sizeof(float)) ||
        !read_scales(weight, first, kept_grids(weight, kept)) ||
        !read_zero_points(weight, first, kept_grids(weight, kept)))
        return false;
    kept->tensor = weight->tensor;
    return true;
}

/* Rows that do not fill their last word are padded, which only the stored shape shows. */
static bool check_stored_shape(const struct weight *weight)
{
    const struct entry *entry = &weight->tensor->entry;
    const char *dims =
        read_input(weight->reading, weight->parts[STORED_SHAPE], 0, entry->rank * sizeof(size_t));
    if (!dims)
        return false;
    if (memcmp(dims, entry->dims, entry->rank * sizeof(size_t)) != 0)
        return fail(
            weight->account->error, SHAPE_MISMATCH,
            "tensor %s does not agree with the size of its codes; start from the model in floats",
            tensor_name(weight->parts[STORED_SHAPE]).text);
    return true;
}

/* Up to BLOCK_CHUNK codes as floats, from code number `first` of those at `in`. */
static void load_codes(const struct weight *weight, const char *in, size_t first, size_t count,
                       float *out)
{
    enum dtype type = is_offset(weight) ? DTYPE_UINT8 : weight->code_type;
    if (!is_packed(weight->code_type)) {
        weight->kernels->widen[type](in + first, out, count);
        return;
    }
    uint8_t codes[BLOCK_CHUNK + 1];
    weight->kernels->unpack((const uint8_t *)in + first / 2, codes, count + first % 2, false);
    weight->kernels->widen[type](codes + first % 2, out, count);
}

/* Widens what one call of the kernel can take. Returns the count, or 0 for NaN or infinity. */
static size_t widen_run(const struct weight *weight, const struct kept_rows *kept,
                        const char *codes, size_t first_code, size_t start, size_t most, char *out)
{
    size_t column = start % weight->columns, size = weight->block_columns;
    size_t count = min_size(min_size(most, BLOCK_CHUNK), weight->columns - column);
    if (column % size) /* the kernel's blocks start at its first value */
        count = min_size(count, size - column % size);
    size_t block =
        (row_of_blocks(weight, start / weight->columns) - kept->first) * weight->blocks_across +
        column / size;
    struct grids grids = kept_grids(weight, kept);
    grids.scales += block;
    grids.zero_points += block;
    _Alignas(64) float floats[BLOCK_CHUNK];
    load_codes(weight, codes, start - first_code, count, floats);
    return weight->kernels->restore_bfloat16(floats, count, size, &grids, out) ? count : 0;
}

static const char *read_widened(const struct reading *reading, size_t offset, size_t size)
{
    struct weight weight = weight_of(reading);
    struct buffer *out = &reading->scratch->bytes;
    size_t first = offset / sizeof(uint16_t), end = (offset + size) / sizeof(uint16_t);
    if (!offset && weight.parts[STORED_SHAPE] && !check_stored_shape(&weight))
        return NULL;
    if (!keep_grids(&weight, first / weight.columns, (end - 1) / weight.columns) ||
        !buffer_reserve(weight.account, out, size))
        return NULL;
    size_t first_code = is_packed(weight.code_type) ? first - first % 2 : first;
    const char *codes =
        read_input(reading, weight.parts[STORED_CODES], dtype_bytes(weight.code_type, first_code),
                   dtype_bytes(weight.code_type, end - first_code));
    if (!codes)
        return NULL;
    for (size_t start = first; start < end;) {
        size_t count = widen_run(&weight, &reading->scratch->kept, codes, first_code, start,
                                 end - start, out->data + (start - first) * sizeof(uint16_t));
        if (!count) {
            error_set(weight.account->error, NON_FINITE_INPUT, NULL,
                      "tensor %s widens to NaN or infinity in row %zu; the checkpoint is damaged",
                      tensor_name(weight.parts[STORED_CODES]).text, start / weight.columns);
            return NULL;
        }
        start += count;
    }
    return out->data;
}

struct recipe widening_recipe(const struct stored_format *format)
{
    return (struct recipe){read_widened, .details = format};
}
