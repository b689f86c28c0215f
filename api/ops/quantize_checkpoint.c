/* A shard of a model in; the same shard in the compressed-tensors format, or its report, out. */
#include "api/checkpoint/layout.h"
#include "api/checkpoint/report.h"
#include "api/checkpoint/rows.h"
#include "api/checkpoint/selection.h"
#include "api/ops/operation.h"
#include "api/tensor/gather.h"

/* A search takes long enough to be worth the pool, which needs several bands at a time. */
enum { BANDS_FOR_A_SEARCH = 32 };

/* What the task has of one tensor. */
struct progress {
    size_t offsets[PARTS]; /* in the task's `parts` */
    size_t held_at;        /* in the task's `held` */
    bool has_ended;
};

struct state {
    struct sink sink;
    struct task *task;
    struct model model;
    struct buffer progress;

    struct model_tensor *tensor; /* that is arriving, or being converted */
    size_t received;
    struct gather bands;
    /* Weights that wait for the peaks of their fused set. One buffer keeps them out of malloc. */
    struct buffer held;
    size_t held_tensors;
    /* The outputs in the order that they were made, so that memory is taken as the bytes arrive. */
    struct buffer parts[PARTS];

    struct file file;
    struct buffer reply_storage;
};

static struct progress *progress_of(const struct state *state, const struct model_tensor *tensor)
{
    return &BUFFER_ITEMS(&state->progress, struct progress)[tensor - state->model.shards->tensors];
}

static bool take_index(struct sink *sink, struct index index)
{
    struct state *state = (struct state *)sink;
    struct task *task = state->task;
    struct shard *shard = state->model.shards;
    if (!model_add_shard(&state->model, shard, index) ||
        !model_plan(&state->model, task->wants_text, NULL) ||
        !shard_lay_out(&state->model, shard) ||
        !buffer_extend_zeroed(task->account, &state->progress,
                              index.count * sizeof(struct progress)))
        return false;
    for (size_t i = 0; i < index.count; i++)
        index.entries[i].is_wanted = !shard->tensors[i].reason || !task->wants_text;
    return task->wants_text || task->body_bytes < shard_bytes_in(shard) ||
           account_check_room(task->account, shard_bytes_out(shard));
}

static struct rows rows_in(const struct state *state, struct span bytes)
{
    return (struct rows){bytes.data, .count = bytes.count / row_bytes(state->tensor)};
}

static bool convert_bands(void *context, struct span bytes)
{
    struct state *state = context;
    struct task *task = state->task;
    const struct matrix_plan *plan = &state->tensor->plan;
    struct rows rows = rows_in(state, bytes);
    for (enum part part = 0; part < PARTS; part++) {
        if (task->wants_text)
            state->parts[part].size = 0;
        if (!(rows.out[part] = buffer_extend(task->account, &state->parts[part],
                                             matrix_part_bytes(plan, part, rows.count))))
            return false;
    }
    task->values += rows.count * plan->columns;
    return tensor_convert(state->tensor, task->engine, bytes.first / row_bytes(state->tensor), rows,
                          task->account->error);
}

static bool hold_bands(void *context, struct span bytes)
{
    struct state *state = context;
    struct task *task = state->task;
    return tensor_find_peak(state->tensor, task->engine, bytes.first / row_bytes(state->tensor),
                            rows_in(state, bytes), task->account->error) &&
           buffer_append(task->account, &state->held, (struct bytes){bytes.data, bytes.count});
}

static void start_outputs(struct state *state, struct model_tensor *tensor)
{
    state->tensor = tensor;
    for (enum part part = 0; part < PARTS; part++)
        progress_of(state, tensor)->offsets[part] = state->parts[part].size;
}

static bool begin_tensor(struct sink *sink, const struct source *source)
{
    struct state *state = (struct state *)sink;
    struct model_tensor *tensor = &state->model.shards->tensors[source->entry];
    start_outputs(state, tensor);
    if (tensor->reason)
        return true;
    state->received = 0;
    state->held_tensors += needs_peak(tensor);
    progress_of(state, tensor)->held_at = state->held.size;
    state->bands.layout = (struct layout){tensor->plan.rows, row_bytes(tensor)};
    state->bands.size =
        matrix_band_rows(&tensor->plan) * (tensor->plan.searches ? BANDS_FOR_A_SEARCH : 1);
    state->bands.take = needs_peak(tensor) ? hold_bands : convert_bands;
    return true;
}

static bool write_tensor(struct sink *sink, struct bytes bytes)
{
    struct state *state = (struct state *)sink;
    if (state->tensor->reason)
        return buffer_append(state->task->account, &state->parts[CODES], bytes);
    state->received += bytes.size;
    return gather_add(
        &state->bands,
        (struct span){DTYPE_UINT8, bytes.data, state->received - bytes.size, bytes.size}, state);
}

static bool convert_held(struct state *state, struct model_tensor *tensor)
{
    size_t start = progress_of(state, tensor)->held_at,
           size = tensor->entry.end - tensor->entry.begin;
    start_outputs(state, tensor);
    bool ok = convert_bands(state, (struct span){DTYPE_UINT8, state->held.data + start, 0, size});
    if (--state->held_tensors == 0)
        state->held.size = 0;
    else if (start + size == state->held.size)
        state->held.size = start;
    return ok;
}

static bool end_tensor(struct sink *sink, const struct ending *ending)
{
    (void)ending;
    struct state *state = (struct state *)sink;
    struct model_tensor *last = state->tensor;
    if (!needs_peak(last))
        return true;
    progress_of(state, last)->has_ended = true;
    for (const struct model_tensor *other = last->next_fused; other != last;
         other = other->next_fused)
        if (!progress_of(state, other)->has_ended)
            return true;
    do {
        if (!convert_held(state, state->tensor->next_fused))
            return false;
    } while (state->tensor != last);
    return true;
}

static bool report_file(struct state *state)
{
    const struct shard *shard = state->model.shards;
    const void **data = buffer_extend(state->task->account, &state->reply_storage,
                                      shard->output.count * sizeof *data);
    if (!data)
        return false;
    for (const struct model_tensor *t = shard->tensors; t < shard->tensors + shard->count; t++)
        for (size_t i = 0; i < OUTPUTS; i++)
            if (t->outputs[i])
                data[t->outputs[i] - shard->output.entries] =
                    i < PARTS
                        ? buffer_bytes(&state->parts[i]).data + progress_of(state, t)->offsets[i]
                        : fixed_output(t, i);
    state->file = (struct file){shard->output, data};
    result_add(&state->task->result, (struct member){.kind = MEMBER_FILE, .file = &state->file});
    return true;
}

static bool finish(struct task *task)
{
    struct state *state = BUFFER_ITEMS(&task->state, struct state);
    buffer_free(task->account, &state->bands.storage);
    buffer_free(task->account, &state->held);
    if (!task->wants_text)
        return report_file(state);
    if (!write_report(&state->model, &state->reply_storage))
        return false;
    result_add(&task->result, (struct member){.kind = MEMBER_DOCUMENT,
                                              .text = buffer_bytes(&state->reply_storage)});
    return true;
}

static bool check(struct task *task)
{
    struct model *model = &BUFFER_ITEMS(&task->state, struct state)->model;
    return model_open(model) && model_make_room(model, 1);
}

static bool open_task(struct task *task, const struct operation *operation)
{
    (void)operation;
    struct state *state = BUFFER_ADD(task->account, &task->state, struct state);
    if (!state)
        return false;
    state->sink = (struct sink){take_index, begin_tensor, write_tensor, end_tensor, NULL};
    state->task = task;
    state->model = (struct model){task->account, task->params, .engine = task->engine};
    state->bands.account = task->account;
    task->sink = &state->sink;
    task->check = check;
    task->finish = finish;
    return true;
}

const struct operation quantize_checkpoint_operation = {
    .name = "quantize_checkpoint",
    .params = CHECKPOINT_PARAMS | BIT(P_FORMAT),
    .is_for_files = true,
    .size_advice = "raise that limit, or run the command quantd convert on the model's folder",
    .open = open_task,
};
