#include "api/model/gguf/as_gguf.h"

#include <stdio.h>

#include "api/formats/gguf/header.h"
#include "api/model/gguf/general.h"
#include "api/model/gguf/tokenizer.h"
#include "api/model/sources/widened.h"

/* What the recipes need. It lies in the link's details. */
struct details {
    size_t head_size, no_pairing;
    float rope_factors[];
};

/* Row 2i of a head is its row i, and row 2i + 1 is the row half a head further on. */
static size_t stored_row(size_t row, size_t head_size)
{
    if (!head_size)
        return row;
    size_t place = row % head_size;
    return row - place + place / 2 + place % 2 * (head_size / 2);
}

/* Reorders the rows of q and k, and widens a vector to float32. Each of its values is a row. */
static const char *read_rows(const struct reading *reading, size_t offset, size_t size)
{
    const struct source_tensor *tensor = reading->tensor, *input = reading->inputs->tensor;
    size_t head_size = *(const size_t *)reading->details, rows = tensor->entry.dims[0];
    size_t row_bytes = tensor_bytes(tensor) / rows, stored_bytes = tensor_bytes(input) / rows;
    size_t first = offset / row_bytes, count = divide_up(offset + size, row_bytes) - first;
    struct kept_rows *kept = &reading->scratch->kept;
    if (has_rows(kept, tensor, first, count))
        return kept->bytes.data + (offset - kept->first * row_bytes);
    size_t unit = max_size(head_size, 1);
    kept->tensor = NULL;
    kept->first = first - first % unit;
    kept->count = divide_up(first + count, unit) * unit - kept->first;
    const char *in =
        read_input(reading, input, kept->first * stored_bytes, kept->count * stored_bytes);
    if (!in || !buffer_reserve(reading->reader->account, &kept->bytes, kept->count * row_bytes))
        return NULL;
    for (size_t row = 0; row < kept->count; row++) {
        const char *stored = in + stored_row(row, head_size) * stored_bytes;
        if (tensor->entry.rank == 1)
            reading->derived->engine->kernels->widen[input->entry.dtype](
                stored, &BUFFER_ITEMS(&kept->bytes, float)[row], 1);
        else
            memcpy(kept->bytes.data + row * row_bytes, stored, row_bytes);
    }
    kept->tensor = tensor;
    return kept->bytes.data + (offset - kept->first * row_bytes);
}

static const char *read_rope_factors(const struct reading *reading, size_t offset, size_t size)
{
    (void)size;
    return (const char *)reading->details + offset;
}

struct renaming {
    struct derived_source *link;
    const struct description *description;
    const struct details *details;
};

static bool has_rope_factors(const struct description *description)
{
    return settings_value(&description->settings, "llama3", 0) != 0;
}

/* This rounds as PyTorch does: each step is in float32, and x / tensor is x * (1 / tensor). */
static void compute_rope_factors(const struct settings *settings, size_t size, float *factors)
{
    double factor = settings_value(settings, "rope.factor", 0),
           base = settings_value(settings, "rope.rope_theta", 0),
           low = settings_value(settings, "rope.low_freq_factor", 0),
           high = settings_value(settings, "rope.high_freq_factor", 0),
           context = settings_value(settings, "rope.original_max_position_embeddings", 0);
    for (size_t i = 0; i < size / 2; i++) {
        float frequency = 1 / (float)pow(base, (double)((float)(2 * i) / (float)size));
        float wavelength = 1 / frequency * (float)(2 * M_PI);
        float smooth = (1 / wavelength * (float)context - (float)low) / (float)(high - low);
        factors[i] = 1 / ((1 - smooth) / (float)factor + smooth);
        if (wavelength > (float)(context / low))
            factors[i] = (float)factor;
        if (wavelength < (float)(context / high))
            factors[i] = 1;
    }
}

/* Null if the tables have no such module. */
static const struct module_spec *find_module(const struct module_spec *const *tables,
                                             struct bytes name)
{
    const struct module_spec *last = NULL;
    for (size_t i = 0; i < MOST_TABLES; i++)
        for (const struct module_spec *spec = tables[i]; spec && spec->name; spec++)
            if (same_bytes(name, bytes_of(spec->name)))
                last = spec;
    return last;
}

static const struct module_spec *const outer_tables[MOST_TABLES] = {outer_modules};

/* Writes blk.3.ffn_up.weight for model.layers.3.mlp.up_proj.weight. Null for an unknown name. */
static const struct module_spec *translate(const struct description *description,
                                           const char *stored, struct writer *name)
{
    struct bytes rest = bytes_of(stored), module = parent_of(rest);
    const char *kind = stored + module.size;
    if (!module.size || (strcmp(kind, "weight") != 0 && strcmp(kind, "bias") != 0))
        return NULL;
    module.size -= strlen(".");
    bytes_drop_prefix(&module, "model.");
    const struct module_spec *const *tables = outer_tables;
    if (bytes_drop_prefix(&module, "layers.")) {
        tables = description->architecture->layer_modules;
        write_text(name, "blk.");
        write_bytes(name, bytes_split(&module, '.'));
        write_text(name, ".");
    }
    const struct module_spec *spec = find_module(tables, module);
    if (!spec || (*kind == 'b' && settings_value(&description->settings, spec->bias, 0) == 0))
        return NULL;
    write_text(name, spec->gguf_name);
    write_text(name, kind - strlen("."));
    return spec;
}

/* Of a head and an embedding that are tied, safetensors' save_model() keeps only the head. */
static const char *name_to_translate(const struct source *folder,
                                     const struct source_tensor *tensor)
{
    static const char embedding[] = "model.embed_tokens.weight";
    bool stands_in = folder->facts.has_tied_head && !strcmp(tensor->entry.name, "lm_head.weight") &&
                     !source_find(folder, bytes_of(embedding), "", "") &&
                     !source_find(folder, bytes_of(embedding + strlen("model.")), "", "");
    return stands_in ? embedding : tensor->entry.name;
}

static bool add_tensor(const struct renaming *job, const struct source_tensor *tensor)
{
    const struct description *description = job->description;
    char name[MAX_GGUF_NAME + 1];
    struct writer writer = WRITER_ON(name);
    const struct module_spec *spec =
        translate(description, name_to_translate(job->link->source.inner, tensor), &writer);
    const char *advice = advice_for_training_name(bytes_of(tensor->entry.name));
    if (!spec && advice)
        return refuse_folder(description, "tensor %s %s", tensor_name(tensor).text, advice);
    if (!spec || !has_floats(tensor))
        return refuse_folder(
            description, "tensor %s is not one of %s with the settings of config.json" BY_LLAMA_CPP,
            tensor_name(tensor).text, description->architecture->name);
    struct shape wanted = {0};
    for (struct bytes sides = bytes_of(spec->shape); sides.size;)
        wanted.dims[wanted.rank++] =
            (size_t)take_formula(&description->settings.variables, &sides, 0);
    wanted.rank -= !ends_with(name, WEIGHT_SUFFIX);
    if (tensor->entry.rank != wanted.rank ||
        memcmp(tensor->entry.dims, wanted.dims, wanted.rank * sizeof(size_t)) != 0)
        return fail(job->link->source.account->error, SHAPE_MISMATCH,
                    "tensor %s must have the shape %s, by config.json", tensor_name(tensor).text,
                    shape_text(&wanted).text);
    struct source_tensor renamed = {tensor->entry, tensor->shard, .is_widened = tensor->is_widened};
    renamed.entry.name = name;
    if (wanted.rank == 1) {
        renamed.entry.dtype = DTYPE_FLOAT32;
        renamed.entry.type_name = "F32";
    }
    bool is_paired = spec->transform == PAIR_ROWS;
    struct recipe recipe = {0};
    if (is_paired || wanted.rank == 1)
        recipe = (struct recipe){read_rows, .details = is_paired ? &job->details->head_size
                                                                 : &job->details->no_pairing};
    derived_add(job->link, renamed, recipe);
    derived_add_input(job->link, (struct input){.tensor = tensor});
    return true;
}

static bool add_tensors(const struct renaming *job, const struct source *floats)
{
    struct derived_source *derived = job->link;
    derived->renames = true;
    if (has_rope_factors(job->description)) {
        struct entry entry = {"rope_freqs.weight", "F32", DTYPE_FLOAT32,
                              &(size_t){job->details->head_size / 2}, .rank = 1};
        derived_add(derived, (struct source_tensor){entry, .shard = floats->shards},
                    (struct recipe){read_rope_factors, .details = job->details->rope_factors});
    }
    FOR_EACH_TENSOR (tensor, floats)
        if (!tensor->shard->is_extra && !ends_with(tensor->entry.name, "rotary_emb.inv_freq") &&
            !add_tensor(job, tensor))
            return false;
    return derived_finish(derived);
}

/* Counts a module's tensors. Refuses the model if one is missing. */
static bool count_tensors(const struct renaming *job, const char *front,
                          const struct module_spec *spec, size_t *count)
{
    const struct source *source = &job->link->source;
    bool is_head = !strcmp(spec->gguf_name, "output");
    bool has_weight = source_find(source, bytes_of(front), spec->gguf_name, WEIGHT_SUFFIX);
    bool lacks_weight = !has_weight && !(is_head && source->facts.has_tied_head);
    bool needs_bias = settings_value(&job->description->settings, spec->bias, 0) != 0;
    if (lacks_weight ||
        (needs_bias && !source_find(source, bytes_of(front), spec->gguf_name, ".bias")))
        return refuse_folder(
            job->description,
            "the model lacks the %s of %s, which GGUF calls %s%s; fetch it again%s",
            lacks_weight ? "weight" : "bias", spec->name, front, spec->gguf_name,
            is_head ? ", or if it is the embedding, set tie_word_embeddings in config.json" : "");
    *count += (size_t)has_weight + needs_bias;
    return true;
}

static bool count_tables(const struct renaming *job, const char *front,
                         const struct module_spec *const *tables, size_t *count)
{
    for (size_t i = 0; i < MOST_TABLES; i++)
        for (const struct module_spec *spec = tables[i]; spec && spec->name; spec++)
            if (find_module(tables, bytes_of(spec->name)) == spec &&
                !count_tensors(job, front, spec, count))
                return false;
    return true;
}

static bool check_is_complete(const struct renaming *job)
{
    size_t count = has_rope_factors(job->description);
    if (!count_tables(job, "", outer_tables, &count))
        return false;
    for (size_t layer = 0; layer < job->description->settings.variables.layers; layer++) {
        char front[32];
        snprintf(front, sizeof front, "blk.%zu.", layer);
        if (!count_tables(job, front, job->description->architecture->layer_modules, &count))
            return false;
    }
    if (count != job->link->source.tensor_count)
        return refuse_folder(job->description,
                             "the model has more layers than the %zu of config.json" BY_LLAMA_CPP,
                             job->description->settings.variables.layers);
    return true;
}

static bool find_architecture(struct description *description, struct bytes type)
{
    char known[256];
    struct writer writer = WRITER_ON(known);
    for (const struct architecture *architecture = architectures; architecture->name;
         architecture++) {
        FOR_EACH_WORD (name, architecture->model_types) {
            write_choice(&writer, as_string(name).text);
            description->architecture = architecture;
            if (bytes_is(bytes_trim(type), as_string(name).text))
                return true;
        }
    }
    return refuse_folder(
        description,
        "the model's type is %s, and from a folder quantd writes GGUF only of %s" BY_LLAMA_CPP,
        quoted(type).text, known);
}

static bool describe_settings(struct description *description, bool is_type_given)
{
    struct settings *settings = &description->settings;
    const cJSON *config = description->facts->config;
    if (!describe_general(description, !is_type_given) ||
        !settings_read(settings, description->architecture, config, description->scratch->error) ||
        (is_type_given && !settings_check_all_known(settings, config)))
        return false;
    char prefix[32];
    stpcpy(stpcpy(prefix, description->architecture->name), ".");
    description->keys.prefix = prefix;
    settings_write(settings, &description->keys);
    description->keys.prefix = NULL;
    description->vocabulary_size = (size_t)settings_value(settings, "vocab_size", 0);
    if (settings_value(settings, "context < max_position_embeddings", 0) != 0)
        add_note(description,
                 "The context length is capped at %.0f, the model's sliding_window, as llama.cpp "
                 "has no window in this family\n",
                 settings_value(settings, "context", 0));
    return !description->scratch->error->code;
}

static bool describe(struct model_plan *plan, bool widens_all, struct description *description)
{
    bool is_type_given = param_get(plan->params, P_MODEL_TYPE);
    if (!find_architecture(description, is_type_given ? param_text(plan->params, P_MODEL_TYPE)
                                                      : bytes_of(description->facts->model_type)))
        return false;
    const struct source *floats = widen_source(&plan->chain, plan->source, widens_all);
    struct derived_source *link = floats ? derived_open(&plan->chain, floats) : NULL;
    if (!link)
        return false;
    description->keys.out = &link->keys;
    if (!describe_settings(description, is_type_given))
        return false;
    size_t head_size = (size_t)settings_value(&description->settings, "head_dim", 0);
    if (head_size > floats->stored_bytes)
        return refuse_folder(description, "head_dim in config.json is larger than the model");
    struct details *details = buffer_extend_zeroed(plan->account, &link->details,
                                                   sizeof *details + head_size / 2 * sizeof(float));
    if (!details)
        return false;
    details->head_size = head_size;
    if (has_rope_factors(description))
        compute_rope_factors(&description->settings, head_size, details->rope_factors);
    struct renaming job = {link, description, details};
    if (!add_tensors(&job, floats) || !check_is_complete(&job) || !describe_tokenizer(description))
        return false;
    link->source.facts.gguf_keys = buffer_bytes(&link->keys);
    plan->source = &link->source;
    return true;
}

bool see_folder_as_gguf(struct model_plan *plan, bool widens_all)
{
    struct account scratch = {.budget = plan->account->budget, .error = plan->account->error};
    struct description description = {&scratch, &plan->source->facts, .keys.account = plan->account,
                                      .notes = &plan->notes};
    bool ok = describe(plan, widens_all, &description);
    account_close(&scratch);
    budget_trim(scratch.budget, INT64_MAX); /* nothing will need such large buffers again */
    return ok;
}
