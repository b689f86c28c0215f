#include "api/model/families/family.h"

const struct family *family_of(struct bytes model_type)
{
    char name[64];
    struct writer writer = WRITER_ON(name);
    write_bytes(&writer, bytes_trim(model_type));
    for (const struct family *family = families; family->name; family++)
        for (struct bytes rest = bytes_of(family->model_types); rest.size;)
            if (bytes_is(bytes_split(&rest, ' '), name))
                return family;
    return NULL;
}

const char *advice_for_training_name(struct bytes name)
{
    static const char *const marks[][2] = {
        {"base_layer lora_A lora_B lora_embedding_A lora_embedding_B",
         "is of a LoRA that was not merged; save what PEFT's merge_and_unload returns"},
        {"_orig_mod", "has the name that torch.compile gave it; save the model's _orig_mod, and "
                      "not the compiled model"},
        {"v_head",
         "is of a value head, which only training uses; save the model's pretrained_model"},
    };
    while (name.size) {
        struct bytes part = bytes_split(&name, '.');
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            if (is_one_of_words(part, marks[i][0]))
                return marks[i][1];
    }
    return NULL;
}

struct bytes tower_of(const struct family *family, struct bytes module)
{
    if (family->converts_towers)
        return bytes_of("");
    return up_to_part_with(before_layer_number(module), common_facts.tower_words);
}

bool is_linear_layer(const struct family *family, struct bytes module)
{
    return has_any_ending(module, common_facts.linear) || has_any_ending(module, family->linear);
}

const struct fused_set *fused_set_of(struct bytes module)
{
    for (const struct fused_set *set = fused_sets; set->members; set++)
        if (has_any_ending(module, set->members))
            return set;
    return NULL;
}

struct bytes without_wrappers(struct bytes module)
{
    for (;;) {
        struct bytes rest = module;
        if (!is_one_of_words(bytes_split(&rest, '.'), common_facts.wrappers) || !rest.size)
            return module;
        module = rest;
    }
}
