#include "server/convert/convert.h"

#include <stdio.h>
#include <stdlib.h>

#include "api/base/stop.h"
#include "api/model/planner.h"
#include "api/model/sources/model_file.h"
#include "server/convert/arguments.h"
#include "server/convert/model_writer.h"
#include "server/convert/summary.h"

enum { MOST_THREADS = 16 }; /* more would only wait for the disk, and each holds its own buffers */
enum { EXIT_USAGE = 2 };

struct command {
    struct arguments arguments;
    struct watch watch;
    struct folder folder;
    struct model_file gguf, importance;
    struct adapter_folder adapter;
    const struct shard_files *source; /* the folder's, or the GGUF file's */
    struct other_files other_files;
    struct model_plan plan;
    struct model_writer writer;
    struct target_folder target;
};

static bool is_named_gguf(const char *path)
{
    size_t length = path ? strlen(path) : 0;
    return length >= strlen(".gguf") && !strcasecmp(path + length - strlen(".gguf"), ".gguf");
}

static bool open_source(struct command *command)
{
    struct account *account = command->plan.account;
    const char *path = command->arguments.source;
    bool is_folder = file_exists(path, ".");
    if (!is_folder && (is_named_gguf(path) || kind_of_model_file(path) == GGUF_SHARD)) {
        command->source = &command->gguf.files;
        return model_file_open(&command->gguf, account, path, GGUF_SHARD);
    }
    command->source = &command->folder.files;
    return folder_open(&command->folder, account, path);
}

static bool open_importance(struct command *command)
{
    struct model_plan *plan = &command->plan;
    const char *path = command->arguments.importance, *slash = strrchr(path, '/');
    enum shard_kind kind = kind_of_model_file(path);
    if (kind == OTHER_FILE)
        return fail(
            plan->account->error, UNSUPPORTED_MEDIA_TYPE,
            "%s is no importance matrix: it is not GGUF, safetensors or llama.cpp's .dat. To make "
            "one from a text, run `quantd measure MODEL stats.gguf --text FILE`, or llama-imatrix",
            path);
    if (param_get(plan->params, P_WEIGHT_METHOD) &&
        param_choice(plan->params, P_WEIGHT_METHOD) != METHOD_MSE)
        return fail(
            plan->account->error, INVALID_PARAMETER,
            "--importance guides a search, and --method minmax has none; leave out one of them");
    plan->importance = &command->importance.files.source;
    plan->importance_name = slash ? slash + 1 : path;
    return model_file_open(&command->importance, plan->account, path, kind);
}

/* Refuses all that can be refused before the conversion starts. */
static bool prepare(struct command *command)
{
    struct model_plan *plan = &command->plan;
    const struct arguments *arguments = &command->arguments;
    if (!arguments->is_dry)
        target_name(&command->target, arguments->target);
    if (!arguments->is_dry && !arguments->part_bytes &&
        !target_check_is_new(&command->target, plan->account->error))
        return false;
    if (!open_source(command) || (arguments->importance && !open_importance(command)))
        return false;
    if (arguments->adapter &&
        !adapter_folder_open(&command->adapter, plan->account, arguments->adapter))
        return false;
    plan->adapter = command->other_files.adapter = arguments->adapter ? &command->adapter : NULL;
    plan->part_bytes = arguments->part_bytes;
    plan->metadata = buffer_bytes(&arguments->metadata);
    char unmatched[256];
    struct writer writer = WRITER_ON(unmatched);
    plan->target = arguments->target;
    plan->unmatched = &writer;
    bool is_planned = make_plan(plan, &command->source->source);
    plan->unmatched = NULL;
    if (!is_planned)
        return false;
    command->target.is_one_file = !plan->container->is_folder;
    command->target.parts = BUFFER_COUNT(&plan->part_ends, size_t);
    if (!arguments->is_dry && !target_check_is_new(&command->target, plan->account->error))
        return false;
    if (!command->target.is_one_file && !other_files_list(&command->other_files, &command->folder))
        return false;
    if (writer.size) {
        fputs("quantd: warning: no module matches ", stderr);
        print_safely(bytes_of(unmatched), stderr);
        fputc('\n', stderr);
    }
    return true;
}

/* Writes all that the hidden folder is to hold. */
static bool fill_target(struct command *command)
{
    struct model_plan *plan = &command->plan;
    const struct target_folder *target = &command->target;
    if (!write_model(&command->writer, plan, target, &command->watch))
        return false;
    if (!target->is_one_file &&
        !other_files_copy(&command->other_files, &command->folder, target, plan->engine))
        return false;
    if (!shard_files_check_unchanged(command->source) ||
        !shard_files_check_unchanged(&command->importance.files) ||
        !shard_files_check_unchanged(&command->adapter.tensors.files))
        return false;
    return check_not_stopped(plan->engine, plan->account->error);
}

static bool convert(struct command *command)
{
    if (command->arguments.is_dry)
        return write_model(&command->writer, &command->plan, NULL, &command->watch);
    struct error *error = command->plan.account->error;
    bool ok = target_begin(&command->target, error) && fill_target(command);
    return target_end(&command->target, ok, error);
}

static int run(struct command *command)
{
    if (!read_model_options(&command->plan))
        return EXIT_USAGE;
    return prepare(command) && convert(command) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int convert_main(int argc, char **argv)
{
    struct budget budget;
    struct error error = {0};
    budget_init(&budget, SIZE_MAX / 4);
    struct account account = {.budget = &budget, .error = &error};
    struct params params = {&account, .accepted = CHECKPOINT_PARAMS};
    struct command command = {0};
    arguments_read(&command.arguments, argc, argv, &params);
    if (!watch_begin(&command.watch)) {
        perror("quantd");
        return EXIT_FAILURE;
    }
    const struct options *options = &command.arguments.options;
    struct engine engine = {options->isa->kernels,
                            pool_create(min_size(options->threads, MOST_THREADS)),
                            &command.watch.stop};
    command.plan = (struct model_plan){&account, &params, &engine, .size = command.arguments.size};

    int status = run(&command);
    watch_end(&command.watch);
    if (status == EXIT_SUCCESS)
        print_summary(&command.writer, &command.other_files);
    pool_destroy(engine.pool);
    account_close(&account);
    budget_trim(&budget, INT64_MAX);
    return status == EXIT_SUCCESS ? status : report_failure(&command.watch, &error, status);
}
