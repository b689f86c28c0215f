/*
 * A libFuzzer target over api/. An input is two bytes (the operation and flags, and where to cut),
 * a query, a line end, and a body. FUZZ_TARGET names the format that the body is declared as; or is
 * `query`, which leaves the format to be recognised and reads what follows a # as Accept; or is
 * `gguf`, which does the same from seeds of that format alone.
 *
 * With FUZZ_SEEDS set to a folder, it first writes the tests' own requests there.
 */
#include <assert.h>
#include <cjson/cJSON.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/formats/gguf/header.h"
#include "tests/support/samples.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { OPERATION_BITS = 7, GZIP_FLAG = 8 };

static const char *declared_type(void)
{
    const char *target = getenv("FUZZ_TARGET");
    for (const struct format *const *format = formats; target && *format; format++)
        if (!strcmp((*format)->name, target))
            return (*format)->media_type;
    return NULL;
}

static void write_seed(struct call call, void *count)
{
    if (declared_type() && strcmp(call.type, declared_type()) != 0)
        return;
    const char *target = getenv("FUZZ_TARGET");
    if (target && !strcmp(target, "gguf") && !starts_as_gguf(call.body))
        return;
    struct bytes query = bytes_of(call.target), name = bytes_split(&query, '?');
    int operation = 0;
    while (!bytes_is(name, operations[operation]->name))
        operation++;
    SCOPED_BLOB path = {0};
    blob_printf(&path, "%s/seed-%d", getenv("FUZZ_SEEDS"), ++*(int *)count);
    FILE *file = fopen(path.data, "wb");
    assert(file);
    fprintf(file, "%c%c%s\n", operation | (call.encoding ? GZIP_FLAG : 0), *(int *)count,
            query.data);
    fwrite(call.body.data, 1, call.body.size, file);
    fclose(file);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    if (getenv("FUZZ_SEEDS"))
        each_sample(11, write_seed, &(int){0});
    return 0;
}

static void check_is_json(struct bytes text)
{
    cJSON *json = cJSON_ParseWithLength(text.data, text.size);
    assert(json && is_utf8(text));
    cJSON_Delete(json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2 || !operations[data[0] & OPERATION_BITS])
        return 0;
    struct bytes body = {(const char *)data + 2, size - 2}, query = bytes_split(&body, '\n');
    SCOPED_BLOB target = {0};
    blob_printf(&target, "%s?%.*s", operations[data[0] & OPERATION_BITS]->name, (int)query.size,
                query.data);
    char *fragment = declared_type() ? NULL : strchr(target.data, '#');
    if (fragment)
        *fragment++ = '\0';
    struct call call = {target.data,     body,
                        declared_type(), data[0] & GZIP_FLAG ? "gzip" : NULL,
                        fragment,        .max_body = 1 << 16};
    SCOPED_ANSWER whole = call_api(call);

    /* Neither the cuts nor the instruction set may show in the answer. */
    call.cut_seed = 1 + data[1];
    call.longest_piece = 1 + data[1] % 64;
    call.isa = isas;
    SCOPED_ANSWER cut = call_api(call);
    assert(!whole.error.code == !cut.error.code && whole.error.code != INTERNAL_ERROR);
    assert(same_bytes(blob_bytes(whole.body), blob_bytes(cut.body)));

    char text[ERROR_JSON_BYTES];
    struct writer writer = WRITER_ON(text);
    write_error(&writer, &whole.error);
    check_is_json(bytes_of(text));
    if (!whole.error.code && strstr(whole.headers.data, JSON))
        check_is_json(blob_bytes(whole.body));
    return 0;
}
