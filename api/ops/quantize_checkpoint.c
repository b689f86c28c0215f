/*
 * A shard of a model or a GGUF file in; the same converted, or its report, out.
 * The body is the driver's source, and the reply's buffers are its sink.
 */
#include <stdlib.h>

#include "api/model/container.h"
#include "api/model/driver.h"
#include "api/model/planner.h"
#include "api/model/report.h"
#include "api/model/sources/upload.h"
#include "api/ops/operation.h"
#include "api/tensor/gather.h"

/* A search takes long enough to be worth the pool, which needs several tiles at a time. */
enum { TILES_FOR_A_SEARCH = 32 };

/* The steps that read one stored tensor. They lie together in the plan. */
struct readers {
    struct step *first;
    size_t count, unfinished;
    bool can_pass; /* its one step takes its bytes as they come */
};

struct state {
    struct sink sink;
    struct task *task;
    struct upload upload;
    struct model_plan plan;
    struct driver driver;
    struct worker worker;

    struct buffer readers; /* for each stored tensor */
    const struct source_tensor *arriving;
    size_t received;
    struct gather tiles; /* cuts the arriving matrix where the driver can take it */

    struct output_sink output_sink;
    struct file_layout layout;
    /* Each kind of output, in the order that it was made. So memory is taken as bytes arrive. */
    struct buffer outputs[OUTPUTS];
    struct buffer starts; /* in those, of each output of each step */

    struct file file;
    struct buffer pieces, padding;
    struct document report;
};

static size_t *start_of(const struct state *state, const struct step *step, enum output output)
{
    return &BUFFER_ITEMS(&state->starts,
                         size_t)[(size_t)(step - state->plan.steps.first) * OUTPUTS + output];
}

static bool keep_output(struct output_sink *sink, const struct step *step, enum output output,
                        size_t offset, struct bytes bytes, struct error *error)
{
    (void)error; /* it is the account's own */
    struct state *state = (struct state *)((char *)sink - offsetof(struct state, output_sink));
    if (*output_offset(&state->layout, step, output) == NO_INDEX)
        return true;
    if (!offset)
        *start_of(state, step, output) = state->outputs[output].size;
    return buffer_append(state->task->account, &state->outputs[output], bytes);
}

static bool prepare_reply(struct state *state)
{
    struct task *task = state->task;
    struct steps steps = state->layout.steps = state->plan.steps;
    state->layout.shard = state->plan.source->shards;
    if (!lay_out_file(&state->plan, &state->layout) ||
        !buffer_extend_zeroed(task->account, &state->starts,
                              steps.count * OUTPUTS * sizeof(size_t)))
        return false;
    /* Refuse early a result that cannot fit, unless the body is cut off, which is its own error. */
    struct totals totals = totals_of(&state->driver);
    if (task->body_bytes < totals.bytes_in)
        return true;
    return account_check_room(task->account, totals.bytes_out);
}

static struct readers *readers_of(const struct state *state, const struct source_tensor *stored)
{
    return &BUFFER_ITEMS(&state->readers, struct readers)[stored->number];
}

struct visit {
    struct state *state;
    struct step *step;
};

static void note_reader(void *context, const struct source_tensor *stored)
{
    const struct visit *visit = context;
    struct readers *readers = readers_of(visit->state, stored);
    if (!readers->first)
        readers->first = visit->step;
    readers->count = (size_t)(visit->step - readers->first) + 1;
    readers->unfinished++;
    /* Pointers are compared: only a tensor that is kept as it is shares the stored one's name. */
    readers->can_pass =
        visit->step->tensor->entry.name == stored->entry.name && !needs_peak(visit->step);
}

static void release_if_read(void *context, const struct source_tensor *stored)
{
    struct state *state = context;
    if (!--readers_of(state, stored)->unfinished)
        upload_release(&state->upload, stored);
}

static bool list_readers(struct state *state, struct index index)
{
    const struct model_plan *plan = &state->plan;
    if (!buffer_extend_zeroed(plan->account, &state->readers, index.count * sizeof(struct readers)))
        return false;
    FOR_EACH_STEP (step, plan->steps)
        if (reads_tensor(&state->driver, step))
            source_visit_stored(plan->source, step->tensor, note_reader,
                                &(struct visit){state, step});
    for (size_t i = 0; i < index.count; i++)
        index.entries[i].is_wanted = BUFFER_ITEMS(&state->readers, struct readers)[i].count;
    return true;
}

static bool take_index(struct sink *sink, struct index index)
{
    struct state *state = (struct state *)sink;
    struct task *task = state->task;
    sink->needs_only_index = param_flag(task->params, P_SIZES_ONLY);
    if (sink->needs_only_index && !task->wants_text)
        return fail_on(task->account->error, INVALID_PARAMETER, "sizes_only",
                       "sizes_only gives a report and no model; add format=json");
    if (!upload_open(&state->upload, task->account, index) ||
        !make_plan(&state->plan, &state->upload.source))
        return false;
    bool wants_shard = !task->wants_text;
    state->driver = (struct driver){&state->plan, wants_shard ? &state->output_sink : NULL,
                                    .measures = !wants_shard};
    if (!driver_open(&state->driver) || (!sink->needs_only_index && !list_readers(state, index)))
        return false;
    return wants_shard ? prepare_reply(state) : true;
}

static bool pass_on(struct state *state, struct bytes bytes)
{
    upload_pass(&state->upload, state->arriving, bytes);
    return driver_advance(&state->driver, &state->worker,
                          readers_of(state, state->arriving)->first);
}

static bool take_tiles(void *state, struct span bytes)
{
    return pass_on(state, (struct bytes){bytes.data, bytes.count});
}

static bool begin_tensor(struct sink *sink, const struct beginning *beginning)
{
    struct state *state = (struct state *)sink;
    state->arriving = &state->upload.source.shards->tensors[beginning->entry];
    state->received = 0;
    const struct readers *readers = readers_of(state, state->arriving);
    const struct step *step = readers->first;
    if (readers->can_pass && is_converted(step)) {
        const struct matrix_format *format = &step->format;
        state->tiles.layout =
            (struct layout){format->rows, dtype_bytes(format->input_type, format->columns)};
        state->tiles.size = tile_rows(format) * (format->searches ? TILES_FOR_A_SEARCH : 1);
    } else if (has_floats(state->arriving)) { /* the driver looks at whole values */
        state->tiles.layout = (struct layout){1, width_of(state->arriving->entry.dtype)};
        state->tiles.size = 1;
    }
    return true;
}

static bool write_tensor(struct sink *sink, struct bytes bytes)
{
    struct state *state = (struct state *)sink;
    struct span span = {DTYPE_UINT8, bytes.data, state->received, bytes.size};
    state->received += bytes.size;
    const struct readers *readers = readers_of(state, state->arriving);
    if (!readers->can_pass)
        return upload_hold(&state->upload, state->arriving, bytes);
    if (has_floats(state->arriving))
        return gather_add(&state->tiles, span, state);
    return pass_on(state, bytes);
}

static bool advance_held(struct state *state, const struct step *step)
{
    if (step_is_done(&state->driver, step))
        return true;
    if (!driver_advance(&state->driver, &state->worker, step))
        return false;
    if (step_is_done(&state->driver, step))
        source_visit_stored(state->plan.source, step->tensor, release_if_read, state);
    return true;
}

/* A matrix may also complete its fused set, whose members have waited for its peak. */
static bool advance_with_fused_set(struct state *state, const struct step *step)
{
    const struct step *member = step;
    do {
        if (!advance_held(state, member))
            return false;
        member = member->next_fused;
    } while (member && member != step);
    return true;
}

/* A held tensor may be the last that its steps have waited for. */
static bool end_tensor(struct sink *sink, const struct ending *ending)
{
    (void)ending;
    struct state *state = (struct state *)sink;
    const struct readers *readers = readers_of(state, state->arriving);
    if (readers->can_pass)
        return true;
    for (size_t i = 0; i < readers->count; i++)
        if (!advance_with_fused_set(state, &readers->first[i]))
            return false;
    return true;
}

/* An output, and its place in the file's data. */
struct placed {
    size_t offset;
    struct bytes bytes;
};

static int by_offset(const void *a, const void *b)
{
    const struct placed *x = a, *y = b;
    return (x->offset > y->offset) - (x->offset < y->offset);
}

/* In the order of the file, and with an empty one at its end. */
static bool list_outputs(const struct state *state, struct buffer *list)
{
    const struct model_plan *plan = &state->plan;
    FOR_EACH_STEP (step, plan->steps) {
        for (enum output output = 0; output < OUTPUTS; output++) {
            size_t size = plan->container->output_bytes(step, output);
            if (!size)
                continue;
            struct placed *placed = BUFFER_ADD(plan->account, list, struct placed);
            if (!placed)
                return false;
            *placed = (struct placed){
                *output_offset(&state->layout, step, output),
                {state->outputs[output].data + *start_of(state, step, output), size}};
        }
    }
    struct placed *end = BUFFER_ADD(plan->account, list, struct placed);
    if (!end)
        return false;
    *end = (struct placed){state->layout.data_bytes, bytes_of("")};
    qsort(list->data, BUFFER_COUNT(list, struct placed), sizeof(struct placed), by_offset);
    return true;
}

static bool add_piece(struct state *state, struct bytes piece)
{
    if (!piece.size)
        return true;
    return buffer_append(state->task->account, &state->pieces,
                         (struct bytes){(const char *)&piece, sizeof piece});
}

static bool list_pieces(struct state *state, const struct placed *outputs, size_t count)
{
    size_t widest_gap = 0;
    for (size_t i = 1; i < count; i++)
        widest_gap = max_size(widest_gap, outputs[i].offset - outputs[i - 1].offset -
                                              outputs[i - 1].bytes.size);
    const char *zeros = buffer_extend_zeroed(state->task->account, &state->padding, widest_gap);
    if (!zeros || !add_piece(state, buffer_bytes(&state->layout.header)))
        return false;
    for (size_t i = 0, end = 0; i < count; i++) {
        if (!add_piece(state, (struct bytes){zeros, outputs[i].offset - end}) ||
            !add_piece(state, outputs[i].bytes))
            return false;
        end = outputs[i].offset + outputs[i].bytes.size;
    }
    return true;
}

static bool report_file(struct state *state)
{
    struct buffer outputs = {0};
    bool ok =
        list_outputs(state, &outputs) && list_pieces(state, BUFFER_ITEMS(&outputs, struct placed),
                                                     BUFFER_COUNT(&outputs, struct placed));
    buffer_free(state->task->account, &outputs);
    if (!ok)
        return false;
    state->file = (struct file){BUFFER_ITEMS(&state->pieces, struct bytes),
                                BUFFER_COUNT(&state->pieces, struct bytes)};
    result_add(&state->task->result, (struct member){.kind = MEMBER_FILE, .file = &state->file});
    return true;
}

static bool finish(struct task *task)
{
    struct state *state = BUFFER_ITEMS(&task->state, struct state);
    for (size_t i = 0; i < state->plan.steps.count && !state->sink.needs_only_index; i++)
        task->values +=
            state->plan.steps.first[i].format.rows * state->plan.steps.first[i].format.columns;
    /* A client that reads slowly then holds no more than its reply. */
    worker_close(&state->worker);
    buffer_free(task->account, &state->tiles.storage);
    buffer_free(task->account, &state->upload.held);
    if (!task->wants_text)
        return report_file(state);
    write_report(&state->driver, &state->report);
    result_add(&task->result,
               (struct member){.kind = MEMBER_DOCUMENT, .text = buffer_bytes(&state->report.text)});
    return true;
}

static bool check(struct task *task)
{
    return read_model_options(&BUFFER_ITEMS(&task->state, struct state)->plan);
}

static bool open_task(struct task *task, const struct operation *operation)
{
    (void)operation;
    struct state *state = BUFFER_ADD(task->account, &task->state, struct state);
    if (!state)
        return false;
    state->sink =
        (struct sink){take_index, begin_tensor, write_tensor, end_tensor, .hint_shape = NULL};
    state->task = task;
    state->plan = (struct model_plan){task->account, task->params, .engine = task->engine};
    state->worker = worker_on(task->account);
    state->tiles = (struct gather){task->account, .take = take_tiles};
    state->output_sink.write = keep_output;
    state->report.account = task->account;
    task->sink = &state->sink;
    task->check = check;
    task->finish = finish;
    return true;
}

const struct operation quantize_checkpoint_operation = {
    .name = "quantize_checkpoint",
    .params = CHECKPOINT_PARAMS | BIT(P_FORMAT) | BIT(P_SIZES_ONLY),
    .is_for_files = true,
    .size_advice = "raise that limit, or run the command quantd convert on the model's files",
    .open = open_task,
};
