#include "server/convert/transfer.h"

#include <unistd.h>

#include "api/base/file.h"
#include "api/checkpoint/layout.h"
#include "api/checkpoint/rows.h"
#include "api/formats/safetensors_header.h"
#include "api/tensor/conversion.h"

/* What is read at once. It stays in the second cache until it is converted. */
enum { PIECE_BYTES = 256 << 10 };

/* Two open files, and where their data starts. */
struct file_pair {
    const struct transfer *transfer;
    const char *name;
    int in, out;
    size_t in_start, out_start;

    struct shard *shard;
    bool finds_peaks;
    atomic_flag has_failed; /* the first to set it gives the error */
};

static bool read_piece(const struct file_pair *files, struct account *account, struct buffer *piece,
                       size_t offset, size_t size)
{
    piece->size = 0;
    if (!check_not_stopped(files->transfer->model->engine, account->error) ||
        !buffer_extend(account, piece, size))
        return false;
    files->transfer->watch->bytes_done += size;
    return file_read_at(files->in, files->in_start + offset, piece->data, size, account->error) ||
           error_prefix(account->error, "%s",
                        path_in(files->transfer->source->path, files->name).text);
}

static bool write_piece(const struct file_pair *files, size_t offset, struct bytes bytes,
                        struct error *error)
{
    if (files->out < 0)
        return true;
    /* The kernel lets one thread write to a file at a time too, but has the others spin. */
    pthread_mutex_lock(&files->transfer->target->writing);
    bool ok = file_write_at(files->out, files->out_start + offset, bytes, error);
    pthread_mutex_unlock(&files->transfer->target->writing);
    return ok || target_blame(files->name, error);
}

static bool copy_bytes(const struct file_pair *files, struct account *account, size_t from,
                       size_t to, size_t size)
{
    struct buffer piece = {0};
    bool ok = true;
    for (size_t done = 0; ok && done < size; done += piece.size)
        ok = read_piece(files, account, &piece, from + done, min_size(PIECE_BYTES, size - done)) &&
             write_piece(files, to + done, buffer_bytes(&piece), account->error);
    buffer_free(account, &piece);
    return ok;
}

static bool convert_piece(const struct file_pair *files, struct model_tensor *tensor,
                          size_t first_row, struct rows rows, struct error *error)
{
    if (!tensor_convert(tensor, files->transfer->model->engine, first_row, rows, error))
        return false;
    for (enum part part = 0; part < PARTS; part++) {
        struct bytes bytes = {rows.out[part], matrix_part_bytes(&tensor->plan, part, rows.count)};
        if (bytes.size && !write_piece(files,
                                       tensor->outputs[part]->begin +
                                           matrix_part_bytes(&tensor->plan, part, first_row),
                                       bytes, error))
            return false;
    }
    return true;
}

static bool read_matrix(const struct file_pair *files, struct account *account,
                        struct model_tensor *tensor)
{
    const struct matrix_plan *plan = &tensor->plan;
    size_t band = matrix_band_rows(plan),
           height = divide_up(PIECE_BYTES, band * row_bytes(tensor)) * band;
    struct buffer piece = {0}, parts[PARTS] = {0};
    struct rows rows = {0};
    bool ok = true;
    for (enum part part = 0; ok && part < PARTS; part++)
        ok = (rows.out[part] =
                  buffer_extend(account, &parts[part], matrix_part_bytes(plan, part, height)));
    for (size_t row = 0; ok && row < plan->rows; row += height) {
        rows.count = min_size(height, plan->rows - row);
        ok = read_piece(files, account, &piece, tensor->entry.begin + row * row_bytes(tensor),
                        rows.count * row_bytes(tensor));
        rows.in = piece.data;
        ok = ok && (files->finds_peaks ? tensor_find_peak(tensor, files->transfer->model->engine,
                                                          row, rows, account->error)
                                       : convert_piece(files, tensor, row, rows, account->error));
    }
    account_close(account);
    return ok;
}

static bool transfer_tensor(const struct file_pair *files, struct account *account,
                            struct model_tensor *tensor)
{
    const struct entry *const *outputs = tensor->outputs;
    if (files->finds_peaks)
        return !needs_peak(tensor) || read_matrix(files, account, tensor);
    if (tensor->reason)
        return files->out < 0 ||
               copy_bytes(files, account, tensor->entry.begin, outputs[CODES]->begin,
                          tensor->entry.end - tensor->entry.begin);
    bool ok = read_matrix(files, account, tensor);
    for (size_t i = PARTS; ok && i < OUTPUTS; i++)
        ok = !outputs[i] || write_piece(files, outputs[i]->begin,
                                        (struct bytes){fixed_output(tensor, i),
                                                       outputs[i]->end - outputs[i]->begin},
                                        account->error);
    return ok;
}

static void take_tensor(void *context, size_t tile)
{
    struct file_pair *files = context;
    struct account *shared = files->transfer->model->account;
    struct error error = {0};
    struct account account = {.budget = shared->budget, .error = &error};
    if (!transfer_tensor(files, &account, &files->shard->tensors[tile]) &&
        !atomic_flag_test_and_set(&files->has_failed)) {
        *shared->error = error;
        files->transfer->watch->stop = true;
    }
    account_close(&account);
}

static bool open_pair(struct file_pair *files, bool writes, size_t *size)
{
    const struct transfer *transfer = files->transfer;
    struct error *error = transfer->model->account->error;
    struct file_path path = path_in(transfer->source->path, files->name);
    files->out = -1;
    if ((files->in = file_open_regular(path.text, size, error)) < 0)
        return error_prefix(error, "%s", path.text);
    return !writes || (files->out = target_create(transfer->target, files->name, error)) >= 0;
}

static bool close_pair(const struct file_pair *files, bool ok)
{
    if (files->in >= 0)
        close(files->in);
    return files->out < 0
               ? ok
               : target_close(files->name, files->out, ok, files->transfer->model->account->error);
}

static bool transfer_shard(const struct transfer *transfer, size_t number, bool finds_peaks)
{
    struct model *model = transfer->model;
    struct account *account = model->account;
    const struct shard_file *file = &transfer->source->shards[number];
    struct file_pair files = {
        transfer,    file->name,      .in_start = file->data_start, .shard = &model->shards[number],
        finds_peaks, ATOMIC_FLAG_INIT};
    struct buffer header = {0};
    bool ok = open_pair(&files, transfer->target && !finds_peaks, &(size_t){0}) &&
              (files.out < 0 || (safetensors_write_header(account, files.shard->output, &header) &&
                                 write_piece(&files, 0, buffer_bytes(&header), account->error)));
    files.out_start = header.size;
    buffer_free(account, &header);
    if (ok)
        engine_run(model->engine, files.shard->count, take_tensor, &files);
    /* Or each shard's header would take over a used piece's pages, and hold them to the end. */
    budget_trim(account->budget, INT64_MAX);
    return close_pair(&files, ok && check_not_stopped(model->engine, account->error));
}

bool transfer_shards(const struct transfer *transfer)
{
    struct model *model = transfer->model;
    size_t bytes = 0;
    for (struct model_tensor *const *t = model_tensors(model); *t; t++)
        bytes += ((*t)->entry.end - (*t)->entry.begin) *
                 (needs_peak(*t) ? 2 : !(*t)->reason || transfer->target);
    transfer->watch->bytes_in_all = bytes;
    bool ok = true;
    /* A fused set may lie in two shards, so every peak is found before any matrix is converted. */
    for (size_t i = 0; ok && model->scheme->rule == WEIGHTS_NVFP4 && i < model->shard_count; i++)
        ok = transfer_shard(transfer, i, true);
    for (size_t i = 0; ok && i < model->shard_count; i++)
        ok = shard_lay_out(model, &model->shards[i]) && transfer_shard(transfer, i, false);
    transfer->watch->bytes_in_all = 0;
    return ok;
}

bool transfer_other_files(const struct transfer *transfer)
{
    bool ok = true;
    for (struct bytes names = buffer_bytes(&transfer->source->others); ok && names.size;) {
        struct file_pair files = {transfer, bytes_split(&names, '\0').data,
                                  .has_failed = ATOMIC_FLAG_INIT};
        size_t size;
        ok = close_pair(&files, open_pair(&files, true, &size) &&
                                    copy_bytes(&files, transfer->model->account, 0, 0, size));
    }
    return ok;
}
