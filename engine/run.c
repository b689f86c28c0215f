/* A span is cut into tiles for the pool. */
#include "engine/run.h"

#include "engine/walk.h"

enum { TILE = 1 << 18 };

struct tiling {
    const struct plan *plan;
    const struct kernels *kernels;
    struct span span;
    char *out;
    atomic_bool met_nan;
};

static void run_tile(void *context, size_t tile)
{
    struct tiling *tiling = context;
    const struct plan *plan = tiling->plan;
    struct span span = tiling->span;
    size_t start = plan_cut(plan, span, tile * TILE), end = plan_cut(plan, span, (tile + 1) * TILE);
    size_t offset =
        plan_output_bytes(plan, span.first + start) - plan_output_bytes(plan, span.first);
    if (walk_tile(plan, tiling->kernels, span_part(span, start, end - start), tiling->out + offset))
        atomic_store(&tiling->met_nan, true);
}

bool plan_run(const struct plan *plan, const struct engine *engine, struct span span, void *out)
{
    assert(!span.count || plan->form == FORM_SIGNS || plan->rows[SCALE]);
    struct tiling tiling = {plan, engine->kernels, span, out, false};
    struct engine runner = *engine;
    if (span.count < POOL_THRESHOLD)
        runner.pool = NULL;
    engine_run(&runner, divide_up(span.count, TILE), run_tile, &tiling);
    return atomic_load(&tiling.met_nan);
}
