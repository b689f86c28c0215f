#include "api/model/compressed_tensors/module_lists.h"

#include <stdlib.h>

#include "api/model/compressed_tensors/types.h"

#define ANY_FRONT "re:(.*\\.)?"
#define AND_ALL_WITHIN "(\\..*)?$"

struct list {
    const struct model_plan *plan;
    struct document *out;
    struct buffer expression; /* that is being built */
    size_t entries;
    /* transformers takes a group for the routed experts' if any of its targets has that word. */
    bool hides_word_experts;
};

static void add_entry(struct list *list, struct bytes entry)
{
    document_printf(list->out, "%s", list->entries++ ? "," : "");
    document_add_string(list->out, entry);
    document_pause(list->out);
}

static void append(struct list *list, const char *syntax)
{
    buffer_append(list->plan->account, &list->expression, bytes_of(syntax));
}

static void append_escaped(struct list *list, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (is_one_of(text.data[i], ".^$*+?()[]{}|\\"))
            append(list, "\\");
        buffer_append(list->plan->account, &list->expression, (struct bytes){&text.data[i], 1});
    }
}

static void append_either(struct list *list, struct bytes one, struct bytes other)
{
    append(list, "(");
    append_escaped(list, one);
    append(list, "|");
    append_escaped(list, other);
    append(list, ")");
}

static bool starts_with_parts(struct bytes name, struct bytes parts)
{
    return same_bytes(bytes_take(&name, parts.size), parts) && (!name.size || *name.data == '.');
}

/* Takes one part from the front of a name, or the several that a loader renames together. */
static void append_next_part(struct list *list, struct bytes *name)
{
    FOR_EACH_WORD (in_loader, list->plan->family->renames) {
        struct bytes in_file = bytes_split(&in_loader, '=');
        if (starts_with_parts(*name, in_file)) {
            append_either(list, in_file, in_loader);
            bytes_take(name, in_file.size + strlen("."));
            return;
        }
    }
    struct bytes part = bytes_split(name, '.');
    if (list->hides_word_experts && bytes_contain(part, "experts")) {
        append_escaped(list, bytes_take(&part, part.size - 1));
        append(list, "[");
        append_escaped(list, part);
        append(list, "]");
        return;
    }
    const struct fused_set *set = name->size ? NULL : fused_set_of(part);
    if (set)
        append_either(list, part, bytes_of(set->fused_name));
    else
        append_escaped(list, part);
}

/* What every loader's name for a module ends in. */
static void append_module(struct list *list, struct bytes module)
{
    for (struct bytes rest = without_wrappers(module); rest.size;) {
        append_next_part(list, &rest);
        append(list, rest.size ? "\\." : "");
        struct bytes dropped = bytes_of(common_facts.dropped_in_towers);
        if (rest.size > dropped.size && starts_with_parts(rest, dropped)) {
            append(list, "(");
            append_escaped(list, bytes_take(&rest, dropped.size + strlen(".")));
            append(list, ")?");
        }
    }
}

static void end_expression(struct list *list, const char *syntax)
{
    append(list, syntax);
    add_entry(list, buffer_bytes(&list->expression));
    list->expression.size = 0;
}

static void add_module(struct list *list, struct bytes module, const char *end)
{
    append(list, ANY_FRONT);
    append_module(list, module);
    end_expression(list, end);
}

/* This covers heads that are in no file too: those that are tied, and those that a class adds. */
static void add_all_outside_layers(struct list *list, struct steps steps)
{
    append(list, "re:(?!(.*\\.)?(\\d+\\.");
    bool converts_head =
        PATTERNS_FOR_LOADERS(list->plan)->targets_head && !list->plan->source->is_whole;
    FOR_EACH_STEP (step, steps) {
        if (!is_converted(step) || is_in_layer(step_module(step)))
            continue;
        if (has_any_ending(step_module(step), "lm_head")) {
            converts_head = true;
            continue;
        }
        append(list, "|");
        append_module(list, step_module(step));
        append(list, "$");
    }
    end_expression(list, converts_head ? "|lm_head$)).+" : ")).+");
    if (!converts_head)
        add_entry(list, bytes_of("lm_head"));
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct step *const *)a)->tensor->entry.name,
                  (*(const struct step *const *)b)->tensor->entry.name);
}

/* The tower or the experts that a module is among. Loaders rebuild these under other names. */
static struct bytes group_of(const struct model_plan *plan, const struct step *step)
{
    struct bytes tower = tower_of(plan->family, step_module(step));
    return tower.size ? tower : experts_of(step_module(step));
}

/* For matrices of one group, or for one matrix that is in none. */
static void add_matrices(struct list *list, const struct step *const *matrices, size_t count)
{
    struct bytes group = group_of(list->plan, matrices[0]);
    bool is_group_left = group.size;
    for (size_t i = 0; i < count; i++)
        is_group_left &= !is_converted(matrices[i]);
    if (is_group_left)
        add_module(list, group, AND_ALL_WITHIN);
    if (is_group_left && is_in_layer(group)) /* experts are too many to name one by one */
        return;
    for (size_t i = 0; i < count; i++) {
        struct bytes module = step_module(matrices[i]);
        if (is_converted(matrices[i]) || same_bytes(module, bytes_of("lm_head")))
            continue;
        add_entry(list, module);
        if (!is_group_left && is_in_layer(module))
            add_module(list, module, "$");
    }
}

static void add_sorted_matrices(struct list *list, const struct step *const *matrices, size_t count)
{
    for (size_t first = 0; first < count;) {
        struct bytes group = group_of(list->plan, matrices[first]);
        size_t end = first + 1;
        while (group.size && end < count && same_bytes(group, group_of(list->plan, matrices[end])))
            end++;
        add_matrices(list, matrices + first, end - first);
        first = end;
    }
}

/* Loaders have their own names for the parts of a stack, and some for what holds it. */
static void add_stacks(struct list *list, struct steps steps)
{
    struct bytes last_layer = {0};
    FOR_EACH_STEP (step, steps) {
        if (!is_stacked_experts(list->plan, step) ||
            same_bytes(layer_of(step_module(step)), last_layer))
            continue;
        last_layer = layer_of(step_module(step));
        add_module(list, last_layer, "\\.(.*\\.)?experts" AND_ALL_WITHIN);
    }
}

static void add_targets(struct list *list, const struct step *const *matrices, size_t count,
                        const struct tensor_type *type)
{
    struct bytes last_experts = {0};
    for (size_t i = 0; i < count; i++) {
        struct bytes module = step_module(matrices[i]), experts = experts_of(module);
        if (matrices[i]->type != type || (experts.size && same_bytes(experts, last_experts)))
            continue;
        last_experts = experts;
        list->hides_word_experts = !experts.size;
        add_module(list, experts.size ? experts : module, experts.size ? AND_ALL_WITHIN : "$");
    }
}

static void add_ignored(struct list *list, const struct step *const *matrices, size_t count,
                        struct steps steps)
{
    add_all_outside_layers(list, steps);
    for (struct bytes rest = buffer_bytes(&PATTERNS_FOR_LOADERS(list->plan)->ignore_expressions);
         rest.size;)
        add_entry(list, bytes_split(&rest, '\0'));
    add_stacks(list, steps);
    add_sorted_matrices(list, matrices, count);
}

void write_module_list(const struct model_plan *plan, struct steps steps,
                       const struct tensor_type *type, struct document *out)
{
    struct buffer storage = {0};
    const struct step **matrices =
        buffer_extend(plan->account, &storage, steps.count * sizeof(void *));
    if (!matrices)
        return;
    size_t count = 0;
    FOR_EACH_STEP (step, steps)
        if (is_weight_matrix(step))
            matrices[count++] = step;
    qsort((void *)matrices, count, sizeof(void *), by_name);
    struct list list = {plan, .out = out};
    document_printf(out, "[");
    if (type)
        add_targets(&list, matrices, count, type);
    else
        add_ignored(&list, matrices, count, steps);
    document_printf(out, "]");
    buffer_free(plan->account, &list.expression);
    buffer_free(plan->account, &storage);
}
