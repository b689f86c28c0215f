#include "api/model/planner.h"

#include "api/model/importance.h"
#include "api/params/patterns.h"

extern const struct container compressed_tensors_container, gguf_container;
const struct container *const containers[] = {&compressed_tensors_container, &gguf_container, NULL};

/* Ends the error's message with the schemes of one container, or with null those of all. */
static bool list_schemes(struct error *error, const struct container *only)
{
    char names[sizeof error->message];
    struct writer writer = WRITER_ON(names);
    for (size_t i = 0; containers[i]; i++)
        for (const struct scheme *scheme = containers[i]->schemes; scheme->name; scheme++)
            if (only ? containers[i] == only
                     : !i || !scheme_named(containers[0], bytes_of(scheme->name)))
                write_choice(&writer, scheme->name);
    error_append(error, names);
    return false;
}

static bool choose_container(struct model_plan *plan, const struct container *container)
{
    struct bytes name =
        plan->size ? bytes_of(container->scheme_for_size) : param_text(plan->params, P_SCHEME);
    plan->container = container;
    set_scheme(plan, scheme_named(container, name));
    return plan->scheme;
}

static bool read_scheme(struct model_plan *plan)
{
    struct error *error = plan->account->error;
    if (plan->size && param_get(plan->params, P_SCHEME))
        return fail(error, INVALID_PARAMETER,
                    "--size takes the place of --scheme; leave out one of them");
    for (size_t i = 0; containers[i]; i++)
        if (choose_container(plan, containers[i]))
            return true;
    if (param_get(plan->params, P_SCHEME))
        error_set(error, INVALID_PARAMETER, "scheme", "scheme is %s; it must be one of ",
                  quoted(param_text(plan->params, P_SCHEME)).text);
    error_set(error, MISSING_PARAMETER, "scheme", "scheme is required: one of ");
    return list_schemes(error, NULL);
}

/* Refuses an override to a type that the container lacks; with null, that all containers lack. */
static bool check_overrides(const struct model_plan *plan, const struct container *only,
                            bool *takes_group_size)
{
    struct error *error = plan->account->error;
    struct pattern_reader reader = patterns_of(plan->params, P_OVERRIDE);
    for (struct pattern pattern; !error->code && pattern_open_next(&reader, &pattern, error);
         pattern_close(&pattern)) {
        const struct tensor_type *type = NULL;
        for (size_t i = 0; containers[i] && !type; i++)
            type = type_named(only ? only : containers[i], pattern.value);
        if (type) {
            *takes_group_size |= block_columns_of(plan, type) == plan->group_size;
            continue;
        }
        if (only)
            error_set(error, INVALID_PARAMETER, "override",
                      "override %s has %s, which cannot be mixed with %s; use one of ",
                      quoted(bytes_of(pattern.text)).text, quoted(pattern.value).text,
                      plan->scheme->name);
        error_set(error, INVALID_PARAMETER, "override",
                  "override ends in %s; it must be a pattern, then = and a type or one of ",
                  quoted(pattern.value).text);
        list_schemes(error, only);
    }
    return !error->code;
}

bool read_model_options(struct model_plan *plan)
{
    struct error *error = plan->account->error;
    size_t size = plan->group_size = param_choice(plan->params, P_GROUP_SIZE);
    if (!read_scheme(plan))
        return false;
    bool takes_group_size = block_columns_of(plan, plan->type) == size;
    if (!check_patterns(plan->params, P_IGNORE) || !check_patterns(plan->params, P_TARGETS) ||
        !check_patterns(plan->params, P_OVERRIDE) ||
        !check_overrides(plan, NULL, &takes_group_size))
        return false;
    if (size & (size - 1))
        return fail_on(error, INVALID_PARAMETER, "group_size",
                       "group_size is %zu; it must be 32, 64 or 128", size);
    if (param_get(plan->params, P_GROUP_SIZE) && !takes_group_size)
        return fail_on(error, INVALID_PARAMETER, "group_size",
                       "scheme %s has no choice of group_size; leave it out", plan->scheme->name);
    return true;
}

bool make_plan(struct model_plan *plan, const struct source *source)
{
    plan->source = source;
    plan->chain.engine = plan->engine;
    for (size_t i = 0; containers[i]; i++) {
        const char *name = plan->scheme->name,
                   *why_required =
                       containers[i]->why_required ? containers[i]->why_required(plan) : NULL;
        if (why_required && !choose_container(plan, containers[i])) {
            error_set(plan->account->error, INVALID_PARAMETER, "scheme",
                      "scheme %s %s; for %s, use one of ", name, why_required,
                      containers[i]->title);
            return list_schemes(plan->account->error, containers[i]);
        }
    }
    return check_overrides(plan, plan->container, &(bool){false}) &&
           plan->container->make_steps(plan) && (!plan->importance || assign_importance(plan)) &&
           (!plan->container->finish_plan || plan->container->finish_plan(plan));
}
