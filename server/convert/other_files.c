#include "server/convert/other_files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <fts.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/base/stop.h"
#include "api/model/sources/shard_index.h"

enum { COPY_BYTES = 256 << 10 };

/* At the top, these are the model's weights in another form, or what only serves those. */
static const char *const second_copies[] = {
    "*.safetensors",
    "*.safetensors.index.json",
    "pytorch_model*.bin",
    "pytorch_model*.index.json",
    "tf_model*",
    "flax_model*",
    "rust_model.ot",
    "model*.onnx*",
    "model.ckpt*",
    "model.pt",
    "model.pth",
    "model.bin",
    "model.npz",
    "openvino_model*",
    "*.gguf",
    "*.tflite",
    "*.nemo",
    "*.keras",
    "*.mlmodel",
    "consolidated*",
    "optimizer.pt",
    "optimizer.bin",
    "hf_quant_config.json", /* vLLM would take it for the new weights' configuration */
    "adapter_config.json",  /* without its weights, it would send transformers to another model */
    NULL};
/* And these hold such forms. */
static const char *const folders_of_copies[] = {"original", "onnx", "openvino",          "coreml",
                                                "metal",    "gguf", "checkpoint-[0-9]*", NULL};

static bool matches_any(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (!fnmatch(*patterns, name, FNM_CASEFOLD))
            return true;
    return false;
}

struct survey {
    struct other_files *files;
    const struct folder *folder;
    struct account *account;
    FTS *walk;
    size_t top_length; /* of what stands before a path within the folder */
    struct file_path real_top;
};

/* A sentence model has parts with a config.json of their own, but those name no such model_type. */
static bool holds_same_model(const struct survey *survey, const char *path)
{
    const char *type = survey->folder->files.source.facts.model_type;
    struct error ignored = {0};
    struct account scratch = {.budget = survey->account->budget, .error = &ignored};
    struct model_config config = {0};
    bool is_same = false;
    if (type && model_config_read(&config, &scratch, path)) {
        const char *other = model_type_in(config.tree);
        is_same = other && !strcmp(type, other);
    }
    account_close(&scratch);
    return is_same;
}

static bool is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) && (!path[length] || path[length] == '/' || length == 1);
}

static bool leave_out(struct survey *survey, const FTSENT *entry, const char *end)
{
    buffer_printf(survey->account, &survey->files->left_out, "%s%s%c",
                  entry->fts_path + survey->top_length, end, '\0');
    return !survey->account->error->code;
}

static bool visit_folder(struct survey *survey, FTSENT *entry)
{
    struct file_path real = {""};
    bool is_hidden = entry->fts_name[0] == '.'; /* as .git and .cache are */
    bool leads_back =
        realpath(entry->fts_path, real.text) && is_within(survey->real_top.text, real.text);
    bool is_copy = (entry->fts_level == 1 && matches_any(entry->fts_name, folders_of_copies)) ||
                   file_exists(entry->fts_path, REPORT_FILE) ||
                   holds_same_model(survey, entry->fts_path);
    if (is_hidden || leads_back || is_copy || entry->fts_info == FTS_DC) {
        fts_set(survey->walk, entry, FTS_SKIP);
        if (is_hidden)
            return true;
        return leave_out(survey, entry, "/");
    }
    if (!is_within(real.text, survey->real_top.text))
        return fail(survey->account->error, MALFORMED_BODY,
                    "%s is a link to a folder outside the model's; put a copy in its place if the "
                    "model needs it, or else remove the link",
                    entry->fts_path);
    return true;
}

/* vLLM takes params.json for Mistral's own layout, and would then miss the quantization_config. */
static bool is_second_copy(const struct survey *survey, const char *name)
{
    const char *type = survey->folder->files.source.facts.model_type;
    if (!strcmp(name, "params.json"))
        return type && (strstr(type, "stral") || strstr(type, "xtral") || !strcmp(type, "llava"));
    return matches_any(name, second_copies);
}

static bool visit_file(struct survey *survey, const FTSENT *entry)
{
    const char *name = entry->fts_path + survey->top_length,
               *index = survey->folder->weight_files.index;
    bool is_written_anew = folder_has_shard(survey->folder, name) ||
                           (index && !strcmp(name, index)) || !strcmp(name, CONFIG_FILE) ||
                           !strcmp(name, REPORT_FILE);
    if (is_written_anew || adapter_replaces(survey->files->adapter, name))
        return true;
    if (entry->fts_level == 1 && is_second_copy(survey, name))
        return leave_out(survey, entry, "");
    if (entry->fts_info != FTS_F)
        return fail(survey->account->error, NOT_FOUND,
                    "%s is a broken link, or no regular file; fetch it again, or remove it",
                    entry->fts_path);
    return buffer_append(survey->account, &survey->files->copied,
                         (struct bytes){name, strlen(name) + 1});
}

static bool visit(struct survey *survey, FTSENT *entry)
{
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
        return fail(survey->account->error, INTERNAL_ERROR, "%s: %s", entry->fts_path,
                    strerror(entry->fts_errno));
    if (!entry->fts_level || entry->fts_info == FTS_DP)
        return true;
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DC)
        return visit_folder(survey, entry);
    return visit_file(survey, entry);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void list_adapter_files(const struct survey *survey)
{
    const char *folder = survey->files->adapter->path;
    FOR_EACH_WORD (word, TOKENIZER_FILES) {
        struct quotation name = as_string(word);
        DIR *within = opendir(path_in(folder, name.text).text);
        if (!within && file_exists(folder, name.text))
            buffer_printf(survey->account, &survey->files->copied, "%s%c", name.text, '\0');
        for (struct dirent *entry; within && (entry = readdir(within));)
            if (*entry->d_name != '.')
                buffer_printf(survey->account, &survey->files->copied, "%s/%s%c", name.text,
                              entry->d_name, '\0');
        if (within)
            closedir(within);
    }
}

bool other_files_list(struct other_files *files, const struct folder *folder)
{
    struct file_path top = path_in(folder->path, ".");
    struct survey survey = {files, folder, folder->files.source.account,
                            .top_length = strlen(top.text) + 1};
    /* Links are followed, as the hub's cache is made of them. */
    if (realpath(top.text, survey.real_top.text))
        survey.walk = fts_open((char *[]){top.text, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!survey.walk)
        return fail_by_errno(survey.account->error);
    FTSENT *entry = fts_read(survey.walk);
    while (entry && visit(&survey, entry))
        entry = fts_read(survey.walk);
    fts_close(survey.walk);
    if (files->adapter)
        list_adapter_files(&survey);
    return !survey.account->error->code;
}

struct copy {
    const struct folder *folder;
    const struct model_facts *facts;
    const struct target_folder *target;
    const struct engine *engine;
    char *piece;
};

static bool copy_bytes(const struct copy *copy, const char *path, int in, size_t size,
                       struct target_file *out)
{
    struct error *error = copy->folder->files.source.account->error;
    while (out->size < size) {
        struct bytes bytes = {copy->piece, min_size(COPY_BYTES, size - out->size)};
        if (!file_read_at(in, out->size, copy->piece, bytes.size, error))
            return error_prefix(error, "%s", path);
        if (!target_file_append(out, bytes, error) || !check_not_stopped(copy->engine, error))
            return false;
    }
    return true;
}

static bool copy_file(const struct copy *copy, const char *name)
{
    struct error *error = copy->folder->files.source.account->error;
    struct file_path path = path_of_model_file(copy->facts, name);
    size_t size;
    int in = file_open_regular(path.text, &size, error);
    if (in < 0)
        return error_prefix(error, "%s", path.text);
    struct target_file out;
    bool ok = target_file_create(&out, copy->target, name, 0, error);
    if (ok)
        ok = target_file_close(&out, copy_bytes(copy, path.text, in, size, &out), error);
    close(in);
    return ok;
}

static bool copy_each_file(const struct copy *copy, struct bytes names)
{
    while (names.size)
        if (!copy_file(copy, bytes_split(&names, '\0').data))
            return false;
    return true;
}

bool other_files_copy(const struct other_files *files, const struct folder *folder,
                      const struct target_folder *target, const struct engine *engine)
{
    struct account *account = folder->files.source.account;
    struct buffer piece = {0};
    struct model_facts facts = {.folder = folder->path, .adapter = files->adapter};
    struct copy copy = {folder, &facts, target, engine, buffer_extend(account, &piece, COPY_BYTES)};
    if (!copy.piece)
        return false;
    bool ok = copy_each_file(&copy, buffer_bytes(&files->copied));
    buffer_free(account, &piece);
    return ok;
}
