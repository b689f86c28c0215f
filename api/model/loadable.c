#include "api/model/loadable.h"

#include <stdlib.h>

#include "api/model/selection.h"

struct quotation setting(const struct model_plan *plan, enum param id, const char *value)
{
    bool is_command = plan->source->is_whole;
    struct quotation text;
    struct writer writer = WRITER_ON(text.text);
    write_text(&writer, is_command ? "--" : "");
    for (const char *c = param_specs[id].name; *c; c++)
        write_bytes(&writer, (struct bytes){is_command && *c == '_' ? "-" : c, 1});
    write_text(&writer, is_command ? " " : "=");
    write_text(&writer, value);
    return text;
}

static struct quotation name_of(const struct step *step)
{
    return quoted(bytes_of(step->tensor->entry.name));
}

static bool check_not_quantized(const struct model_plan *plan, const struct step *step)
{
    const struct entry *entry = &step->tensor->entry;
    bool holds_codes = entry->dtype < DTYPE_FLOAT32 && is_weight_matrix(step) &&
                       is_linear_layer(plan->family, step_module(step));
    if (holds_codes || has_any_ending(bytes_of(entry->name), common_facts.quantized_marks))
        return fail(plan->account->error, MALFORMED_BODY,
                    "tensor %s shows that the weights are quantized already; start from the model "
                    "in bfloat16, float16 or float32",
                    name_of(step).text);
    return true;
}

static bool check_not_stacked(const struct model_plan *plan, const struct step *step)
{
    if (is_stacked_experts(plan, step) && !step->is_ignored)
        return fail(plan->account->error, MALFORMED_BODY,
                    "tensor %s holds a layer's experts in three dimensions, which quantd does not "
                    "convert; to leave all experts as floats, and so most of the model, use %s",
                    name_of(step).text, setting(plan, P_IGNORE, "'re:.*(experts|moe)\\..*'").text);
    return true;
}

static bool fits_family(const struct model_plan *plan, const struct step *step)
{
    struct bytes module = step_module(step);
    if (tower_of(plan->family, module).size || experts_of(module).size)
        return false;
    if (!is_in_layer(module))
        return up_to_part_with(module, common_facts.head_words).size;
    return is_weight_matrix(step) && is_linear_layer(plan->family, module);
}

/* Of a model that we do not know, the user must account for each matrix that is not plain. */
static bool check_is_known(const struct model_plan *plan, const struct step *step)
{
    if (!plan->family->knows_every_name || step->tensor->shard->is_extra || step->is_ignored ||
        step->is_targeted)
        return true;
    size_t rank = step->tensor->entry.rank;
    bool may_be_layer = is_weight_matrix(step) || (rank >= 2 && is_layer_weight(plan, step));
    if (!may_be_layer || fits_family(plan, step))
        return true;
    const char *type = plan->source->facts.model_type;
    return fail(
        plan->account->error, MALFORMED_BODY,
        "the model's type%s%s is not known, and tensor %s is not of %s; name its family with "
        "%s, or name such linear layers in %s and all else in %s",
        type ? " " : "", type ? quoted(bytes_of(type)).text : "", name_of(step).text,
        plan->family->name, setting(plan, P_MODEL_TYPE, "NAME").text,
        setting(plan, P_TARGETS, "PATTERN").text, setting(plan, P_IGNORE, "PATTERN").text);
}

static bool check_target(const struct model_plan *plan, const struct step *step)
{
    if (!step->is_targeted || !is_converted(step))
        return true;
    struct error *error = plan->account->error;
    struct bytes module = step_module(step);
    if (has_any_ending(module, common_facts.embeddings))
        return fail_on(error, INVALID_PARAMETER, "targets",
                       "tensor %s is an embedding, and loaders take only linear layers quantized; "
                       "leave it out of targets",
                       name_of(step).text);
    if (plan->source->facts.has_tied_head && has_any_ending(module, "lm_head"))
        return fail_on(
            error, INVALID_PARAMETER, "targets",
            "tensor %s is tied to the embedding, by tie_word_embeddings in config.json, so "
            "loaders cannot take it quantized; leave it out of targets",
            name_of(step).text);
    if (serves_runtime(plan, VLLM) && has_any_ending(module, plan->family->in[VLLM].floats))
        return fail(error, INVALID_PARAMETER,
                    "vLLM takes tensor %s only as floats; leave it out of targets, or use %s",
                    name_of(step).text, setting(plan, P_RUNTIME, "transformers").text);
    return true;
}

static bool refuse_split_set(const struct model_plan *plan, const struct step *left,
                             const struct step *converted, const char *set)
{
    return fail_on(
        plan->account->error, INVALID_PARAMETER, "ignore",
        "tensor %s is left as it is (%s), but vLLM fuses it with %s; ignore all of %s, or none",
        name_of(left).text, left->reason, name_of(converted).text, set);
}

static bool check_fused_set(const struct model_plan *plan, const struct step *step)
{
    const struct fused_set *set = is_converted(step) ? fused_set_of(step_module(step)) : NULL;
    for (struct bytes rest = bytes_of(set ? set->members : NULL); rest.size;) {
        const struct step *member = fused_member(plan, step, bytes_split(&rest, ' '));
        if (member && !is_converted(member) && !member->tensor->shard->is_extra)
            return refuse_split_set(plan, member, step, "that set");
    }
    return true;
}

/* In the order of names, the experts of a layer lie together. */
static bool check_experts(const struct model_plan *plan, bool *converts_experts)
{
    const struct step *previous = NULL;
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct step *step = step_by_name(plan, i);
        struct bytes experts = experts_of(step_module(step));
        if (!experts.size || !is_weight_matrix(step))
            continue;
        *converts_experts |= is_converted(step);
        if (previous && is_converted(previous) != is_converted(step) &&
            same_bytes(experts, experts_of(step_module(previous)))) {
            if (is_converted(step))
                return refuse_split_set(plan, previous, step, "that layer's experts");
            return refuse_split_set(plan, step, previous, "that layer's experts");
        }
        previous = step;
    }
    return true;
}

/* Advises the other runtime if it takes this scheme, and the schemes that all asked for take. */
static bool refuse_scheme(const struct model_plan *plan, enum runtime failing,
                          bool converts_experts)
{
    char advice[256];
    struct writer writer = WRITER_ON(advice);
    unsigned for_all = ALL_SCHEMES;
    for (enum runtime runtime = 0; runtime < RUNTIMES; runtime++) {
        unsigned loadable = loadable_schemes(plan->family, runtime, converts_experts);
        if (serves_runtime(plan, runtime))
            for_all &= loadable;
        if (loadable & scheme_bit(plan->scheme)) {
            write_text(&writer,
                       setting(plan, P_RUNTIME, param_specs[P_RUNTIME].choice(runtime)).text);
            write_text(&writer, " if that is the only place where it will run");
        }
    }
    if (for_all) {
        write_text(&writer, writer.size ? ", or one of the schemes " : "one of the schemes ");
        write_text(&writer, scheme_names(for_all).text);
    }
    return fail(plan->account->error, INVALID_PARAMETER, "%s cannot load %s in %s; %s%s",
                runtime_titles[failing],
                converts_experts ? "this model's experts" : plan->family->name, plan->scheme->name,
                writer.size ? "use " : "keep the model as floats", advice);
}

static bool check_scheme(const struct model_plan *plan, bool converts_experts)
{
    for (enum runtime runtime = 0; runtime < RUNTIMES; runtime++)
        if (serves_runtime(plan, runtime) &&
            !(loadable_schemes(plan->family, runtime, converts_experts) & scheme_bit(plan->scheme)))
            return refuse_scheme(plan, runtime, converts_experts);
    return true;
}

/* Only a whole model can be judged so: a shard may well hold nothing but embeddings. */
static bool check_is_worthwhile(const struct model_plan *plan)
{
    size_t in_layers = 0, left_for_vllm = 0, converted = 0;
    for (const struct step *step = plan->steps.first; step < plan->steps.first + plan->steps.count;
         step++) {
        converted += is_converted(step);
        if (!is_layer_weight(plan, step))
            continue;
        in_layers += tensor_bytes(step->tensor);
        if (!is_converted(step) && !step->is_ignored &&
            has_any_ending(step_module(step), plan->family->in[VLLM].floats))
            left_for_vllm += tensor_bytes(step->tensor);
    }
    if (left_for_vllm > in_layers / 2 && serves_runtime(plan, TRANSFORMERS))
        return fail(plan->account->error, INVALID_PARAMETER,
                    "vLLM takes most of this model's layers only as floats; use %s to convert them",
                    setting(plan, P_RUNTIME, "transformers").text);
    if (!converted)
        return fail(
            plan->account->error, MALFORMED_BODY,
            "the model has nothing to convert: no matrix that is not ignored has the name of "
            "a known linear layer. If a module is a torch.nn.Linear, name it in targets");
    return true;
}

static int by_name_backwards(const void *a, const void *b)
{
    const struct bytes *x = a, *y = b;
    for (size_t i = 1; i <= min_size(x->size, y->size); i++) {
        int order = (unsigned char)x->data[x->size - i] - (unsigned char)y->data[y->size - i];
        if (order)
            return order;
    }
    return (x->size > y->size) - (x->size < y->size);
}

/* A name that has the key as its ending is followed by a dot when it is read backwards. */
static int by_ending(const void *key, const void *item)
{
    const struct bytes *ending = key;
    struct bytes name = *(const struct bytes *)item;
    if (name.size <= ending->size)
        return by_name_backwards(ending, &name);
    bytes_take(&name, name.size - ending->size - 1);
    char before = *bytes_take(&name, 1).data;
    int order = by_name_backwards(ending, &name);
    return order ? order : '.' - (unsigned char)before;
}

/* A layer that is left is named to loaders by its ending, which no converted one may share. */
static bool check_endings(const struct model_plan *plan, struct buffer *converted)
{
    const struct step *first = plan->steps.first, *end = first + plan->steps.count;
    struct bytes *names =
        buffer_extend(plan->account, converted, plan->steps.count * sizeof *names);
    if (!names)
        return false;
    size_t count = 0;
    for (const struct step *step = first; step < end; step++)
        if (is_converted(step))
            names[count++] = step_module(step);
    qsort(names, count, sizeof *names, by_name_backwards);
    for (const struct step *step = first; step < end; step++) {
        if (is_converted(step) || !is_weight_matrix(step) || !is_in_layer(step_module(step)))
            continue;
        struct bytes ending = without_wrappers(step_module(step));
        const struct bytes *namesake =
            bsearch(&ending, names, count, sizeof *names, by_name_backwards);
        if (!namesake)
            namesake = bsearch(&ending, names, count, sizeof *names, by_ending);
        if (namesake)
            return fail_on(
                plan->account->error, INVALID_PARAMETER, "ignore",
                "tensor %s is left as it is (%s), but loaders could not tell it from %s, "
                "which is converted; ignore that too",
                name_of(step).text, step->reason, quoted(*namesake).text);
    }
    return true;
}

bool check_loadable(const struct model_plan *plan)
{
    static bool (*const checks[])(const struct model_plan *, const struct step *) = {
        check_not_quantized, check_is_known, check_not_stacked, check_target, check_fused_set};
    for (size_t c = 0; c < COUNT_OF(checks); c++)
        for (size_t i = 0; i < plan->steps.count; i++)
            if (!checks[c](plan, step_by_name(plan, i)))
                return false;
    bool converts_experts = false;
    if (!check_experts(plan, &converts_experts) || !check_scheme(plan, converts_experts))
        return false;
    if (plan->source->is_whole && !check_is_worthwhile(plan))
        return false;
    struct buffer names = {0};
    bool ok = check_endings(plan, &names);
    buffer_free(plan->account, &names);
    return ok;
}
