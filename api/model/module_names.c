#include "api/model/module_names.h"

#include <stdlib.h>

bool is_weight_name(struct bytes name)
{
    if (parent_of(name).size && has_ending(name, bytes_of("weight")))
        return true;
    return experts_of(name).size && has_any_ending(name, "w13_weight w2_weight");
}

struct bytes module_of(const char *tensor_name)
{
    struct bytes module = bytes_of(tensor_name);
    if (ends_with(tensor_name, WEIGHT_SUFFIX))
        module.size -= strlen(WEIGHT_SUFFIX);
    return module;
}

struct bytes parent_of(struct bytes module)
{
    while (module.size && module.data[module.size - 1] != '.')
        module.size--;
    return module;
}

static bool is_number(struct bytes part)
{
    for (size_t i = 0; i < part.size; i++)
        if (!is_digit(part.data[i]))
            return false;
    return part.size > 0;
}

struct bytes before_layer_number(struct bytes module)
{
    for (struct bytes rest = module; rest.size;) {
        struct bytes part = bytes_split(&rest, '.');
        if (is_number(part) && rest.size)
            return (struct bytes){module.data, (size_t)(part.data - module.data)};
    }
    return module;
}

static struct bytes up_to_end_of(struct bytes module, struct bytes part)
{
    return (struct bytes){module.data, (size_t)(part.data - module.data) + part.size};
}

struct bytes layer_of(struct bytes module)
{
    struct bytes rest = module;
    bytes_take(&rest, before_layer_number(module).size);
    return up_to_end_of(module, bytes_split(&rest, '.'));
}

struct bytes experts_of(struct bytes module)
{
    struct bytes previous = {0};
    for (struct bytes rest = module; rest.size;) {
        struct bytes part = bytes_split(&rest, '.');
        if (is_number(part) && same_bytes(previous, bytes_of("experts")))
            return up_to_end_of(module, previous);
        previous = part;
    }
    return bytes_of("");
}

struct module_place place_of_module(struct bytes module)
{
    struct module_place place = {SIZE_MAX, SIZE_MAX, ""};
    struct writer writer = WRITER_ON(place.ending);
    struct bytes rest = module, experts = experts_of(module);
    if (is_in_layer(module)) {
        bytes_take(&rest, before_layer_number(module).size);
        place.layer = strtoul(bytes_split(&rest, '.').data, NULL, 10);
    }
    if (experts.size) {
        rest = module;
        bytes_take(&rest, experts.size + strlen("."));
        place.expert = strtoul(bytes_split(&rest, '.').data, NULL, 10);
        write_text(&writer, "experts.");
    }
    write_bytes(&writer, rest);
    return place;
}

struct bytes up_to_part_with(struct bytes module, const char *words)
{
    const char *end = module.data + module.size, *first = NULL;
    FOR_EACH_WORD (word, words) {
        const char *found = memmem(module.data, module.size, word.data, word.size);
        if (found && (!first || found < first))
            first = found;
    }
    if (!first)
        return bytes_of("");
    struct bytes rest = {first, (size_t)(end - first)};
    return up_to_end_of(module, bytes_split(&rest, '.'));
}

bool is_one_of_words(struct bytes word, const char *words)
{
    FOR_EACH_WORD (listed, words)
        if (same_bytes(word, listed))
            return true;
    return false;
}

bool has_ending(struct bytes module, struct bytes ending)
{
    if (ending.size > module.size)
        return false;
    size_t start = module.size - ending.size;
    if (start && module.data[start - 1] != '.')
        return false;
    return !memcmp(module.data + start, ending.data, ending.size);
}

bool has_any_ending(struct bytes module, const char *endings)
{
    for (struct bytes rest = bytes_of(endings); rest.size;)
        if (has_ending(module, bytes_split(&rest, ' ')))
            return true;
    return false;
}
