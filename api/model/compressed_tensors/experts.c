#include "api/model/compressed_tensors/experts.h"

#include "api/model/sources/rearranged.h"

/* How many matrices lie side by side, for transposed_inputs(). */
static const size_t side_by_side[] = {0, 1, 2};

/* Where a tensor stands among its family's stacks. */
struct stack_place {
    const struct stack_pair *pair; /* null if it has no place */
    size_t side;                   /* STACK_IN or STACK_OUT */
    struct bytes front;            /* of its name, before the stack's ending */
};

/* A way to arrange a source. `add` is called for each tensor. */
struct arranging {
    struct model_plan *plan;
    const struct source *floats;
    bool (*add)(struct arranging *, const struct source_tensor *);
    const bool *is_left;
    struct derived_source *link;
    struct buffer name;
    size_t matrices_met, matrices_stacked;
};

static size_t count_words(const char *words)
{
    size_t count = 0;
    for (struct bytes rest = bytes_of(words); rest.size; count++)
        bytes_split(&rest, ' ');
    return count;
}

static struct stack_place place_of_stack(const struct family *family,
                                         const struct source_tensor *tensor)
{
    struct bytes name = bytes_of(tensor->entry.name);
    if (tensor->entry.rank != 3 || !has_floats(tensor) || !tensor_bytes(tensor) ||
        tensor->shard->is_extra || !is_in_layer(name) || tower_of(family, name).size)
        return (struct stack_place){0};
    for (size_t i = 0; i < STACK_SPELLINGS && family->stacks[i]; i++) {
        for (size_t side = 0; side < STACKS; side++) {
            struct bytes ending = bytes_of(family->stacks[i]->of[side].ending);
            if (has_ending(name, ending))
                return (struct stack_place){
                    family->stacks[i], side, {name.data, name.size - ending.size}};
        }
    }
    return (struct stack_place){0};
}

/* The first stack holds both gate and up, so no pair of stacks fits both orders. */
static bool fit_order(const struct source_tensor *in, const struct source_tensor *out,
                      enum axis_order order)
{
    size_t outputs = order == OUTPUTS_FIRST ? 1 : 2, inputs = 3 - outputs;
    return in->entry.rank == 3 && out->entry.rank == 3 && in->entry.dims[0] == out->entry.dims[0] &&
           in->entry.dims[outputs] == 2 * out->entry.dims[inputs] &&
           in->entry.dims[inputs] == out->entry.dims[outputs];
}

static bool find_order(const struct arranging *job, const struct source_tensor *stack,
                       struct stack_place place, enum axis_order *order)
{
    const struct model_plan *plan = job->plan;
    const struct source *floats = job->floats;
    const struct stack *stacks = place.pair->of;
    const struct source_tensor *in = source_find(floats, place.front, stacks[STACK_IN].ending, "");
    const struct source_tensor *out =
        source_find(floats, place.front, stacks[STACK_OUT].ending, "");
    *order = stack->is_transposed ? OUTPUTS_FIRST : plan->family->stack_order;
    if (!in || !out) {
        if (*order != EITHER_FIRST)
            return true;
        error_set(plan->account->error, MALFORMED_BODY, NULL,
                  "the order of the axes in tensor %s shows only beside its layer's other experts; "
                  "if they are in another shard,",
                  tensor_name(stack).text);
        return advise_command(plan->account->error);
    }
    if (*order == EITHER_FIRST)
        *order = fit_order(in, out, OUTPUTS_FIRST) ? OUTPUTS_FIRST : INPUTS_FIRST;
    if (!fit_order(in, out, *order))
        return fail(plan->account->error, SHAPE_MISMATCH,
                    "the shapes of tensors %s and %s are not those of the experts of %s",
                    tensor_name(in).text, tensor_name(out).text, plan->family->name);
    return true;
}

/* Sets `name` to that of one expert's matrix, with a NUL after it. */
static bool name_matrix(struct account *account, struct buffer *name, struct bytes front,
                        size_t expert, struct bytes matrix)
{
    name->size = 0;
    buffer_printf(account, name, "%.*sexperts.%zu.%.*s%c", (int)front.size, front.data, expert,
                  (int)matrix.size, matrix.data, '\0');
    return !account->error->code;
}

static enum axis_order published_order(const struct family *family)
{
    return family->stack_order == EITHER_FIRST ? INPUTS_FIRST : family->stack_order;
}

static bool split_stack(struct arranging *job, const struct source_tensor *stack,
                        struct stack_place place, enum axis_order order)
{
    const struct model_plan *plan = job->plan;
    struct buffer *name = &job->name;
    const char *matrices = place.pair->of[place.side].matrices;
    const size_t *dims = stack->entry.dims;
    bool transposes = order == INPUTS_FIRST;
    size_t outputs = dims[transposes ? 2 : 1], parts = count_words(matrices);
    assert(parts);
    if (dims[0] > MAX_EXPERTS || outputs % parts)
        return fail(
            plan->account->error, SHAPE_MISMATCH,
            "tensor %s must have at most %d experts, and as many outputs for gate as for up",
            tensor_name(stack).text, MAX_EXPERTS);
    size_t matrix_dims[] = {outputs / parts, dims[transposes ? 1 : 2]};
    struct source_tensor matrix = {stack->entry, stack->shard, .is_widened = stack->is_widened};
    matrix.entry.dims = matrix_dims;
    matrix.entry.rank = 2;
    for (size_t expert = 0; expert < dims[0]; expert++) {
        struct bytes rest = bytes_of(matrices);
        for (size_t part = 0; part < parts; part++) {
            if (!name_matrix(plan->account, name, place.front, expert, bytes_split(&rest, ' ')))
                return false;
            matrix.entry.name = name->data;
            struct input input = {stack, .first_row = expert * dims[1]};
            if (transposes)
                input.first_column = part * matrix_dims[0];
            else
                input.first_row += part * matrix_dims[0];
            derived_add(job->link, matrix,
                        transposes ? transposed_inputs(&side_by_side[1]) : rows_of_input);
            derived_add_input(job->link, input);
        }
    }
    return true;
}

static void keep_tensor(struct arranging *job, const struct source_tensor *tensor, bool transposes)
{
    (transposes ? derived_add_transposed : derived_keep)(job->link, tensor);
}

static bool arrange(struct arranging *job)
{
    struct model_plan *plan = job->plan;
    job->link = derived_open(&plan->chain, job->floats);
    if (!job->link)
        return false;
    job->link->renames = true;
    FOR_EACH_TENSOR (tensor, job->floats)
        if (!job->add(job, tensor))
            break;
    buffer_free(plan->account, &job->name);
    plan->source = derived_finish(job->link);
    return plan->source;
}

static bool add_split(struct arranging *job, const struct source_tensor *tensor)
{
    const struct family *family = job->plan->family;
    struct stack_place place = place_of_stack(family, tensor);
    if (!place.pair) {
        keep_tensor(job, tensor, tensor->is_transposed);
        return true;
    }
    enum axis_order order;
    if (!find_order(job, tensor, place, &order))
        return false;
    if (!job->is_left || !job->is_left[tensor->number])
        return split_stack(job, tensor, place, order);
    /* A stack that stays gets the published order, which is the one that every loader reads. */
    keep_tensor(job, tensor, order != published_order(family));
    return true;
}

/* Most models need none, and are spared a second list of their tensors. */
static bool needs_arranging(const struct source *floats, const struct family *family,
                            struct stack_place (*place_of)(const struct family *,
                                                           const struct source_tensor *))
{
    for (size_t i = 0; i < floats->tensor_count; i++) {
        const struct source_tensor *tensor = source_tensors(floats)[i];
        if (tensor->is_transposed || place_of(family, tensor).pair)
            return true;
    }
    return false;
}

bool split_stacks(struct model_plan *plan, const struct source *floats, const bool *is_left)
{
    plan->source = floats;
    if (!needs_arranging(floats, plan->family, place_of_stack))
        return true;
    return arrange(&(struct arranging){plan, floats, add_split, .is_left = is_left});
}

/* The stack that one expert's matrix belongs in. */
static struct stack_place place_of_matrix(const struct family *family,
                                          const struct source_tensor *tensor)
{
    struct bytes name = bytes_of(tensor->entry.name), experts = experts_of(name);
    if (!family->needs_stacks || !experts.size || tensor->entry.rank != 2 || !tensor_bytes(tensor))
        return (struct stack_place){0};
    for (size_t side = 0; side < STACKS; side++)
        if (has_any_ending(name, family->stacks[0]->of[side].matrices))
            return (struct stack_place){family->stacks[0], side, parent_of(experts)};
    return (struct stack_place){0};
}

/* Null if the source has no such matrix, of the size and the type of `like`. */
static const struct source_tensor *find_matrix(struct arranging *job, struct stack_place place,
                                               size_t number, const struct source_tensor *like)
{
    struct bytes rest = bytes_of(place.pair->of[place.side].matrices), matrix = {0};
    size_t parts = count_words(rest.data);
    assert(parts);
    for (size_t part = 0; part <= number % parts; part++)
        matrix = bytes_split(&rest, ' ');
    if (!name_matrix(job->plan->account, &job->name, place.front, number / parts, matrix))
        return NULL;
    const struct source_tensor *found = source_find(job->floats, bytes_of(job->name.data), "", "");
    bool is_alike = found && has_floats(found) && found->entry.dtype == like->entry.dtype &&
                    found->entry.rank == 2 &&
                    !memcmp(found->entry.dims, like->entry.dims, sizeof(size_t[2]));
    return is_alike ? found : NULL;
}

static bool add_stack(struct arranging *job, struct stack_place place,
                      const struct source_tensor *first)
{
    struct model_plan *plan = job->plan;
    const struct stack *stack = &place.pair->of[place.side];
    size_t parts = count_words(stack->matrices), count = 0;
    while (find_matrix(job, place, count, first))
        count++;
    count -= count % parts;
    if (!count)
        return true;
    bool transposes = published_order(plan->family) == INPUTS_FIRST;
    size_t outputs = parts * first->entry.dims[0], inputs = first->entry.dims[1];
    size_t dims[] = {count / parts, transposes ? inputs : outputs, transposes ? outputs : inputs};
    job->name.size = 0;
    buffer_printf(plan->account, &job->name, "%.*s%s%c", (int)place.front.size, place.front.data,
                  stack->ending, '\0');
    if (plan->account->error->code)
        return false;
    struct entry entry = {job->name.data, first->entry.type_name, first->entry.dtype, dims,
                          .rank = 3};
    derived_add(job->link,
                (struct source_tensor){entry, first->shard, .is_widened = first->is_widened},
                transposes ? transposed_inputs(&side_by_side[parts]) : joined_inputs);
    for (size_t i = 0; i < count; i++)
        derived_add_input(job->link, (struct input){.tensor = find_matrix(job, place, i, first)});
    job->matrices_stacked += count;
    return true;
}

/* A stack takes the place of its first matrix. */
static bool add_stacked(struct arranging *job, const struct source_tensor *tensor)
{
    struct stack_place place = place_of_matrix(job->plan->family, tensor);
    if (!place.pair) {
        keep_tensor(job, tensor, tensor->is_transposed);
        return true;
    }
    job->matrices_met++;
    if (find_matrix(job, place, 0, tensor) != tensor)
        return true;
    return add_stack(job, place, tensor);
}

bool stack_experts(struct model_plan *plan, const struct source *floats)
{
    plan->source = floats;
    if (!needs_arranging(floats, plan->family, place_of_matrix))
        return true;
    struct arranging job = {plan, floats, .add = add_stacked};
    if (!arrange(&job))
        return false;
    if (job.matrices_stacked == job.matrices_met)
        return true;
    error_set(plan->account->error, MALFORMED_BODY, NULL,
              "%s loads its experts only as stacks, but some of a layer's are missing or differ in "
              "size; if they are in another shard,",
              plan->family->name);
    return advise_command(plan->account->error);
}
