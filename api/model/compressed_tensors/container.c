/* compressed-tensors, for vLLM and transformers: a folder of shards, and what describes them. */
#include "api/base/json_walk.h"
#include "api/model/compressed_tensors/layout.h"
#include "api/model/compressed_tensors/planning.h"
#include "api/model/compressed_tensors/quantization_config.h"
#include "api/model/compressed_tensors/types.h"
#include "api/model/sources/folder.h"

/* Each gives all converted tensors the type of its own name. */
static const struct scheme schemes[] = {{.name = "FP8_DYNAMIC"}, {.name = "FP8_BLOCK"},
                                        {.name = "W8A8"},        {.name = "W8A16"},
                                        {.name = "W4A16"},       {.name = "W4A16_ASYM"},
                                        {.name = "NVFP4A16"},    {.name = "MXFP4A16"},
                                        {.name = "BF16"},        {0}};

static const struct tensor_type *find_type(const char *name)
{
    const struct stored_type *type = stored_types;
    while (type->base.codec && !bytes_is(bytes_of(name), type->base.name))
        type++;
    return bytes_is(bytes_of(name), type->base.name) ? &type->base : NULL;
}

static size_t output_bytes(const struct step *step, enum output output)
{
    return describe_output(step, output).bytes;
}

static const char *new_shard_name(const struct model_plan *plan, const struct shard *shard)
{
    const struct folder *folder = plan->source->facts.stored;
    const char *renamed = folder->weight_files.new_name;
    return renamed ? renamed : shard_file_name(&folder->files, shard);
}

/* The text is kept, as printing a tree again would turn 1.0 into 1, and Python cares. */
static void print_config(const struct model_plan *plan, struct document *out)
{
    if (only_widens(plan)) {
        buffer_append(out->account, &out->text, plan->source->facts.config_text);
        return;
    }
    struct bytes members = bytes_trim(plan->source->facts.config_text);
    members = bytes_trim((struct bytes){members.data, members.size - strlen("}")});
    buffer_append(out->account, &out->text, members);
    document_printf(out, "%s\n  \"quantization_config\": ", members.size > 1 ? "," : "");
    write_quantization_config(plan, plan->steps, out);
    document_printf(out, "\n}\n");
}

static void print_index_metadata(const struct model_plan *plan, struct document *out)
{
    struct bytes text = buffer_bytes(&plan->source->facts.stored->index_metadata);
    struct json_walk walk = json_walk(text.size ? text : bytes_of("{}"), out->account->error);
    for (struct json_item item; json_walk_next(&walk, &item);)
        if (!same_bytes(item.key, bytes_of("total_size")))
            document_printf(out, "    \"%.*s\": %.*s,\n", (int)item.key.size, item.key.data,
                            (int)item.value.size, item.value.data);
    size_t bytes = 0;
    FOR_EACH_STEP (step, plan->steps)
        if (!step->tensor->shard->is_extra)
            bytes += step_bytes_out(plan, step);
    document_printf(out, "    \"total_size\": %zu\n", bytes);
}

static void print_index(const struct model_plan *plan, struct document *out)
{
    document_printf(out, "{\n  \"metadata\": {\n");
    print_index_metadata(plan, out);
    document_printf(out, "  },\n  \"weight_map\": {");
    const char *separator = "";
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct step *step = step_by_name(plan, i);
        for (enum output output = 0; output < OUTPUTS; output++) {
            const char *suffix = describe_output(step, output).suffix;
            if (!suffix || step->tensor->shard->is_extra)
                continue;
            document_printf(out, "%s\n    ", separator);
            document_add_joined(out, step->tensor->entry.name, suffix);
            document_printf(out, ": ");
            document_add_string(out, bytes_of(new_shard_name(plan, step->tensor->shard)));
            separator = ",";
        }
        document_pause(out);
    }
    document_printf(out, "\n  }\n}\n");
}

static bool list_files(const struct model_plan *plan, struct model_files *files)
{
    const struct folder *folder = plan->source->facts.stored;
    for (size_t i = 0; i < plan->source->shard_count; i++) {
        const struct shard *shard = &plan->source->shards[i];
        /* A shard that held only scales is empty now, as the scales are within the weights. */
        if (!shard->count && folder->files.source.shards[i].count)
            continue;
        if (!files->add_weights(files, new_shard_name(plan, shard),
                                &(struct file_layout){steps_of_shard(plan, shard), .shard = shard}))
            return false;
    }
    const char *index = folder->weight_files.index;
    return (!index || files->add_document(files, index, print_index)) &&
           files->add_document(files, CONFIG_FILE, print_config);
}

static bool report_config(const struct model_plan *plan, struct document *out)
{
    if (!only_widens(plan))
        write_quantization_config(plan, plan->steps, out);
    return !only_widens(plan);
}

static void report_step(const struct model_plan *plan, const struct step *step,
                        struct document *out)
{
    if (step->type != plan->type)
        document_printf(out, "\"scheme\":\"%s\",", step->type->name);
}

static void summarize(const struct model_plan *plan, struct document *out)
{
    type_set used = types_of_steps(plan->steps);
    if (!used)
        return;
    double in_layers = 0, converted = 0;
    FOR_EACH_STEP (step, plan->steps) {
        double bytes = is_layer_weight(plan, step) ? (double)tensor_bytes(step->tensor) : 0;
        in_layers += bytes;
        converted += is_converted(step) ? bytes : 0;
    }
    if (in_layers > 0)
        document_printf(out, "Converted %.0f%% of the layers' bytes",
                        floor(100 * converted / in_layers));
    else
        document_printf(out, "Converted what targets names");
    if (used & ~type_bit(plan->type))
        document_printf(out, ", some in %s", type_names(used & ~type_bit(plan->type)).text);
    if (used & types_named("W8A16 W4A16 W4A16_ASYM"))
        document_printf(out, ", with group size %zu", plan->group_size);
    const char *joint = ", for ";
    for (enum runtime runtime = 0; runtime < RUNTIMES; runtime++) {
        if (serves_runtime(plan, runtime)) {
            document_printf(out, "%s%s", joint, runtime_titles[runtime]);
            joint = " and ";
        }
    }
    document_printf(out, "\n");
}

const struct container compressed_tensors_container = {
    .title = "compressed-tensors",
    .is_folder = true,
    .schemes = schemes,
    .type_named = find_type,
    .make_steps = plan_compressed_tensors,
    .output_bytes = output_bytes,
    .lay_out = lay_out_shard,
    .list_files = list_files,
    .report_config = report_config,
    .report_step = report_step,
    .summarize = summarize,
};
