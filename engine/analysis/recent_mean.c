#include "engine/analysis/recent_mean.h"

void recent_mean_add(struct recent_mean *recent, struct column_sums columns, double squares,
                     double scale)
{
    size_t rows = columns.count / columns.width;
    double kept = exp(-(double)rows / RECENT_ROWS), share = (1 - kept) / (double)rows;
    for (size_t i = 0; i < columns.width; i++)
        recent->means[i] = recent->means[i] * kept + columns.sums[i] * scale * share;
    recent->squared_length = recent->squared_length * kept + squares * scale * scale * share;
    recent->misfit_share *= kept;
    recent->rows += rows;
}

void recent_mean_add_misfits(struct recent_mean *recent, size_t rows)
{
    double kept = exp(-(double)rows / RECENT_ROWS);
    recent->misfit_share = recent->misfit_share * kept + (1 - kept);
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
    double cosine = cosine_between(recent->means, sample_mean);
    bool is_noise = isnan(cosine) || signal * RECENT_ROWS < recent->squared_length;
    if (recent->rows < RECENT_ROWS || (is_noise && recent->misfit_share <= 0.5))
        return NAN;
    return is_noise ? 0 : cosine * (1 - recent->misfit_share);
}
