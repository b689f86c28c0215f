#include "api/model/gguf/transforms.h"

#include <stdio.h>

#include "api/model/sources/rearranged.h"
#include "api/model/sources/reordered.h"

struct placed_spec place_spec(const struct tensor_spec *spec, const struct settings *settings,
                              size_t layer)
{
    struct placed_spec placed = {spec, settings, .layer = layer == NO_INDEX ? 0 : layer};
    if (layer == NO_INDEX)
        snprintf(placed.gguf_name, sizeof placed.gguf_name, "%s", spec->gguf_name);
    else
        snprintf(placed.gguf_name, sizeof placed.gguf_name, "blk.%zu.%s", layer, spec->gguf_name);
    return placed;
}

static struct shape evaluate_list(const struct placed_spec *placed, const char *formulas)
{
    struct shape list = {0};
    for (struct bytes rest = bytes_of(formulas); rest.size;)
        list.dims[list.rank++] =
            (size_t)fmin(take_formula(&placed->settings->variables, &rest, placed->layer), 0x1p53);
    return list;
}

struct shape stored_shape(const struct placed_spec *placed)
{
    return evaluate_list(placed, placed->spec->shape);
}

static struct reordering reordering_of(const struct placed_spec *placed, size_t row_values)
{
    const struct tensor_spec *spec = placed->spec;
    struct shape by = evaluate_list(placed, spec->by);
    struct regrouping regrouping = {by.dims[0], by.dims[1], by.dims[2], by.dims[3]};
    struct reordering reordering = {
        row_values, .adds_one = spec->change == PLUS_ONE,
        .is_negated_exponential = spec->change == NEGATED_EXPONENTIAL,
        .factor =
            spec->times ? (float)settings_value(placed->settings, spec->times, placed->layer) : 1};
    if (spec->transform == REGROUP_ROWS)
        reordering.rows = regrouping;
    else if (spec->transform == REGROUP_COLUMNS)
        reordering.columns = regrouping;
    else
        reordering.picked = (struct picking){by.dims[0], by.dims[1], by.dims[2]};
    return reordering;
}

/* A tensor in float32 loses its dimensions of 1, as llama.cpp has none in a convolution or a gate.
 */
static struct shape new_shape(const struct tensor_spec *spec, const struct entry *stored,
                              const struct reordering *reordering)
{
    struct shape shape = {0};
    for (size_t d = 0; d < stored->rank; d++)
        if (stored->dims[d] != 1 || spec->change != IN_FLOAT32 || d + 1 == stored->rank)
            shape.dims[shape.rank++] = stored->dims[d];
    struct picking picked = reordering->picked;
    if (spec->transform == PICK_ROWS) {
        size_t *rows = &shape.dims[1]; /* after the experts */
        *rows = *rows / picked.period * picked.count;
    }
    if (spec->transform == PICK_MATRICES)
        return (struct shape){3, {shape.dims[0] / picked.period, picked.count, shape.dims[1]}};
    if (spec->transform == PICK_TRANSPOSED)
        return (struct shape){3, {shape.dims[0] / picked.period, shape.dims[1], picked.count}};
    return shape;
}

void add_transformed(struct derived_source *link, const struct placed_spec *placed,
                     const struct source_tensor *input)
{
    static const size_t one_across = 1;
    const struct tensor_spec *spec = placed->spec;
    bool is_vector = input->entry.rank == 1 || ends_with(spec->gguf_name, ".bias");
    struct reordering reordering = reordering_of(placed, is_vector ? 1 : tensor_columns(input));
    struct picking picked = reordering.picked;
    struct shape shape = new_shape(spec, &input->entry, &reordering);
    struct source_tensor tensor = {input->entry, input->shard, .is_widened = input->is_widened};
    tensor.entry.name = placed->gguf_name;
    tensor.entry.dims = shape.dims;
    tensor.entry.rank = shape.rank;
    if (picked.count)
        tensor.entry.end = tensor.entry.begin + tensor_bytes(input) / picked.period * picked.count;
    if (is_vector || spec->change) {
        tensor.entry.dtype = DTYPE_FLOAT32;
        tensor.entry.type_name = "F32";
    }
    if (spec->transform == PICK_TRANSPOSED) {
        derived_add(link, tensor, transposed_inputs(&one_across));
        for (size_t row = picked.first; row < tensor_rows(input); row += picked.period)
            derived_add_input(link, (struct input){input, .first_row = row});
        return;
    }
    struct recipe recipe = {0};
    if (is_vector || spec->change || spec->transform)
        recipe = reordered_input(&reordering);
    derived_add(link, tensor, recipe);
    derived_add_input(link, (struct input){.tensor = input});
}

/* This rounds as PyTorch does: each step is in float32, and x / tensor is x * (1 / tensor). */
static void compute_llama3_factors(const struct settings *settings, size_t count, float *factors)
{
    double factor = settings_value(settings, "rope.factor", 0),
           base = settings_value(settings, "rope.rope_theta", 0),
           low = settings_value(settings, "rope.low_freq_factor", 0),
           high = settings_value(settings, "rope.high_freq_factor", 0),
           context = settings_value(settings, "rope.original_max_position_embeddings", 0);
    for (size_t i = 0; i < count; i++) {
        float frequency = 1 / (float)pow(base, (double)((float)(2 * i) / (float)(2 * count)));
        float wavelength = 1 / frequency * (float)(2 * M_PI);
        float smooth = (1 / wavelength * (float)context - (float)low) / (float)(high - low);
        factors[i] = 1 / ((1 - smooth) / (float)factor + smooth);
        if (wavelength > (float)(context / low))
            factors[i] = (float)factor;
        if (wavelength < (float)(context / high))
            factors[i] = 1;
    }
}

static const char *read_details(const struct reading *reading, size_t offset, size_t size)
{
    (void)size;
    return (const char *)reading->details + offset;
}

void add_computed(struct derived_source *link, const struct placed_spec *placed)
{
    size_t count = stored_shape(placed).dims[0];
    struct buffer storage = {0};
    float *values = buffer_extend(link->source.account, &storage, count * sizeof(float));
    if (!values)
        return;
    if (placed->spec->transform == LLAMA3_FACTORS)
        compute_llama3_factors(placed->settings, count, values);
    for (size_t i = 0; placed->spec->by && i < count; i++)
        values[i] = (float)settings_value(placed->settings, placed->spec->by, i);
    struct entry entry = {placed->gguf_name, "F32", DTYPE_FLOAT32, &count, .rank = 1};
    derived_add(link, (struct source_tensor){entry, .shard = link->source.inner->shards},
                (struct recipe){read_details, values, .details_bytes = storage.size});
    buffer_free(link->source.account, &storage);
}
