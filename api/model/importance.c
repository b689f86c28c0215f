#include "api/model/importance.h"

#include <stdio.h>
#include <stdlib.h>

#include "api/formats/gguf/keys.h"
#include "api/model/families/gguf_names.h"
#include "api/model/sources/old_importance.h"

#define SUMS WEIGHT_SUFFIX SUMS_SUFFIX

/* Other text has other correlations, so this share of each input is taken as uncorrelated too. */
#define DAMPING 0.2f
/* A column under this share of the typical importance takes little part in feedback. Its weights
 * would be moved far out of their block's range, as errors there cost nearly nothing. */
#define WEAK_SHARE 0.05f

/* One row of a tensor in the file. */
struct found_row {
    const struct source_tensor *tensor; /* null if there is none */
    size_t row;
};

/* A loader may name a model's layers under another wrapper than its files do. */
static const struct source_tensor *find_vector_under_any_wrapper(const struct source *file,
                                                                 struct bytes module)
{
    for (struct bytes wrappers = bytes_of(common_facts.loaders_wrappers); wrappers.size;) {
        char name[256];
        struct writer writer = WRITER_ON(name);
        write_bytes(&writer, bytes_split(&wrappers, ' '));
        write_bytes(&writer, without_wrappers(module));
        const struct source_tensor *tensor = source_find_module(file, bytes_of(name));
        if (tensor)
            return tensor;
    }
    return NULL;
}

/* For a module of Hugging Face in a file of llama.cpp's. */
static struct found_row find_by_gguf_name(const struct source *file, struct bytes module)
{
    struct module_place place = place_of_module(module);
    char front[32] = "";
    if (place.layer != NO_INDEX)
        snprintf(front, sizeof front, "blk.%zu.", place.layer);
    for (const struct gguf_name *row = *front ? gguf_layer_names : gguf_outer_names; row->ending;
         row++) {
        const struct source_tensor *tensor = source_find(file, bytes_of(front), row->name, SUMS);
        if (tensor && has_ending(bytes_of(place.ending), bytes_of(row->ending)))
            return (struct found_row){tensor, place.expert == NO_INDEX ? 0 : place.expert};
    }
    return (struct found_row){0};
}

/* For a tensor of GGUF in a file with Hugging Face's names. */
static struct found_row find_by_module_name(const struct source *file, struct bytes gguf_module,
                                            size_t expert)
{
    static const char *const parents[] = {"", "mlp.", "block_sparse_moe.", "feed_forward."};
    struct module_place place = place_of_module(gguf_module);
    if (place.layer == NO_INDEX)
        return (struct found_row){
            bytes_is(gguf_module, "output") ? source_find_module(file, bytes_of("lm_head")) : NULL,
            0};
    for (const struct gguf_name *row = gguf_layer_names; row->ending; row++) {
        if (strcmp(row->name, place.ending) != 0)
            continue;
        for (size_t i = 0; i < COUNT_OF(parents); i++) {
            char name[256];
            struct bytes ending = bytes_of(row->ending);
            if (bytes_drop_prefix(&ending, "experts."))
                snprintf(name, sizeof name, "layers.%zu.%sexperts.%zu.%s", place.layer, parents[i],
                         expert, ending.data);
            else
                snprintf(name, sizeof name, "layers.%zu.%s%s", place.layer, parents[i],
                         ending.data);
            const struct source_tensor *tensor =
                find_vector_under_any_wrapper(file, bytes_of(name));
            if (tensor)
                return (struct found_row){tensor, 0};
        }
    }
    return (struct found_row){0};
}

static struct found_row find_row(const struct model_plan *plan, const struct step *step,
                                 size_t expert)
{
    const struct source *file = plan->importance;
    struct bytes module = step_module(step);
    if (is_gguf(plan->source) && is_gguf(file))
        return (struct found_row){source_find(file, module, SUMS, ""), expert};
    if (is_gguf(file))
        return tower_of(plan->family, module).size ? (struct found_row){0}
                                                   : find_by_gguf_name(file, module);
    const struct source_tensor *tensor = source_find_module(file, module);
    if (tensor)
        return (struct found_row){tensor, expert};
    if (is_gguf(plan->source))
        return find_by_module_name(file, module, expert);
    return (struct found_row){find_vector_under_any_wrapper(file, module), 0};
}

/* Only GGUF converts a stack whole. Any other step has one matrix. */
static size_t experts_in(const struct step *step)
{
    return step->format.rows / step->format.rows_per_expert;
}

/* How many rows for a step a tensor holds. Some files have those of all experts or heads as one. */
static size_t rows_for(const struct step *step, const struct source_tensor *tensor)
{
    size_t length = tensor_columns(tensor), columns = step->format.columns;
    if (length == columns)
        return tensor_rows(tensor);
    bool has_several = is_expert(step) || experts_in(step) > 1;
    return has_several && tensor_rows(tensor) == 1 && length % columns == 0 ? length / columns : 0;
}

static bool check_values(const struct source_tensor *tensor, const float *values, size_t count,
                         struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!(values[i] >= 0 && values[i] <= FLT_MAX))
            return fail_on(
                error, NON_FINITE_INPUT, "importance",
                "the importance %s has %s, but a mean square is finite and never negative",
                tensor_name(tensor).text, isnan(values[i]) ? "NaN" : spelt((double)values[i]).text);
    return true;
}

/* Of those above 0, or else 1. The mean of their bits is close to their geometric mean. */
static float typical_of(const float *values, size_t count)
{
    uint64_t sum_of_bits = 0, seen = 0;
    for (size_t i = 0; i < count; i++) {
        sum_of_bits += values[i] > 0 ? bits_of(values[i]) : 0;
        seen += values[i] > 0;
    }
    return seen ? float_of((uint32_t)(sum_of_bits / seen)) : 1;
}

/* Scales a row to a mean of 1, and returns how many of its values were 0. Those columns were never
 * seen, so they get a typical value. */
static size_t normalize(float *values, size_t count)
{
    double sum = 0;
    size_t seen = 0;
    for (size_t i = 0; i < count; i++) {
        sum += (double)values[i];
        seen += values[i] > 0;
    }
    float typical = typical_of(values, count);
    sum += (double)typical * (double)(count - seen);
    for (size_t i = 0; i < count; i++)
        values[i] = greater(
            (float)((double)(values[i] > 0 ? values[i] : typical) * (double)count / sum), 1e-9f);
    return count - seen;
}

/* llama.cpp's file has sums. Dividing them by their count would change no ratio in a row. */
static bool read_row(const struct model_plan *plan, struct source_reader *reader,
                     const struct step *step, struct found_row found, float *out)
{
    struct error *error = reader->account->error;
    size_t columns = step->format.columns;
    if (!has_floats(found.tensor))
        return fail_on(
            error, MALFORMED_BODY, "importance", "the importance %s is %s; save it as float32",
            tensor_name(found.tensor).text, quoted(bytes_of(found.tensor->entry.type_name)).text);
    if (found.row >= rows_for(step, found.tensor))
        return fail_on(error, SHAPE_MISMATCH, "importance",
                       "the importance is for another model: %s has %zu rows of %zu floats, but "
                       "tensor %s needs row %zu with %zu",
                       tensor_name(found.tensor).text, tensor_rows(found.tensor),
                       tensor_columns(found.tensor), tensor_name(step->tensor).text, found.row + 1,
                       columns);
    enum dtype type = found.tensor->entry.dtype;
    const char *row =
        plan->importance->read(plan->importance, reader, found.tensor,
                               dtype_bytes(type, found.row * columns), dtype_bytes(type, columns));
    if (!row)
        return false;
    plan->engine->kernels->widen[type](row, out, columns);
    return check_values(found.tensor, out, columns, error);
}

/* Reads one expert's row, and adds to the count of columns that have no data. */
static bool read_expert(const struct model_plan *plan, struct source_reader *reader,
                        const struct step *step, size_t expert, float *out, size_t *unseen)
{
    struct found_row found = find_row(plan, step, expert);
    if (!found.tensor)
        memset(out, 0, step->format.columns * sizeof *out);
    else if (!read_row(plan, reader, step, found, out))
        return false;
    *unseen += normalize(out, step->format.columns);
    return true;
}

bool read_importance(const struct model_plan *plan, struct source_reader *reader,
                     const struct step *step, size_t first_expert, size_t experts, float *out)
{
    size_t unseen = 0;
    for (size_t i = 0; i < experts; i++)
        if (!read_expert(plan, reader, step, first_expert + i, out + i * step->format.columns,
                         &unseen))
            return false;
    return true;
}

/* They lie beside the step's sums. Null if there are none, as for any expert. */
static const struct source_tensor *find_directions(const struct model_plan *plan,
                                                   const struct step *step)
{
    const struct source_tensor *sums = find_row(plan, step, 0).tensor;
    if (!sums || !is_gguf(plan->importance) || is_expert(step) || experts_in(step) > 1)
        return NULL;
    struct bytes name = bytes_of(sums->entry.name);
    name.size -= strlen(SUMS_SUFFIX);
    return source_find(plan->importance, name, ".", DIRECTIONS_TENSOR);
}

bool read_directions(const struct model_plan *plan, struct source_reader *reader,
                     const struct step *step, const float *importance, float *out)
{
    const struct source_tensor *tensor = find_directions(plan, step);
    size_t columns = step->format.columns, at_once = 1024;
    for (size_t done = 0; done < columns; done += at_once)
        if (!source_fetch_floats(plan->importance, reader, plan->engine->kernels, tensor, done,
                                 min_size(at_once, columns - done), out + done * DIRECTIONS))
            return false;
    float weak = WEAK_SHARE * typical_of(importance, columns);
    for (size_t column = 0; column < columns; column++, out += DIRECTIONS) {
        float own = importance[column], squares = 0,
              scale = sqrtf(own / (1 + DAMPING)) * (own / (own + weak));
        for (size_t k = 0; k < DIRECTIONS; k++) {
            squares += out[k] * out[k];
            out[k] *= scale;
        }
        if (!(squares < 1 + DAMPING / 2))
            return fail_on(reader->account->error, NON_FINITE_INPUT, "importance",
                           "the importance is damaged: %s has NaN, or more than a whole "
                           "correlation; run quantd measure again",
                           tensor_name(tensor).text);
    }
    return true;
}

static bool assign_to_step(const struct model_plan *plan, struct source_reader *reader,
                           struct step *step, struct buffer *row)
{
    const struct entry *entry = &step->tensor->entry;
    step->format.rows_per_expert = entry->dims[entry->rank - 2];
    size_t columns = step->format.columns, unseen = 0;
    if (!buffer_reserve(plan->account, row, columns * sizeof(float)))
        return false;
    for (size_t expert = 0; expert < experts_in(step); expert++)
        if (!read_expert(plan, reader, step, expert, BUFFER_ITEMS(row, float), &unseen))
            return false;
    step->is_measured = unseen < experts_in(step) * columns;
    step->lacks_some_importance = unseen;
    const struct source_tensor *directions = find_directions(plan, step);
    step->has_directions = directions && step->is_measured;
    decide_on_feedback(step);
    if (directions && (!has_floats(directions) || tensor_rows(directions) != columns ||
                       tensor_columns(directions) != DIRECTIONS))
        return fail_on(plan->account->error, SHAPE_MISMATCH, "importance",
                       "the importance is damaged: %s must have %zu rows of %d floats; run quantd "
                       "measure again",
                       tensor_name(directions).text, columns, DIRECTIONS);
    return true;
}

/* A draft layer comes after the others, and a model's file may leave it out. */
static size_t count_layers(const struct source *source, bool counts_drafts)
{
    size_t count = 0, first_draft = SIZE_MAX;
    for (size_t i = 0; i < source->tensor_count; i++) {
        struct module_place place =
            place_of_module(module_of(source_tensors(source)[i]->entry.name));
        if (place.layer != NO_INDEX)
            count = max_size(count, place.layer + 1);
        if (!counts_drafts && strstr(place.ending, "nextn."))
            first_draft = min_size(first_draft, place.layer);
    }
    return min_size(count, first_draft);
}

/* A model whose experts were pruned would otherwise get those of the wrong numbers. */
static bool check_expert_count(const struct model_plan *plan)
{
    size_t in_model = 0, in_file = 0;
    FOR_EACH_STEP (step, plan->steps) {
        const struct source_tensor *found =
            is_converted(step) ? find_row(plan, step, 0).tensor : NULL;
        if (!found)
            continue;
        in_model =
            max_size(in_model, is_expert(step) ? place_of_module(step_module(step)).expert + 1
                                               : experts_in(step));
        in_file = max_size(in_file, rows_for(step, found));
    }
    if (in_file > in_model)
        return fail_on(plan->account->error, SHAPE_MISMATCH, "importance",
                       "the importance is for another model: it has %zu experts, and this one %zu",
                       in_file, in_model);
    return true;
}

static bool check_is_for_model(const struct model_plan *plan)
{
    struct error *error = plan->account->error;
    size_t searched = 0, found = 0;
    FOR_EACH_STEP (step, plan->steps) {
        if (!is_converted(step))
            continue;
        /* An expert that the text never reached may have no entry, so the first stands for all. */
        bool is_later_expert = is_expert(step) && place_of_module(step_module(step)).expert > 0;
        if (is_later_expert && !find_row(plan, step, 0).tensor)
            continue;
        searched++;
        found += find_row(plan, step, 0).tensor != NULL;
    }
    if (2 * found < searched)
        return fail_on(error, SHAPE_MISMATCH, "importance",
                       "the importance is for another model: it has %zu of the %zu matrices", found,
                       searched);
    if (count_layers(plan->importance, false) > count_layers(plan->source, true))
        return fail_on(error, SHAPE_MISMATCH, "importance",
                       "the importance is for another model: it has %zu layers, and this one %zu",
                       count_layers(plan->importance, false), count_layers(plan->source, true));
    return check_expert_count(plan);
}

bool assign_importance(struct model_plan *plan)
{
    struct bytes keys = plan->importance->facts.gguf_keys;
    if (is_gguf(plan->importance) &&
        !bytes_is(gguf_text(gguf_find(keys, bytes_of("general."), "type")), "imatrix"))
        return fail_on(
            plan->account->error, MALFORMED_BODY, "importance",
            "the importance is a GGUF file, but no importance matrix; llama-imatrix makes one");
    struct source_reader reader = source_reader(plan->account);
    struct buffer row = {0};
    bool ok = true;
    FOR_EACH_STEP (step, plan->steps)
        ok = ok && (!is_converted(step) || assign_to_step(plan, &reader, step, &row));
    buffer_free(plan->account, &row);
    source_reader_close(&reader);
    return ok && check_is_for_model(plan);
}
