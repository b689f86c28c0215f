#include "tests/support/blob.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "tests/support/random.h"

static size_t capacity_for(size_t size)
{
    return (size_t)1 << (64 - __builtin_clzll(size + 64));
}

void blob_add(struct blob *blob, const void *data, size_t size)
{
    if (!blob->data || capacity_for(blob->size + size) > capacity_for(blob->size)) {
        char *grown = realloc(blob->data, capacity_for(blob->size + size));
        if (!grown)
            abort();
        blob->data = grown;
    }
    memcpy(blob->data + blob->size, data, size);
    blob->data[blob->size += size] = '\0';
}

void blob_printf(struct blob *blob, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        abort();
    blob_add(blob, text, (size_t)size);
    free(text);
}

void blob_free(struct blob *blob)
{
    free(blob->data);
    *blob = (struct blob){0};
}

struct blob read_file(const char *path)
{
    struct blob blob = {0};
    char block[4096];
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        abort();
    }
    blob_add(&blob, "", 0);
    for (size_t size; (size = fread(block, 1, sizeof block, file));)
        blob_add(&blob, block, size);
    fclose(file);
    return blob;
}

struct blob random_floats(uint64_t seed, size_t count)
{
    struct blob blob = {0};
    while (count--)
        blob_add(&blob, &(float){random_between(&seed, -4, 4)}, sizeof(float));
    return blob;
}

struct blob npy_file(int version, const char *header, struct bytes values)
{
    struct blob blob = {0};
    blob_printf(&blob, "\x93NUMPY%c%c", version, 0);
    blob_add(&blob, &(size_t){strlen(header)}, version == 1 ? 2 : 4);
    blob_printf(&blob, "%s", header);
    blob_add(&blob, values.data, values.size);
    return blob;
}

struct blob safetensors_file(const char *header, struct bytes data)
{
    struct blob blob = {0};
    blob_add(&blob, &(uint64_t){strlen(header)}, sizeof(uint64_t));
    blob_printf(&blob, "%s", header);
    blob_add(&blob, data.data, data.size);
    return blob;
}

struct blob gzipped(struct bytes bytes, bool zlib_wrapper)
{
    struct blob blob = {0};
    unsigned char block[4096];
    z_stream zlib = {.next_in = (const Bytef *)bytes.data, .avail_in = (uInt)bytes.size};
    deflateInit2(&zlib, 1, Z_DEFLATED, zlib_wrapper ? 15 : 31, 8, Z_DEFAULT_STRATEGY);
    for (int status = Z_OK; status == Z_OK;) {
        zlib.next_out = block;
        zlib.avail_out = sizeof block;
        status = deflate(&zlib, Z_FINISH);
        blob_add(&blob, block, sizeof block - zlib.avail_out);
    }
    deflateEnd(&zlib);
    return blob;
}

struct blob matrix_file(const char *format, struct bytes floats, size_t columns)
{
    size_t count = floats.size / sizeof(float);
    char header[200];
    struct blob blob = {0};
    if (!strcmp(format, "npy")) {
        snprintf(header, sizeof header,
                 "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu), }\n",
                 count / columns, columns);
        return npy_file(1, header, floats);
    }
    if (!strcmp(format, "safetensors")) {
        snprintf(header, sizeof header,
                 "{\"w\":{\"dtype\":\"F32\",\"shape\":[%zu,%zu],\"data_offsets\":[0,%zu]}}",
                 count / columns, columns, floats.size);
        return safetensors_file(header, floats);
    }
    if (!strcmp(format, "raw")) {
        blob_add(&blob, floats.data, floats.size);
        return blob;
    }
    bool is_lines = !strcmp(format, "jsonl");
    blob_printf(&blob, is_lines ? "[" : "[[");
    for (size_t i = 0; i < count; i++) {
        if (i)
            blob_printf(&blob, i % columns ? ", " : is_lines ? "]\n[" : "],\n [");
        blob_printf(&blob, "%.9g", (double)((const float *)floats.data)[i]);
    }
    blob_printf(&blob, is_lines ? "]\n" : "]]");
    return blob;
}

struct bytes safetensors_data(struct blob file)
{
    struct bytes rest = blob_bytes(file);
    uint64_t length = 0;
    struct bytes front = bytes_take(&rest, sizeof length);
    memcpy(&length, front.data, front.size);
    bytes_take(&rest, length);
    return rest;
}
