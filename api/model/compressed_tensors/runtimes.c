#include "api/model/compressed_tensors/runtimes.h"

#include "api/model/compressed_tensors/types.h"

struct quotation setting(const struct model_plan *plan, enum param id, const char *value)
{
    bool is_command = plan->source->is_whole;
    struct quotation text;
    struct writer writer = WRITER_ON(text.text);
    write_text(&writer, is_command ? "--" : "");
    for (const char *c = param_specs[id].name; *c; c++)
        write_bytes(&writer, (struct bytes){is_command && *c == '_' ? "-" : c, 1});
    write_text(&writer, is_command ? " " : "=");
    /* A shell needs quotes around an expression, and in a query they would be part of it. */
    const char *quote = is_command && strchr(value, '*') ? "'" : "";
    write_text(&writer, quote);
    write_text(&writer, value);
    write_text(&writer, quote);
    return text;
}

struct types_in_use {
    type_set in_experts, elsewhere;
};

/* An expert that stays as floats, and did not come from a stack that it could go back into. */
static bool is_left_apart(const struct model_plan *plan, const struct step *step)
{
    return !is_converted(step) && is_expert(step) && is_weight_matrix(step) &&
           !origin_of(plan, step) && !step->tensor->shard->is_extra &&
           !tower_of(plan->family, step_module(step)).size;
}

static struct types_in_use types_in_use(const struct model_plan *plan)
{
    struct types_in_use used = {0};
    FOR_EACH_STEP (step, plan->steps) {
        if (is_converted(step) && is_expert(step))
            used.in_experts |= type_bit(step->type);
        else if (is_converted(step))
            used.elsewhere |= type_bit(step->type);
    }
    /* The configuration names this scheme even if nothing here has it, as in a shard. */
    if (!used.in_experts && !used.elsewhere)
        used.elsewhere = type_bit(plan->type);
    return used;
}

/* Those that a runtime cannot load. */
static struct types_in_use failing_in(const struct model_plan *plan, enum runtime runtime,
                                      struct types_in_use used)
{
    struct types_in_use failing = {used.in_experts & ~loadable_types(plan->family, runtime, true),
                                   used.elsewhere & ~loadable_types(plan->family, runtime, false)};
    /* transformers needs one scheme for the experts of all layers. */
    bool has_several = used.in_experts & (used.in_experts - 1);
    if (runtime == TRANSFORMERS && has_several && !plan->family->in[runtime].keeps_experts_apart)
        failing.in_experts = used.in_experts;
    return failing;
}

static bool loads_in(const struct model_plan *plan, enum runtime runtime, struct types_in_use used)
{
    struct types_in_use failing = failing_in(plan, runtime, used);
    return !failing.in_experts && !failing.elsewhere;
}

static void advise_runtime(const struct model_plan *plan, enum runtime runtime,
                           struct writer *advice)
{
    write_text(advice, advice->size ? ", or " : "use ");
    write_text(advice, setting(plan, P_RUNTIME, param_specs[P_RUNTIME].choice(runtime)).text);
}

/* Names what works with one change, of the runtime or of the scheme; or else with both. */
static void advise(const struct model_plan *plan, struct types_in_use used, struct writer *advice)
{
    type_set for_all = types_named("all");
    for (enum runtime runtime = 0; runtime < RUNTIMES; runtime++) {
        if (serves_runtime(plan, runtime))
            for_all &= loadable_types(plan->family, runtime, used.in_experts);
        if (loads_in(plan, runtime, used)) {
            advise_runtime(plan, runtime, advice);
            write_text(advice, " if that is the only place where it will run");
        }
    }
    if (for_all) {
        write_text(advice, advice->size ? ", or one of the schemes " : "use one of the schemes ");
        write_text(advice, type_names(for_all).text);
    }
    if (advice->size)
        return;
    for (enum runtime runtime = 0; runtime < RUNTIMES; runtime++) {
        type_set loadable = loadable_types(plan->family, runtime, used.in_experts);
        if (loadable) {
            advise_runtime(plan, runtime, advice);
            write_text(advice, " with one of the schemes ");
            write_text(advice, type_names(loadable).text);
        }
    }
    if (!advice->size)
        write_text(advice, "keep the model as floats");
}

static bool check_left_experts(const struct model_plan *plan, struct types_in_use used)
{
    if (plan->family->in[TRANSFORMERS].keeps_experts_apart)
        return true;
    const struct step *step = plan->steps.first, *end = step + plan->steps.count;
    while (step < end && !is_left_apart(plan, step))
        step++;
    if (step == end)
        return true;
    if (plan->family->needs_stacks)
        return fail(plan->account->error, INVALID_PARAMETER,
                    "tensor %s would stay as floats, but %s loads such experts only as stacks; "
                    "convert all experts, or first make the model floats with %s",
                    tensor_name(step->tensor).text, plan->family->name,
                    setting(plan, P_SCHEME, "BF16").text);
    /* transformers looks for ignored experts too under the names that the scheme gives. */
    type_set of_experts = used.in_experts ? used.in_experts : type_bit(plan->type);
    if (!serves_runtime(plan, TRANSFORMERS) ||
        !(of_experts & ~types_named(common_facts.load_beside_float_experts)))
        return true;
    return fail(
        plan->account->error, INVALID_PARAMETER,
        "tensor %s would stay as floats, but transformers finds no experts in floats beside %s; "
        "convert all experts, or use %s, or %s if that is the only place where it will run",
        tensor_name(step->tensor).text, type_names(of_experts).text,
        setting(plan, P_SCHEME, "FP8_DYNAMIC").text, setting(plan, P_RUNTIME, "vllm").text);
}

bool check_runtimes(const struct model_plan *plan)
{
    struct types_in_use used = types_in_use(plan);
    for (enum runtime runtime = 0; runtime < RUNTIMES; runtime++) {
        if (!serves_runtime(plan, runtime) || loads_in(plan, runtime, used))
            continue;
        struct types_in_use failing = failing_in(plan, runtime, used);
        char advice[320];
        struct writer writer = WRITER_ON(advice);
        advise(plan, used, &writer);
        return fail(plan->account->error, INVALID_PARAMETER, "%s cannot load %s in %s; %s",
                    runtime_titles[runtime],
                    failing.elsewhere ? plan->family->name : "this model's experts",
                    type_names(failing.elsewhere ? failing.elsewhere : failing.in_experts).text,
                    advice);
    }
    return check_left_experts(plan, used);
}
