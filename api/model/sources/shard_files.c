#include "api/model/sources/shard_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include "api/formats/foreign.h"
#include "api/formats/format.h"

/* What is read at once stays in the second-level cache until it is converted. */
enum { BYTES_AT_ONCE = 256 << 10 };

struct shard_file {
    const char *name;
    size_t data_start;
    struct file_identity identity;
};

static const struct shard_file *file_of(const struct shard_files *files, const struct shard *shard)
{
    return &BUFFER_ITEMS(&files->files, struct shard_file)[shard->number];
}

const char *shard_file_name(const struct shard_files *files, const struct shard *shard)
{
    return file_of(files, shard)->name;
}

static struct file_path path_of(const struct shard_files *files, const char *name)
{
    if (files->folder)
        return path_in(files->folder, name);
    struct file_path path;
    struct writer writer = WRITER_ON(path.text);
    write_text(&writer, name);
    return path;
}

static struct file_identity identity_of(int file)
{
    struct stat status = {0};
    fstat(file, &status);
    return (struct file_identity){status.st_ino, (size_t)status.st_size, status.st_ctim};
}

/* Opens a shard again, or gives -1. Models have too many shards for all to stay open. */
static int reopen(const struct shard_files *files, const struct shard_file *shard,
                  struct error *error)
{
    struct file_path path = path_of(files, shard->name);
    int file = file_open_regular(path.text, &(size_t){0}, error);
    if (file >= 0) {
        struct file_identity now = identity_of(file);
        if (!memcmp(&now, &shard->identity, sizeof now))
            return file;
        close(file);
        error_set(error, MALFORMED_BODY, NULL,
                  "it has changed during the run; let whatever writes it finish, and start again");
    }
    error_prefix(error, "%s", path.text);
    return -1;
}

bool shard_files_check_unchanged(const struct shard_files *files)
{
    const struct source *source = &files->source;
    for (size_t i = 0; i < source->shard_count; i++) {
        int file = reopen(files, file_of(files, &source->shards[i]), source->account->error);
        if (file < 0)
            return false;
        close(file);
    }
    return true;
}

static size_t available(const struct source *source, const struct source_tensor *tensor)
{
    (void)source;
    return tensor_bytes(tensor);
}

static const char *read_bytes(const struct source *source, struct source_reader *reader,
                              const struct source_tensor *tensor, size_t offset, size_t size)
{
    const struct shard_files *files = (const struct shard_files *)source;
    const struct shard_file *file = file_of(files, tensor->shard);
    struct error *error = reader->account->error;
    if (reader->open_shard != tensor->shard) {
        if (reader->file >= 0)
            close(reader->file);
        reader->file = reopen(files, file, error);
        reader->open_shard = reader->file >= 0 ? tensor->shard : NULL;
    }
    if (reader->file < 0 || !buffer_reserve(reader->account, &reader->bytes, size))
        return NULL;
    if (file_read_at(reader->file, file->data_start + tensor->entry.begin + offset,
                     reader->bytes.data, size, error))
        return reader->bytes.data;
    error_prefix(error, "%s", path_of(files, file->name).text);
    return NULL;
}

bool shard_files_open(struct shard_files *files, struct account *account, const char *folder,
                      size_t most_shards)
{
    files->source.account = account;
    files->source.is_whole = true;
    files->source.bytes_at_once = BYTES_AT_ONCE;
    files->source.available = available;
    files->source.read = read_bytes;
    files->folder = folder;
    return source_make_room(&files->source, most_shards);
}

static bool feed_header(struct shard_header *header, struct account *account, enum shard_kind kind,
                        struct bytes bytes)
{
    if (kind == GGUF_SHARD)
        return gguf_read_header(account, &header->gguf, &bytes);
    return safetensors_read_header(account, &header->safetensors, &bytes);
}

static bool read_header(struct shard_header *header, struct account *account, int file,
                        enum shard_kind kind)
{
    char piece[16 << 10];
    size_t size = header->identity.size;
    for (size_t offset = 0; !header->safetensors.is_whole && !header->gguf.is_whole;
         offset += sizeof piece) {
        if (offset >= size)
            return fail(account->error, MALFORMED_BODY, "it is cut off; fetch it again");
        struct bytes bytes = {piece, min_size(size - offset, sizeof piece)},
                     prefix = {piece, min_size(size, SNIFF_BYTES)};
        if (!file_read_at(file, offset, piece, bytes.size, account->error))
            return false;
        bool may_be_foreign = !offset && !(kind == GGUF_SHARD && starts_as_gguf(prefix));
        if (may_be_foreign && !check_not_foreign(account->error, prefix))
            return false;
        if (!feed_header(header, account, kind, bytes))
            return false;
    }
    size_t data_bytes = header->safetensors.data_bytes, most_padding = 0;
    header->index = header->safetensors.index;
    header->data_start = header->safetensors.data_start;
    if (kind == GGUF_SHARD) {
        header->index = header->gguf.index;
        header->data_start = header->index.count ? header->gguf.data_start : header->gguf.text.size;
        data_bytes = header->gguf.data_bytes;
        most_padding = header->gguf.alignment - 1;
    }
    size_t wanted = header->data_start + data_bytes;
    if (size < wanted || size > wanted + most_padding)
        return fail(account->error, MALFORMED_BODY,
                    "it %s: it has %zu bytes, but its header says %zu; fetch it again",
                    size < wanted ? "is cut off" : "is too long", size, wanted);
    return true;
}

bool shard_header_read(struct shard_header *header, struct account *account, const char *path,
                       enum shard_kind kind)
{
    int file = file_open_regular(path, &(size_t){0}, account->error);
    if (file < 0)
        return error_prefix(account->error, "%s", path);
    header->identity = identity_of(file);
    bool ok = kind == OLD_IMPORTANCE ? old_importance_read(&header->old_importance, account, file,
                                                           header->identity.size, &header->index)
                                     : read_header(header, account, file, kind);
    close(file);
    if (!ok)
        return error_prefix(account->error, "%s", path);
    return true;
}

bool shard_files_add(struct shard_files *files, const char *name, const struct shard_header *header)
{
    struct account *account = files->source.account;
    struct shard_file file = {name, header->data_start, header->identity};
    if (!source_add_shard(&files->source, header->index))
        return error_prefix(account->error, "%s", path_of(files, name).text);
    return buffer_append(account, &files->files, (struct bytes){(const char *)&file, sizeof file});
}
