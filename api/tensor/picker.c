#include "api/tensor/picker.h"

#include "api/base/json_tree.h"

/* A pick is the parameter that a wanted entry gives, or THE_INPUT. */
#define THE_INPUT PARAMS

bool is_parameter_key(const char *key)
{
    struct bytes name = bytes_trim(bytes_of(key));
    return bytes_drop_prefix(&name, METADATA_PREFIX) && strcmp(key, CONFIG_METADATA) != 0;
}

bool read_metadata(struct params *params, struct index index)
{
    for (size_t i = 0; i < index.metadata_count; i++) {
        const struct metadata *item = &index.metadata[i];
        struct bytes key = bytes_trim(bytes_of(item->key));
        enum param id;
        bytes_drop_prefix(&key, METADATA_PREFIX);
        bool describes_tensor = !strncmp(item->key, DESCRIPTION_PREFIX, strlen(DESCRIPTION_PREFIX));
        if (!is_parameter_key(item->key) ||
            (params->reads_replies && (describes_tensor || is_only_reported(key))))
            continue;
        if (!item->value)
            return fail(params->account->error, MALFORMED_BODY,
                        "%s in the metadata must be a string", quoted(bytes_of(item->key)).text);
        if (!json_check_no_nul(params->account->error, bytes_of(item->key), "the metadata"))
            return false;
        if (!json_check_no_nul(params->account->error, bytes_of(item->value), "the metadata"))
            return false;
        if (!params_find(params, key, &id))
            return false;
        if (!params_set(params, id, bytes_of(item->value)))
            return false;
    }
    return true;
}

static const struct entry *entry_named(struct index index, struct bytes name)
{
    for (const struct entry *entry = index.entries; entry < index.entries + index.count; entry++)
        if (same_bytes(bytes_of(entry->name), name))
            return entry;
    return NULL;
}

/* Null on failure. Only a file whose input is named `input` or `output` has parameter tensors. */
static const struct entry *find_input(const struct params *params, struct index index,
                                      bool *has_params)
{
    struct bytes wanted = param_text(params, P_TENSOR);
    const struct entry *input = entry_named(index, wanted.size ? wanted : bytes_of("input"));
    if (!input && !wanted.size && params->reads_replies)
        input = entry_named(index, bytes_of("output"));
    *has_params = input && !wanted.size;
    if (input)
        return input;
    if (index.count == 1 && !wanted.size)
        return index.entries;

    char names[256];
    struct writer writer = WRITER_ON(names);
    for (size_t i = 0; i < index.count && writer.size < sizeof names / 2; i++)
        write_choice(&writer, quoted(bytes_of(index.entries[i].name)).text);
    error_set(params->account->error, wanted.size ? INVALID_PARAMETER : MISSING_PARAMETER, "tensor",
              "no tensor is named %s; give tensor=NAME with one of the file's %zu, such as %s",
              quoted(wanted.size ? wanted : bytes_of("input")).text, index.count, names);
    if (params->accepted & BIT(P_TENSORS))
        error_append(params->account->error, "; or tensors=* for all of them");
    return NULL;
}

static bool names_param(const struct params *params, const char *name)
{
    /* Names as common as `min` are taken for ours only by the operation that has them. */
    param_set ours = params->accepted | GRID_PARAMS | BIT(P_INPUT_MIN) | BIT(P_INPUT_MAX);
    for (const struct param_spec *spec = param_specs; spec < param_specs + PARAMS; spec++)
        if (spec->kind == KIND_PER_SLICE && ours & BIT(spec - param_specs) &&
            (!strcmp(name, spec->name) ||
             (params->reads_replies && spec->reply_name && !strcmp(name, spec->reply_name))))
            return true;
    return false;
}

/* Checks a wanted entry, and records whether it is the input or which parameter it gives. */
static bool add_pick(struct picker *picker, const struct entry *entry, bool is_input)
{
    struct params *params = picker->params;
    enum param id = THE_INPUT;
    if (!is_input && !params_find(params, bytes_of(entry->name), &id))
        return false;
    bool takes_minifloats = is_input && params->reads_replies;
    if (!entry_check(entry, takes_minifloats, &(struct shape){0}, params->account->error))
        return false;
    return buffer_append(params->account, &picker->picks, (struct bytes){(char *)&id, sizeof id});
}

static bool pick_entries(struct sink *sink, struct index index)
{
    struct picker *picker = (struct picker *)sink;
    struct params *params = picker->params;
    struct account *account = params->account;
    if (!read_metadata(params, index))
        return false;
    if (!index.count)
        return fail(account->error, MALFORMED_BODY, "the file holds no tensor");
    /* The profile comes first, as it may say which tensor is the input. */
    if (!profile_attach(picker->profile_hold, params))
        return false;
    bool has_params;
    const struct entry *input = find_input(params, index, &has_params);
    if (!input)
        return false;
    for (struct entry *entry = index.entries; entry < index.entries + index.count; entry++) {
        entry->is_wanted = entry == input || (has_params && names_param(params, entry->name));
        if (entry->is_wanted && !add_pick(picker, entry, entry == input))
            return false;
    }
    return true;
}

static enum param current_pick(const struct picker *picker)
{
    return picker->picks.size ? BUFFER_ITEMS(&picker->picks, enum param)[picker->ended] : THE_INPUT;
}

static bool begin_tensor(struct sink *sink, const struct beginning *beginning)
{
    struct picker *picker = (struct picker *)sink;
    struct beginning input = *beginning;
    input.params_may_follow |= picker->ended + 1 < BUFFER_COUNT(&picker->picks, enum param);
    picker->dtype = beginning->dtype;
    if (current_pick(picker) == THE_INPUT)
        return picker->next->begin(picker->next, &input);
    picker->shape = *beginning->shape;
    return true;
}

static bool write_tensor(struct sink *sink, struct bytes bytes)
{
    struct picker *picker = (struct picker *)sink;
    if (current_pick(picker) == THE_INPUT)
        return picker->next->write(picker->next, bytes);
    return buffer_append(picker->params->account, &picker->gathered, bytes);
}

static bool set_param(struct picker *picker, enum param id)
{
    struct account *account = picker->params->account;
    struct buffer floats = {0};
    size_t count = dtype_count(picker->dtype, picker->gathered.size);
    if (!buffer_extend(account, &floats, count * sizeof(float)))
        return false;
    picker->engine->kernels->widen[picker->dtype](buffer_bytes(&picker->gathered).data,
                                                  BUFFER_ITEMS(&floats, float), count);
    buffer_free(account, &picker->gathered);
    bool ok = params_set_floats(picker->params, id, &floats, &picker->shape);
    buffer_free(account, &floats);
    return ok;
}

static bool take_shape(struct sink *sink, const struct shape *shape)
{
    struct sink *next = ((struct picker *)sink)->next;
    return next->hint_shape(next, shape);
}

static bool end_tensor(struct sink *sink, const struct ending *ending)
{
    struct picker *picker = (struct picker *)sink;
    enum param id = current_pick(picker);
    picker->ended++;
    return id == THE_INPUT ? picker->next->end(picker->next, ending) : set_param(picker, id);
}

struct sink *picker_open(struct picker *picker, struct params *params,
                         struct profile_hold *profile_hold, const struct engine *engine,
                         struct sink *next)
{
    *picker = (struct picker){
        {pick_entries, begin_tensor, write_tensor, end_tensor, .hint_shape = take_shape},
        next,
        params,
        profile_hold,
        .engine = engine};
    return &picker->sink;
}
