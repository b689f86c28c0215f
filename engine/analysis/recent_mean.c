#include "engine/analysis/recent_mean.h"

void recent_mean_add(struct recent_mean *recent, struct column_sums columns, double squares)
{
    size_t rows = columns.count / columns.width;
    double kept = exp(-(double)rows / RECENT_ROWS), share = (1 - kept) / (double)rows;
    for (size_t i = 0; i < columns.width; i++)
        recent->means[i] = recent->means[i] * kept + columns.sums[i] * share;
    recent->squared_length = recent->squared_length * kept + squares * share;
    recent->rows += rows;
}

double recent_alignment(const struct recent_mean *recent, struct row sample_mean)
{
    double signal = 0;
    for (size_t i = 0; i < sample_mean.width; i++)
        signal += (double)sample_mean.values[i] * (double)sample_mean.values[i];
    /*
     * The mean of n rows strays by 1/n of their squared length. Where a model's own mean is no
     * longer than that, its direction says nothing.
     */
    if (recent->rows < RECENT_ROWS || signal * RECENT_ROWS < recent->squared_length)
        return NAN;
    return cosine_between(recent->means, sample_mean);
}
