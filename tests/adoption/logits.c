/* logits MODEL.gguf TOKEN... prints a line of llama.cpp's first logits for each token. */
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_TOKENS = 64, PRINTED = 32 };

int main(int argc, char **argv)
{
    llama_token tokens[MOST_TOKENS];
    int8_t wants_logits[MOST_TOKENS];
    int count = 0;
    for (; count + 2 < argc && count < MOST_TOKENS; count++) {
        tokens[count] = (llama_token)strtol(argv[count + 2], NULL, 10);
        wants_logits[count] = 1;
    }
    struct llama_context_params settings = llama_context_default_params();
    settings.n_threads = settings.n_threads_batch = 1;
    llama_backend_init();
    struct llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
    struct llama_context *context = model ? llama_init_from_model(model, settings) : NULL;
    struct llama_batch batch = llama_batch_get_one(tokens, count);
    batch.logits = wants_logits;
    if (!context || llama_decode(context, batch))
        return EXIT_FAILURE;
    for (int place = 0; place < count; place++)
        for (int word = 0; word < PRINTED; word++)
            printf("%g%c", (double)llama_get_logits_ith(context, place)[word],
                   word + 1 < PRINTED ? ' ' : '\n');
    return EXIT_SUCCESS;
}
