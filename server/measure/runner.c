#include "server/measure/runner.h"

#include <llama.h>
#include <stdio.h>

#include "api/base/stop.h"

static void keep_complaint(enum ggml_log_level level, const char *text, void *context)
{
    struct runner *runner = context;
    if (level == GGML_LOG_LEVEL_ERROR && !*runner->complaint)
        snprintf(runner->complaint, sizeof runner->complaint, "%.*s", (int)strcspn(text, "\n"),
                 text);
}

static void drop_message(enum ggml_log_level level, const char *text, void *context)
{
    (void)level, (void)text, (void)context;
}

static bool must_stop(void *context)
{
    const struct runner *runner = context;
    return engine_stopped(runner->engine) || runner->account->error->code;
}

static bool may_go_on_loading(float progress, void *context)
{
    (void)progress;
    return !must_stop(context);
}

/* A tensor may lie on a GPU, so it is read through the library. Null on failure. */
static char *fetch(struct runner *runner, const struct ggml_tensor *tensor, struct buffer *copy)
{
    if (ggml_backend_buffer_is_host(tensor->buffer))
        return tensor->data;
    if (!buffer_reserve(runner->account, copy, ggml_nbytes(tensor)))
        return NULL;
    ggml_backend_tensor_get(tensor, copy->data, 0, ggml_nbytes(tensor));
    return copy->data;
}

/* Finds the input and the matrix behind each row of a product's result. */
static bool list_inputs(struct runner *runner, const struct ggml_tensor *result,
                        struct product *product)
{
    const struct ggml_tensor *input = result->src[1],
                             *chosen = product->has_experts ? result->src[2] : NULL;
    const char *values = fetch(runner, input, &runner->inputs),
               *choices = chosen ? fetch(runner, chosen, &runner->choices) : "";
    if (!values || !choices ||
        !buffer_reserve(runner->account, &runner->input_rows, product->count * sizeof(float *)) ||
        !buffer_reserve(runner->account, &runner->matrix_of, product->count * sizeof(size_t)))
        return false;
    const float **rows = BUFFER_ITEMS(&runner->input_rows, const float *);
    size_t *matrix_of = BUFFER_ITEMS(&runner->matrix_of, size_t), across = (size_t)result->ne[1],
           down = (size_t)result->ne[2];
    for (size_t row = 0; row < product->count; row++) {
        size_t i1 = row % across, i2 = row / across % down, i3 = row / across / down;
        rows[row] = (const float *)(values + i1 % (size_t)input->ne[1] * input->nb[1] +
                                    i2 * input->nb[2] + i3 * input->nb[3]);
        matrix_of[row] =
            chosen ? (size_t) * (const int32_t *)(choices + i1 * chosen->nb[0] + i2 * chosen->nb[1])
                   : i2 % product->matrices;
    }
    product->inputs = rows;
    product->matrix_of = matrix_of;
    return true;
}

/* A copy of some weights on another device is named DEVICE#NAME#NUMBER. */
static struct quotation name_of(const struct ggml_tensor *weights)
{
    struct bytes rest = bytes_of(weights->name), name = bytes_split(&rest, '#');
    return as_string(rest.size ? bytes_split(&rest, '#') : name);
}

/* The library asks about each tensor before computing it, and calls again for one that we want. */
static bool observe(struct ggml_tensor *result, bool is_asking, void *context)
{
    struct runner *runner = context;
    struct observer *observer = runner->observer;
    bool is_lookup = result->op == GGML_OP_GET_ROWS;
    if (!observer ||
        !(is_lookup || result->op == GGML_OP_MUL_MAT || result->op == GGML_OP_MUL_MAT_ID))
        return false;
    const struct ggml_tensor *weights = result->src[0];
    struct quotation name = name_of(weights);
    if (is_asking)
        return ends_with(name.text, ".weight") && result->type == GGML_TYPE_F32 &&
               ggml_is_contiguous(result) && ggml_nelements(result) &&
               (is_lookup || result->src[1]->type == GGML_TYPE_F32) &&
               observer->wants(observer, name.text, is_lookup);
    struct product product = {name.text,
                              (size_t)weights->ne[1],
                              (size_t)weights->ne[0],
                              (size_t)weights->ne[2],
                              result->op == GGML_OP_MUL_MAT_ID,
                              (size_t)ggml_nrows(result),
                              .output_width = (size_t)result->ne[0],
                              result->src[1]};
    if (observer->changes_outputs)
        product.outputs = (float *)fetch(runner, result, &runner->outputs);
    if ((is_lookup || list_inputs(runner, result, &product)) && !runner->account->error->code)
        observer->see(observer, &product);
    if (product.outputs && product.outputs != result->data)
        ggml_backend_tensor_set(result, product.outputs, 0, ggml_nbytes(result));
    return true;
}

/* Converters differ in whether an added token has ▁ or a space, so both count alike. */
static uint64_t digest_of(const struct llama_vocab *vocabulary)
{
    uint64_t digest = 0;
    for (llama_token token = 0; token < llama_vocab_n_tokens(vocabulary); token++, digest *= 257)
        for (struct bytes text = bytes_of(llama_vocab_get_text(vocabulary, token)); text.size;)
            digest = digest * 257 +
                     (uint8_t) * (bytes_drop_prefix(&text, "▁") ? " " : bytes_take(&text, 1).data);
    return digest;
}

static bool open_context(struct runner *runner)
{
    struct llama_context_params settings = llama_context_default_params();
    settings.n_ctx = settings.n_batch = settings.n_ubatch = CHUNK_TOKENS;
    settings.n_threads = settings.n_threads_batch = (int32_t)engine_threads(runner->engine);
    settings.cb_eval = observe;
    settings.abort_callback = must_stop;
    settings.cb_eval_user_data = settings.abort_callback_data = runner;
    runner->context = llama_init_from_model(runner->model, settings);
    runner->bits_per_weight =
        8 * (double)llama_model_size(runner->model) / (double)llama_model_n_params(runner->model);
    return runner->context;
}

bool runner_open(struct runner *runner, const char *path, bool vocabulary_only)
{
    llama_log_set(keep_complaint, runner);
    llama_backend_init();
    *runner->complaint = '\0';
    struct llama_model_params settings = llama_model_default_params();
    settings.vocab_only = vocabulary_only;
    settings.progress_callback = may_go_on_loading;
    settings.progress_callback_user_data = runner;
    runner->model = llama_model_load_from_file(path, settings);
    if (!runner->model || (!vocabulary_only && !open_context(runner)))
        return fail(runner->account->error, MALFORMED_BODY, "llama.cpp cannot load %s: %s", path,
                    runner->complaint);
    const struct llama_vocab *vocabulary = llama_model_get_vocab(runner->model);
    if (llama_vocab_type(vocabulary) == LLAMA_VOCAB_TYPE_NONE ||
        (!vocabulary_only &&
         (llama_model_has_encoder(runner->model) || !llama_get_memory(runner->context))))
        return fail(runner->account->error, MALFORMED_BODY,
                    "%s is no model that predicts the next token of a text", path);
    runner->words = (size_t)llama_vocab_n_tokens(vocabulary);
    runner->vocabulary_digest = digest_of(vocabulary);
    return true;
}

void runner_close(struct runner *runner)
{
    llama_log_set(drop_message, NULL);
    llama_free(runner->context);
    llama_model_free(runner->model);
    runner->context = NULL;
    runner->model = NULL;
}

bool runner_tokenize(const struct runner *runner, struct bytes text, struct buffer *tokens)
{
    size_t most = 3 * text.size + 8; /* a space may become the three bytes of ▁ */
    if (!buffer_reserve(runner->account, tokens, most * sizeof(llama_token)))
        return false;
    int32_t count =
        llama_tokenize(llama_model_get_vocab(runner->model), text.data, (int32_t)text.size,
                       BUFFER_ITEMS(tokens, llama_token), (int32_t)most, true, true);
    tokens->size = count < 0 ? 0 : (size_t)count * sizeof(llama_token);
    return true;
}

const float *runner_predict(struct runner *runner, const int32_t *tokens, size_t count,
                            size_t first)
{
    const struct llama_vocab *vocabulary = llama_model_get_vocab(runner->model);
    llama_token passage[CHUNK_TOKENS];
    int8_t wants_logits[CHUNK_TOKENS];
    for (size_t i = 0; i < count; i++) {
        passage[i] =
            !i && llama_vocab_get_add_bos(vocabulary) ? llama_vocab_bos(vocabulary) : tokens[i];
        wants_logits[i] = (int8_t)(i >= first);
    }
    struct llama_batch batch = llama_batch_get_one(passage, (int32_t)count);
    batch.logits = wants_logits;
    llama_log_set(keep_complaint, runner);
    llama_memory_clear(llama_get_memory(runner->context), true);
    int32_t status = llama_decode(runner->context, batch);
    if (!check_not_stopped(runner->engine, runner->account->error) || runner->account->error->code)
        return NULL;
    if (!status)
        return llama_get_logits(runner->context);
    error_set(runner->account->error, INTERNAL_ERROR, NULL, "llama.cpp failed to run the model: %s",
              runner->complaint);
    return NULL;
}
