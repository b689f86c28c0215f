#include "engine/codecs/lane_search.h"

/* The predictions of real models chose these, and the candidates here and in the codecs. */
static const struct weighting by_size = {.floor = 1.25f}, by_square = {.is_squared = true};

struct lane_search new_lane_search(void)
{
    struct lane_search search = {0};
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
        search.errors[lane] = INFINITY;
    return search;
}

/* A refit moves some values to other levels, which calls for another. */
static void refine(const struct kernels *kernels, const struct lanes *lanes, struct levels levels,
                   enum refit refit, struct lane_search *search)
{
    struct lane_grids trial = search->best;
    kernels->try_grids(lanes, levels, refit, &trial, search);
}

void search_scales_and_offsets(const struct kernels *kernels, struct lanes *lanes,
                               struct levels levels, struct lane_grids *best)
{
    /* How many steps a block's two ends may lie beyond the lowest level, and beyond the highest. */
    static const float overhangs[][2] = {{0, 0},        {0.3f, 0.3f}, {-0.3f, 0.3f},
                                         {0.3f, -0.3f}, {0, -0.8f},   {-0.8f, 0}};
    struct lane_search search = new_lane_search();
    kernels->weigh(lanes, by_size);
    for (size_t i = 0; i < sizeof overhangs / sizeof *overhangs; i++) {
        struct lane_grids trial;
        float below = overhangs[i][0], share = 1 / (levels.highest + below + overhangs[i][1]);
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
            float min = lesser(lanes->mins[lane], 0), scale = (lanes->maxes[lane] - min) * share;
            trial.scales[lane] = scale;
            trial.offsets[lane] = lesser(min + below * scale, 0);
        }
        kernels->try_grids(lanes, levels, REFIT_SCALE_AND_OFFSET, &trial, &search);
    }
    refine(kernels, lanes, levels, REFIT_SCALE_AND_OFFSET, &search);
    *best = search.best;
}

void search_scales(const struct kernels *kernels, struct lanes *lanes,
                   const struct scale_search *how, struct lane_grids *best)
{
    struct lane_search search = new_lane_search();
    /* Squares would all but drop a small value, even where importance says that it matters. */
    kernels->weigh(lanes, how->weighs_by_square && !lanes->importance ? by_square : by_size);
    for (const float *place = how->peak_places; *place != 0; place++) {
        struct lane_grids trial = {0};
        float share = 1 / *place;
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
            trial.scales[lane] = lanes->peaks[lane] * share;
        kernels->try_grids(lanes, how->levels, REFIT_SCALE, &trial, &search);
    }
    if (how->refines)
        refine(kernels, lanes, how->levels, REFIT_SCALE, &search);
    *best = search.best;
}

float choose_signed_unit(struct lane_chunk *chunk, const float *scales, size_t count,
                         float lowest_multiple, uint8_t *out)
{
    float peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = fabsf(scales[i]) > fabsf(peak) ? scales[i] : peak;
    return chunk_store_super_scale(chunk, peak / lowest_multiple, out);
}

void settle_on_multiples(const struct kernels *kernels, const struct lanes *lanes,
                         struct levels levels, const struct multiples *of_scales,
                         const struct multiples *of_offsets, struct lane_grids *grids)
{
    static const float shifts[][2] = {{-0.5f, -0.5f}, {0.5f, 0.5f}, {-0.5f, 0.5f}, {0.5f, -0.5f}};
    struct lane_search search = new_lane_search();
    for (size_t i = 0; i < (of_offsets ? 4 : 2); i++) {
        struct lane_grids trial = {0};
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
            trial.scales[lane] =
                nearest_multiple(of_scales, lane, grids->scales[lane], shifts[i][0]) *
                of_scales->units[lane];
        for (size_t lane = 0; of_offsets && lane < LANE_BLOCKS; lane++) {
            /* The offset makes up for the change of scale, so that the middle level stays where it
             * is. */
            float offset = grids->offsets[lane] +
                           (grids->scales[lane] - trial.scales[lane]) * (levels.highest / 2);
            trial.offsets[lane] =
                nearest_multiple(of_offsets, lane, offset, shifts[i][1]) * of_offsets->units[lane];
        }
        kernels->try_grids(lanes, levels, REFIT_NOTHING, &trial, &search);
    }
    *grids = search.best;
}
