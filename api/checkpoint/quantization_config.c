#include "api/checkpoint/quantization_config.h"

#include <stdlib.h>

#include "api/checkpoint/layer_names.h"

static void write_arguments(const struct model *model, bool of_activations, struct buffer *out)
{
    const struct weight_scheme *scheme = model->scheme;
    bool has_squares = scheme->block_rows > 1, is_asymmetric = scheme->rule == WEIGHTS_ASYMMETRIC;
    bool has_groups = of_activations ? has_squares : model->block_columns && !has_squares;
    buffer_printf(
        model->account, out,
        "{\"num_bits\":%zu,\"type\":\"%s\",\"symmetric\":%s,\"strategy\":\"%s\",\"group_size\":%s,"
        "\"block_structure\":%s,\"scale_dtype\":%s,\"zp_dtype\":%s,\"dynamic\":%s,\"actorder\":"
        "null,"
        "\"observer\":%s,\"observer_kwargs\":{}}",
        dtypes[scheme->codes].bits, is_minifloat(scheme->codes) ? "float" : "int",
        is_asymmetric ? "false" : "true", of_activations ? scheme->activations : scheme->strategy,
        has_groups ? spelt((double)model->block_columns).text : "null",
        has_squares && !of_activations ? "[128,128]" : "null",
        scheme->rule == WEIGHTS_NVFP4   ? "\"torch.float8_e4m3fn\""
        : scheme->rule == WEIGHTS_MXFP4 ? "\"torch.uint8\""
                                        : "null",
        is_asymmetric ? "\"torch.int8\"" : "null", of_activations ? "true" : "false",
        of_activations ? "null" : "\"memoryless_minmax\"");
}

static int by_text(const void *a, const void *b)
{
    const struct bytes *x = a, *y = b;
    int order = memcmp(x->data, y->data, min_size(x->size, y->size));
    return order ? order : (x->size > y->size) - (x->size < y->size);
}

static void add_module(struct account *account, struct buffer *list, struct bytes module)
{
    buffer_append(account, list, (struct bytes){(const char *)&module, sizeof module});
}

/* A shard's list is what it would be without the others, so that any machine can make it. */
static bool converts(const struct shard *shards, size_t count, const struct model_tensor *tensor)
{
    for (const struct shard *shard = shards; tensor && shard < shards + count; shard++)
        if ((uintptr_t)tensor - (uintptr_t)shard->tensors < shard->count * sizeof *tensor)
            return !tensor->reason;
    return false;
}

static void add_head(const struct model *model, const struct shard *shards, size_t count,
                     const char *head, struct buffer *list)
{
    if (head && !converts(shards, count, model_find(model, bytes_of(head), WEIGHT_SUFFIX, "")))
        add_module(model->account, list, bytes_of(head));
}

/* A loader takes every linear layer that is not listed here for a converted one. */
static void write_ignore(const struct model *model, const struct shard *shards, size_t count,
                         struct buffer *out)
{
    struct buffer list = {0};
    add_head(model, shards, count, "lm_head", &list);
    for (const struct shard *shard = shards; shard < shards + count; shard++) {
        for (const struct model_tensor *t = shard->tensors; t < shard->tensors + shard->count;
             t++) {
            add_head(model, shards, count, head_implied_by(t->entry.name), &list);
            if (t->reason && is_weight_matrix(t))
                add_module(model->account, &list, module_of(t->entry.name));
        }
    }
    struct bytes *modules = BUFFER_ITEMS(&list, struct bytes);
    if (modules)
        qsort(modules, BUFFER_COUNT(&list, struct bytes), sizeof *modules, by_text);
    for (size_t i = 0; modules && i < BUFFER_COUNT(&list, struct bytes); i++) {
        if (i && !by_text(&modules[i - 1], &modules[i]))
            continue;
        buffer_printf(model->account, out, "%s", i ? "," : "");
        buffer_append_json(model->account, out, modules[i]);
    }
    buffer_free(model->account, &list);
}

bool write_quantization_config(const struct model *model, const struct shard *shards, size_t count,
                               struct buffer *out)
{
    const struct weight_scheme *scheme = model->scheme;
    buffer_printf(
        model->account, out,
        "{\"quant_method\":\"compressed-tensors\",\"version\":\"0.18.0\",\"format\":\"%s\","
        "\"quantization_status\":\"compressed\",\"config_groups\":{\"%s\":{\"targets\":[\"Linear\"]"
        ","
        "\"format\":\"%s\",\"weights\":",
        scheme->format, scheme->name, scheme->format);
    write_arguments(model, false, out);
    buffer_printf(model->account, out, ",\"input_activations\":%s",
                  scheme->activations ? "" : "null");
    if (scheme->activations)
        write_arguments(model, true, out);
    buffer_printf(model->account, out, ",\"output_activations\":null}},\"ignore\":[");
    write_ignore(model, shards, count, out);
    buffer_printf(
        model->account, out,
        "],\"kv_cache_scheme\":null,\"global_compression_ratio\":null,\"transform_config\":{}}");
    return !model->account->error->code;
}
