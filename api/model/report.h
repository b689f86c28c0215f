/* What a conversion cost, tensor by tensor. These are for a plan that was run and measured. */
#pragma once

#include "api/base/document.h"
#include "api/model/plan.h"

struct totals {
    size_t bytes_in, bytes_out;
    size_t converted, widened, copied; /* tensors; `widened` counts those left as bfloat16 */
    struct weight_loss loss;
};

/* Without importance, all columns count alike. */
static inline struct squares weighted_loss(const struct step *step)
{
    return step->has_importance ? step->loss.weighted : step->loss.plain;
}

struct totals plan_totals(const struct model_plan *);
/* Appends the report as JSON, with a line for each tensor. */
void write_report(const struct model_plan *, struct document *);

/* To a thousandth of a decibel. It is not finite where there is no error, or no signal. */
double sqnr_db(struct squares);
