/* What a conversion cost, tensor by tensor. */
#pragma once

#include "api/checkpoint/model.h"

struct totals {
    size_t bytes_in, bytes_out, converted, copied;
    struct weight_loss loss;
};

/* These are for a model whose tensors have all been converted and measured. */
struct totals model_totals(const struct model *);
/* Appends the report as JSON, with a line for each tensor. */
bool write_report(const struct model *, struct buffer *);

/* To a thousandth of a decibel. It is not finite where there is no error, or no signal. */
double sqnr_db(struct weight_loss);
