#include "engine/weights/band.h"

#include "engine/weights/patch.h"

enum { BANDS_AT_ONCE = 256, POOL_PAYS = 1 << 18 /* values */ };

struct bands {
    const struct matrix_plan *plan;
    const struct kernels *kernels;
    struct rows rows;
    struct weight_loss losses[BANDS_AT_ONCE]; /* added in order, whichever thread made them */
    atomic_bool failed;
};

static struct rows rows_part(const struct matrix_plan *plan, struct rows rows, size_t skip,
                             size_t most)
{
    rows.in += dtype_bytes(plan->precision, skip * plan->columns);
    rows.count = min_size(most, rows.count - skip);
    for (enum part part = 0; part < PARTS; part++)
        rows.out[part] += matrix_part_bytes(plan, part, skip);
    return rows;
}

static void convert_band(void *context, size_t band)
{
    struct bands *bands = context;
    size_t height = matrix_band_rows(bands->plan);
    struct rows rows = rows_part(bands->plan, bands->rows, band * height, height);
    bands->losses[band] = (struct weight_loss){0};
    if (!convert_patches(bands->plan, bands->kernels, rows.in, rows.count, rows.out,
                         &bands->losses[band]))
        bands->failed = true;
}

bool convert_rows(const struct matrix_plan *plan, const struct engine *engine, struct rows rows,
                  struct weight_loss *loss)
{
    assert(plan->columns && plan->columns % plan->block_columns == 0 &&
           rows.count % plan->scheme->block_rows == 0);
    struct engine runner = *engine;
    if (!plan->searches && rows.count * plan->columns < POOL_PAYS)
        runner.pool = NULL;
    struct bands bands; /* field by field, so that the losses are not zeroed */
    bands.plan = plan;
    bands.kernels = engine->kernels;
    atomic_init(&bands.failed, false);
    size_t height = matrix_band_rows(plan);
    for (size_t done = 0; done < rows.count && !bands.failed; done += bands.rows.count) {
        bands.rows = rows_part(plan, rows, done, BANDS_AT_ONCE * height);
        size_t count = divide_up(bands.rows.count, height);
        engine_run(&runner, count, convert_band, &bands);
        for (size_t band = 0; band < count && !engine_stopped(engine); band++)
            weight_loss_add(loss, bands.losses[band]);
    }
    return !bands.failed;
}
