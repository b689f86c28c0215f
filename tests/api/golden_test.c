/* Replays what tests/oracle/record.py recorded from TensorFlow and ONNX Runtime. */
#include "tests/support/expect.h"

static struct bytes take_string(struct bytes *file)
{
    uint32_t size;
    memcpy(&size, bytes_take(file, sizeof size).data, sizeof size);
    return bytes_take(file, size);
}

/* By value, since the sign of a zero is free. */
static bool same_floats(struct bytes a, struct bytes b)
{
    bool same = a.size == b.size;
    for (float x, y; same && a.size; same = x == y) {
        memcpy(&x, bytes_take(&a, sizeof x).data, sizeof x);
        memcpy(&y, bytes_take(&b, sizeof y).data, sizeof y);
    }
    return same;
}

static size_t replay(const char *path)
{
    SCOPED_BLOB file = read_file(path);
    size_t records = 0;
    for (struct bytes rest = blob_bytes(file); rest.size; records++) {
        struct bytes operation = take_string(&rest), query = take_string(&rest);
        struct bytes body = take_string(&rest), floats = take_string(&rest),
                     integers = take_string(&rest);
        SCOPED_BLOB target = {0};
        blob_printf(&target, "%.*s?format=safetensors&%.*s", (int)operation.size, operation.data,
                    (int)query.size, query.data);
        for (const struct isa *isa = isas; isa->name; isa++) {
            if (!isa->runs_here())
                continue;
            SCOPED_ANSWER answer = succeed((struct call){target.data, body, RAW, .isa = isa});
            struct bytes data = safetensors_data(answer.body);
            cr_expect(same_floats(bytes_take(&data, floats.size), floats) &&
                          same_bytes(data, integers),
                      "%s: %s", isa->name, target.data);
        }
    }
    return records;
}

Test(golden, every_instruction_set_gives_the_originals_bytes)
{
    cr_expect_gt(replay(SOURCE_DIR "/tests/oracle/golden.bin"), 300);
    cr_expect_gt(replay(SOURCE_DIR "/tests/oracle/low_bit.bin"), 60);
}
