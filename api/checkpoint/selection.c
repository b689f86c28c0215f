#include "api/checkpoint/selection.h"

#include "api/checkpoint/layer_names.h"
#include "api/checkpoint/patterns.h"
#include "api/tensor/conversion.h"

static struct quotation name_of(const struct model_tensor *tensor)
{
    return quoted(bytes_of(tensor->entry.name));
}

static bool apply_patterns(struct model *model, enum param id, struct writer *unmatched)
{
    struct error *error = model->account->error;
    struct pattern_reader reader = patterns_of(model->params, id);
    for (struct pattern pattern; !error->code && pattern_open_next(&reader, &pattern, error);
         pattern_close(&pattern)) {
        /* A tied head is in no shard, yet every recipe names it. */
        bool is_used = id == P_IGNORE &&
                       (pattern.code ? pattern_matches(&pattern, "lm_head" WEIGHT_SUFFIX, error)
                                     : !strncmp(pattern.text, "lm_head", 7));
        struct model_tensor *named =
            pattern.code
                ? NULL
                : model_find(model, bytes_of(pattern.text),
                             ends_with(pattern.text, WEIGHT_SUFFIX) ? "" : WEIGHT_SUFFIX, "");
        if (named)
            is_used = *(id == P_IGNORE ? &named->is_ignored : &named->is_targeted) = true;
        for (struct model_tensor *const *t = model_tensors(model);
             pattern.code && *t && !error->code && check_not_stopped(model->engine, error); t++) {
            if (ends_with((*t)->entry.name, WEIGHT_SUFFIX) &&
                pattern_matches(&pattern, (*t)->entry.name, error))
                is_used = *(id == P_IGNORE ? &(*t)->is_ignored : &(*t)->is_targeted) = true;
        }
        if (!is_used && unmatched)
            write_choice(unmatched, quoted(bytes_of(pattern.text)).text);
    }
    return !error->code;
}

static bool has_float_type(const struct entry *entry)
{
    return entry->dtype >= DTYPE_FLOAT32 && entry->dtype <= DTYPE_BFLOAT16;
}

static const char *reason_to_copy(const struct model *model, const struct model_tensor *tensor)
{
    const struct entry *entry = &tensor->entry;
    if (entry->rank == 3 && strstr(entry->name, "expert"))
        return "experts stored as one 3-D tensor are not converted";
    if (entry->rank != 2)
        return "it is not a matrix";
    if (!is_weight_matrix(tensor))
        return "its name does not end in .weight";
    if (tensor->is_ignored)
        return "ignore names it";
    if (!has_float_type(entry))
        return "it is not bfloat16, float16 or float32";
    if (entry->begin == entry->end)
        return "it is empty";
    if (tensor->is_targeted)
        return NULL;
    if (!is_linear_layer(entry->name))
        return "its name is not that of a known linear layer; targets can name it";
    return model_find(model, parent_of(entry->name), "in_proj_weight", "")
               ? "torch.nn.MultiheadAttention reads its weight directly"
               : NULL;
}

static bool check_not_quantized(const struct model *model, const struct model_tensor *tensor)
{
    const struct entry *entry = &tensor->entry;
    bool has_codes =
        entry->dtype < DTYPE_FLOAT32 && is_weight_matrix(tensor) && is_linear_layer(entry->name);
    return !(has_codes || marks_quantized(entry->name)) ||
           fail(model->account->error, MALFORMED_BODY,
                "tensor %s shows that the weights are quantized already; start from the model in "
                "bfloat16, float16 or float32",
                name_of(tensor).text);
}

/* The largest that suits every matrix, or 0. */
static size_t group_size_that_fits(const struct model *model)
{
    size_t all_columns = 128;
    for (struct model_tensor *const *t = model_tensors(model); *t; t++)
        all_columns |= (*t)->reason ? 0 : (*t)->entry.dims[1];
    size_t size = all_columns & -all_columns; /* the greatest power of two that divides them all */
    return size >= 32 ? size : 0;
}

static bool check_blocks(const struct model *model, const struct model_tensor *tensor)
{
    const struct matrix_plan *plan = &tensor->plan;
    struct error *error = model->account->error;
    if (plan->columns % plan->block_columns == 0 && plan->rows % plan->scheme->block_rows == 0)
        return true;
    if (plan->scheme->block_rows > 1)
        return fail_on(error, SHAPE_MISMATCH, "scheme",
                       "tensor %s of %zu x %zu is not whole blocks of 128 x 128, which loaders "
                       "misread; use scheme=FP8_DYNAMIC, or ignore it",
                       name_of(tensor).text, plan->rows, plan->columns);
    size_t fitting = plan->scheme->takes_group_size ? group_size_that_fits(model) : 0;
    return fail_on(
        error, SHAPE_MISMATCH, fitting ? "group_size" : "scheme",
        "tensor %s has %zu columns, which do not divide into groups of %zu; use %s%s, or ignore it",
        name_of(tensor).text, plan->columns, plan->block_columns,
        fitting ? "group_size=" : "scheme=FP8_DYNAMIC or W8A8",
        fitting ? spelt((double)fitting).text : "");
}

/* transformers' T5 looks for each layer's `weight` as it loads, and a packed layer has none. */
static bool check_loadable(const struct model *model, const struct model_tensor *tensor)
{
    return !scheme_packs(model->scheme) || tensor->is_targeted ||
           !is_t5_layer(tensor->entry.name) ||
           fail_on(model->account->error, INVALID_PARAMETER, "scheme",
                   "tensor %s is a layer of T5, which transformers cannot load with packed "
                   "weights; use scheme=W8A8 or FP8_DYNAMIC",
                   name_of(tensor).text);
}

/* Links a converted tensor to the next of its fused set, all of which must be converted too. */
static bool link_fused(const struct model *model, struct model_tensor *tensor)
{
    struct error *error = model->account->error;
    const char *const *set = fused_with(tensor->entry.name);
    struct model_tensor *members[MAX_FUSED];
    size_t count = 0, place = 0;
    for (; set && *set; set++) {
        struct model_tensor *member =
            model_find(model, parent_of(tensor->entry.name), *set, WEIGHT_SUFFIX);
        if (!member && !model->is_whole && model->scheme->rule == WEIGHTS_NVFP4)
            return fail(error, MALFORMED_BODY,
                        "tensor %s shares its global scale with %s, which is not in this shard; "
                        "use the command quantd convert on the model's folder",
                        name_of(tensor).text, *set);
        if (member && member->reason)
            return fail_on(error, INVALID_PARAMETER, "ignore",
                           "tensor %s is left as it is (%s), but vLLM fuses it with %s; ignore all "
                           "of that set, or none",
                           name_of(member).text, member->reason, name_of(tensor).text);
        place = member == tensor ? count : place;
        if (member)
            members[count++] = member;
    }
    tensor->next_fused = count ? members[(place + 1) % count] : tensor;
    return true;
}

bool model_plan(struct model *model, bool measures, struct writer *unmatched)
{
    if (!model_sort(model) || !apply_patterns(model, P_IGNORE, unmatched) ||
        !apply_patterns(model, P_TARGETS, unmatched))
        return false;
    for (struct model_tensor *const *t = model_tensors(model); *t; t++) {
        if (!check_not_quantized(model, *t))
            return false;
        (*t)->reason = reason_to_copy(model, *t);
    }
    bool converts_any = false;
    for (struct model_tensor *const *t = model_tensors(model); *t; t++) {
        if ((*t)->reason)
            continue;
        const size_t *dims = (*t)->entry.dims;
        (*t)->plan =
            (struct matrix_plan){model->scheme,
                                 (*t)->entry.dtype,
                                 dims[0],
                                 dims[1],
                                 model->block_columns ? model->block_columns : dims[1],
                                 1,
                                 param_choice(model->params, P_WEIGHT_METHOD) == METHOD_MSE,
                                 measures};
        if (!check_loadable(model, *t) || !check_blocks(model, *t) || !link_fused(model, *t))
            return false;
        converts_any = true;
    }
    return converts_any || !model->is_whole ||
           fail(model->account->error, MALFORMED_BODY,
                "the model has nothing to convert: no matrix that is not ignored has the name of a "
                "known linear layer. "
                "GPT-2's Conv1D layers are not linear; if a module is a torch.nn.Linear, name it "
                "in targets");
}
