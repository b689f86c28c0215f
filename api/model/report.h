/* What a conversion cost, tensor by tensor. These are for a driver that has run and measured. */
#pragma once

#include "api/base/document.h"
#include "api/model/driver.h"

struct totals {
    size_t bytes_in, bytes_out;
    size_t converted, widened, copied; /* tensors; `widened` counts those left as bfloat16 */
    struct weight_loss loss;
};

/* Without importance, all columns count alike. */
static inline struct squares weighted_loss(const struct driver *driver, const struct step *step)
{
    struct weight_loss loss = state_of(driver, step)->loss;
    return uses_importance(step) ? loss.weighted : loss.plain;
}

struct totals totals_of(const struct driver *);
/* Appends the report as JSON, with a line for each tensor. */
void write_report(const struct driver *, struct document *);

/* To a thousandth of a decibel. It is not finite where there is no error, or no signal. */
double sqnr_db(struct squares);
