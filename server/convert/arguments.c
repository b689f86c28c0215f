#include "server/convert/arguments.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/help.h"

/* getopt's value for an option is a parameter or a name here, and must not be getopt's '?'. */
enum { THREADS = UINT8_MAX, ISA, IMPORTANCE, ADAPTER, SIZE, SPLIT, METADATA, DRY_RUN, HELP };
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
    {"adapter", required_argument, NULL, ADAPTER},
    {"size", required_argument, NULL, SIZE},
    {"split", required_argument, NULL, SPLIT},
    {"metadata", required_argument, NULL, METADATA},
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

int report_failure(const struct watch *watch, const struct error *error, int status)
{
    if (watch->signal) {
        fputs("quantd: interrupted, so nothing was written\n", stderr);
        watch_pass_on(watch);
    }
    print_error(error);
    return status;
}

static void add_metadata(struct buffer *metadata, struct account *account, const char *text)
{
    assert(text); /* getopt has seen to that */
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_.");
    if (strncmp(text, "general.", strlen("general.")) != 0 || text[length] != '=' ||
        text[length - 1] == '.' || length > QUOTED_BYTES || !is_utf8(bytes_of(text)))
        options_refuse("convert",
                       "--metadata takes general.NAME=TEXT, with the name in lower case "
                       "and the text in UTF-8",
                       "");
    buffer_append(account, metadata, (struct bytes){text, strlen(text) + 1});
}

static size_t read_size(const char *text, const char *refusal)
{
    size_t size = 0;
    const char *wanted = text ? parse_size(bytes_trim(bytes_of(text)), &size) : NULL;
    if (wanted)
        options_refuse("convert", refusal, wanted);
    return size;
}

void arguments_read(struct arguments *arguments, int argc, char **argv, struct params *params)
{
    const char *given[HELP - THREADS] = {0}; /* the last value of each of our own options */
    optind = 2;                              /* after the command's word */
    for (int found; (found = getopt_long(argc, argv, "", table, NULL)) != -1;) {
        if (found == '?')
            options_refuse("convert", "", ""); /* getopt has said why */
        if (found == HELP) {
            print_command_help("convert");
            exit(0);
        }
        if (found == ADAPTER && given[ADAPTER - THREADS])
            options_refuse("convert",
                           "convert takes one --adapter; merge the first with --scheme "
                           "BF16 into a folder, and convert that",
                           "");
        if (found >= THREADS)
            given[found - THREADS] = optarg ? optarg : "";
        if (found == METADATA)
            add_metadata(&arguments->metadata, params->account, optarg);
        if (found < PARAMS && !params_add(params, (enum param)found, bytes_of(optarg))) {
            print_error(params->account->error);
            exit(2);
        }
    }
    arguments->is_dry = given[DRY_RUN - THREADS];
    if (argc - optind != 2 && !(arguments->is_dry && argc - optind == 1))
        options_refuse("convert",
                       "convert takes two folders or GGUF files: the model's, and a new one", "");
    if (argc - optind == 2 && !strcmp(argv[optind + 1], "-"))
        options_refuse("convert",
                       "convert cannot write to standard output; name a new file or folder", "");
    arguments->size = read_size(given[SIZE - THREADS], "--size must be ");
    arguments->part_bytes = read_size(given[SPLIT - THREADS], "--split must be ");
    arguments->source = argv[optind];
    arguments->target = argv[optind + 1];
    arguments->importance = given[IMPORTANCE - THREADS];
    arguments->adapter = given[ADAPTER - THREADS];
    arguments->options = options_for_engine(given[0], given[ISA - THREADS]);
}
