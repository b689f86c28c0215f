#include "server/measure/session.h"

#include <stdio.h>
#include <unistd.h>

#include "api/model/planner.h"
#include "api/model/sources/folder.h"
#include "api/model/sources/model_file.h"
#include "server/convert/model_writer.h"

enum { FEWEST_TOKENS = 2048, MOST_TEXT_BYTES = 64 << 20 };

/* Appends a file's text, with plain line ends and no BOM. */
static bool add_text(struct account *account, const char *path, struct buffer *text)
{
    size_t start = text->size, size = 0;
    int file = file_open_regular(path, &size, account->error);
    if (file >= 0 && start + size > MOST_TEXT_BYTES)
        error_set(account->error, TOO_LARGE, NULL,
                  "the texts may have %d MiB in all, which is far more than is needed",
                  MOST_TEXT_BYTES >> 20);
    char *room = account->error->code ? NULL : buffer_extend(account, text, size + 1);
    bool ok = room && file_read_at(file, 0, room, size, account->error);
    if (file >= 0)
        close(file);
    struct bytes rest = {room, size};
    if (ok && (!is_utf8(rest) || memchr(room, '\0', size)))
        ok = fail(account->error, MALFORMED_BODY,
                  "it is not text in UTF-8; convert it, as with iconv");
    if (!ok)
        return error_prefix(account->error, "%s", path);
    bytes_drop_prefix(&rest, UTF8_BOM);
    for (text->size = start; rest.size;)
        text->data[text->size++] =
            *(bytes_drop_prefix(&rest, "\r\n") || bytes_drop_prefix(&rest, "\r")
                  ? "\n"
                  : bytes_take(&rest, 1).data);
    if (text->size > start && text->data[text->size - 1] != '\n')
        text->data[text->size++] = '\n';
    return true;
}

static bool tokenize(struct session *session, struct bytes text)
{
    if (!runner_tokenize(&session->runner, text, &session->token_storage))
        return false;
    size_t count = BUFFER_COUNT(&session->token_storage, int32_t);
    session->tokens = BUFFER_ITEMS(&session->token_storage, int32_t);
    session->chunks = count / CHUNK_TOKENS;
    if (count < FEWEST_TOKENS)
        return fail(session->account->error, MALFORMED_BODY,
                    "the text has %zu tokens, and %d are needed, which is about 10 kB of English; "
                    "give more with --text",
                    count, FEWEST_TOKENS);
    return true;
}

/* The rounding of a source in fewer bits would count as part of the model. */
static bool check_is_precise(struct session *session, struct account *scratch)
{
    struct model_file file = {0};
    bool ok = model_file_open(&file, scratch, session->model, GGUF_SHARD);
    for (size_t i = 0; ok && i < file.files.source.tensor_count; i++) {
        const struct source_tensor *tensor = source_tensors(&file.files.source)[i];
        if (tensor->entry.dtype == DTYPE_COUNT &&
            !is_one_of_words(bytes_of(tensor->entry.type_name), "Q8_0 MXFP4"))
            ok = fail(scratch->error, MALFORMED_BODY,
                      "tensor %s of %s is %s; name the model first, as its folder or as GGUF in "
                      "floats or Q8_0",
                      tensor_name(tensor).text, session->model, tensor->entry.type_name);
    }
    account_close(scratch);
    return ok;
}

/* Into a hidden folder of its own, within the target's. */
static bool write_as_gguf(struct session *session, struct account *scratch, struct file_path *path)
{
    struct params params = {scratch, .accepted = CHECKPOINT_PARAMS};
    struct folder folder = {0};
    struct model_plan plan = {scratch, &params, session->engine, .target = path->text};
    struct model_writer writer;
    struct target_folder target = {.is_one_file = true};
    *path = path_in(session->target.staging.text, "model.gguf");
    target_name(&target, path->text);
    bool ok = params_add(&params, P_SCHEME, bytes_of("BF16")) && read_model_options(&plan) &&
              folder_open(&folder, scratch, session->model) &&
              make_plan(&plan, &folder.files.source) && target_begin(&target, scratch->error) &&
              write_model(&writer, &plan, &target, &(struct watch){0});
    ok = target_end(&target, ok, scratch->error);
    account_close(scratch);
    return ok;
}

bool session_open(struct session *session, const char *target)
{
    struct account *account = session->account,
                   scratch = {.budget = account->budget, .error = account->error};
    session->runner = (struct runner){account, .engine = session->engine};
    session->target.is_one_file = true;
    target_name(&session->target, target);
    struct buffer text = {0};
    bool ok = target_check_is_new(&session->target, account->error);
    for (struct bytes paths = buffer_bytes(&session->text_paths); ok && paths.size;)
        ok = add_text(account, bytes_split(&paths, '\0').data, &text);
    struct file_path path;
    snprintf(path.text, sizeof path.text, "%s", session->model);
    ok = ok && target_begin(&session->target, account->error) &&
         (file_exists(session->model, ".") ? write_as_gguf(session, &scratch, &path)
                                           : check_is_precise(session, &scratch)) &&
         runner_open(&session->runner, path.text, false) && tokenize(session, buffer_bytes(&text));
    if (strcmp(path.text, session->model) != 0)
        unlink(path.text); /* the library has it mapped, and now not even a kill leaves it behind */
    buffer_free(account, &text);
    return ok;
}

bool session_close(struct session *session, bool keeps_target)
{
    runner_close(&session->runner);
    return target_end(&session->target, keeps_target, session->account->error);
}
