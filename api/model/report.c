#include "api/model/report.h"

#include "api/base/decimal.h"
#include "api/model/containers/compressed_tensors.h"
#include "api/model/containers/quantization_config.h"

struct totals steps_totals(struct steps steps)
{
    struct totals totals = {0};
    for (const struct step *step = steps.first; step < steps.first + steps.count; step++) {
        weight_loss_add(&totals.loss, step->loss);
        totals.converted += is_converted(step);
        totals.copied += !is_converted(step);
        totals.bytes_in += tensor_bytes(step->tensor);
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

static void write_tensor(const struct step *step, struct document *out)
{
    const struct entry *entry = &step->tensor->entry;
    struct shape shape = shape_of(entry->dims, entry->rank);
    document_printf(out, "\n{\"name\":");
    document_add_string(out, bytes_of(entry->name));
    document_printf(out, ",\"shape\":%s,", shape_text(&shape).text);
    if (is_converted(step))
        document_printf(out, "\"converted\":true,\"sqnr_db\":%s}",
                        figure(sqnr_db(step->loss)).text);
    else
        document_printf(out, "\"converted\":false,\"reason\":\"%s\"}", step->reason);
}

void write_report(const struct model_plan *plan, struct document *out)
{
    struct totals totals = steps_totals(plan->steps);
    document_printf(out, "{\"scheme\":\"%s\",\"bytes_in\":%zu,\"bytes_out\":%zu,\"sqnr_db\":%s,",
                    plan->scheme->name, totals.bytes_in, totals.bytes_out,
                    figure(sqnr_db(totals.loss)).text);
    document_printf(out, "\"squared_signal\":%s,\"squared_error\":%s,\n\"quantization_config\":",
                    figure(totals.loss.squared_signal).text,
                    figure(totals.loss.squared_error).text);
    write_quantization_config(plan, plan->steps, out);
    document_printf(out, ",\n\"tensors\":[");
    for (size_t i = 0; i < plan->source->tensor_count; i++) {
        document_printf(out, "%s", i ? "," : "");
        write_tensor(step_of(plan, source_tensors(plan->source)[i]), out);
        document_pause(out);
    }
    document_printf(out, "]}\n");
}
