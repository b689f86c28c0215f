#include "api/formats/json/inputs.h"

#include "api/base/json_tree.h"
#include "api/base/json_walk.h"
#include "api/formats/json/numbers.h"

static bool add_input(struct json_inputs *self, struct account *account, struct bytes object,
                      struct json_item item)
{
    struct bytes literal = {item.key.data - 1, item.key.size + 2}, name;
    if (!json_unquote(account, &self->arena, literal, "an input's name", &name))
        return false;
    if (!self->index.count && bytes_is(name, "0") && !is_one_of(item.value.data[0], "[{\""))
        return fail(account->error, MALFORMED_BODY,
                    "input is an object, where a list of numbers belongs; " TYPED_ARRAY_ADVICE);
    struct entry *entry = BUFFER_ADD(account, &self->entries, struct entry);
    char *copy = entry ? buffer_extend_zeroed(account, &self->names, name.size + 1) : NULL;
    if (!copy)
        return false;
    size_t begin = (size_t)(item.value.data - object.data);
    *entry = (struct entry){memcpy(copy, name.data, name.size), .dtype = DTYPE_FLOAT32,
                            .begin = begin, .end = begin + item.value.size};
    self->index =
        (struct index){BUFFER_ITEMS(&self->entries, struct entry), .count = self->index.count + 1};
    return true;
}

bool json_list_inputs(struct json_inputs *self, struct account *account, struct bytes object)
{
    struct json_walk walk = json_walk(object, account->error);
    for (struct json_item item; json_walk_next(&walk, &item);)
        if (!add_input(self, account, object, item))
            return false;
    const char *name = self->names.data; /* which has moved as it grew */
    for (size_t i = 0; i < self->index.count; name += strlen(name) + 1)
        self->index.entries[i++].name = name;
    return !account->error->code;
}

void json_inputs_free(struct json_inputs *self, struct account *account)
{
    buffer_free(account, &self->arena);
    buffer_free(account, &self->names);
    buffer_free(account, &self->entries);
}
