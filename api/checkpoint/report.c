#include "api/checkpoint/report.h"

#include "api/base/decimal.h"
#include "api/checkpoint/layout.h"
#include "api/checkpoint/quantization_config.h"

/* Shard by shard, so that reports of single shards add up to the very same figures. */
struct totals model_totals(const struct model *model)
{
    struct totals totals = {0};
    for (const struct shard *shard = model->shards; shard < model->shards + model->shard_count;
         shard++) {
        struct weight_loss loss = {0};
        for (const struct model_tensor *t = shard->tensors; t < shard->tensors + shard->count;
             t++) {
            weight_loss_add(&loss, t->loss);
            ++*(t->reason ? &totals.copied : &totals.converted);
        }
        weight_loss_add(&totals.loss, loss);
        totals.bytes_in += shard_bytes_in(shard);
        totals.bytes_out += shard_bytes_out(shard);
    }
    return totals;
}

double sqnr_db(struct weight_loss loss)
{
    return round(10000 * log10(loss.squared_signal / loss.squared_error)) / 1000;
}

static struct quotation figure(double value)
{
    struct quotation text = {"null"};
    if (isfinite(value))
        *print_double(text.text, value) = '\0';
    return text;
}

static void write_tensor(struct account *account, const struct model_tensor *tensor,
                         struct buffer *out)
{
    struct shape shape = shape_of(tensor->entry.dims, tensor->entry.rank);
    buffer_printf(account, out, "\n{\"name\":");
    buffer_append_json(account, out, bytes_of(tensor->entry.name));
    buffer_printf(account, out, ",\"shape\":%s,", shape_text(&shape).text);
    if (tensor->reason)
        buffer_printf(account, out, "\"converted\":false,\"reason\":\"%s\"}", tensor->reason);
    else
        buffer_printf(account, out, "\"converted\":true,\"sqnr_db\":%s}",
                      figure(sqnr_db(tensor->loss)).text);
}

bool write_report(const struct model *model, struct buffer *out)
{
    struct account *account = model->account;
    struct totals totals = model_totals(model);
    buffer_printf(account, out,
                  "{\"scheme\":\"%s\",\"bytes_in\":%zu,\"bytes_out\":%zu,\"sqnr_db\":%s,\"squared_"
                  "signal\":%s,\"squared_error\":%s,\n\"quantization_config\":",
                  model->scheme->name, totals.bytes_in, totals.bytes_out,
                  figure(sqnr_db(totals.loss)).text, figure(totals.loss.squared_signal).text,
                  figure(totals.loss.squared_error).text);
    write_quantization_config(model, model->shards, model->shard_count, out);
    buffer_printf(account, out, ",\n\"tensors\":[");
    for (struct model_tensor *const *t = model_tensors(model); *t; t++) {
        write_tensor(account, *t, out);
        buffer_printf(account, out, "%s", t[1] ? "," : "");
    }
    buffer_printf(account, out, "]}\n");
    return !account->error->code;
}
