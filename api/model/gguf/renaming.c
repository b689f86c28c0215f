#include "api/model/gguf/renaming.h"

#include "api/model/families/family.h"
#include "api/model/gguf/transforms.h"
#include "api/model/sources/rearranged.h"

struct renaming {
    struct derived_source *link;
    const struct source *folder;
    struct description *description;
    struct buffer name; /* of an expert's matrix */
    bool has_tower, has_draft;
};

typedef const struct tensor_spec *const spec_tables[MOST_TABLES];

static bool is_replaced(const spec_tables tables, size_t table, const struct tensor_spec *spec)
{
    for (size_t i = table + 1; i < MOST_TABLES && *spec->names; i++)
        for (const struct tensor_spec *later = tables[i]; later && later->names; later++)
            if (!strcmp(later->names, spec->names))
                return true;
    return false;
}

struct table_place {
    size_t table, row;
};

/* The next row for a layer or for NO_INDEX, with this name or with null any. Null after the last.
 */
static const struct tensor_spec *next_spec(const struct renaming *job, size_t layer,
                                           struct table_place *at, const char *name)
{
    const struct architecture *architecture = job->description->architecture;
    const struct tensor_spec *const *tables =
        layer == NO_INDEX ? architecture->outside_layers : architecture->in_layers;
    for (; at->table < MOST_TABLES && tables[at->table]; at->table++, at->row = 0)
        for (const struct tensor_spec *spec; (spec = &tables[at->table][at->row++])->names;)
            if ((!name || is_one_of_words(bytes_of(name), spec->names)) &&
                !is_replaced(tables, at->table, spec))
                return spec;
    return NULL;
}

static bool is_in_model(const struct placed_spec *placed)
{
    return !placed->spec->when ||
           settings_value(placed->settings, placed->spec->when, placed->layer) != 0;
}

static bool check_shape(const struct renaming *job, const struct source_tensor *tensor,
                        struct shape wanted)
{
    if (tensor->entry.rank == wanted.rank &&
        !memcmp(tensor->entry.dims, wanted.dims, wanted.rank * sizeof(size_t)))
        return true;
    return fail(job->folder->account->error, SHAPE_MISMATCH,
                "tensor %s must have the shape %s, by config.json", tensor_name(tensor).text,
                shape_text(&wanted).text);
}

/* The matrix of another expert that is named as the first expert's is. Null on failure. */
static const struct source_tensor *find_expert(struct renaming *job,
                                               const struct source_tensor *first, size_t expert)
{
    struct bytes experts = experts_of(bytes_of(first->entry.name));
    job->name.size = 0;
    buffer_printf(job->folder->account, &job->name, "%.*s.%zu%s", (int)experts.size, experts.data,
                  expert, strchrnul(experts.data + experts.size + 1, '.'));
    const struct source_tensor *found = source_find(job->folder, buffer_bytes(&job->name), "", "");
    if (found && found->entry.dtype == first->entry.dtype)
        return found;
    error_set(
        job->folder->account->error, MALFORMED_BODY, NULL,
        "tensor %s is missing, or has another type than the first expert's; fetch the model again",
        quoted(buffer_bytes(&job->name)).text);
    return NULL;
}

/* A stack takes the place of its first expert's matrix. */
static bool add_stack(struct renaming *job, const struct placed_spec *placed,
                      const struct source_tensor *first)
{
    struct shape shape = stored_shape(placed), matrix = shape_of(shape.dims + 1, 2);
    if (!check_shape(job, first, matrix))
        return false;
    struct entry entry = {placed->gguf_name, first->entry.type_name, first->entry.dtype, shape.dims,
                          .rank = 3};
    derived_add(job->link,
                (struct source_tensor){entry, first->shard, .is_widened = first->is_widened},
                joined_inputs);
    for (size_t expert = 0; expert < shape.dims[0]; expert++) {
        const struct source_tensor *input = find_expert(job, first, expert);
        if (!input || !check_shape(job, input, matrix))
            return false;
        derived_add_input(job->link, (struct input){.tensor = input});
    }
    return true;
}

/* Takes a tensor for one row. False if the row is not for the tensor, or on failure. */
static bool take_tensor(struct renaming *job, const struct placed_spec *placed,
                        const struct source_tensor *tensor, size_t expert)
{
    if (!is_in_model(placed))
        return placed->spec->may_be_idle;
    if (expert != NO_INDEX)
        return expert ? expert < stored_shape(placed).dims[0] : add_stack(job, placed, tensor);
    if (!check_shape(job, tensor, stored_shape(placed)))
        return false;
    add_transformed(job->link, placed, tensor);
    return true;
}

/* Of a head and an embedding that are tied, safetensors' save_model() keeps only the head. */
static bool stands_for_embedding(const struct renaming *job, const char *name)
{
    if (!job->description->has_tied_head || strcmp(name, "lm_head.weight") != 0)
        return false;
    FOR_EACH_TENSOR (tensor, job->folder)
        if (bytes_is(without_wrappers(bytes_of(tensor->entry.name)), "embed_tokens.weight"))
            return false;
    return true;
}

/* Notes a tensor that the text model does not use, and returns whether it is one. */
static bool is_left_out(struct renaming *job, struct bytes name, size_t layer)
{
    const struct settings *settings = &job->description->settings;
    const cJSON *config = job->description->facts->config;
    size_t layers = settings->variables.layers;
    bool is_tower = up_to_part_with(before_layer_number(name), common_facts.tower_words).size;
    if (bytes_drop_prefix(&name, "mtp.") ||
        (!is_tower && layer >= layers &&
         (double)(layer - layers) < settings_value(settings, "drafts", 0)))
        return job->has_draft = true;
    if (is_tower && (json_member(config, "vision_config") || json_member(config, "audio_config")))
        return job->has_tower = true;
    return bytes_end_with(name, "rotary_emb.inv_freq");
}

static bool add_tensor(struct renaming *job, const struct source_tensor *tensor)
{
    const struct description *description = job->description;
    const struct settings *settings = &description->settings;
    struct bytes name = without_wrappers(bytes_of(tensor->entry.name));
    struct module_place place = place_of_module(name);
    if (is_left_out(job, name, place.layer) || tensor->shard->is_extra)
        return true;
    if (place.layer != NO_INDEX && place.layer >= settings->variables.layers)
        return refuse_folder(description,
                             "the model has more layers than the %zu of config.json" BY_LLAMA_CPP,
                             settings->variables.layers);
    const char *ending =
        stands_for_embedding(job, name.data) ? "embed_tokens.weight" : place.ending;
    bool is_readable = (has_floats(tensor) || tensor->is_transposed) &&
                       (place.layer == NO_INDEX || bytes_is(before_layer_number(name), "layers."));
    bool is_taken = false;
    struct table_place cursor = {0};
    for (const struct tensor_spec *spec;
         is_readable && (spec = next_spec(job, place.layer, &cursor, ending));) {
        struct placed_spec placed = place_spec(spec, settings, place.layer);
        is_taken |= take_tensor(job, &placed, tensor, place.expert);
    }
    const char *advice = is_taken ? NULL : advice_for_training_name(name);
    if (advice)
        return refuse_folder(description, "tensor %s %s", tensor_name(tensor).text, advice);
    if (!is_taken)
        return refuse_folder(
            description, "tensor %s is not one of %s with the settings of config.json" BY_LLAMA_CPP,
            tensor_name(tensor).text, description->architecture->title);
    return !job->folder->account->error->code;
}

static bool check_has_all(const struct renaming *job, size_t layer)
{
    struct table_place cursor = {0};
    for (const struct tensor_spec *spec; (spec = next_spec(job, layer, &cursor, NULL));) {
        struct placed_spec placed = place_spec(spec, &job->description->settings, layer);
        bool is_head = !strcmp(placed.gguf_name, "output.weight");
        if (source_find(&job->link->source, bytes_of(placed.gguf_name), "", "") ||
            !is_in_model(&placed) || (is_head && job->description->has_tied_head))
            continue;
        return refuse_folder(
            job->description, "the model lacks %.*s, which GGUF calls %s; fetch it again%s",
            (int)strcspn(spec->names, " "), spec->names, placed.gguf_name,
            is_head ? ", or if it is the embedding, set tie_word_embeddings in config.json" : "");
    }
    return true;
}

bool rename_tensors(struct derived_source *link, struct description *description)
{
    struct renaming job = {link, link->source.inner, .description = description};
    link->renames = true;
    struct table_place cursor = {0};
    for (const struct tensor_spec *spec; (spec = next_spec(&job, NO_INDEX, &cursor, NULL));) {
        struct placed_spec placed = place_spec(spec, &description->settings, NO_INDEX);
        if (!*spec->names && is_in_model(&placed))
            add_computed(link, &placed);
    }
    FOR_EACH_TENSOR (tensor, job.folder)
        if (!add_tensor(&job, tensor))
            break;
    buffer_free(job.folder->account, &job.name);
    if (!derived_finish(link) || !check_has_all(&job, NO_INDEX))
        return false;
    for (size_t layer = 0; layer < description->settings.variables.layers; layer++)
        if (!check_has_all(&job, layer))
            return false;
    if (job.has_tower)
        add_note(description, "The tower for images or sound was left out. llama.cpp's `python "
                              "convert_hf_to_gguf.py FOLDER --mmproj` makes its mmproj file\n");
    if (job.has_draft)
        add_note(
            description,
            "The draft layer was left out. It only speeds up decoding, and changes no result\n");
    return true;
}
