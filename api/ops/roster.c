#include "api/ops/roster.h"

#include <stdlib.h>

#include "api/params/patterns.h"

static const char *described_name(const struct metadata *item)
{
    size_t length = strlen(DESCRIPTION_PREFIX);
    return item->value && !strncmp(item->key, DESCRIPTION_PREFIX, length) ? item->key + length
                                                                          : NULL;
}

bool has_descriptions(struct index index)
{
    for (size_t i = 0; i < index.metadata_count; i++)
        if (described_name(&index.metadata[i]))
            return true;
    return false;
}

/* The room for the text is reserved, so earlier strings never move. */
static char *keep(struct roster *roster, const char *string)
{
    char *copy = roster->text.data + roster->text.size;
    roster->text.size = (size_t)(stpcpy(copy, string ? string : "") + 1 - roster->text.data);
    return copy;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct named_tensor *const *)a)->entry.name,
                  (*(struct named_tensor *const *)b)->entry.name);
}

bool roster_open(struct roster *roster, struct account *account, struct index index)
{
    size_t text_bytes = 0;
    for (size_t i = 0; i < index.count; i++)
        text_bytes += strlen(index.entries[i].name) + bytes_of(index.entries[i].type_name).size + 2;
    for (size_t i = 0; i < index.metadata_count; i++)
        text_bytes += described_name(&index.metadata[i]) ? strlen(index.metadata[i].value) + 1 : 0;
    roster->count = index.count;
    roster->tensors =
        buffer_extend(account, &roster->storage, index.count * sizeof *roster->tensors);
    /* qsort() allocates as much again behind the budget's back, so we pay for that too. */
    struct named_tensor **sorted =
        buffer_extend(account, &roster->by_name, 2 * index.count * sizeof(void *));
    if (!roster->tensors || !sorted || !buffer_reserve(account, &roster->text, text_bytes))
        return false;
    for (size_t i = 0; i < index.count; i++) {
        struct named_tensor *tensor = sorted[i] = &roster->tensors[i];
        *tensor = (struct named_tensor){.entry = index.entries[i]};
        tensor->entry.name = keep(roster, tensor->entry.name);
        tensor->entry.type_name = keep(roster, tensor->entry.type_name);
    }
    qsort(sorted, index.count, sizeof(void *), by_name);
    for (size_t i = 1; i < index.count; i++) {
        const char *name = sorted[i - 1]->entry.name;
        sorted[i - 1]->starts_another_name = !strncmp(name, sorted[i]->entry.name, strlen(name));
        if (!by_name(&sorted[i - 1], &sorted[i]))
            return fail(account->error, MALFORMED_BODY, "tensor %s is given twice",
                        quoted(bytes_of(sorted[i]->entry.name)).text);
    }
    return true;
}

struct split_name {
    struct bytes front, part;
};

static int by_split_name(const void *key, const void *item)
{
    const struct split_name *name = key;
    const char *other = (*(struct named_tensor *const *)item)->entry.name;
    for (size_t i = 0; i < name->front.size; i++, other++)
        if (name->front.data[i] != *other)
            return (unsigned char)name->front.data[i] - (unsigned char)*other;
    int order = (name->part.size ? '.' : 0) - (unsigned char)*other;
    return order || !*other ? order : compare_bytes(name->part, bytes_of(other + 1));
}

struct named_tensor *roster_find(const struct roster *roster, const char *name, struct bytes part)
{
    struct named_tensor **found =
        bsearch(&(struct split_name){bytes_of(name), part}, roster->by_name.data, roster->count,
                sizeof(void *), by_split_name);
    return found ? *found : NULL;
}

static bool pick_if_floats(struct named_tensor *tensor)
{
    bool has_floats =
        tensor && tensor->entry.dtype < DTYPE_COUNT &&
        (dtypes[tensor->entry.dtype].kind == 'f' || tensor->entry.dtype == DTYPE_BFLOAT16);
    if (has_floats)
        tensor->role = PICKED;
    return has_floats;
}

static bool pick_by(struct roster *roster, const struct pattern *pattern, struct error *error)
{
    bool is_all = bytes_is(bytes_of(pattern->text), "*"), has_picked = false;
    if (!is_all && !pattern->code)
        return pick_if_floats(roster_find(roster, pattern->text, bytes_of("")));
    for (size_t i = 0; i < roster->count && !error->code; i++)
        if (is_all || pattern_matches(pattern, bytes_of(roster->tensors[i].entry.name), error))
            has_picked |= pick_if_floats(&roster->tensors[i]);
    return has_picked;
}

bool roster_pick(struct roster *roster, const struct params *params)
{
    struct error *error = params->account->error;
    struct pattern_reader reader = patterns_of(params, P_TENSORS);
    reader.names_have_spaces = memchr(roster->text.data, ' ', roster->text.size);
    reader.names_have_commas = memchr(roster->text.data, ',', roster->text.size);
    struct pattern pattern;
    for (size_t expressions = 0; !error->code && pattern_open_next(&reader, &pattern, error);
         pattern_close(&pattern)) {
        if (pattern.code && ++expressions > MAX_EXPRESSIONS)
            check_patterns(params, P_TENSORS); /* which words the refusal */
        else if (!pick_by(roster, &pattern, error))
            error_set(error, INVALID_PARAMETER, "tensors",
                      "tensors %s picks no tensor of floats; give *, a whole name, or re: and an "
                      "expression that matches from a name's start",
                      quoted(bytes_of(pattern.text)).text);
    }
    return !error->code;
}

/* A description starts with its tensor's parts, as in: parts=output_min,output_max T=qint8 */
static bool claim_parts(struct roster *roster, struct named_tensor *owner, struct error *error)
{
    struct bytes description = bytes_of(owner->description), parts = bytes_split(&description, ' ');
    bool is_sound = bytes_drop_prefix(&parts, "parts=");
    for (size_t count = 1; is_sound && parts.size; count++) {
        struct bytes part = bytes_split(&parts, ',');
        struct named_tensor *tensor = roster_find(roster, owner->entry.name, part);
        if (!tensor)
            return fail(error, MALFORMED_BODY, "tensor %s lacks its part %s; post the whole reply",
                        quoted(bytes_of(owner->entry.name)).text, quoted(part).text);
        is_sound = count < MOST_PARTS && tensor->role == COPIED;
        tensor->role = PART_OF_ANOTHER;
        tensor->owner = owner;
    }
    if (!is_sound)
        return fail(error, MALFORMED_BODY, "the metadata of tensor %s is not as quantize wrote it",
                    quoted(bytes_of(owner->entry.name)).text);
    return true;
}

bool roster_pick_described(struct roster *roster, struct account *account, struct index index)
{
    for (size_t i = 0; i < index.metadata_count; i++) {
        const char *name = described_name(&index.metadata[i]);
        struct named_tensor *tensor = name ? roster_find(roster, name, bytes_of("")) : NULL;
        if (!tensor) /* its owner may have taken some tensors out of the file */
            continue;
        tensor->role = PICKED;
        tensor->owner = tensor;
        tensor->description = keep(roster, index.metadata[i].value);
    }
    for (size_t i = 0; i < roster->count; i++)
        if (roster->tensors[i].role == PICKED &&
            !claim_parts(roster, &roster->tensors[i], account->error))
            return false;
    for (struct named_tensor *tensor = roster->tensors; tensor < roster->tensors + roster->count;
         tensor++) {
        if (tensor->owner) {
            tensor->previous = tensor->owner->last;
            tensor->owner->last = tensor;
        }
    }
    return true;
}
