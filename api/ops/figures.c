#include "api/ops/figures.h"

#include <math.h>

void figures_add(struct figures *total, const struct figures *part)
{
    total->count += part->count;
    total->stored_bytes += part->stored_bytes;
    total->non_finite += part->non_finite;
    loss_add(&total->loss, part->loss);
    total->has_loss |= part->has_loss;
    total->counts_non_finite |= part->counts_non_finite;
}

static void add_number(struct result *result, const char *name, double number)
{
    result_add(result, (struct member){name, MEMBER_NUMBER, .number = number});
}

void report_figures(struct result *result, const struct figures *figures)
{
    const struct loss *loss = &figures->loss;
    result_add_integer(result, "count", (int64_t)figures->count);
    result_add(result, (struct member){"clipped", figures->has_loss ? MEMBER_INTEGER : MEMBER_NULL,
                                       .integer = (int64_t)loss->clipped});
    if (figures->counts_non_finite)
        result_add_integer(result, "non_finite_count", (int64_t)figures->non_finite);
    add_number(result, "max_abs_error", loss->finite ? loss->max_error : (double)NAN);
    add_number(result, "rmse", sqrt(loss->squared_error / (double)loss->finite));
    add_number(result, "sqnr_db", 10 * log10(loss->squared_signal / loss->squared_error));
    add_number(result, "bits_per_value",
               8 * (double)figures->stored_bytes / (double)figures->count);
}
