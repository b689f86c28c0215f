/* A source gives any rows of any tensor, by its name, as floats. */
#include "api/model/sources/folder.h"
#include "tests/support/command.h"
#include "tests/support/dequantize.h"

Test(source, any_rows_of_any_tensor_come_as_floats)
{
    static const char *const names[] = {"a.weight", "b.stack", "c.norm"};
    SCOPED_FOLDER top = folder_with_model("{}", "a.weight:BF16:9x5 b.stack:F16:3x3x5 c.norm:F32:5");
    SCOPED_BLOB file = load(top, "model/model.safetensors");
    SCOPED_SHARD shard;
    shard_open(&shard, file);
    SCOPED_BLOB path = {0};
    blob_printf(&path, "%s/model", top.text);
    struct folder folder = {0};
    cr_assert(folder_open(&folder, &shard.account, path.data));
    struct source_reader reader = source_reader(&shard.account);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct source_tensor *tensor =
            source_find(&folder.files.source, bytes_of(names[i]), "", "");
        size_t first = tensor_rows(tensor) / 2, rows = tensor_rows(tensor) - first;
        float floats[25];
        cr_assert(source_fetch_floats(&folder.files.source, &reader, isa_best()->kernels, tensor,
                                      first, rows, floats));
        for (size_t value = 0; value < 5 * rows; value++)
            cr_expect_eq(floats[value], stored_float(&shard, names[i], 5 * first + value), "%s",
                         names[i]);
    }
    source_reader_close(&reader);
    account_close(&shard.account); /* while the folder's buffers still exist */
}
