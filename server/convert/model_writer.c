#include "server/convert/model_writer.h"

#include "api/model/report.h"

static bool write_output(struct output_sink *sink, const struct step *step, enum output output,
                         size_t offset, struct bytes bytes, struct error *error)
{
    struct model_writer *writer =
        (struct model_writer *)((char *)sink - offsetof(struct model_writer, sink));
    size_t start = *output_offset(writer->layout, step, output), header_bytes = writer->file.size;
    if (start == NO_INDEX)
        return true;
    /* The kernel lets one thread write to a file at a time too, but has the others spin. */
    pthread_mutex_lock(&writer->writing);
    bool ok = target_file_write(&writer->file, header_bytes + start + offset, bytes, error);
    pthread_mutex_unlock(&writer->writing);
    return ok;
}

static bool fill_file(struct model_writer *writer, struct file_layout *layout)
{
    struct account *account = writer->driver.plan->account;
    struct target_file *file = writer->target ? &writer->file : NULL;
    writer->layout = layout;
    bool ok = lay_out_file(writer->driver.plan, layout) &&
              (!file || target_file_append(file, buffer_bytes(&layout->header), account->error));
    size_t bytes = layout->header.size + layout->data_bytes;
    writer->weight_bytes += bytes;
    buffer_free(account, &layout->header);
    /* The buffers that come next have other sizes, so none is kept for reuse. */
    budget_trim(account->budget, INT64_MAX);
    ok = ok && driver_convert(&writer->driver, layout->steps) &&
         (!file || target_file_set_size(file, bytes, account->error));
    file_layout_free(account, layout);
    return ok;
}

static bool add_weights(struct model_files *files, const char *name, struct file_layout *layout)
{
    struct model_writer *writer = (struct model_writer *)files;
    struct error *error = writer->driver.plan->account->error;
    if (!writer->target)
        return fill_file(writer, layout);
    return target_file_create(&writer->file, writer->target, name, layout->part, error) &&
           target_file_close(&writer->file, fill_file(writer, layout), error);
}

static bool append_text(void *context, struct bytes text)
{
    struct model_writer *writer = context;
    return target_file_append(&writer->file, text, writer->driver.plan->account->error);
}

/* Without a printer, the document is the report. */
static bool add_document(struct model_files *files, const char *name, document_printer *print)
{
    struct model_writer *writer = (struct model_writer *)files;
    struct account *account = writer->driver.plan->account;
    if (!writer->target)
        return true;
    if (!target_file_create(&writer->file, writer->target, name, 0, account->error))
        return false;
    struct document document = {account, append_text, .context = writer};
    if (print)
        print(writer->driver.plan, &document);
    else
        write_report(&writer->driver, &document);
    bool ok = document_flush(&document);
    buffer_free(account, &document.text);
    return target_file_close(&writer->file, ok, account->error);
}

bool write_model(struct model_writer *writer, const struct model_plan *plan,
                 const struct target_folder *target, struct watch *watch)
{
    *writer =
        (struct model_writer){{add_weights, add_document},
                              {write_output},
                              {plan, target ? &writer->sink : NULL, true, .progress = &watch->done},
                              target,
                              .writing = PTHREAD_MUTEX_INITIALIZER};
    watch->in_all = driver_total_bytes(&writer->driver);
    return driver_open(&writer->driver) && driver_find_peaks(&writer->driver) &&
           plan->container->list_files(plan, &writer->files) &&
           add_document(&writer->files, REPORT_FILE, NULL);
}
