#include "api/checkpoint/rows.h"

#include "api/tensor/conversion.h"
#include "engine/range.h"
#include "engine/values.h"

static struct span span_of(const struct model_tensor *tensor, size_t first_row, struct rows rows)
{
    return (struct span){tensor->plan.precision, rows.in, first_row * tensor->plan.columns,
                         rows.count * tensor->plan.columns};
}

static bool refuse_values(const struct model_tensor *tensor, const struct engine *engine,
                          struct span span, struct error *error)
{
    struct quotation name = quoted(bytes_of(tensor->entry.name));
    size_t index = first_non_finite(engine, span, true), columns = tensor->plan.columns;
    if (!check_not_stopped(engine, error))
        return false;
    if (index == NO_INDEX)
        return fail(error, NON_FINITE_INPUT,
                    "tensor %s has weights so large that a scale would be infinite; ignore it, or "
                    "use another scheme",
                    name.text);
    return fail(error, NON_FINITE_INPUT,
                "tensor %s is NaN or infinite at row %zu, column %zu; the checkpoint is damaged, "
                "or its training diverged",
                name.text, index / columns, index % columns);
}

bool tensor_find_peak(struct model_tensor *tensor, const struct engine *engine, size_t first_row,
                      struct rows rows, struct error *error)
{
    float min = 0, max = tensor->peak;
    struct span span = span_of(tensor, first_row, rows);
    if (ranges_add((struct grids){1, {&min}, {&max}}, engine, WHOLE_TENSOR, span))
        return refuse_values(tensor, engine, span, error);
    tensor->peak = greater(-min, max);
    return check_not_stopped(engine, error);
}

bool tensor_convert(struct model_tensor *tensor, const struct engine *engine, size_t first_row,
                    struct rows rows, struct error *error)
{
    assert(!tensor->reason && first_row % matrix_band_rows(&tensor->plan) == 0);
    if (!first_row && needs_peak(tensor)) {
        float peak = tensor->peak;
        for (const struct model_tensor *other = tensor->next_fused; other != tensor;
             other = other->next_fused)
            peak = greater(peak, other->peak);
        tensor->plan.global_scale = nvfp4_global_scale(peak, tensor->plan.precision);
    }
    return convert_rows(&tensor->plan, engine, rows, &tensor->loss)
               ? check_not_stopped(engine, error)
               : refuse_values(tensor, engine, span_of(tensor, first_row, rows), error);
}
