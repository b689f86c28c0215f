#include "engine/codecs/search.h"

void search_grids(struct block_batch *batch, struct ranges ranges, struct grids best)
{
    const struct codec *codec = batch->format->codec;
    struct block_numbers scales, zero_points, least, errors;
    struct grids trial = batch_grids(batch, &scales, &zero_points);
    batch_measure(batch, best, least.of);
    for (const float *factor = codec->search_factors; *factor != 0; factor++) {
        codec->fit(batch->format, ranges, *factor, trial);
        batch_measure(batch, trial, errors.of);
        /* A scale that overflows has an error of NaN, and so never wins. */
        for (size_t block = 0; block < best.count; block++) {
            bool wins = errors.of[block] < least.of[block];
            least.of[block] = pick(wins, errors.of[block], least.of[block]);
            best.scales[block] = pick(wins, trial.scales[block], best.scales[block]);
            best.zero_points[block] = pick(wins, trial.zero_points[block], best.zero_points[block]);
        }
    }
}
