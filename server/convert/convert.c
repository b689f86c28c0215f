#include "server/convert/convert.h"

#include <stdio.h>
#include <stdlib.h>

#include "api/checkpoint/report.h"
#include "api/checkpoint/selection.h"
#include "server/convert/arguments.h"
#include "server/convert/documents.h"
#include "server/convert/transfer.h"

/* More would only wait for the disk, and each holds its own buffers. */
enum { MOST_THREADS = 16, WORST_SHOWN = 3 };

static void print_name(const struct model_tensor *tensor)
{
    char name[256];
    struct writer writer = WRITER_ON(name);
    write_json_string(&writer, bytes_of(tensor->entry.name)); /* which escapes control characters */
    printf("%.*s", (int)writer.size - 2, name + 1);
}

static void print_worst(const struct model *model)
{
    const struct model_tensor *worst[WORST_SHOWN + 1] = {0};
    for (struct model_tensor *const *t = model_tensors(model); *t; t++) {
        size_t place = WORST_SHOWN;
        for (; isfinite(sqnr_db((*t)->loss)) && place &&
               (!worst[place - 1] || sqnr_db((*t)->loss) < sqnr_db(worst[place - 1]->loss));
             place--)
            worst[place] = worst[place - 1];
        worst[place] = *t;
    }
    for (size_t i = 0; i < WORST_SHOWN && worst[i]; i++) {
        printf("%s %5.1f dB  ", i ? "      " : "Worst:", sqnr_db(worst[i]->loss));
        print_name(worst[i]);
        puts("");
    }
}

static void print_summary(const struct transfer *transfer)
{
    const struct model *model = transfer->model;
    struct totals totals = model_totals(model);
    printf("%s: %.1f MB to %.1f MB, with %zu tensors converted and %zu copied\n",
           model->scheme->name, (double)totals.bytes_in / 1e6, (double)totals.bytes_out / 1e6,
           totals.converted, totals.copied);
    if (isfinite(sqnr_db(totals.loss)))
        printf("SQNR:  %5.1f dB\n", sqnr_db(totals.loss));
    print_worst(model);
    if (transfer->source->skipped)
        printf("Files of other weights, not copied: %zu\n", transfer->source->skipped);
    if (transfer->target)
        printf("Each tensor's loss, or why it was copied, is in %s/" REPORT_FILE "\n",
               transfer->target->path.text);
    else
        puts("This was a dry run, so nothing was written.");
}

static bool prepare(struct model *model, struct source_folder *source)
{
    char unmatched[256];
    struct writer writer = WRITER_ON(unmatched);
    if (!source_survey(source) || !model_make_room(model, source->shard_count) ||
        !source_read_headers(source, model) || !model_plan(model, true, &writer) ||
        !source_check_index(source, model))
        return false;
    if (writer.size)
        fprintf(stderr, "quantd: warning: no module matches %s\n", unmatched);
    return true;
}

static bool convert(const struct transfer *transfer)
{
    struct target_folder *target = transfer->target;
    struct error *error = transfer->model->account->error;
    if (!transfer->target)
        return transfer_shards(transfer);
    bool ok = target_begin(target, error) && transfer_shards(transfer) &&
              transfer_other_files(transfer) &&
              write_documents(transfer->model, transfer->source, target);
    return target_end(target, ok && !transfer->watch->stop, error);
}

int convert_main(int argc, char **argv)
{
    struct budget budget;
    struct error error = {0};
    budget_init(&budget, SIZE_MAX / 4);
    struct account account = {.budget = &budget, .error = &error};
    struct params params = {&account, .accepted = CHECKPOINT_PARAMS};
    struct arguments arguments = arguments_read(argc, argv, &params);
    struct watch watch = {0};
    if (!watch_begin(&watch)) {
        perror("quantd");
        return EXIT_FAILURE;
    }
    struct engine engine = {arguments.options.isa->kernels,
                            pool_create(min_size(arguments.options.threads, MOST_THREADS)),
                            &watch.stop};
    struct model model = {&account, &params, &engine, .is_whole = true};
    struct source_folder source = {&account, .path = arguments.source};
    struct target_folder target = {.writing = PTHREAD_MUTEX_INITIALIZER};
    struct transfer transfer = {&model, &source, arguments.target ? &target : NULL, &watch};

    bool is_usage = !model_open(&model);
    bool ok = !is_usage && (!arguments.target || target_name(&target, arguments.target, &error)) &&
              prepare(&model, &source) && convert(&transfer);
    watch_end(&watch);
    if (ok)
        print_summary(&transfer);
    else if (watch.signal)
        fputs("quantd: interrupted, so nothing was written\n", stderr);
    else
        print_error(&error);
    pool_destroy(engine.pool);
    account_close(&account);
    budget_trim(&budget, INT64_MAX);
    if (!ok && watch.signal)
        watch_pass_on(&watch);
    return ok ? EXIT_SUCCESS : is_usage ? 2 : EXIT_FAILURE;
}
