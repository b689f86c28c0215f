#include "server/help.h"

#include <stdio.h>

#include "api/model/planner.h"

#define OPTION(name, text) "  --" name "\n        " text "\n"
#define THREADS OPTION("threads N", "how many to use (default: the CPUs that we may use)")
#define TEXTS OPTION("text FILE", "a sample in UTF-8; repeatable, with 2,048 tokens or more in all")
#define NEEDS_LLAMA "It runs MODEL in llama.cpp's library: a folder, or GGUF in floats or Q8_0.\n"

// clang-format off
const char service_help_start[] =
    "Usage: quantd [OPTION]...\n"
    "Serve quantization over HTTP. For whole models there are three commands, each with\n"
    "its own --help: quantd convert, quantd measure and quantd compare.\n\n"
    "Options:\n";

const char service_help_end[] =
    OPTION("help", "print this help")
    OPTION("version", "print the version, and the instruction sets that this CPU has")
    "\nExit status:\n"
    "  It is 0 on success, 2 for a command that cannot be read, and 1 for any other failure.\n\n"
    "Environment:\n"
    "  Each option of the server is also a variable, such as QUANTD_MAX_BODY; the option wins.\n"
    "  A SIZE is in bytes, or ends in K, M or G for powers of 1024.\n\n"
    "Signals:\n"
    "  On SIGTERM or SIGINT, quantd finishes the requests in flight and exits 0.\n"
    "  It takes up changed profiles, tokens and certificates within seconds, or on SIGHUP at once.\n\n"
    "Example:\n"
    "  curl localhost:8080/v1/quantize -d '{\"input\": [0, 1, 3, 6], \"T\": \"quint8\"}'\n\n"
    "  The server has a playground at / and describes its routes at /openapi.json.\n";

static const struct {
    const char *command, *text;
    bool lists_schemes;
} helps[] = {
    {"convert",
     "Usage: quantd convert MODEL NEW_MODEL [OPTION]...\n"
     "Quantize a model for vLLM, transformers, llama.cpp or Ollama. MODEL is a Hugging Face\n"
     "folder or a GGUF file. The new one appears whole or not at all.\n\n"
     "Options:\n"
     OPTION("scheme NAME", "how to store the weights; see below")
     OPTION("size SIZE", "in place of --scheme: the GGUF file that loses least within a size, such as 4G")
     OPTION("importance FILE", "what quantd measure wrote, or an importance matrix; also --imatrix")
     OPTION("adapter FOLDER", "merge a LoRA that PEFT saved")
     OPTION("split SIZE", "write GGUF in parts of at most this size, such as 48G")
     OPTION("metadata general.NAME=TEXT", "set a key of GGUF; repeatable")
     OPTION("group-size N", "32, 64 or 128 columns to a scale (default: the largest that fits)")
     OPTION("runtime NAME", "where a folder must load: vllm, transformers or both (the default)")
     OPTION("model-type NAME", "treat the model as one of this type, such as llama")
     OPTION("ignore PATTERN", "leave a module as it is: its name, or re: and an expression; repeatable")
     OPTION("targets PATTERN", "convert a module that is not known as a linear layer; repeatable")
     OPTION("override PATTERN=SCHEME", "give some modules another scheme; repeatable")
     OPTION("method NAME", "minmax for llm-compressor's bytes (the default), or mse to search")
     OPTION("dry-run", "print the sizes and the loss, and write nothing; it needs no NEW_MODEL")
     THREADS
     OPTION("isa NAME", "scalar, avx2, avx512 or neon (default: the best)")
     "\nExample:\n"
     "  quantd convert Llama-3.2-1B Llama-3.2-1B-W4A16 --scheme W4A16\n\n"
     "Schemes:\n"
     "  BF16 widens a quantized model, or writes GGUF in floats to a NAME.gguf.\n"
     "  Those with a * need --importance.\n",
     true},
    {"measure",
     "Usage: quantd measure MODEL NEW_FILE --text FILE [OPTION]...\n"
     "Record what convert's --importance and --size need in order to lose less.\n"
     NEEDS_LLAMA
     "\nOptions:\n" TEXTS THREADS
     "\nExample:\n"
     "  quantd measure Llama-3.2-1B stats.gguf --text sample.txt\n",
     false},
    {"compare",
     "Usage: quantd compare MODEL FILE.gguf... --text FILE [OPTION]...\n"
     "Print a table of how far some files' predictions are from those of their source.\n"
     NEEDS_LLAMA
     "\nOptions:\n" TEXTS OPTION("json", "print JSON, and no table") THREADS
     "\nExample:\n"
     "  quantd compare Llama-3.2-1B small.gguf other.gguf --text unseen.txt\n",
     false},
};
// clang-format on

static void print_schemes(void)
{
    enum { LINE = 72 };
    for (const struct container *const *container = containers; *container; container++) {
        int column = printf("\n  For %s:", (*container)->title);
        for (const struct scheme *scheme = (*container)->schemes; scheme->name; scheme++) {
            if (column > LINE)
                column = printf("\n ");
            column += printf(" %s%s", scheme->name, scheme->needs_importance ? "*" : "");
        }
        puts("");
    }
}

void print_command_help(const char *command)
{
    for (size_t i = 0; i < COUNT_OF(helps); i++) {
        if (strcmp(command, helps[i].command) != 0)
            continue;
        fputs(helps[i].text, stdout);
        if (helps[i].lists_schemes)
            print_schemes();
    }
}
