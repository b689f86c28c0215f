#include "api/model/gguf/as_gguf.h"

#include "api/model/adapter.h"
#include "api/model/gguf/general.h"
#include "api/model/gguf/renaming.h"
#include "api/model/gguf/tokenizer.h"
#include "api/model/gguf/upright.h"

/* Null for a type that no family has. */
static const struct architecture *architecture_of(struct bytes type)
{
    for (const struct architecture *architecture = architectures; architecture->name;
         architecture++)
        FOR_EACH_WORD (name, architecture->model_types)
            if (bytes_is(bytes_trim(type), as_string(name).text))
                return architecture;
    return NULL;
}

/* In a model with a tower, text_config names the family and holds its settings. */
static bool find_architecture(const struct model_plan *plan, struct description *description)
{
    const struct model_facts *facts = &plan->source->facts;
    struct bytes type = bytes_of(facts->model_type);
    if (facts->text_model_type && architecture_of(type))
        type = bytes_of(facts->text_model_type);
    if (param_get(plan->params, P_MODEL_TYPE))
        type = param_text(plan->params, P_MODEL_TYPE);
    description->architecture = architecture_of(type);
    if (description->architecture)
        return true;
    return refuse_folder(description,
                         "the model's type is %s, which is not among the families that quantd "
                         "writes GGUF of from a folder" BY_LLAMA_CPP,
                         quoted(type).text);
}

static bool describe_settings(struct description *description, bool is_type_given)
{
    struct settings *settings = &description->settings;
    const cJSON *top = description->facts->config, *text = json_member(top, "text_config");
    const cJSON *config = description->config = cJSON_IsObject(text) ? text : top;
    if (!check_is_language_model(description, !is_type_given) ||
        !settings_read(settings, description->architecture, config, description->scratch->error) ||
        (is_type_given && !settings_check_all_known(settings, config)))
        return false;
    description->vocabulary_size = (size_t)settings_value(settings, "vocab_size", 0);
    const cJSON *is_tied = json_member(top, "tie_word_embeddings");
    description->has_tied_head =
        is_tied ? cJSON_IsTrue(is_tied) : settings_value(settings, "tie_word_embeddings", 0) != 0;
    description->generation_config =
        read_folder_json(description, "generation_config.json", keep_settings);
    char prefix[32];
    stpcpy(stpcpy(prefix, description->architecture->name), ".");
    gguf_add_text(&description->keys, "general.architecture",
                  bytes_of(description->architecture->name));
    description->keys.prefix = prefix;
    settings_write(settings, &description->keys, description->notes);
    description->keys.prefix = NULL;
    return !description->scratch->error->code;
}

static bool describe(struct model_plan *plan, bool widens_all, struct description *description)
{
    if (!find_architecture(plan, description))
        return false;
    const struct source *source =
        widens_all ? plan->source : repack_mxfp4(&plan->chain, plan->source);
    source = source ? open_merged_floats(plan, source, widens_all) : NULL;
    if (source && description->architecture->stacks_inputs_first)
        source = transpose_stacks(&plan->chain, source);
    struct derived_source *link = source ? derived_open(&plan->chain, source) : NULL;
    if (!link)
        return false;
    description->facts = &source->facts;
    description->keys.out = &link->keys;
    if (!describe_settings(description, param_get(plan->params, P_MODEL_TYPE)) ||
        !rename_tensors(link, description) || !describe_tokenizer(description) ||
        !describe_general(description))
        return false;
    link->source.facts.gguf_keys = buffer_bytes(&link->keys);
    plan->source = &link->source;
    return true;
}

bool see_folder_as_gguf(struct model_plan *plan, bool widens_all)
{
    struct account scratch = {.budget = plan->account->budget, .error = plan->account->error};
    struct description description = {&scratch, .keys.account = plan->account,
                                      .notes = &plan->notes};
    bool ok = describe(plan, widens_all, &description);
    account_close(&scratch);
    budget_trim(scratch.budget, INT64_MAX); /* nothing will need such large buffers again */
    return ok;
}
