/*
 * The file has a count of entries. Each is a name, a count of calls and a list of floats. A count
 * of chunks and the text's name may follow. Every count and length is an int32.
 */
#include "api/model/sources/old_importance.h"

#include "api/base/file.h"
#include "api/formats/gguf/header.h"
#include "engine/dtype.h"

struct label {
    size_t count;
    char name[MAX_GGUF_NAME + sizeof SUMS_SUFFIX];
};

bool starts_as_old_importance(struct bytes prefix)
{
    if (prefix.size < 2 * sizeof(uint32_t))
        return false;
    size_t entries = take_number(&prefix, sizeof(uint32_t)),
           length = take_number(&prefix, sizeof(uint32_t));
    return entries && entries <= MAX_GGUF_TENSORS && length <= MAX_GGUF_NAME &&
           bytes_end_with(bytes_take(&prefix, length), ".weight");
}

struct reader {
    int file;
    size_t offset;
    struct error *error;
};

/* These leave a failure in the reader's error. */
static size_t next_count(struct reader *reader)
{
    uint32_t count = 0;
    file_read_at(reader->file, reader->offset, &count, sizeof count, reader->error);
    reader->offset += sizeof count;
    return count;
}

static struct bytes next_text(struct reader *reader, char *out, size_t most)
{
    size_t length = next_count(reader);
    if (length > most)
        error_set(reader->error, MALFORMED_BODY, NULL, "it is damaged: a name has %zu bytes",
                  length);
    if (reader->error->code ||
        !file_read_at(reader->file, reader->offset, out, length, reader->error))
        return bytes_of("");
    reader->offset += length;
    return (struct bytes){out, length};
}

bool old_importance_read(struct old_importance *storage, struct account *account, int file,
                         size_t size, struct index *index)
{
    struct reader reader = {file, .error = account->error};
    size_t count = min_size(next_count(&reader), MAX_GGUF_TENSORS);
    struct entry *entries = buffer_extend(account, &storage->entries, count * sizeof *entries);
    struct label *labels = buffer_extend(account, &storage->labels, count * sizeof *labels);
    for (size_t i = 0; entries && labels && i < count && !account->error->code; i++) {
        stpcpy(labels[i].name + next_text(&reader, labels[i].name, MAX_GGUF_NAME).size,
               SUMS_SUFFIX);
        next_count(&reader); /* of calls, which changes no ratio within a row */
        labels[i].count = next_count(&reader);
        size_t end = reader.offset + labels[i].count * sizeof(float);
        entries[i] = (struct entry){labels[i].name, "F32",     DTYPE_FLOAT32, &labels[i].count, 1,
                                    reader.offset,  .end = end};
        reader.offset = end;
    }
    if (reader.offset > size)
        return fail(account->error, MALFORMED_BODY, "it is cut off; fetch it again");
    struct gguf_writer keys = {account, .out = &storage->keys};
    gguf_add_text(&keys, "general.type", bytes_of("imatrix"));
    if (reader.offset < size)
        gguf_add_number(&keys, "imatrix.chunk_count", GGUF_UINT32, (double)next_count(&reader));
    if (reader.offset < size)
        gguf_add_text(&keys, "imatrix.datasets", next_text(&reader, (char[PATH_MAX]){0}, PATH_MAX));
    *index = (struct index){entries, count, .gguf_keys = buffer_bytes(&storage->keys)};
    return !account->error->code;
}
