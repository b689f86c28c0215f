#include "api/model/report.h"

#include "api/base/decimal.h"
#include "api/model/container.h"

struct totals totals_of(const struct driver *driver)
{
    const struct model_plan *plan = driver->plan;
    struct totals totals = {.bytes_in = plan->source->stored_bytes};
    FOR_EACH_STEP (step, plan->steps) {
        weight_loss_add(&totals.loss, (struct weight_loss){state_of(driver, step)->loss.plain,
                                                           weighted_loss(driver, step)});
        if (is_converted(step))
            totals.converted++;
        else if (step->tensor->is_widened)
            totals.widened++;
        else
            totals.copied++;
        totals.bytes_out += step_bytes_out(plan, step);
    }
    return totals;
}

double sqnr_db(struct squares squares)
{
    return round(10000 * log10(squares.signal / squares.error)) / 1000;
}

/* As JSON, which has null for what is not finite. */
static struct quotation figure(double value)
{
    struct quotation text = {"null"};
    if (isfinite(value))
        *print_double(text.text, value) = '\0';
    return text;
}

static void write_importance(const struct driver *driver, const struct step *step,
                             struct document *out)
{
    const char *use = step->lacks_some_importance ? "partial" : "used";
    document_printf(out, "\"importance\":\"%s\",", uses_importance(step) ? use : "none");
    if (step->format.feeds_back)
        document_printf(out, "\"error_feedback\":true,");
    if (uses_importance(step))
        document_printf(out, "\"weighted_sqnr_db\":%s,",
                        figure(sqnr_db(state_of(driver, step)->loss.weighted)).text);
}

static void write_tensor(const struct driver *driver, const struct step *step, struct document *out)
{
    const struct model_plan *plan = driver->plan;
    const struct entry *entry = &step->tensor->entry;
    struct shape shape = shape_of(entry->dims, entry->rank);
    document_printf(out, "\n{\"name\":");
    document_add_string(out, bytes_of(entry->name));
    document_printf(out, ",\"shape\":%s,", shape_text(&shape).text);
    if (step->tensor->is_widened)
        document_printf(out, "\"widened\":true,");
    if (!is_converted(step)) {
        document_printf(out, "\"converted\":false,\"reason\":\"%s\"}", step->reason);
        return;
    }
    plan->container->report_step(plan, step, out);
    if (plan->importance)
        write_importance(driver, step, out);
    document_printf(out, "\"converted\":true,\"sqnr_db\":%s}",
                    figure(sqnr_db(state_of(driver, step)->loss.plain)).text);
}

void write_report(const struct driver *driver, struct document *out)
{
    const struct model_plan *plan = driver->plan;
    struct totals totals = totals_of(driver);
    document_printf(out, "{\"scheme\":\"%s\",\"bytes_in\":%zu,\"bytes_out\":%zu,\"sqnr_db\":%s,",
                    plan->scheme->name, totals.bytes_in, totals.bytes_out,
                    figure(sqnr_db(totals.loss.plain)).text);
    if (plan->importance)
        document_printf(out, "\"weighted_sqnr_db\":%s,",
                        figure(sqnr_db(totals.loss.weighted)).text);
    document_printf(out, "\"squared_signal\":%s,\"squared_error\":%s,\n",
                    figure(totals.loss.plain.signal).text, figure(totals.loss.plain.error).text);
    document_printf(out, "\"quantization_config\":");
    if (!plan->container->report_config || !plan->container->report_config(plan, out))
        document_printf(out, "null");
    document_printf(out, ",\n\"tensors\":[");
    for (size_t i = 0; i < plan->source->tensor_count; i++) {
        document_printf(out, "%s", i ? "," : "");
        write_tensor(driver, step_by_name(plan, i), out);
        document_pause(out);
    }
    document_printf(out, "]}\n");
}
