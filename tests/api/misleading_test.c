/* Requests that could get a 200 which misleads. Each is refused, or its reply says what happened.
 */
#include <math.h>

#include "tests/support/expect.h"
#include "tests/support/random.h"

#define QUERY "[0.3,-0.1,0.2,0.05]"

static void expect_400(const char *target, const char *body, enum error_code code,
                       const char *mention)
{
    expect_refusal((struct call){target, .body = bytes_of(body)}, code, mention);
}

Test(misleading, a_flat_list_never_gets_a_range_for_each_value)
{
    static const char *const targets[] = {"quantize?T=qint8&mode=SCALED&axis=0",
                                          "quantize?T=qint8&mode=AFFINE&axis=-1",
                                          "quantize?T=qint8&axis=0&min_range=-1",
                                          "evaluate?T=qint8&axis=0", "calibrate?T=qint8&axis=0"};
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        expect_400(targets[i], QUERY, INVALID_PARAMETER, "leave out axis");
    /* The message's advice: 127 * [1, -1/3, 2/3, 1/6]. */
    expect_json("quantize?T=qint8&mode=SCALED", QUERY, "[127,-42,85,21]");
    expect_json("quantize?T=qint8&mode=SCALED&axis=0&shape=1,-1", QUERY, "[127,-42,85,21]");
    /* TensorFlow takes these two as they stand. */
    expect_json("quantize?T=quint8&axis=0&min_range=0&max_range=255,510", "[8,8]", "[8,4]");
    expect_json("quantize_and_dequantize?axis=0", "[127,254]", "[127,254]");
}

Test(misleading, a_range_from_the_data_covers_the_data)
{
    expect_400("quantize?T=quint8&mode=SCALED", "[-1,0,1]", INVALID_PARAMETER, "T=qint8");
    expect_400("evaluate?T=quint16&mode=SCALED", "[-1,0,1]", INVALID_PARAMETER, "T=qint16");
    expect_400("quantize?T=quint8&mode=SCALED&axis=0&max_range=1", "[[0,1],[-1,1]]",
               INVALID_PARAMETER, "no code below 0");
    expect_json("quantize?T=quint8&mode=SCALED", "[-0.0,0,1]", "[0,0,255]");
    expect_json("quantize?T=quint8&mode=SCALED&min_range=0", "[-1,0,1]", "[0,0,255]");
    expect_json("quantize?T=quint8&mode=SCALED&min_range=-1&max_range=1", "[-1,0,1]",
                "\"clipped\":1");
}

Test(misleading, a_parameter_that_needs_another_is_not_dropped)
{
#define ROUND_TRIP "quantize_and_dequantize?"
    expect_400(ROUND_TRIP "input_min=-1&input_max=1", "[127]", MISSING_PARAMETER, "range_given");
    expect_400(ROUND_TRIP "input_max=1", "[127]", MISSING_PARAMETER, "range_given");
    expect_json(ROUND_TRIP "input_min=-1&input_max=1&range_given=false", "[127]", "[127]");
    expect_json(ROUND_TRIP "input_min=0&input_max=0", "[127]", "[127]");
    expect_400("calibrate?T=qint8&percentile=50", "[1,2,3]", MISSING_PARAMETER,
               "method=percentile");
    expect_json("calibrate?T=qint8&percentile=50&method=minmax", "[1,2,3]", "\"max_range\":3");
}

Test(misleading, a_given_range_says_how_many_values_it_clipped)
{
    expect_json("quantize?T=qint8&min_range=-1&max_range=1", "[-5,0,5]", "\"clipped\":2");
    expect_json("quantize?T=qint8&max_range=1", "[-5,0,5]", "\"clipped\":1");
    expect_json("quantize?T=qint8&mode=AFFINE&scale=1", "[-128,127,128]", "\"clipped\":1");
    expect_headers((struct call){"quantize?T=qint8&min_range=-1&max_range=1",
                                 BYTES_OF(float, -5, 0, INFINITY), .type = RAW},
                   "Quantd-Clipped: 2\n");
    SCOPED_ANSWER from_data =
        succeed((struct call){"quantize?T=qint8", .body = bytes_of("[-5,5]")});
    cr_expect_null(strstr(from_data.body.data, "clipped"));
}

Test(misleading, the_count_of_clipped_values_is_right_in_every_layout)
{
    static const size_t shapes[][3] = {
        {1, 3, 700}, {9, 200, 1}, {400, 3, 1}, {7, 5, 6}, {2, 64, 9}};
    uint64_t seed = 1;
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        const size_t *dims = shapes[i / 2], block = i % 2 ? 16 : 1;
        size_t count = dims[0] * dims[1] * dims[2], across = divide_up(dims[1], block), clipped = 0;
        SCOPED_BLOB floats = random_floats(i + 1, count);
        SCOPED_BLOB target = {0};
        blob_printf(&target,
                    "quantize?T=qint4&format=json&axis=1&shape=%zu,%zu,%zu%s&scale=", dims[0],
                    dims[1], dims[2], i % 2 ? "&block_size=16" : "");
        float scales[1000];
        for (size_t s = 0; s < (i % 2 ? dims[0] * across * dims[2] : dims[1]); s++) {
            scales[s] = (float)(1 + random_below(&seed, 8)) / 16;
            blob_printf(&target, "%g,", (double)scales[s]);
        }
        for (size_t v = 0; v < count; v++) {
            size_t slice = v / dims[2] % dims[1], outer = v / dims[2] / dims[1];
            float scale =
                scales[i % 2 ? (outer * across + slice / block) * dims[2] + v % dims[2] : slice];
            float value = ((const float *)floats.data)[v];
            clipped += value < -8 * scale || value > 7 * scale;
        }
        SCOPED_ANSWER answer = succeed((struct call){target.data, blob_bytes(floats), RAW,
                                                     .cut_seed = 1, .longest_piece = 3000});
        cr_expect_eq(figure_in(answer, "clipped"), (double)clipped, "case %zu", i);
    }
}

Test(misleading, every_string_of_json_is_read_strictly)
{
#define LINES "quantize?T=qint8&input_path=v&id_path=id"
    static const char *const lines[] = {"{\"id\":\"C:\\users\\bob\",\"v\":[1,2]}",
                                        "{\"id\":1,\"v\\uZZZZxyz\":[1,2]}",
                                        "{\"id\":1,\"v\":[1,2],\"other\":\"\\u12\"}"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        expect_refusal((struct call){LINES, bytes_of(lines[i]), .type = JSONL}, MALFORMED_BODY,
                       "in an escape");
    expect_text(
        (struct call){LINES, bytes_of("{\"id\":\"C:\\\\users\",\"\\u0076\":[1,2]}"), .type = JSONL},
        "{\"id\":\"C:\\\\users\",");
    expect_400("quantize", "{\"input\":[1],\"T\\uZZZZ\":\"qint8\"}", MALFORMED_BODY,
               "in an escape");
    expect_400("quantize", "{\"input\":[1],\"T\":\"qint8\\uxxxx\"}", MALFORMED_BODY,
               "in an escape");
    SCOPED_BLOB file = safetensors_file(
        "{\"input\\uZZZZ\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}}",
        bytes_of("x"));
    expect_refusal((struct call){"quantize?T=qint8", .body = blob_bytes(file)}, MALFORMED_BODY,
                   "in an escape");
}

Test(misleading, a_stringified_float32array_gets_its_hint_wherever_it_stands)
{
#define ROW "{\"0\":0.5,\"1\":2}"
    static const char *const cases[][3] = {
        {"quantize?T=qint8", "[" ROW "," ROW "]", JSON},
        {"quantize?T=qint8", "{\"input\":[" ROW "]}", JSON},
        {"quantize?T=qint8&input_path=v", "{\"v\":[" ROW "]}", JSON},
        {"quantize?T=qint8&input_path=v", "{\"v\":" ROW "}", JSONL},
        {"quantize?T=qint8", ROW "\n" ROW, JSONL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_ANSWER answer =
            call_api((struct call){cases[i][0], bytes_of(cases[i][1]), .type = cases[i][2]});
        cr_expect_not_null(strstr(answer.error.message, "Array.from"), "case %zu: %s", i,
                           answer.error.message);
    }
}
