/*
 * The one driver: it carries out a plan, from the plan's source into a sink. It does as much as the
 * source has bytes for. So the command calls it once for each shard, and the route again and again
 * as its body arrives.
 */
#pragma once

#include "api/model/plan.h"

/* The first member of whatever takes the results. Each output's bytes come in order. */
struct output_sink {
    bool (*write)(struct output_sink *, const struct step *, enum output, size_t offset,
                  struct bytes, struct error *);
};

/* How far a run has come with one step. */
struct step_state {
    float peak; /* the greatest magnitude in its first `rows_in_peak` rows */
    size_t rows_in_peak;
    size_t done; /* rows that are converted, or bytes that are copied */
    struct weight_loss loss;
};

/* One run of a plan. The owner sets the first four members, and calls driver_open(). */
struct driver {
    const struct model_plan *plan;
    struct output_sink *sink; /* null to only measure */
    bool measures;            /* whether it adds up each step's loss */
    atomic_size_t *progress;  /* counts the bytes that are read; may be null */
    struct buffer states;
};

static inline bool driver_open(struct driver *driver)
{
    return buffer_extend_zeroed(driver->plan->account, &driver->states,
                                driver->plan->steps.count * sizeof(struct step_state));
}

static inline struct step_state *state_of(const struct driver *driver, const struct step *step)
{
    return &BUFFER_ITEMS(&driver->states, struct step_state)[step->tensor->number];
}

/* What one thread works with. */
struct worker {
    struct source_reader reader;
    struct buffer floats, parts[PARTS];
    struct kept_rows importance; /* a row for each expert that is being converted */
    struct feedback feedback;    /* for that matrix */
    struct buffer feedback_room;
};

static inline struct worker worker_on(struct account *account)
{
    return (struct worker){.reader = source_reader(account)};
}
void worker_close(struct worker *);

/* Whether the driver has any use for a step's bytes. */
bool reads_tensor(const struct driver *, const struct step *);
/* Takes one step as far as it can go now, on the calling thread. */
bool driver_advance(const struct driver *, struct worker *, const struct step *);
bool step_is_done(const struct driver *, const struct step *);

/* For a source that has all its bytes: the steps run side by side on the pool. A fused set may lie
 * in two shards, so all peaks must be found before any shard is converted. */
bool driver_find_peaks(const struct driver *);
bool driver_convert(const struct driver *, struct steps);
/* What those will add to the progress, in all. */
size_t driver_total_bytes(const struct driver *);
