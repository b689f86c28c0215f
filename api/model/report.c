#include "api/model/report.h"

#include "api/base/decimal.h"
#include "api/model/containers/compressed_tensors.h"
#include "api/model/containers/quantization_config.h"

struct totals plan_totals(const struct model_plan *plan)
{
    struct totals totals = {.bytes_in = plan->source->stored_bytes};
    for (const struct step *step = plan->steps.first; step < plan->steps.first + plan->steps.count;
         step++) {
        weight_loss_add(&totals.loss, step->loss);
        if (is_converted(step))
            totals.converted++;
        else if (step->tensor->is_widened)
            totals.widened++;
        else
            totals.copied++;
        totals.bytes_out += step_bytes_out(step);
    }
    return totals;
}

double sqnr_db(struct weight_loss loss)
{
    return round(10000 * log10(loss.squared_signal / loss.squared_error)) / 1000;
}

/* As JSON, which has null for what is not finite. */
static struct quotation figure(double value)
{
    struct quotation text = {"null"};
    if (isfinite(value))
        *print_double(text.text, value) = '\0';
    return text;
}

static void write_tensor(const struct model_plan *plan, const struct step *step,
                         struct document *out)
{
    const struct entry *entry = &step->tensor->entry;
    struct shape shape = shape_of(entry->dims, entry->rank);
    document_printf(out, "\n{\"name\":");
    document_add_string(out, bytes_of(entry->name));
    document_printf(out, ",\"shape\":%s,", shape_text(&shape).text);
    if (step->tensor->is_widened)
        document_printf(out, "\"widened\":true,");
    if (is_converted(step) && step->scheme != plan->scheme)
        document_printf(out, "\"scheme\":\"%s\",", step->scheme->name);
    if (is_converted(step))
        document_printf(out, "\"converted\":true,\"sqnr_db\":%s}",
                        figure(sqnr_db(step->loss)).text);
    else
        document_printf(out, "\"converted\":false,\"reason\":\"%s\"}", step->reason);
}

void write_report(const struct model_plan *plan, struct document *out)
{
    struct totals totals = plan_totals(plan);
    document_printf(out, "{\"scheme\":\"%s\",\"bytes_in\":%zu,\"bytes_out\":%zu,\"sqnr_db\":%s,",
                    plan->scheme->name, totals.bytes_in, totals.bytes_out,
                    figure(sqnr_db(totals.loss)).text);
    document_printf(out, "\"squared_signal\":%s,\"squared_error\":%s,\n\"quantization_config\":",
                    figure(totals.loss.squared_signal).text,
                    figure(totals.loss.squared_error).text);
    if (only_widens(plan->scheme))
        document_printf(out, "null");
    else
        write_quantization_config(plan, plan->steps, out);
    document_printf(out, ",\n\"tensors\":[");
    for (size_t i = 0; i < plan->source->tensor_count; i++) {
        document_printf(out, "%s", i ? "," : "");
        write_tensor(plan, step_by_name(plan, i), out);
        document_pause(out);
    }
    document_printf(out, "]}\n");
}
