#include "engine/plan.h"

static struct plan with_table(struct plan plan, const float *table, size_t columns)
{
    if (!table)
        return plan;
    for (size_t k = 0; k < COEFFICIENTS; k++)
        plan.rows[k] = table + k * columns;
    return plan;
}

struct plan plan_for_quantize(const struct quantizer *quantizer, struct layout layout,
                              const float *table, size_t columns)
{
    struct plan plan = {quantizer->mode->form(quantizer),
                        quantizer->type,
                        layout,
                        quantizer->block_size,
                        .packs = is_packed(quantizer->type),
                        .skips_int32_min = quantizer->mode->has_scale &&
                                           quantizer->type == DTYPE_INT32 &&
                                           quantizer->narrow_range};
    return with_table(plan, table, columns);
}

struct plan plan_for_floats(enum form form, const struct quantizer *quantizer, struct layout layout,
                            const float *table, size_t columns)
{
    enum dtype type = form == FORM_LINEAR ? quantizer->type : DTYPE_FLOAT32;
    return with_table((struct plan){form, type, layout, .block_size = quantizer->block_size}, table,
                      columns);
}

struct plan plan_for_counting(const struct quantizer *quantizer, struct layout layout,
                              struct ranges ranges)
{
    struct plan plan = {FORM_OUTSIDE, DTYPE_FLOAT32, layout, .block_size = quantizer->block_size};
    for (enum coefficient k = 0; k < COEFFICIENTS; k++) /* the walk wants every row to exist */
        plan.rows[k] = k == HIGH ? ranges.maxes : ranges.mins;
    return plan;
}

size_t plan_output_bytes(const struct plan *plan, size_t count)
{
    if (plan->form != FORM_SIGNS)
        return plan->packs ? divide_up(count, 2)
                           : count * width_of(map_output(plan->form, plan->type));
    size_t row = plan->layout.slices;
    return count ? count / row * divide_up(row, 8) + divide_up(count % row, 8) : 0;
}

size_t plan_cut(const struct plan *plan, struct span span, size_t at)
{
    if (!at || at >= span.count)
        return min_size(at, span.count);
    size_t index = span.first + at;
    return at - (plan->form == FORM_SIGNS ? index % plan->layout.slices % 8 : index % 2);
}
