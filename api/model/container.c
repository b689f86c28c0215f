#include "api/model/container.h"

const struct scheme *scheme_named(const struct container *container, struct bytes name)
{
    for (const struct scheme *scheme = container->schemes; scheme->name; scheme++)
        if (bytes_is(name, scheme->name) ||
            (scheme->other_name && bytes_is(name, scheme->other_name)))
            return scheme;
    return NULL;
}

const struct tensor_type *type_named(const struct container *container, struct bytes name)
{
    const struct scheme *scheme = scheme_named(container, name);
    const struct tensor_type *type = container->type_named(as_string(name).text);
    return type || !scheme ? type : container->type_named(scheme->main_type);
}

bool check_not_given(const struct model_plan *plan, param_set unused, const char *why)
{
    for (enum param id = 0; id < PARAMS; id++)
        if (unused & BIT(id) && param_get(plan->params, id))
            return fail_on(plan->account->error, INVALID_PARAMETER, param_specs[id].name,
                           "scheme %s %s; leave out %s", plan->scheme->name, why,
                           param_specs[id].name);
    return true;
}

size_t step_bytes_out(const struct model_plan *plan, const struct step *step)
{
    size_t bytes = 0;
    for (enum output output = 0; output < OUTPUTS; output++)
        bytes += plan->container->output_bytes(step, output);
    return bytes;
}

bool lay_out_file(const struct model_plan *plan, struct file_layout *layout)
{
    size_t count = layout->steps.count * OUTPUTS;
    size_t *offsets = buffer_extend(plan->account, &layout->offsets, count * sizeof(size_t));
    if (!offsets)
        return false;
    for (size_t i = 0; i < count; i++)
        offsets[i] = NO_INDEX;
    return plan->container->lay_out(plan, layout);
}

void file_layout_free(struct account *account, struct file_layout *layout)
{
    buffer_free(account, &layout->header);
    buffer_free(account, &layout->offsets);
    *layout = (struct file_layout){0};
}

void set_scheme(struct model_plan *plan, const struct scheme *scheme)
{
    plan->scheme = scheme;
    if (scheme)
        plan->type =
            plan->container->type_named(scheme->main_type ? scheme->main_type : scheme->name);
}
