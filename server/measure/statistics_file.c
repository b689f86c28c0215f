#include "server/measure/statistics_file.h"

#include <stdio.h>

#include "api/formats/gguf/header.h"
#include "api/formats/gguf/types.h"
#include "api/model/importance.h"

struct file_parts {
    struct gguf_writer list;
    struct buffer data;
    size_t tensors;
};

/* Lists a tensor of float32 or float16, and gives the room for its values; or null on failure. */
static void *add_tensor(struct file_parts *parts, const char *name, const char *suffix,
                        enum dtype type, size_t columns, size_t rows)
{
    char whole_name[MAX_GGUF_NAME + 1];
    snprintf(whole_name, sizeof whole_name, "%s.%s", name, suffix);
    size_t dims[] = {rows, columns}, rank = rows > 1 ? 2 : 1;
    gguf_put_tensor(&parts->list, whole_name, dims + 2 - rank, rank,
                    gguf_type_named(type == DTYPE_FLOAT16 ? "F16" : "F32")->id, parts->data.size);
    parts->tensors++;
    size_t alignment = gguf_alignment(bytes_of(""));
    return buffer_extend_zeroed(parts->list.account, &parts->data,
                                divide_up(dtype_bytes(type, rows * columns), alignment) *
                                    alignment);
}

static void add_floats(struct file_parts *parts, const char *name, const char *suffix,
                       const double *values, size_t columns, size_t rows)
{
    float *out = add_tensor(parts, name, suffix, DTYPE_FLOAT32, columns, rows);
    for (size_t i = 0; out && i < rows * columns; i++) {
        out[i] = (float)values[i];
        if (!isfinite(out[i]))
            error_set(parts->list.account->error, NON_FINITE_INPUT, NULL,
                      "the model computes NaN or infinity at %s; it is damaged", name);
    }
}

static void add_directions(struct file_parts *parts, const struct statistics *statistics,
                           const struct matrix_statistics *matrix)
{
    sketch_row *sketch = sketch_of(statistics, matrix);
    if (!sketch)
        return;
    uint16_t(*out)[DIRECTIONS] = add_tensor(parts, matrix->name, DIRECTIONS_TENSOR, DTYPE_FLOAT16,
                                            DIRECTIONS, matrix->columns);
    for (size_t column = 0; out && column < matrix->columns; column++) {
        const float *row = sketch[column];
        double squares = DBL_MIN;
        for (size_t k = 0; k < DIRECTIONS; k++)
            squares += (double)row[k] * (double)row[k];
        double spread = sqrt(fmax(sums_of(statistics, matrix)[column], squares));
        for (size_t k = 0; k < DIRECTIONS; k++)
            out[column][k] =
                float16_bits(round_to(DTYPE_FLOAT16, (float)((double)row[k] / spread)));
    }
}

/* The text's name has no folder, as the file is meant to be published. */
static void write_keys(const struct session *session, struct gguf_writer *out, size_t tensors)
{
    enum { KEYS = 4 };
    const char *text = session->text_paths.data, *slash = strrchr(text, '/');
    gguf_put_start(out, tensors, KEYS);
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
            add_floats(&parts, matrix->name, "in_sum2", sums, matrix->columns, matrix->matrices);
            add_floats(&parts, matrix->name, "counts", sums + matrix->columns * matrix->matrices, 1,
                       matrix->counted);
        }
        add_directions(&parts, statistics, matrix);
        if (!isnan(matrix->sensitivity))
            add_floats(&parts, matrix->name, SENSITIVITY_TENSOR, &(double){matrix->sensitivity}, 1,
                       1);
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
