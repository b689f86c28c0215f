#include "server/convert/arguments.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* getopt's value for an option is a parameter or a name here, and must not be getopt's '?'. */
enum { THREADS = UINT8_MAX, ISA, IMPORTANCE, DRY_RUN, HELP };
_Static_assert(P_MODEL_TYPE < '?', "no parameter of this command is taken for a mistake");

static const struct option table[] = {
    {"scheme", required_argument, NULL, P_SCHEME},
    {"group-size", required_argument, NULL, P_GROUP_SIZE},
    {"group_size", required_argument, NULL, P_GROUP_SIZE},
    {"ignore", required_argument, NULL, P_IGNORE},
    {"targets", required_argument, NULL, P_TARGETS},
    {"override", required_argument, NULL, P_OVERRIDE},
    {"method", required_argument, NULL, P_WEIGHT_METHOD},
    {"runtime", required_argument, NULL, P_RUNTIME},
    {"model-type", required_argument, NULL, P_MODEL_TYPE},
    {"model_type", required_argument, NULL, P_MODEL_TYPE},
    {"importance", required_argument, NULL, IMPORTANCE},
    {"imatrix", required_argument, NULL, IMPORTANCE},
    {"threads", required_argument, NULL, THREADS},
    {"isa", required_argument, NULL, ISA},
    {"dry-run", no_argument, NULL, DRY_RUN},
    {"help", no_argument, NULL, HELP},
    {0},
};

void print_safely(struct bytes text, FILE *out)
{
    char masked[PATH_MAX];
    struct writer writer = WRITER_ON(masked);
    write_masked(&writer, text);
    fputs(masked, out);
}

void print_error(const struct error *error)
{
    fputs("quantd: ", stderr);
    /* That code's own message is for the clients of a server. */
    print_safely(bytes_of(error->code == OVERLOADED
                              ? "there is not enough memory; try fewer --threads"
                              : error->message),
                 stderr);
    const struct option *option = table;
    while (option->val < PARAMS && strcmp(param_specs[option->val].name, error->parameter) != 0)
        option++;
    if (option->val < PARAMS && !strstr(error->message, " --"))
        fprintf(stderr, " (the option is --%s)", option->name);
    fputc('\n', stderr);
}

struct arguments arguments_read(int argc, char **argv, struct params *params)
{
    const char *threads = NULL, *isa = NULL, *importance = NULL;
    bool is_dry = false;
    optind = 2; /* after the command's word */
    for (int found; (found = getopt_long(argc, argv, "", table, NULL)) != -1;) {
        if (found == '?')
            options_refuse("", ""); /* getopt has said why */
        if (found == HELP) {
            options_print_help();
            exit(0);
        }
        if (found == DRY_RUN)
            is_dry = true;
        if (found == THREADS)
            threads = optarg;
        if (found == IMPORTANCE)
            importance = optarg;
        if (found == ISA)
            isa = optarg;
        if (found < PARAMS && !params_add(params, (enum param)found, bytes_of(optarg))) {
            print_error(params->account->error);
            exit(2);
        }
    }
    if (argc - optind != 2 && !(is_dry && argc - optind == 1))
        options_refuse(
            "quantd: convert takes two folders or GGUF files: the model's, and a new one", "");
    if (argc - optind == 2 && !strcmp(argv[optind + 1], "-"))
        options_refuse("quantd: convert cannot write to standard output; name a new file or folder",
                       "");
    return (struct arguments){argv[optind], argv[optind + 1], importance, is_dry,
                              options_for_engine(threads, isa)};
}
