#include "api/model/driver.h"

#include "api/base/stop.h"
#include "api/model/importance.h"
#include "engine/values.h"

/* A peak is found in this many values at a time, so that their floats stay in cache. */
enum { PEAK_VALUES = 32 << 10 };

void worker_close(struct worker *worker)
{
    for (enum part part = 0; part < PARTS; part++)
        buffer_free(worker->reader.account, &worker->parts[part]);
    buffer_free(worker->reader.account, &worker->floats);
    buffer_free(worker->reader.account, &worker->importance.bytes);
    buffer_free(worker->reader.account, &worker->feedback_room);
    worker->importance.tensor = NULL;
    source_reader_close(&worker->reader);
}

static bool note_progress(const struct driver *driver, const struct worker *worker, size_t bytes)
{
    if (driver->progress)
        *driver->progress += bytes;
    return check_not_stopped(driver->plan->engine, worker->reader.account->error);
}

static bool write_output(const struct driver *driver, const struct worker *worker,
                         const struct step *step, enum output output, size_t offset,
                         struct bytes bytes)
{
    if (!driver->sink || !bytes.size)
        return true;
    return driver->sink->write(driver->sink, step, output, offset, bytes,
                               worker->reader.account->error);
}

bool reads_tensor(const struct driver *driver, const struct step *step)
{
    /* A dry run skips what is copied, but for floats, among which it looks for damage. */
    return driver->sink || has_floats(step->tensor);
}

/* A mask or a bound may well be infinite, but no weight. */
static bool check_copied(const struct driver *driver, const struct worker *worker,
                         const struct step *step, struct bytes bytes)
{
    struct step_state *state = state_of(driver, step);
    const struct entry *entry = &step->tensor->entry;
    if (!has_floats(step->tensor))
        return true;
    bool is_weight = has_any_ending(bytes_of(entry->name), "weight bias gamma beta");
    struct span values = {entry->dtype, bytes.data, dtype_count(entry->dtype, state->done),
                          dtype_count(entry->dtype, bytes.size)};
    size_t index = first_non_finite(driver->plan->engine, values, is_weight);
    if (index == NO_INDEX)
        return true;
    return fail(worker->reader.account->error, NON_FINITE_INPUT,
                "tensor %s is NaN or infinite at position %zu; the checkpoint is damaged, or its "
                "training diverged",
                tensor_name(step->tensor).text, index);
}

static bool copy(const struct driver *driver, struct worker *worker, const struct step *step)
{
    struct step_state *state = state_of(driver, step);
    const struct source *source = driver->plan->source;
    if (!reads_tensor(driver, step))
        return true;
    size_t available = source->available(source, step->tensor);
    while (state->done < available) {
        struct bytes bytes = {.size = min_size(available - state->done, source->bytes_at_once)};
        bytes.data = source->read(source, &worker->reader, step->tensor, state->done, bytes.size);
        if (!bytes.data || !check_copied(driver, worker, step, bytes) ||
            !write_output(driver, worker, step, OUTPUT_CODES, state->done, bytes) ||
            !note_progress(driver, worker, bytes.size))
            return false;
        state->done += bytes.size;
    }
    return true;
}

static size_t row_bytes(const struct step *step)
{
    return dtype_bytes(step->format.input_type, step->format.columns);
}

static size_t available_rows(const struct driver *driver, const struct step *step)
{
    const struct source *source = driver->plan->source;
    return source->available(source, step->tensor) / row_bytes(step);
}

static bool refuse_values(const struct driver *driver, const struct worker *worker,
                          const struct step *step, struct span values)
{
    struct error *error = worker->reader.account->error;
    struct quotation name = quoted(bytes_of(step->tensor->entry.name));
    size_t index = first_non_finite(driver->plan->engine, values, true);
    if (!check_not_stopped(driver->plan->engine, error))
        return false;
    if (index == NO_INDEX)
        return fail(
            error, NON_FINITE_INPUT,
            "tensor %s has weights so large that they or a scale would be infinite; ignore it, or "
            "use another scheme",
            name.text);
    return fail(error, NON_FINITE_INPUT,
                "tensor %s is NaN or infinite at row %zu, column %zu; the checkpoint is damaged, "
                "or its training diverged",
                name.text, index / step->format.columns, index % step->format.columns);
}

static bool find_peak(const struct driver *driver, struct worker *worker, const struct step *step)
{
    struct step_state *state = state_of(driver, step);
    if (!needs_peak(step))
        return true;
    const struct kernels *kernels = driver->plan->engine->kernels;
    size_t columns = step->format.columns, available = available_rows(driver, step);
    while (state->rows_in_peak < available) {
        size_t first = state->rows_in_peak;
        size_t rows = min_size(available - first, divide_up(PEAK_VALUES, columns));
        if (!buffer_reserve(worker->reader.account, &worker->floats,
                            rows * columns * sizeof(float)))
            return false;
        float *floats = BUFFER_ITEMS(&worker->floats, float), min = 0, max = state->peak;
        if (!source_fetch_floats(driver->plan->source, &worker->reader, kernels, step->tensor,
                                 first, rows, floats))
            return false;
        if (kernels->bounds(floats, rows * columns, &min, &max))
            return refuse_values(
                driver, worker, step,
                (struct span){DTYPE_FLOAT32, floats, first * columns, rows * columns});
        state->peak = greater(-min, max);
        state->rows_in_peak += rows;
        if (!note_progress(driver, worker, rows * row_bytes(step)))
            return false;
    }
    return true;
}

/* A fused set shares its global scale. False while a peak of the set is still unknown. */
static bool find_global_scale(const struct driver *driver, const struct step *step, float *scale)
{
    float peak = 0;
    const struct step *member = step;
    do {
        if (state_of(driver, member)->rows_in_peak < member->format.rows)
            return false;
        peak = greater(peak, state_of(driver, member)->peak);
        member = member->next_fused;
    } while (member && member != step);
    *scale = step->format.codec->global_scale(peak, step->format.input_type);
    return true;
}

static bool load_feedback(const struct driver *driver, struct worker *worker,
                          const struct step *step)
{
    struct matrix_format format = step->format;
    format.importance = BUFFER_ITEMS(&worker->importance.bytes, float);
    if (!buffer_reserve(worker->reader.account, &worker->feedback_room, feedback_bytes(&format)))
        return false;
    worker->feedback = feedback_in(worker->feedback_room.data, &format);
    if (!read_directions(driver->plan, &worker->reader, step, format.importance,
                         worker->feedback.directions))
        return false;
    prepare_feedback(worker->feedback, &format, driver->plan->engine->kernels);
    return true;
}

/* Has the worker hold the importance of the experts that a step's next rows belong to. */
static bool load_importance(const struct driver *driver, struct worker *worker,
                            const struct step *step, size_t rows)
{
    struct step_state *state = state_of(driver, step);
    struct kept_rows *kept = &worker->importance;
    size_t first = state->done / step->format.rows_per_expert;
    size_t experts = divide_up(state->done + rows, step->format.rows_per_expert) - first;
    if (has_rows(kept, step->tensor, first, experts))
        return true;
    kept->tensor = NULL;
    if (!buffer_reserve(worker->reader.account, &kept->bytes,
                        experts * step->format.columns * sizeof(float)))
        return false;
    if (!read_importance(driver->plan, &worker->reader, step, first, experts,
                         BUFFER_ITEMS(&kept->bytes, float)) ||
        (step->format.feeds_back && !load_feedback(driver, worker, step)))
        return false;
    kept->tensor = step->tensor;
    kept->first = first;
    kept->count = experts;
    return true;
}

static bool encode_next_rows(const struct driver *driver, struct worker *worker,
                             const struct step *step, struct matrix_format format, size_t count)
{
    struct step_state *state = state_of(driver, step);
    struct matrix_rows rows = {.first = state->done, .count = count};
    if (uses_importance(step)) {
        if (!load_importance(driver, worker, step, count))
            return false;
        /* To the codec, the stack starts at the first expert whose importance is held. */
        format.importance = BUFFER_ITEMS(&worker->importance.bytes, float);
        format.feedback = &worker->feedback;
        rows.first -= worker->importance.first * format.rows_per_expert;
    }
    struct span values;
    if (!source_fetch_rows(driver->plan->source, &worker->reader, step->tensor, state->done, count,
                           &values))
        return false;
    rows.in = values.data;
    for (enum part part = 0; part < PARTS; part++) {
        if (!buffer_reserve(worker->reader.account, &worker->parts[part],
                            part_bytes(&format, part, count)))
            return false;
        rows.out[part] = worker->parts[part].data;
    }
    if (!encode_rows(&format, driver->plan->engine, rows, driver->measures ? &state->loss : NULL))
        return refuse_values(driver, worker, step, values);
    if (!note_progress(driver, worker, count * row_bytes(step)))
        return false;
    for (enum part part = 0; part < PARTS; part++) {
        struct bytes bytes = {rows.out[part], part_bytes(&format, part, count)};
        if (!write_output(driver, worker, step, (enum output)part,
                          part_bytes(&format, part, state->done), bytes))
            return false;
    }
    state->done += count;
    return true;
}

/* The outputs that do not grow with the rows. A sink drops those that it does not store. */
static bool write_constants(const struct driver *driver, const struct worker *worker,
                            const struct step *step, const struct matrix_format *format)
{
    const size_t shape[] = {format->rows, format->columns};
    return write_output(driver, worker, step, OUTPUT_GLOBAL_SCALE, 0,
                        (struct bytes){(const char *)&format->global_scale, sizeof(float)}) &&
           write_output(driver, worker, step, OUTPUT_SHAPE, 0,
                        (struct bytes){(const char *)shape, sizeof shape});
}

static bool encode(const struct driver *driver, struct worker *worker, const struct step *step)
{
    struct step_state *state = state_of(driver, step);
    struct matrix_format format = step->format;
    if (needs_peak(step) && !find_global_scale(driver, step, &format.global_scale))
        return true;
    size_t tile = tile_rows(&step->format), available = available_rows(driver, step);
    size_t at_once = divide_up(driver->plan->source->bytes_at_once, tile * row_bytes(step)) * tile;
    assert(available == step->format.rows || available % tile == 0);
    while (state->done < available) {
        if (!encode_next_rows(driver, worker, step, format,
                              min_size(at_once, available - state->done)))
            return false;
        if (step_is_done(driver, step))
            return write_constants(driver, worker, step, &format);
    }
    return true;
}

bool driver_advance(const struct driver *driver, struct worker *worker, const struct step *step)
{
    if (!is_converted(step))
        return copy(driver, worker, step);
    return find_peak(driver, worker, step) && encode(driver, worker, step);
}

bool step_is_done(const struct driver *driver, const struct step *step)
{
    return state_of(driver, step)->done ==
           (is_converted(step) ? step->format.rows : tensor_bytes(step->tensor));
}

/* Steps that run side by side. Each has an account of its own, as an account is for one thread. */
struct parallel_steps {
    const struct driver *driver;
    struct step *steps;
    bool (*work)(const struct driver *, struct worker *, const struct step *);
    atomic_bool has_failed; /* the first step to set it gives the error */
};

static void work_on_step(void *context, size_t number)
{
    struct parallel_steps *parallel = context;
    if (parallel->has_failed)
        return;
    struct account *shared = parallel->driver->plan->account;
    struct error error = {0};
    struct account account = {.budget = shared->budget, .error = &error};
    struct worker worker = worker_on(&account);
    if (!parallel->work(parallel->driver, &worker, &parallel->steps[number]) &&
        !atomic_exchange(&parallel->has_failed, true))
        *shared->error = error;
    worker_close(&worker);
    account_close(&account);
}

static bool run_steps(const struct driver *driver, struct steps steps,
                      bool (*work)(const struct driver *, struct worker *, const struct step *))
{
    const struct model_plan *plan = driver->plan;
    struct parallel_steps parallel = {driver, steps.first, work, false};
    engine_run(plan->engine, steps.count, work_on_step, &parallel);
    return !parallel.has_failed && check_not_stopped(plan->engine, plan->account->error);
}

bool driver_find_peaks(const struct driver *driver)
{
    return run_steps(driver, driver->plan->steps, find_peak);
}

bool driver_convert(const struct driver *driver, struct steps steps)
{
    return run_steps(driver, steps, driver_advance);
}

size_t driver_total_bytes(const struct driver *driver)
{
    size_t bytes = 0;
    FOR_EACH_STEP (step, driver->plan->steps) {
        if (reads_tensor(driver, step))
            bytes += tensor_bytes(step->tensor);
        if (needs_peak(step))
            bytes += tensor_bytes(step->tensor);
    }
    return bytes;
}
