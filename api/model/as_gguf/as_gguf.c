#include "api/model/as_gguf/as_gguf.h"

#include <stdio.h>

#include "api/formats/gguf_header.h"
#include "api/model/as_gguf/settings.h"
#include "api/model/as_gguf/tokenizer.h"

/* What the recipes need. It lies in the plan's gguf_storage. */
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
static const char *read_rows(const struct derived_source *derived, struct source_reader *reader,
                             const struct source_tensor *tensor, size_t offset, size_t size)
{
    const struct source_tensor *input = inputs_of(derived, tensor)->tensor;
    size_t head_size = *(const size_t *)recipe_of(derived, tensor)->details,
           rows = tensor->entry.dims[0];
    size_t row_bytes = tensor_bytes(tensor) / rows, stored_bytes = tensor_bytes(input) / rows;
    size_t first = offset / row_bytes, count = divide_up(offset + size, row_bytes) - first;
    struct kept_rows *kept = &reader->rearranged;
    if (has_rows(kept, tensor, first, count))
        return kept->bytes.data + (offset - kept->first * row_bytes);
    size_t unit = max_size(head_size, 1);
    kept->tensor = NULL;
    kept->first = first - first % unit;
    kept->count = divide_up(first + count, unit) * unit - kept->first;
    const char *in = derived->inner->read(derived->inner, reader, input, kept->first * stored_bytes,
                                          kept->count * stored_bytes);
    if (!in || !buffer_reserve(reader->account, &kept->bytes, kept->count * row_bytes))
        return NULL;
    for (size_t row = 0; row < kept->count; row++) {
        const char *stored = in + stored_row(row, head_size) * stored_bytes;
        if (tensor->entry.rank == 1)
            derived->engine->kernels->widen[input->entry.dtype](
                stored, &BUFFER_ITEMS(&kept->bytes, float)[row], 1);
        else
            memcpy(kept->bytes.data + row * row_bytes, stored, row_bytes);
    }
    kept->tensor = tensor;
    return kept->bytes.data + (offset - kept->first * row_bytes);
}

static const char *read_rope_factors(const struct derived_source *derived,
                                     struct source_reader *reader,
                                     const struct source_tensor *tensor, size_t offset, size_t size)
{
    (void)reader, (void)size;
    return (const char *)recipe_of(derived, tensor)->details + offset;
}

struct renaming {
    struct model_plan *plan;
    const struct description *description;
    const struct details *details;
};

/* Writes blk.3.ffn_up.weight for model.layers.3.mlp.up_proj.weight. Null for an unknown name. */
static const struct gguf_name *translate(const struct description *description, const char *stored,
                                         struct writer *name)
{
    struct bytes rest = bytes_of(stored), module = parent_of(rest);
    const char *kind = stored + module.size;
    if (!module.size || (strcmp(kind, "weight") != 0 && strcmp(kind, "bias") != 0))
        return NULL;
    module.size -= strlen(".");
    bytes_drop_prefix(&module, "model.");
    const struct gguf_name *row = gguf_outer_names;
    if (bytes_drop_prefix(&module, "layers.")) {
        row = gguf_layer_names;
        write_text(name, "blk.");
        write_bytes(name, bytes_split(&module, '.'));
        write_text(name, ".");
    }
    while (row->ending && !same_bytes(module, bytes_of(row->ending)))
        row++;
    bool is_head_norm = row->rows == HEAD, may_have_bias = row->columns && row->rows != VOCABULARY;
    if (!row->rows || (is_head_norm && !description->architecture->has_head_norms) ||
        (*kind == 'b' && !may_have_bias))
        return NULL;
    write_text(name, row->name);
    write_text(name, kind - strlen("."));
    return row;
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
    const struct gguf_name *row =
        translate(description, name_to_translate(job->plan->arranged.inner, tensor), &writer);
    if (!row || !has_floats(tensor))
        return refuse_folder(description,
                             "tensor %s is not one of %s as quantd knows it" BY_LLAMA_CPP,
                             tensor_name(tensor).text, description->architecture->name);
    size_t dims[] = {description->sides[row->rows], description->sides[row->columns]};
    struct shape wanted = shape_of(dims, row->columns && ends_with(name, WEIGHT_SUFFIX) ? 2 : 1);
    if (tensor->entry.rank != wanted.rank ||
        memcmp(tensor->entry.dims, dims, wanted.rank * sizeof(size_t)) != 0)
        return fail(job->plan->account->error, SHAPE_MISMATCH,
                    "tensor %s must have the shape %s, by config.json", tensor_name(tensor).text,
                    shape_text(&wanted).text);
    struct source_tensor renamed = {tensor->entry, tensor->shard, .is_widened = tensor->is_widened};
    renamed.entry.name = name;
    if (wanted.rank == 1) {
        renamed.entry.dtype = DTYPE_FLOAT32;
        renamed.entry.type_name = "F32";
    }
    bool is_paired = description->architecture->pairs_rows &&
                     (!strcmp(row->name, "attn_q") || !strcmp(row->name, "attn_k"));
    struct recipe recipe = {0};
    if (is_paired || wanted.rank == 1)
        recipe = (struct recipe){read_rows, .details = is_paired ? &job->details->head_size
                                                                 : &job->details->no_pairing};
    derived_add(&job->plan->arranged, renamed, recipe);
    derived_add_input(&job->plan->arranged, (struct input){.tensor = tensor});
    return true;
}

static bool add_tensors(const struct renaming *job, const struct source *floats)
{
    struct derived_source *derived = &job->plan->arranged;
    derived_open(derived, floats, job->plan->engine);
    if (has_rope_factors(job->description)) {
        struct entry entry = {"rope_freqs.weight", "F32", DTYPE_FLOAT32,
                              &(size_t){job->details->head_size / 2}, .rank = 1};
        derived_add(derived, (struct source_tensor){entry, .shard = floats->shards},
                    (struct recipe){read_rope_factors, .details = job->details->rope_factors});
    }
    for (const struct shard *shard = floats->shards; shard < floats->shards + floats->shard_count;
         shard++)
        for (const struct source_tensor *tensor = shard->tensors;
             tensor < shard->tensors + shard->count; tensor++)
            if (!shard->is_extra && !ends_with(tensor->entry.name, "rotary_emb.inv_freq") &&
                !add_tensor(job, tensor))
                return false;
    return derived_finish(derived);
}

/* Counts the tensors of a list that the source has. Refuses it if a needed one is missing. */
static bool count_tensors(const struct renaming *job, const char *front,
                          const struct gguf_name *names, size_t *count)
{
    const struct source *source = &job->plan->arranged.source;
    for (const struct gguf_name *row = names; row->rows; row++) {
        bool is_needed = row->rows != HEAD || job->description->architecture->has_head_norms;
        bool is_head = !strcmp(row->name, "output");
        if (is_head)
            is_needed = !source->facts.has_tied_head;
        bool has_weight = source_find(source, bytes_of(front), row->name, WEIGHT_SUFFIX);
        if (is_needed && !has_weight)
            return refuse_folder(
                job->description,
                "the model lacks the weight of %s, which GGUF calls %s%s; fetch it again%s",
                row->ending, front, row->name,
                is_head ? ", or if it is the embedding, set tie_word_embeddings in config.json"
                        : "");
        *count +=
            (size_t)has_weight + (source_find(source, bytes_of(front), row->name, ".bias") != NULL);
    }
    return true;
}

static bool check_is_complete(const struct renaming *job)
{
    size_t count = has_rope_factors(job->description);
    if (!count_tensors(job, "", gguf_outer_names, &count))
        return false;
    for (size_t layer = 0; layer < job->description->layers; layer++) {
        char front[32];
        snprintf(front, sizeof front, "blk.%zu.", layer);
        if (!count_tensors(job, front, gguf_layer_names, &count))
            return false;
    }
    if (count != job->plan->arranged.source.tensor_count)
        return refuse_folder(job->description,
                             "the model has more layers than the %zu of config.json" BY_LLAMA_CPP,
                             job->description->layers);
    return true;
}

static bool describe(struct model_plan *plan, const struct source *folder,
                     struct description *description)
{
    struct bytes type = param_get(plan->params, P_MODEL_TYPE)
                            ? param_text(plan->params, P_MODEL_TYPE)
                            : bytes_of(folder->facts.model_type);
    description->architecture = gguf_architecture_of(type);
    if (!description->architecture)
        return refuse_folder(
            description,
            "the model's type is %s, and from a folder quantd writes GGUF only of " GGUF_FAMILIES
                BY_LLAMA_CPP,
            quoted(type).text);
    const struct source *floats =
        widen_source(&plan->widened, folder, plan->engine, plan->scheme == &schemes[GGUF_BF16]);
    if (!floats || !describe_settings(description))
        return false;
    size_t head_size = description->sides[HEAD];
    struct details *details = buffer_extend_zeroed(plan->account, &plan->gguf_storage,
                                                   sizeof *details + head_size / 2 * sizeof(float));
    if (!details)
        return false;
    details->head_size = head_size;
    if (has_rope_factors(description))
        compute_rope_factors(description, details->rope_factors);
    struct renaming job = {plan, description, details};
    if (!add_tensors(&job, floats) || !check_is_complete(&job))
        return false;
    return describe_tokenizer(description);
}

bool see_folder_as_gguf(struct model_plan *plan, const struct source *folder)
{
    struct account scratch = {.budget = plan->account->budget, .error = plan->account->error};
    struct description description = {&scratch, &folder->facts,
                                      .keys = {plan->account, .out = &plan->gguf_keys}};
    bool ok = describe(plan, folder, &description);
    account_close(&scratch);
    budget_trim(scratch.budget, INT64_MAX); /* nothing will need such large buffers again */
    plan->arranged.source.facts.gguf_keys = buffer_bytes(&plan->gguf_keys);
    plan->source = &plan->arranged.source;
    return ok;
}
