#include "api/model/compressed_tensors/planning.h"

#include "api/base/decimal.h"
#include "api/model/adapter.h"
#include "api/model/compressed_tensors/experts.h"
#include "api/model/compressed_tensors/loadable.h"
#include "api/model/compressed_tensors/runtimes.h"
#include "api/model/compressed_tensors/types.h"
#include "api/model/container.h"

enum { LEAST_GROUP_SIZE = 32, GREATEST_GROUP_SIZE = 128 };

static bool choose_family(struct model_plan *plan)
{
    const struct model_facts *facts = &plan->source->facts;
    bool is_given = param_get(plan->params, P_MODEL_TYPE);
    struct bytes type =
        is_given ? param_text(plan->params, P_MODEL_TYPE) : bytes_of(facts->model_type);
    const struct family *family = family_of(type);
    /* The route's clients pass on config.json's type. On the command line it names a family. */
    if (!family && is_given && plan->source->is_whole)
        return fail_on(plan->account->error, INVALID_PARAMETER, "model_type",
                       "no family has the model_type %s; name one from the manual's table, such as "
                       "llama, qwen3_moe or bert",
                       quoted(type).text);
    if (family && family->is_multimodal && facts->text_model_type) {
        const struct family *text_family = family_of(bytes_of(facts->text_model_type));
        family = text_family ? text_family : &unknown_text_family;
    }
    if (!family)
        family = type.size ? &unknown_family : &untyped_family;
    plan->family = family;
    return true;
}

/* The largest that suits every matrix, or 0. */
static size_t group_size_that_fits(const struct model_plan *plan)
{
    size_t all_columns = GREATEST_GROUP_SIZE;
    FOR_EACH_STEP (step, plan->steps)
        if (is_converted(step) && step->type->block_columns == GROUP_SIZE)
            all_columns |= tensor_columns(step->tensor);
    size_t size = all_columns & -all_columns; /* the greatest power of two that divides them all */
    return size >= LEAST_GROUP_SIZE ? size : 0;
}

static bool takes_short_block(const struct model_plan *plan, const struct step *step,
                              enum runtime runtime)
{
    return has_any_ending(step_module(step), plan->family->in[runtime].short_blocks);
}

static bool may_end_in_short_block(const struct model_plan *plan, const struct step *step)
{
    for (enum runtime runtime = 0; runtime < RUNTIMES; runtime++)
        if (serves_runtime(plan, runtime) && !takes_short_block(plan, step, runtime))
            return false;
    return true;
}

/* FP8_DYNAMIC fits every shape. A new scheme would not reach a matrix that is overridden. */
static struct quotation advise_scheme_for_any_shape(const struct model_plan *plan,
                                                    const struct step *step)
{
    struct quotation advice;
    struct writer writer = WRITER_ON(advice.text);
    write_text(&writer, step->is_overridden ? setting(plan, P_OVERRIDE, "PATTERN=FP8_DYNAMIC").text
                                            : setting(plan, P_SCHEME, "FP8_DYNAMIC").text);
    if (param_get(plan->params, P_GROUP_SIZE))
        write_text(&writer, " with no group size");
    return advice;
}

static bool check_blocks(const struct model_plan *plan, const struct step *step)
{
    const struct matrix_format *format = &step->format;
    bool rows_fit = format->rows % format->block_rows == 0 || may_end_in_short_block(plan, step);
    if (rows_fit && format->columns % format->block_columns == 0)
        return true;
    struct error *error = plan->account->error;
    struct quotation name = quoted(bytes_of(step->tensor->entry.name));
    struct quotation other_scheme = advise_scheme_for_any_shape(plan, step);
    const char *parameter = step->is_overridden ? "override" : "scheme";
    if (format->columns % format->block_columns == 0 && takes_short_block(plan, step, VLLM))
        return fail(error, SHAPE_MISMATCH,
                    "tensor %s has %zu rows, and transformers misreads a last block of under %zu; "
                    "use %s, or %s",
                    name.text, format->rows, format->block_rows,
                    setting(plan, P_RUNTIME, "vllm").text, other_scheme.text);
    if (format->block_rows > 1)
        return fail_on(error, SHAPE_MISMATCH, parameter,
                       "tensor %s of %zu x %zu is not whole blocks of %zu x %zu, which loaders "
                       "misread; use %s",
                       name.text, format->rows, format->columns, format->block_rows,
                       format->block_columns, other_scheme.text);
    size_t fitting = step->type->block_columns == GROUP_SIZE ? group_size_that_fits(plan) : 0;
    struct quotation advice =
        fitting ? setting(plan, P_GROUP_SIZE, spelt((double)fitting).text) : other_scheme;
    return fail_on(error, SHAPE_MISMATCH, fitting ? "group_size" : parameter,
                   "tensor %s has %zu columns, which do not divide into groups of %zu; use %s",
                   name.text, format->columns, format->block_columns, advice.text);
}

/* Joins a step to the next one that shares its global scale. */
static bool link_fused(const struct model_plan *plan, struct step *step)
{
    const struct fused_set *set = fused_set_of(step_module(step));
    if (!set || !needs_peak(step))
        return true;
    struct step *members[MAX_FUSED];
    size_t count = 0, place = 0;
    FOR_EACH_WORD (name, set->members) {
        struct step *member = fused_member(plan, step, name);
        if (!member && !plan->source->is_whole) {
            error_set(plan->account->error, MALFORMED_BODY, NULL,
                      "tensor %s shares its global scale with %s, which is not in this shard;",
                      tensor_name(step->tensor).text, quoted(name).text);
            return advise_command(plan->account->error);
        }
        if (member == step)
            place = count;
        if (member && member->type == step->type)
            members[count++] = member;
    }
    if (count)
        step->next_fused = members[(place + 1) % count];
    return true;
}

static bool plan_matrix(const struct model_plan *plan, struct step *step)
{
    const struct entry *entry = &step->tensor->entry;
    size_t block_columns = block_columns_of(plan, step->type);
    step->format = (struct matrix_format){
        .codec = step->type->codec,
        .rows = entry->dims[0],
        .columns = entry->dims[1],
        .block_rows = step->type->block_rows,
        .block_columns = block_columns ? block_columns : entry->dims[1],
        .input_type = entry->dtype,
        .global_scale = 1,
        .searches = will_search(step->type->codec,
                                param_choice(plan->params, P_WEIGHT_METHOD) == METHOD_MSE,
                                plan->importance),
    };
    return check_blocks(plan, step) && link_fused(plan, step);
}

/* A loader matches an expression against its own names for modules. So a user's expression is
 * passed on only where the loader's names are the file's. */
static bool suits_loaders(const struct model_plan *plan, const struct pattern *pattern)
{
    if (plan->family->renames || before_renaming(plan->source) != plan->source ||
        strncmp(pattern->text, "re:.*", strlen("re:.*")) != 0)
        return false;
    for (const struct fused_set *set = fused_sets; set->members; set++)
        if (pattern_matches(pattern, bytes_of(set->fused_name), plan->account->error))
            return false;
    return true;
}

static void note_pattern(struct model_plan *plan, const struct pattern *pattern, bool has_matched)
{
    struct patterns_for_loaders *kept = PATTERNS_FOR_LOADERS(plan);
    kept->targets_head |= pattern->id == P_TARGETS &&
                          pattern_matches(pattern, bytes_of("lm_head"), plan->account->error);
    if (pattern->id == P_IGNORE && has_matched && suits_loaders(plan, pattern))
        buffer_append(plan->account, &kept->ignore_expressions,
                      (struct bytes){pattern->text, strlen(pattern->text) + 1});
}

/* For a matrix that the user has not named. */
static const char *reason_by_family(const struct model_plan *plan, struct bytes module)
{
    const struct family *family = plan->family;
    if (tower_of(family, module).size)
        return "it is in a tower or a projector, beside the language model; targets can name it";
    if (!is_in_layer(module))
        return "it is outside the numbered layers, as embeddings and heads are";
    if (!is_linear_layer(family, module))
        return "its name is not that of a known linear layer; targets can name it";
    if (serves_runtime(plan, VLLM) && has_any_ending(module, family->in[VLLM].floats))
        return "vLLM takes it only as floats";
    if (source_find(plan->source, parent_of(module), "in_proj_weight", ""))
        return "torch.nn.MultiheadAttention reads its weight directly";
    return NULL;
}

static const char *reason_to_copy(const struct model_plan *plan, const struct step *step)
{
    if (only_widens(plan))
        return step->tensor->is_widened ? "BF16 only widens it"
               : plan->adapter          ? "BF16 only merges the adapter"
                                        : "it is not quantized";
    if (is_stacked_experts(plan, step))
        return "its experts are ignored";
    if (step->tensor->entry.rank != 2)
        return "it is not a matrix";
    if (!is_weight_matrix(step))
        return "its name does not end in .weight";
    if (step->tensor->shard->is_extra)
        return "its file is not in the model's index";
    const char *reason = common_reason_to_copy(step);
    return reason || step->is_targeted ? reason : reason_by_family(plan, step_module(step));
}

static const struct selector selector = {reason_to_copy, note_pattern};

/* A stack in which no expert is converted is written whole again. */
static bool rejoin_unconverted_stacks(struct model_plan *plan, const struct source *floats,
                                      struct buffer *flags)
{
    const struct family *family = plan->family;
    if (only_widens(plan) || family->in[TRANSFORMERS].keeps_experts_apart)
        return true;
    bool *is_left = NULL;
    FOR_EACH_STEP (step, plan->steps) {
        if (is_converted(step) || !origin_of(plan, step))
            continue;
        if (!is_left)
            is_left = buffer_extend_zeroed(plan->account, flags, floats->tensor_count);
        if (!is_left)
            return false;
        is_left[origin_of(plan, step)->number] = true;
    }
    if (!is_left)
        return true;
    plan->unmatched = NULL; /* the first selection has listed those */
    return split_stacks(plan, floats, is_left) && select_matrices(plan, &selector);
}

static bool plan_steps(struct model_plan *plan, const struct source *floats)
{
    bool is_arranged =
        only_widens(plan) ? stack_experts(plan, floats) : split_stacks(plan, floats, NULL);
    if (!is_arranged || !select_matrices(plan, &selector) || !check_loadable(plan))
        return false;
    struct buffer flags = {0};
    bool ok = rejoin_unconverted_stacks(plan, floats, &flags);
    buffer_free(plan->account, &flags);
    return ok;
}

bool plan_compressed_tensors(struct model_plan *plan)
{
    const struct source *source = plan->source;
    param_set for_quantizing =
        BIT(P_IGNORE) | BIT(P_TARGETS) | BIT(P_OVERRIDE) | BIT(P_WEIGHT_METHOD);
    if (only_widens(plan) && plan->importance)
        return fail(plan->account->error, INVALID_PARAMETER,
                    "scheme BF16 only widens, and has no search to guide; leave out --importance");
    if (plan->part_bytes || plan->metadata.size)
        return fail(
            plan->account->error, INVALID_PARAMETER,
            "--split and --metadata are for GGUF, and scheme %s writes a folder; leave them out",
            plan->scheme->name);
    if (!check_not_given(plan, only_widens(plan) ? for_quantizing : 0,
                         "only widens, and does so to every weight") ||
        !choose_family(plan) ||
        !BUFFER_ADD(plan->account, &plan->details, struct patterns_for_loaders))
        return false;
    const struct source *floats = open_merged_floats(plan, source, only_widens(plan));
    if (!floats || !plan_steps(plan, floats))
        return false;
    /* All shards need one group size, so an upload cannot choose it by what it holds. */
    if (source->is_whole && !param_get(plan->params, P_GROUP_SIZE)) {
        size_t fitting = group_size_that_fits(plan);
        plan->group_size = fitting ? fitting : LEAST_GROUP_SIZE;
    }
    for (size_t i = 0; i < plan->steps.count; i++)
        if (is_converted(step_by_name(plan, i)) && !plan_matrix(plan, step_by_name(plan, i)))
            return false;
    return true;
}
