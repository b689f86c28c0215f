#include "api/tensor/input_summary.h"

#include "engine/analysis/loss.h"

bool summary_sum_columns(struct input_summary *summary, struct account *account, size_t width)
{
    double *sums = buffer_extend_zeroed(account, &summary->sum_storage, width * sizeof(double));
    summary->columns = (struct column_sums){sums, width, 0};
    return sums;
}

void summary_add(struct input_summary *summary, const struct engine *engine, struct span span)
{
    if (summary->sums_squares)
        add_span_squares(&summary->squares, engine, span);
    if (summary->columns.width)
        add_to_columns(&summary->columns, engine, span);
}

const struct buffer *summary_mean(struct input_summary *summary, struct account *account)
{
    struct column_sums columns = summary->columns;
    float *mean = buffer_extend(account, &summary->mean_storage, columns.width * sizeof(float));
    if (!mean)
        return NULL;
    size_t rows = columns.count / columns.width;
    for (size_t i = 0; i < columns.width; i++)
        mean[i] = (float)(columns.sums[i] / (double)rows);
    return &summary->mean_storage;
}
