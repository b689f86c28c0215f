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

/* TensorFlow makes negative values 0 in unsigned SCALED. We do so only under a given minimum. */
static void give_minimum_if_needed(struct blob *target, struct bytes body)
{
    SCOPED_ANSWER unasked = call_api((struct call){target->data, body, .type = RAW});
    if (!strstr(unasked.error.message, "has no code below 0"))
        return;
    SCOPED_BLOB calibrate = {0};
    blob_printf(&calibrate, "calibrate?%s", strchr(target->data, '&'));
    char *unsigned_mark = strstr(calibrate.data, "T=quint") + strlen("T=q");
    memmove(unsigned_mark, unsigned_mark + 1, strlen(unsigned_mark));
    SCOPED_ANSWER profile = succeed((struct call){calibrate.data, body, .type = RAW});
    const char *minimum = strstr(profile.body.data, "\"min_range\":") + strlen("\"min_range\":");
    blob_printf(target, "&min_range=%.*s", (int)(strstr(minimum, ",\"") - minimum), minimum);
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
        if (bytes_is(operation, "quantize"))
            give_minimum_if_needed(&target, body);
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
