#include "api/model/adapter.h"

#include <stdio.h>

#include "api/model/sources/adapter_folder.h"
#include "api/model/sources/json_file.h"
#include "api/model/sources/merging.h"
#include "api/model/sources/widened.h"
#include "api/params/patterns.h"

#define HEAD "lm_head.weight"
#define WRONG_ADAPTER "; the adapter is damaged, or is for another model"

enum role { FACTOR_A, FACTOR_B, REPLACEMENT, SECOND_COPY };

/* How PEFT names a tensor after its module, and what the model's own tensor ends in. */
static const struct {
    const char *in_adapter, *in_model;
    enum role role;
    bool is_embedding;
} endings[] = {
    {".lora_A.weight", ".weight", FACTOR_A, false},
    {".lora_B.weight", ".weight", FACTOR_B, false},
    {".lora_embedding_A", ".weight", FACTOR_A, true},
    {".lora_embedding_B", ".weight", FACTOR_B, true},
    {".base_layer.weight", ".weight", REPLACEMENT, false},
    {".base_layer.bias", ".bias", REPLACEMENT, false},
    {".original_module.weight", ".weight", SECOND_COPY, false},
    {".modules_to_save.weight", ".weight", SECOND_COPY, false},
    {"", "", REPLACEMENT, false},
};

struct merging {
    const struct source *model, *adapter;
    const cJSON *config;
    struct error *error;
    const struct source_tensor *embedding, *head; /* the second is null if the model stores none */
    struct merge *merges; /* one for each tensor of the model, and a last one for an absent head */
    size_t count;
};

/* PEFT has the names of the loaded model, whose wrappers may differ from those in the files. */
static const struct source_tensor *find_in_model(const struct source *model, struct bytes front,
                                                 const char *end)
{
    const struct source_tensor *tensor = source_find(model, front, end, "");
    char name[256];
    struct writer writer = WRITER_ON(name);
    write_bytes(&writer, without_wrappers(front));
    FOR_EACH_WORD (wrapper, common_facts.loaders_wrappers)
        tensor = tensor ? tensor : source_find(model, wrapper, name, end);
    return tensor;
}

static struct merge *merge_of_head(const struct merging *job)
{
    return &job->merges[job->head ? job->head->number : job->count - 1];
}

/* As PEFT's patterns see it. */
static struct bytes module_in_adapter(const struct source_tensor *tensor, size_t ending)
{
    struct bytes name = bytes_of(tensor->entry.name);
    bytes_drop_prefix(&name, "base_model.model.");
    name.size -= min_size(name.size, strlen(endings[ending].in_adapter));
    return name;
}

static size_t ending_of(const struct source_tensor *tensor)
{
    size_t ending = 0;
    while (!ends_with(tensor->entry.name, endings[ending].in_adapter))
        ending++;
    return ending;
}

static bool place_tensor(struct merging *job, const struct source_tensor *tensor)
{
    size_t ending = ending_of(tensor);
    struct bytes module = module_in_adapter(tensor, ending);
    const struct source_tensor *base = find_in_model(job->model, module, endings[ending].in_model);
    bool is_tied_head =
        !base && job->embedding && is_one_of_words(without_wrappers(module), "lm_head " HEAD);
    if (!is_tied_head && !(base && has_floats(base) && tensor_bytes(base)))
        return fail(job->error, MALFORMED_BODY,
                    "tensor %s of the adapter has no place in the model" WRONG_ADAPTER,
                    tensor_name(tensor).text);
    if (endings[ending].role ==
        SECOND_COPY) /* PEFT saves these beside a resized embedding, and loads neither */
        return source_find(
                   job->adapter,
                   (struct bytes){tensor->entry.name,
                                  strlen(tensor->entry.name) - strlen(endings[ending].in_adapter)},
                   WEIGHT_SUFFIX, "") ||
               fail(job->error, MALFORMED_BODY,
                    "tensor %s of the adapter lacks the weight that it is a copy of" WRONG_ADAPTER,
                    tensor_name(tensor).text);
    struct merge *merge = base ? &job->merges[base->number] : merge_of_head(job);
    const struct source_tensor **places[] = {&merge->a, &merge->b, &merge->replacement},
                               **place = places[endings[ending].role];
    if (*place || !has_floats(tensor) || !tensor_bytes(tensor))
        return fail(job->error, MALFORMED_BODY,
                    "tensor %s of the adapter is there twice, or holds no floats",
                    tensor_name(tensor).text);
    *place = tensor;
    merge->adapter = job->adapter;
    merge->is_embedding |= endings[ending].is_embedding;
    return true;
}

/* Gives each merge a setting: that of the first pattern that fits its module, or else the usual. */
static bool read_by_patterns(const struct merging *job, const char *setting,
                             const char *patterns_name, double *values)
{
    const cJSON *patterns = json_member(job->config, patterns_name);
    double usual = cJSON_GetNumberValue(json_member(job->config, setting));
    if (!isfinite(usual) || (patterns && !cJSON_IsObject(patterns)))
        return fail(job->error, MALFORMED_BODY,
                    "the adapter's %s must be a number, and its %s an object", setting,
                    patterns_name);
    for (size_t i = 0; i < job->count; i++)
        values[i] = NAN;
    for (const cJSON *entry = patterns ? patterns->child : NULL; entry; entry = entry->next) {
        char text[2 * MAX_TEXT_BYTES];
        snprintf(text, sizeof text, "re:(.*\\.)?(%s)$", entry->string);
        struct pattern pattern;
        if (!isfinite(cJSON_GetNumberValue(entry)) ||
            !pattern_open_expression(&pattern, text, &(struct error){0}))
            return fail(job->error, MALFORMED_BODY,
                        "%s in the adapter's %s must be a short regular expression, with a number",
                        quoted(bytes_of(entry->string)).text, patterns_name);
        for (size_t i = 0; i < job->count; i++) {
            const struct source_tensor *a = job->merges[i].a;
            if (a && isnan(values[i]) &&
                pattern_matches(&pattern, module_in_adapter(a, ending_of(a)), job->error))
                values[i] = entry->valuedouble;
        }
        pattern_close(&pattern);
    }
    for (size_t i = 0; i < job->count; i++)
        values[i] = isnan(values[i]) ? usual : values[i];
    return !job->error->code;
}

static bool set_scales(const struct merging *job, double *ranks, double *alphas)
{
    const cJSON *uses_root = json_member(job->config, "use_rslora");
    if (uses_root && !cJSON_IsBool(uses_root))
        return fail(job->error, MALFORMED_BODY, "the adapter's use_rslora must be true or false");
    if (!read_by_patterns(job, "r", "rank_pattern", ranks) ||
        !read_by_patterns(job, "lora_alpha", "alpha_pattern", alphas))
        return false;
    for (size_t i = 0; i < job->count; i++) {
        struct merge *merge = &job->merges[i];
        if (!merge->a != !merge->b)
            return fail(job->error, MALFORMED_BODY,
                        "tensor %s of the adapter lacks its other factor" WRONG_ADAPTER,
                        tensor_name(merge->a ? merge->a : merge->b).text);
        if (merge->a && (double)tensor_rows(merge->a) != ranks[i])
            return fail(
                job->error, SHAPE_MISMATCH,
                "tensor %s of the adapter has the rank %zu, but adapter_config.json says %g",
                tensor_name(merge->a).text, tensor_rows(merge->a), ranks[i]);
        if (merge->a)
            merge->scale =
                (float)(alphas[i] / (cJSON_IsTrue(uses_root) ? sqrt(ranks[i]) : ranks[i]));
    }
    return true;
}

static bool check_shape(const struct merging *job, const struct source_tensor *tensor,
                        struct shape wanted)
{
    if (!tensor || (tensor->entry.rank == wanted.rank &&
                    !memcmp(tensor->entry.dims, wanted.dims, wanted.rank * sizeof(size_t))))
        return true;
    return fail(job->error, SHAPE_MISMATCH,
                "tensor %s of the adapter must have the shape %s" WRONG_ADAPTER,
                tensor_name(tensor).text, shape_text(&wanted).text);
}

/* A fine-tune that added tokens has saved its longer embedding. */
static size_t vocabulary_size(const struct merging *job)
{
    const struct source_tensor *saved = job->merges[job->embedding->number].replacement;
    return tensor_rows(saved ? saved : job->embedding);
}

static bool add_merged(const struct merging *job, struct derived_source *link,
                       const struct source_tensor *base, const struct merge *merge,
                       const char *name)
{
    struct shape shape = shape_of(base->entry.dims, base->entry.rank);
    if (job->embedding && (base == job->embedding || base == job->head))
        shape.dims[0] = vocabulary_size(job);
    if (shape.rank && shape.dims[0] != base->entry.dims[0] && !merge->replacement)
        return fail(
            job->error, SHAPE_MISMATCH,
            "the adapter has an embedding of %zu tokens, but no lm_head for those" WRONG_ADAPTER,
            shape.dims[0]);
    if (merge->a && shape.rank != 2)
        return fail(job->error, SHAPE_MISMATCH,
                    "tensor %s of the adapter is for no matrix, and quantd merges only those",
                    tensor_name(merge->a).text);
    size_t rank = merge->a ? tensor_rows(merge->a) : 0, inputs = shape.dims[!merge->is_embedding],
           outputs = shape.dims[merge->is_embedding];
    if (!check_shape(job, merge->replacement, shape) ||
        !check_shape(job, merge->a, (struct shape){2, {rank, inputs}}) ||
        !check_shape(job, merge->b, (struct shape){2, {outputs, rank}}))
        return false;
    struct source_tensor merged = *base;
    merged.entry.name = name;
    merged.entry.dims = shape.dims;
    derived_add(link, merged, merge->adapter ? merged_weight(merge) : (struct recipe){0});
    derived_add_input(link, (struct input){.tensor = base});
    return true;
}

/*
 * In training, a tied head and its embedding share one weight, and each has its own LoRA or its own
 * saved copy. So they become two tensors. Returns whether they do.
 */
static bool untie(const struct merging *job)
{
    if (!job->embedding || (job->head && !job->model->facts.has_tied_head))
        return false;
    struct merge *embedding = &job->merges[job->embedding->number], *head = merge_of_head(job);
    bool stays_tied = cJSON_IsTrue(json_member(job->config, "ensure_weight_tying"));
    const cJSON *trained, *modules = json_member(job->config, "modules_to_save");
    bool is_trained_alone = false;
    cJSON_ArrayForEach(trained, modules) is_trained_alone |=
        bytes_contain(bytes_of(cJSON_GetStringValue(trained)), "embed_tokens");
    if (!head->adapter && (stays_tied || !(embedding->a || is_trained_alone))) {
        *head = *embedding;
        return false;
    }
    if (!head->replacement && !is_trained_alone && embedding->replacement) {
        head->replacement = embedding->replacement;
        head->adapter = job->adapter;
    }
    return true;
}

static enum member_fate drop_tying_and_vocabulary(struct json_item member)
{
    return is_one_of_words(member.key, "tie_word_embeddings vocab_size") ? DROPPED : KEPT;
}

/* The new text lies in the link's keys, and its tree in the link's details. */
static bool revise_config(const struct merging *job, struct derived_source *link, bool is_untied)
{
    struct model_facts *facts = &link->source.facts;
    struct account *account = link->source.account;
    struct buffer *text = &link->keys;
    if (json_member(facts->config, "text_config") &&
        vocabulary_size(job) != tensor_rows(job->embedding))
        return fail(job->error, SHAPE_MISMATCH,
                    "the adapter adds tokens to a model with a tower; merge it with PEFT's "
                    "merge_and_unload and save_pretrained");
    if (!buffer_reserve(account, text, facts->config_text.size))
        return false;
    char *end = filter_members(bytes_trim(facts->config_text), drop_tying_and_vocabulary,
                               text->data, job->error);
    text->size =
        bytes_trim((struct bytes){text->data, (size_t)(end - text->data) - strlen("}")}).size;
    facts->has_tied_head = !is_untied && (facts->has_tied_head || !job->head);
    buffer_printf(account, text, "%s\n  \"tie_word_embeddings\": %s,\n  \"vocab_size\": %zu\n}\n",
                  text->size > 1 ? "," : "", facts->has_tied_head ? "true" : "false",
                  vocabulary_size(job));
    facts->config_text = buffer_bytes(text);
    facts->config = parse_members(account, &link->details, "config.json", facts->config_text,
                                  keep_settings, MAX_SETTINGS_BYTES);
    return facts->config;
}

static bool fill_link(struct merging *job, struct derived_source *link, double *settings)
{
    if (!job->adapter->tensor_count)
        return fail(job->error, MALFORMED_BODY,
                    "the adapter has no tensors; it was saved before its weights were gathered");
    FOR_EACH_TENSOR (tensor, job->adapter)
        if (!place_tensor(job, tensor))
            return false;
    if (!set_scales(job, settings, settings + job->count))
        return false;
    bool is_untied = untie(job);
    FOR_EACH_TENSOR (tensor, job->model) {
        const struct merge *merge = &job->merges[tensor->number];
        if (!merge->adapter && tensor != job->head)
            derived_keep(link, tensor);
        else if (!add_merged(job, link, tensor, merge, tensor->entry.name))
            return false;
        if (tensor == job->embedding && is_untied && !job->head &&
            !add_merged(job, link, tensor, merge_of_head(job), HEAD))
            return false;
    }
    bool is_resized = job->embedding && vocabulary_size(job) != tensor_rows(job->embedding);
    return !(is_untied || is_resized) || revise_config(job, link, is_untied);
}

const struct source *open_merged_floats(struct model_plan *plan, const struct source *stored,
                                        bool takes_all)
{
    const struct source *model = widen_source(&plan->chain, stored, takes_all);
    if (!model || !plan->adapter)
        return model;
    struct buffer merges = {0}, settings = {0};
    struct merging job = {model,
                          &plan->adapter->tensors.files.source,
                          plan->adapter->config,
                          plan->account->error,
                          find_in_model(model, bytes_of("embed_tokens"), WEIGHT_SUFFIX),
                          find_in_model(model, bytes_of("lm_head"), WEIGHT_SUFFIX),
                          .count = model->tensor_count + 1};
    job.merges = buffer_extend_zeroed(plan->account, &merges, job.count * sizeof *job.merges);
    struct derived_source *link = derived_open(&plan->chain, model);
    bool ok = link && job.merges &&
              buffer_reserve(plan->account, &settings, 2 * job.count * sizeof(double)) &&
              fill_link(&job, link, BUFFER_ITEMS(&settings, double));
    buffer_free(plan->account, &settings);
    buffer_free(plan->account, &merges);
    if (!ok)
        return NULL;
    link->source.facts.adapter = plan->adapter;
    return derived_finish(link);
}
