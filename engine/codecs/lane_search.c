#include "engine/codecs/lane_search.h"

/* The predictions of real models chose this, and the candidates below. */
static const struct weighting by_size = {.floor = 1.25f};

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

void search_scales(const struct kernels *kernels, struct lanes *lanes, struct levels levels,
                   struct lane_grids *best)
{
    /* The levels to try a block's peak at: near the lowest, and near the highest. */
    static const float from_lowest[] = {0, -0.3f, 0.3f, -0.6f, 0.6f, 1, -0.9f},
                       from_highest[] = {0, 0.3f, -0.3f, 0.6f, -0.7f};
    enum {
        AT_LOWEST = sizeof from_lowest / sizeof(float),
        AT_HIGHEST = sizeof from_highest / sizeof(float)
    };
    float step = levels.kind == IQ4_LEVELS ? 16 : 1;
    struct lane_search search = new_lane_search();
    kernels->weigh(lanes, by_size);
    for (size_t i = 0; i < AT_LOWEST + AT_HIGHEST; i++) {
        float share = 1 / (i < AT_LOWEST ? levels.lowest + from_lowest[i] * step
                                         : levels.highest + from_highest[i - AT_LOWEST] * step);
        struct lane_grids trial = {0};
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
            trial.scales[lane] = lanes->peaks[lane] * share;
        kernels->try_grids(lanes, levels, REFIT_SCALE, &trial, &search);
    }
    refine(kernels, lanes, levels, REFIT_SCALE, &search);
    *best = search.best;
}

void search_multiples(const struct kernels *kernels, struct lanes *lanes, struct levels levels,
                      const struct multiples *multiples, const float *reaches,
                      struct lane_grids *best)
{
    struct lane_search search = new_lane_search();
    kernels->weigh(lanes, by_size);
    for (const float *reach = reaches; *reach != 0; reach++) {
        struct lane_grids trial = {0};
        float share = 1 / *reach;
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
            trial.scales[lane] = nearest_multiple(multiples, lane, lanes->peaks[lane] * share, 0) *
                                 multiples->units[lane];
        kernels->try_grids(lanes, levels, REFIT_NOTHING, &trial, &search);
    }
    *best = search.best;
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
