#include "api/ops/many.h"

#include "api/formats/json/inputs.h"
#include "api/formats/json/read.h"
#include "api/ops/many_reply.h"
#include "api/ops/subtask.h"
#include "api/ops/tensor_task.h"

/* All that a body of many tensors needs. A lone tensor's request has none of it. */
struct many {
    struct task *task;
    const struct operation *operation;
    struct roster roster;
    struct subtask subtask;
    struct many_reply reply;
    struct named_tensor *current; /* the one that is arriving */
    struct buffer held;           /* the bytes of those that wait for a later one */
    struct buffer decoding;       /* of one JSON input, on the subtask's account */
};

/* The sink that the decoder feeds, until the body shows how many tensors it has. */
struct fork {
    struct sink sink;
    struct sink *lone;
    struct task *task;
    const struct operation *operation;
    struct buffer storage;
    struct many *many; /* null for a lone tensor */
};

static bool blame(const struct many *self, const struct named_tensor *tensor)
{
    return error_prefix(self->task->account->error, "tensor %s",
                        quoted(bytes_of(tensor->entry.name)).text);
}

static bool finish_subtask(struct many *self, const struct named_tensor *tensor)
{
    bool ok = subtask_finish(&self->subtask) &&
              many_reply_add(&self->reply, tensor, &self->subtask.task.result);
    subtask_close(&self->subtask);
    return ok;
}

/* The request as a whole */

static bool check(struct task *task)
{
    static const enum param about_one_tensor[] = {P_SHAPE, P_TENSOR, P_NAME, P_INPUT_PATH,
                                                  P_ID_PATH};
    task->params->inheritable &=
        ~(BIT(P_TENSOR) | BIT(P_NAME) | BIT(P_INPUT_PATH) | BIT(P_ID_PATH));
    for (size_t i = 0; i < COUNT_OF(about_one_tensor); i++) {
        const char *name = param_specs[about_one_tensor[i]].name;
        if (param_get(task->params, about_one_tensor[i]))
            return fail_on(task->account->error, INVALID_PARAMETER, name,
                           "%s is about one tensor, and this request has many; leave it out, also "
                           "of any profile",
                           name);
    }
    task->grids = GRIDS_BY_TENSOR;
    return true;
}

static bool finish(struct task *task)
{
    struct many *self = ((struct fork *)task->sink)->many;
    buffer_free(task->account, &self->held);
    return many_reply_finish(&self->reply);
}

static struct many *open_many(struct fork *fork, struct index index)
{
    struct task *task = fork->task;
    struct many *self = fork->many = BUFFER_ADD(task->account, &fork->storage, struct many);
    if (!self)
        return NULL;
    self->task = task;
    self->operation = fork->operation;
    self->reply =
        (struct many_reply){task, fork->operation, &self->roster, .builder.account = task->account};
    task->check = check;
    task->finish = finish;
    return task_finalize_params(task) && roster_open(&self->roster, task->account, index) ? self
                                                                                          : NULL;
}

/* A safetensors body */

static bool check_entry(const struct many *self, const struct named_tensor *tensor)
{
    struct error *error = self->task->account->error;
    const struct entry *entry = &tensor->entry;
    if (tensor->role == COPIED && self->task->wants_text && !self->operation->answers_json)
        return fail(error, NOT_ACCEPTABLE,
                    "tensor %s is only copied, which a JSON reply has no room for; ask for "
                    "format=safetensors",
                    quoted(bytes_of(entry->name)).text);
    bool is_opaque = tensor->role == COPIED && entry->dtype == DTYPE_COUNT && entry->dims;
    return is_opaque || entry_check(entry, true, &(struct shape){0}, error);
}

static bool plan_file(struct many *self, struct index index)
{
    struct task *task = self->task;
    bool has_picks = self->operation->reads_codes
                         ? roster_pick_described(&self->roster, task->account, index)
                         : roster_pick(&self->roster, task->params);
    if (!has_picks)
        return false;
    for (size_t i = 0; i < index.count; i++) {
        const struct named_tensor *tensor = &self->roster.tensors[i];
        if (!check_entry(self, tensor))
            return false;
        index.entries[i].is_wanted = tensor->role != COPIED || !task->wants_text;
    }
    for (size_t i = 0; i < index.metadata_count && !task->wants_text; i++) {
        const struct metadata *item = &index.metadata[i];
        if (item->value && !is_parameter_key(item->key))
            builder_add_metadata(&self->reply.builder, "", bytes_of(item->key),
                                 bytes_of(item->value));
    }
    return !task->account->error->code;
}

/* Gives the subtask the parameters in a description, whose first word lists the parts. */
static bool read_description(struct params *params, struct bytes description)
{
    for (bytes_split(&description, ' '); description.size;) {
        struct bytes value = bytes_split(&description, ' '), name = bytes_split(&value, '=');
        enum param id;
        if (is_only_reported(name))
            continue;
        if (!params_find(params, name, &id))
            return false;
        bool is_overridden = id == P_OUTPUT_DTYPE && params->given & BIT(id);
        if (!is_overridden && !params_set(params, id, value))
            return false;
    }
    return true;
}

static bool begin_entry(struct sink *sink, const struct entry *entry)
{
    struct shape shape = shape_of(entry->dims, entry->rank);
    return sink->begin(sink, &(struct beginning){TYPED_BY_CLIENT, entry->dtype, .shape = &shape});
}

/* Shows the subtask a tensor's codes and parts as a lone reply, up to the last one's bytes. */
static bool begin_codes(struct many *self, const struct named_tensor *owner)
{
    struct sink *sink = self->subtask.task.sink;
    struct entry entries[MOST_PARTS];
    const char *bytes[MOST_PARTS];
    size_t first = MOST_PARTS;
    for (const struct named_tensor *tensor = owner->last; tensor; tensor = tensor->previous) {
        entries[--first] = tensor->entry;
        entries[first].name =
            tensor == owner ? "output" : tensor->entry.name + strlen(owner->entry.name) + 1;
        bytes[first] = buffer_bytes(&self->held).data + tensor->held_at;
    }
    if (!read_description(&self->subtask.params, bytes_of(owner->description)) ||
        !sink->index(sink, (struct index){entries + first, .count = MOST_PARTS - first}))
        return false;
    for (size_t i = first; i < MOST_PARTS; i++) {
        if (!entries[i].is_wanted)
            return fail(self->task->account->error, MALFORMED_BODY,
                        "its metadata is not as quantize wrote it");
        if (!begin_entry(sink, &entries[i]))
            return false;
        struct bytes held = {bytes[i], entries[i].end - entries[i].begin};
        if (i + 1 < MOST_PARTS && !(sink->write(sink, held) && sink->end(sink, NULL)))
            return false;
    }
    return true;
}

static const struct named_tensor *owner_of(const struct named_tensor *tensor)
{
    return tensor->owner ? tensor->owner : tensor;
}

static bool must_wait(const struct named_tensor *tensor)
{
    return tensor->owner && tensor != tensor->owner->last;
}

static bool begin_tensor(struct sink *sink, const struct beginning *beginning)
{
    struct fork *fork = (struct fork *)sink;
    struct many *self = fork->many;
    if (!self)
        return fork->lone->begin(fork->lone, beginning);
    struct named_tensor *tensor = self->current = &self->roster.tensors[beginning->entry];
    tensor->held_at = self->held.size;
    if (tensor->role == COPIED)
        builder_add_tensor(&self->reply.builder, &tensor->entry, NULL);
    if (tensor->role == COPIED || must_wait(tensor))
        return !self->task->account->error->code;
    bool ok = subtask_open(&self->subtask, self->task, self->operation) &&
              (tensor->owner ? begin_codes(self, tensor->owner)
                             : begin_entry(self->subtask.task.sink, &tensor->entry));
    return ok || blame(self, owner_of(tensor));
}

static bool write_tensor(struct sink *sink, struct bytes bytes)
{
    struct fork *fork = (struct fork *)sink;
    struct many *self = fork->many;
    if (!self)
        return fork->lone->write(fork->lone, bytes);
    if (must_wait(self->current))
        return buffer_append(self->task->account, &self->held, bytes);
    if (self->current->role == COPIED) {
        builder_add_bytes(&self->reply.builder, bytes);
        return !self->task->account->error->code;
    }
    struct sink *inner = self->subtask.task.sink;
    return inner->write(inner, bytes) || blame(self, owner_of(self->current));
}

static bool end_tensor(struct sink *sink, const struct ending *ending)
{
    struct fork *fork = (struct fork *)sink;
    struct many *self = fork->many;
    if (!self)
        return fork->lone->end(fork->lone, ending);
    if (self->current->role == COPIED || must_wait(self->current))
        return true;
    struct sink *inner = self->subtask.task.sink;
    const struct named_tensor *owner = owner_of(self->current);
    return (inner->end(inner, NULL) && finish_subtask(self, owner)) || blame(self, owner);
}

static bool hint_shape(struct sink *sink, const struct shape *shape)
{
    struct sink *lone = ((struct fork *)sink)->lone;
    return lone->hint_shape(lone, shape);
}

static bool take_index(struct sink *sink, struct index index)
{
    struct fork *fork = (struct fork *)sink;
    struct params *params = fork->task->params;
    if (!read_metadata(params, index))
        return false;
    bool has_many =
        params->reads_replies ? has_descriptions(index) : param_get(params, P_TENSORS) != NULL;
    if (has_many)
        return open_many(fork, index) && plan_file(fork->many, index);
    index.metadata_count = 0; /* it has been read */
    return fork->lone->index(fork->lone, index);
}

/* A JSON body */

/* A bare value stands for an object with that value as `input`. */
static bool run_json_input(struct many *self, const struct named_tensor *tensor, struct bytes value)
{
    struct task *task = &self->subtask.task;
    if (!subtask_open(&self->subtask, self->task, self->operation))
        return false;
    struct decoding *decoding =
        buffer_extend_zeroed(task->account, &self->decoding, json_decoder.state_bytes);
    if (!decoding)
        return false;
    *decoding = (struct decoding){task->account, task->params, task->sink, task->engine->kernels};
    bool is_bare = is_one_of(value.data[0], "{[");
    return json_decoder.feed(decoding, bytes_of(is_bare ? "" : "{\"input\":")) &&
           json_decoder.feed(decoding, value) &&
           json_decoder.feed(decoding, bytes_of(is_bare ? "" : "}")) &&
           json_decoder.end(decoding) && finish_subtask(self, tensor);
}

static bool take_named(struct sink *sink, struct bytes object)
{
    struct fork *fork = (struct fork *)sink;
    struct account *account = fork->task->account;
    struct params *params = fork->task->params;
    struct json_inputs inputs = {0};
    struct many *self =
        json_list_inputs(&inputs, account, object) ? open_many(fork, inputs.index) : NULL;
    if (self && param_get(params, P_TENSORS))
        roster_pick(&self->roster, params);
    for (size_t i = 0; self && i < self->roster.count && !account->error->code; i++) {
        const struct named_tensor *tensor = &self->roster.tensors[i];
        struct bytes value = {object.data + tensor->entry.begin,
                              tensor->entry.end - tensor->entry.begin};
        if (tensor->role == COPIED && param_get(params, P_TENSORS))
            error_set(account->error, INVALID_PARAMETER, "tensors",
                      "tensors leaves it out, and JSON has no room for a copy; do not send it");
        if (account->error->code || !run_json_input(self, tensor, value))
            blame(self, tensor);
    }
    json_inputs_free(&inputs, account);
    return !account->error->code;
}

bool one_or_many_open(struct task *task, const struct operation *operation)
{
    struct fork *fork = BUFFER_ADD(task->account, &task->outer_state, struct fork);
    if (!fork || !tensor_task_open(task, operation))
        return false;
    *fork = (struct fork){
        {take_index, begin_tensor, write_tensor, end_tensor, hint_shape, .take_named = take_named},
        task->sink,
        task,
        .operation = operation};
    task->sink = &fork->sink;
    return true;
}
