/* quantd-measure, which `quantd measure` and `quantd compare` start with their own arguments. */
#include <getopt.h>
#include <stdlib.h>

#include "api/model/module_names.h"
#include "server/convert/arguments.h"
#include "server/help.h"
#include "server/measure/compare.h"
#include "server/measure/measure.h"

/* Exits after --help, and with a message and status 2 on a mistake. */
static struct options read_arguments(int argc, char **argv, bool measures, struct session *session)
{
    static const struct option table[] = {{"text", required_argument, NULL, 'x'},
                                          {"threads", required_argument, NULL, 't'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    const char *threads = NULL;
    optind = 2; /* after the command's word */
    for (int found; (found = getopt_long(argc, argv, "", table, NULL)) != -1;) {
        if (found == '?')
            options_refuse(argv[1], "", ""); /* getopt has said why */
        if (found == 'h') {
            print_command_help(argv[1]);
            exit(EXIT_SUCCESS);
        }
        if (found == 'x')
            buffer_printf(session->account, &session->text_paths, "%s%c", optarg, '\0');
        threads = found == 't' ? optarg : threads;
        session->prints_json |= found == 'j';
    }
    if (measures && (argc - optind != 2 || !session->text_paths.size || session->prints_json))
        options_refuse(argv[1], "measure takes a model, a new file, and --text FILE", "");
    if (argc - optind < 2 || !session->text_paths.size)
        options_refuse(
            argv[1],
            "compare takes a model, the GGUF files that were made from it, and --text FILE", "");
    session->model = argv[optind];
    session->files = argv + optind + 1;
    session->file_count = (size_t)(argc - optind - 1);
    return options_for_engine(threads, NULL);
}

int main(int argc, char **argv)
{
    if (argc < 2 || !is_one_of_words(bytes_of(argv[1]), "measure compare"))
        options_refuse("", "run quantd-measure as quantd measure, or as quantd compare", "");
    bool measures = !strcmp(argv[1], "measure");
    struct budget budget;
    struct error error = {0};
    budget_init(&budget, SIZE_MAX / 4);
    struct account account = {.budget = &budget, .error = &error};
    struct watch watch = {.logs_progress = true};
    struct session session = {&account, .watch = &watch};
    struct options options = read_arguments(argc, argv, measures, &session);
    if (!watch_begin(&watch)) {
        perror("quantd");
        return EXIT_FAILURE;
    }
    struct engine engine = {options.isa->kernels, pool_create(options.threads), &watch.stop};
    session.engine = &engine;

    bool ok = measures ? measure(&session) : compare(&session);
    watch_end(&watch);
    if (ok && (fwrite(session.output.data, 1, session.output.size, stdout) < session.output.size ||
               fflush(stdout))) {
        fail_by_errno(&error);
        ok = error_prefix(&error, "cannot print the result");
    }
    pool_destroy(engine.pool);
    account_close(&account);
    budget_trim(&budget, INT64_MAX);
    return ok ? EXIT_SUCCESS : report_failure(&watch, &error, EXIT_FAILURE);
}
