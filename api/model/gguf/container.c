/* GGUF, for llama.cpp: one file or a set of parts, with the source's keys and its tensors in their
 * order. */
#include "api/model/container.h"
#include "api/model/gguf/layout.h"
#include "api/model/gguf/planning.h"
#include "api/model/gguf/sizing.h"

static const struct tensor_type *find_type(const char *name)
{
    const struct gguf_type *type = gguf_type_named(name);
    return type && type->base.codec ? &type->base : NULL;
}

static const char *why_required(const struct model_plan *plan)
{
    const char *ending = plan->target ? strrchr(plan->target, '.') : NULL;
    if (is_gguf(plan->source))
        return "needs a Hugging Face model in safetensors";
    return bytes_is(bytes_of(ending), ".gguf") ? "writes a folder, but the new name ends in .gguf"
                                               : NULL;
}

static void report_step(const struct model_plan *plan, const struct step *step,
                        struct document *out)
{
    (void)plan;
    document_printf(out, "\"type\":\"%s\",", step->type->name);
}

static bool list_files(const struct model_plan *plan, struct model_files *files)
{
    const size_t *ends = BUFFER_ITEMS(&plan->part_ends, size_t);
    if (!plan->part_bytes)
        return files->add_weights(files, NULL, &(struct file_layout){.steps = plan->steps});
    for (size_t part = 0, first = 0; part < BUFFER_COUNT(&plan->part_ends, size_t);
         first = ends[part++])
        if (!files->add_weights(files, NULL,
                                &(struct file_layout){
                                    {plan->steps.first + first, ends[part] - first}, .part = part}))
            return false;
    return true;
}

static void summarize(const struct model_plan *plan, struct document *out)
{
    size_t counts[UINT8_MAX] = {0};
    FOR_EACH_STEP (step, plan->steps)
        counts[type_of_step(step)->id]++;
    const char *before = "Types: ";
    for (const struct gguf_type *type = gguf_types; type->base.name; type++) {
        if (counts[type->id]) {
            document_printf(out, "%s%zu %s", before, counts[type->id], type->base.name);
            before = ", ";
        }
    }
    document_printf(out, "\n");
}

static bool finish_plan(struct model_plan *plan)
{
    return raise_unmeasured_to_q4_k(plan) && (!plan->size || fit_size(plan)) &&
           plan_gguf_files(plan);
}

const struct container gguf_container = {
    .title = "GGUF",
    .schemes = gguf_schemes,
    .scheme_for_size = "Q8_0",
    .type_named = find_type,
    .why_required = why_required,
    .make_steps = plan_gguf,
    .finish_plan = finish_plan,
    .output_bytes = gguf_output_bytes,
    .lay_out = lay_out_gguf,
    .list_files = list_files,
    .report_step = report_step,
    .summarize = summarize,
};
