#include "server/measure/statistics.h"

#include <math.h>
#include <stdio.h>

#include "api/formats/gguf/header.h"
#include "api/model/importance.h"

static bool wants_all(struct observer *observer, const char *name, bool is_lookup)
{
    (void)observer, (void)name, (void)is_lookup;
    return true;
}

/* Null on failure. */
static struct matrix_statistics *find_or_add(struct statistics *statistics,
                                             const struct product *product)
{
    size_t count = BUFFER_COUNT(&statistics->matrices, struct matrix_statistics);
    for (size_t tried = 0; tried < count; tried++) {
        struct matrix_statistics *matrix =
            BUFFER_ITEMS(&statistics->matrices, struct matrix_statistics) +
            statistics->next++ % count;
        if (!strcmp(matrix->name, product->name))
            return matrix;
    }
    struct matrix_statistics *matrix =
        BUFFER_ADD(statistics->account, &statistics->matrices, struct matrix_statistics);
    if (!matrix)
        return NULL;
    *matrix = (struct matrix_statistics){"", product->columns, product->matrices,
                                         product->has_experts ? product->matrices : 1,
                                         .first_sum = BUFFER_COUNT(&statistics->sums, double)};
    snprintf(matrix->name, sizeof matrix->name, "%s", product->name);
    size_t numbers = matrix->columns * matrix->matrices + matrix->counted;
    return buffer_extend_zeroed(statistics->account, &statistics->sums, numbers * sizeof(double))
               ? matrix
               : NULL;
}

static void add_squares(struct observer *observer, const struct product *product)
{
    struct statistics *statistics = (struct statistics *)observer;
    struct matrix_statistics *matrix = find_or_add(statistics, product);
    if (!matrix)
        return;
    *(product->inputs ? &matrix->is_multiplied : &matrix->is_looked_up) = true;
    double *sums = sums_of(statistics, matrix), *counts = sums + matrix->columns * matrix->matrices;
    for (size_t row = 0; product->inputs && row < product->count; row++) {
        size_t number = product->matrix_of[row];
        const float *restrict input = product->inputs[row];
        double *restrict own = sums + number * product->columns;
        for (size_t column = 0; column < product->columns; column++)
            own[column] += (double)(input[column] * input[column]);
        counts[number % matrix->counted] += product->has_experts || !number;
    }
}

bool add_importance(struct statistics *statistics, struct session *session, size_t chunk)
{
    statistics->observer = (struct observer){false, wants_all, add_squares};
    statistics->account = session->account;
    session->runner.observer = &statistics->observer;
    /* The last layer sees only the tokens whose logits are wanted, so all are. */
    bool ok =
        runner_predict(&session->runner, session->tokens + chunk * CHUNK_TOKENS, CHUNK_TOKENS, 0);
    session->runner.observer = NULL;
    return ok;
}

struct file_parts {
    struct gguf_writer list;
    struct buffer data;
    size_t tensors;
};

static void add_tensor(struct file_parts *parts, const char *name, const char *suffix,
                       const double *values, size_t columns, size_t rows)
{
    enum { ALIGNMENT = 32, F32 = 0 };
    char whole_name[MAX_GGUF_NAME + 1];
    snprintf(whole_name, sizeof whole_name, "%s.%s", name, suffix);
    gguf_put_string(&parts->list, bytes_of(whole_name));
    gguf_put_number(&parts->list, rows > 1 ? 2 : 1, sizeof(uint32_t));
    gguf_put_number(&parts->list, columns, sizeof(uint64_t));
    if (rows > 1)
        gguf_put_number(&parts->list, rows, sizeof(uint64_t));
    gguf_put_number(&parts->list, F32, sizeof(uint32_t));
    gguf_put_number(&parts->list, parts->data.size, sizeof(uint64_t));
    float *out =
        buffer_extend_zeroed(parts->list.account, &parts->data,
                             divide_up(rows * columns * sizeof *out, ALIGNMENT) * ALIGNMENT);
    for (size_t i = 0; out && i < rows * columns; i++)
        if (!isfinite(out[i] = (float)values[i]))
            error_set(parts->list.account->error, NON_FINITE_INPUT, NULL,
                      "the model computes NaN or infinity at %s; it is damaged", name);
    parts->tensors++;
}

/* The text's name has no folder, as the file is meant to be published. */
static void write_keys(const struct session *session, struct gguf_writer *out, size_t tensors)
{
    enum { GGUF_VERSION = 3, KEYS = 4 };
    const char *text = session->text_paths.data, *slash = strrchr(text, '/');
    gguf_put_bytes(out, bytes_of(GGUF_MAGIC));
    gguf_put_number(out, GGUF_VERSION, sizeof(uint32_t));
    gguf_put_number(out, tensors, sizeof(uint64_t));
    gguf_put_number(out, KEYS, sizeof(uint64_t));
    gguf_add_text(out, "general.type", bytes_of("imatrix"));
    gguf_add_array(out, "imatrix.datasets", GGUF_STRING, 1);
    gguf_put_string(out, bytes_of(!is_utf8(bytes_of(text)) ? "text" : slash ? slash + 1 : text));
    gguf_add_number(out, "imatrix.chunk_count", GGUF_UINT32, (double)session->chunks);
    gguf_add_number(out, "imatrix.chunk_size", GGUF_UINT32, CHUNK_TOKENS);
}

bool write_statistics(const struct statistics *statistics, struct session *session)
{
    struct account *account = session->account;
    struct buffer header = {0}, list = {0};
    struct file_parts parts = {.list = {account, .out = &list}};
    FOR_EACH_MATRIX (matrix, statistics) {
        const double *sums = sums_of(statistics, matrix);
        if (matrix->is_multiplied) {
            add_tensor(&parts, matrix->name, "in_sum2", sums, matrix->columns, matrix->matrices);
            add_tensor(&parts, matrix->name, "counts", sums + matrix->columns * matrix->matrices, 1,
                       matrix->counted);
        }
        if (!isnan(matrix->sensitivity))
            add_tensor(&parts, matrix->name, SENSITIVITY, &(double){matrix->sensitivity}, 1, 1);
    }
    struct gguf_writer out = {account, .out = &header};
    write_keys(session, &out, parts.tensors);
    gguf_put_bytes(&out, buffer_bytes(&list));
    struct target_file file;
    bool ok =
        !account->error->code &&
        buffer_extend_zeroed(account, &header, -header.size % gguf_alignment(bytes_of(""))) &&
        target_file_create(&file, &session->target, NULL, 0, account->error) &&
        target_file_close(&file,
                          target_file_append(&file, buffer_bytes(&header), account->error) &&
                              target_file_append(&file, buffer_bytes(&parts.data), account->error),
                          account->error);
    buffer_free(account, &parts.data);
    buffer_free(account, &list);
    buffer_free(account, &header);
    return ok;
}
