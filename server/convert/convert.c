#include "server/convert/convert.h"

#include <stdio.h>
#include <stdlib.h>

#include "api/base/stop.h"
#include "api/model/planner.h"
#include "server/convert/arguments.h"
#include "server/convert/model_writer.h"
#include "server/convert/summary.h"

enum { MOST_THREADS = 16 }; /* more would only wait for the disk, and each holds its own buffers */
enum { EXIT_USAGE = 2 };

struct command {
    struct arguments arguments;
    struct watch watch;
    struct folder folder;
    struct other_files other_files;
    struct model_plan plan;
    struct target_folder target;
};

/* Refuses all that can be refused without reading a weight. */
static bool prepare(struct command *command)
{
    struct account *account = command->plan.account;
    const char *target = command->arguments.target;
    if (target && !target_name(&command->target, target, account->error))
        return false;
    char unmatched[256];
    struct writer writer = WRITER_ON(unmatched);
    if (!folder_open(&command->folder, account, command->arguments.source) ||
        !other_files_list(&command->other_files, &command->folder) ||
        !make_plan(&command->plan, &command->folder.source, &writer))
        return false;
    if (writer.size)
        fprintf(stderr, "quantd: warning: no module matches %s\n", unmatched);
    return true;
}

static bool convert(struct command *command)
{
    struct model_plan *plan = &command->plan;
    const struct folder *folder = &command->folder;
    if (!command->arguments.target)
        return write_model(plan, folder, NULL, &command->watch);
    struct target_folder *target = &command->target;
    struct error *error = plan->account->error;
    bool ok = target_begin(target, error) && write_model(plan, folder, target, &command->watch) &&
              other_files_copy(&command->other_files, folder, target, plan->engine) &&
              folder_check_unchanged(folder) && check_not_stopped(plan->engine, error);
    return target_end(target, ok, error);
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
    struct command command = {.arguments = arguments_read(argc, argv, &params)};
    if (!watch_begin(&command.watch)) {
        perror("quantd");
        return EXIT_FAILURE;
    }
    const struct options *options = &command.arguments.options;
    struct engine engine = {options->isa->kernels,
                            pool_create(min_size(options->threads, MOST_THREADS)),
                            &command.watch.stop};
    command.plan = (struct model_plan){&account, &params, .engine = &engine};

    int status = run(&command);
    watch_end(&command.watch);
    bool was_interrupted = status != EXIT_SUCCESS && command.watch.signal;
    if (status == EXIT_SUCCESS)
        print_summary(&command.plan, &command.other_files,
                      command.arguments.target ? &command.target : NULL);
    else if (was_interrupted)
        fputs("quantd: interrupted, so nothing was written\n", stderr);
    else
        print_error(&error);
    pool_destroy(engine.pool);
    account_close(&account);
    budget_trim(&budget, INT64_MAX);
    if (was_interrupted)
        watch_pass_on(&command.watch);
    return status;
}
