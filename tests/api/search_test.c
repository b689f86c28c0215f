/* Embeddings that search well however they are sent: a range for each row, centring and alignment.
 */
#include <math.h>

#include "api/profile_read.h"
#include "tests/support/expect.h"
#include "tests/support/random.h"

#define IDENTITY "quantize?T=quint8&min_range=0&max_range=255"
#define BY_ROWS "?T=qint8&mode=SCALED&axis=rows"
#define CENTRED \
    "{\"T\":\"qint8\",\"mode\":\"AFFINE\",\"scale\":1,\"offset\":[100,200],\"input_mean\":[3,4]}"

static struct profiles profiles;

static void drop_profiles(void)
{
    profiles_free(&profiles);
}

static void open_profiles(void)
{
    profiles_init(&profiles, 1 << 24);
}

TestSuite(search, .init = open_profiles, .fini = drop_profiles);

static struct profile *add_profile(const char *name, const char *json)
{
    struct error error = {0};
    struct profile *profile =
        profile_read(&profiles.budget, bytes_of(name), bytes_of(json), &error);
    cr_assert(profile && profiles_put(&profiles, profile, &error), "%s", error.message);
    return profile;
}

static struct call json(const char *target, const char *body)
{
    return (struct call){target, bytes_of(body), .profiles = &profiles};
}

static struct call lines(const char *target, const char *body)
{
    return (struct call){target, bytes_of(body), .type = JSONL, .profiles = &profiles};
}

Test(search, a_row_has_the_same_codes_alone_in_a_batch_and_in_a_line)
{
    expect_text(json("quantize" BY_ROWS, "[127, -64]"),
                "{\"output\":[127,-64],\"output_min\":[-128],\"output_max\":[127],");
    expect_text(
        json("quantize" BY_ROWS, "[[2, 254], [127, -64]]"),
        "{\"output\":[[1,127],[127,-64]],\"output_min\":[-256,-128],\"output_max\":[254,127],");
    const char *reply = "{\"output\":[1,127],\"output_min\":-256,\"output_max\":254}\n"
                        "{\"output\":[127,-64],\"output_min\":-128,\"output_max\":127}\n";
    expect_bytes(lines("quantize" BY_ROWS, "[2, 254]\n[127, -64]"), bytes_of(reply));
    const char *floats = "{\"output\":[2,254]}\n{\"output\":[127,-64]}\n";
    expect_bytes(lines("dequantize" BY_ROWS, reply), bytes_of(floats));
    expect_bytes(lines("dequantize?T=qint8&mode=SCALED", reply), bytes_of(floats));
}

/* For a matrix, axis=0 is TensorFlow's and ONNX's way to the same ranges. */
Test(search, rows_that_stream_have_the_codes_of_axis_0_and_read_back_alike)
{
    static const char *const kinds[] = {"T=qint8&mode=SCALED", "T=quint8&mode=MIN_COMBINED",
                                        "T=qint16&mode=MIN_FIRST", "T=quint4&mode=AFFINE",
                                        "T=float8_e4m3fn&mode=AFFINE"};
    static const size_t widths[] = {1, 3, 8, 33, 384};
    enum { ROWS = 70 };
    uint64_t seed = 26;
    for (size_t i = 0; i < COUNT_OF(kinds) * COUNT_OF(widths); i++) {
        const char *kind = kinds[i % COUNT_OF(kinds)];
        size_t width = widths[i / COUNT_OF(kinds)];
        SCOPED_BLOB floats = {0};
        for (size_t k = 0; k < ROWS * width; k++)
            blob_add(&floats, &(float){random_between(&seed, -1, 1) * (float)(1 + k / width % 7)},
                     sizeof(float));
        struct blob restored[3];
        for (size_t way = 0; way < 3; way++) {
            SCOPED_BLOB target = {0};
            SCOPED_BLOB back = {0};
            blob_printf(&target, "quantize?%s&shape=-1,%zu&axis=%s&format=%s", kind, width,
                        way ? "rows" : "0", way == 2 ? "jsonl" : "safetensors");
            blob_printf(&back, "dequantize?%s&format=raw", kind);
            SCOPED_ANSWER codes = succeed((struct call){
                target.data, blob_bytes(floats), .type = RAW, .cut_seed = i, .longest_piece = 900});
            SCOPED_ANSWER answer = succeed((struct call){back.data, blob_bytes(codes.body),
                                                         .type = way == 2 ? JSONL : SAFETENSORS,
                                                         .cut_seed = i, .longest_piece = 900});
            restored[way] = answer.body;
            answer.body = (struct blob){0};
            cr_expect(restored[way].size == floats.size &&
                          same_bytes(blob_bytes(restored[way]), blob_bytes(restored[0])),
                      "%s", target.data);
        }
        for (size_t way = 0; way < 3; way++)
            blob_free(&restored[way]);
    }
}

Test(search, lines_with_a_range_each_hold_only_their_reply)
{
    enum { ROWS = 4000, WIDTH = 512, VALUES = ROWS * WIDTH };
    SCOPED_BLOB text = {0};
    for (size_t i = 0; i < VALUES; i++)
        blob_printf(&text, "%s%zu%s", i % WIDTH ? "," : "[", i % 1009,
                    (i + 1) % WIDTH ? "" : "]\n");
    struct call call = {"quantize" BY_ROWS, blob_bytes(text), JSONL, .cut_seed = 1,
                        .longest_piece = 1 << 16};
    SCOPED_ANSWER codes = succeed(call);
    cr_expect_lt(codes.most_memory, 2 * (size_t)VALUES);
    call.target = "dequantize" BY_ROWS;
    call.body = blob_bytes(codes.body);
    SCOPED_ANSWER floats = succeed(call);
    cr_expect_lt(floats.most_memory, 6 * (size_t)VALUES);
}

Test(search, a_profile_by_rows_fits_any_number_of_them)
{
    SCOPED_ANSWER profile = succeed(json("calibrate" BY_ROWS, "[[1, 2], [3, 6], [5, 1]]"));
    cr_expect_str_eq(
        profile.body.data,
        "{\"T\":\"qint8\",\"mode\":\"SCALED\",\"ensure_minimum_range\":0,\"dimensions\":2,"
        "\"axis\":\"rows\",\"input_mean\":[3,3]}\n");
    add_profile("rows", profile.body.data);
    expect_text(json("quantize?profile=rows", "[2, 254]"), "{\"output\":[1,127],");
    expect_text(json("quantize?profile=rows", "[[2, 254], [127, 0]]"), "[[1,127],[127,0]]");
    add_profile("slices",
                "{\"T\":\"qint8\",\"axis\":-2,\"min_range\":[0,0,0],\"max_range\":[1,2,3]}");
    expect_refusal(json("quantize?profile=slices", "[[1, 2]]"), SHAPE_MISMATCH, "axis=rows");
}

Test(search, calibrate_centres_the_sample_before_it_finds_the_range)
{
    for (int by_percentile = 0; by_percentile < 2; by_percentile++)
        expect_text(
            json(by_percentile ? "calibrate?T=qint8&center=true&method=percentile&percentile=100"
                               : "calibrate?T=qint8&centre=1",
                 "[[99, 203], [101, 197]]"),
            "\"min_range\":-3,\"max_range\":3,\"offset\":[100,200],\"input_mean\":[100,200]}");
    expect_text(lines("calibrate?T=quint8&mode=BINARY&center=true", "[1, 8]\n[3, 2]"),
                "\"offset\":[2,5],\"input_mean\":[2,5]}");
}

Test(search, a_centred_reply_reads_back_right_or_is_refused)
{
    add_profile("centred", CENTRED);
    const char *rows = "[[101, 198], [90, 207]]";
    static const char *const targets[] = {
        "quantize?profile=centred", "quantize?profile=centred&format=safetensors",
        "quantize?T=qint8&mode=AFFINE&scale=1&offset=100,200",
        "quantize?T=qint8&mode=AFFINE&scale=1&offset=100,200&format=safetensors"};
    expect_text(json(targets[0], rows), "{\"output\":[[1,-2],[-10,7]],\"profile\":\"centred\",");
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        SCOPED_ANSWER reply = succeed(json(targets[i], rows));
        struct call back = {"dequantize?format=json", .body = blob_bytes(reply.body)};
        if (i == 0) {
            expect_refusal(back, NOT_FOUND, "centred");
            back.profiles = &profiles;
        }
        expect_text(back, "[[101,198],[90,207]]");
    }
    SCOPED_ANSWER reply = succeed(json("quantize?profile=centred&format=jsonl", rows));
    cr_expect_null(strstr(reply.headers.data, "200"), "%s", reply.headers.data);
    expect_text(lines("dequantize?profile=centred", reply.body.data), "[90,207]");
    expect_refusal(lines("dequantize?T=qint8&mode=AFFINE&scale=1", reply.body.data),
                   MISSING_PARAMETER, "centred");
}

Test(search, the_offset_comes_before_the_rotation_at_every_cut)
{
    enum { ROWS = 300, WIDTH = 24 };
    float rows[ROWS * WIDTH], centred[ROWS * WIDTH];
    uint64_t seed = 3;
    SCOPED_BLOB target = {0};
    blob_printf(&target,
                "quantize?T=qint16&min_range=-40&max_range=40&shape=-1,24&rotation_seed=5");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i] = random_between(&seed, 0, 20);
        centred[i] = rows[i] - (float)(i % WIDTH);
    }
    SCOPED_ANSWER wanted = succeed((struct call){target.data, ARRAY_BYTES(centred), .type = RAW});
    for (int column = 0; column < WIDTH; column++)
        blob_printf(&target, "&offset=%d", column);
    for (uint64_t cut = 0; cut < 20; cut++)
        expect_bytes((struct call){target.data, ARRAY_BYTES(rows), .type = RAW, .cut_seed = cut,
                                   .longest_piece = 1 + cut * cut * cut},
                     blob_bytes(wanted.body));
    expect_text(
        json("quantize?T=qint8&mode=AFFINE&scale=1&offset=5,7&non_finite=clamp", "[NaN, 8]"),
        "[-5,1]");
}

/* Far from 0 all signs are alike. Centred, each of four clusters has two bits of its own. */
Test(search, evaluate_judges_centred_codes_against_the_rows_as_sent)
{
    SCOPED_BLOB floats = {0};
    for (int row = 0; row < 44; row++)
        for (int bit = 0; bit < 2; bit++)
            blob_add(&floats, &(float){(row >> bit & 1 ? 110.0f : 90.0f) + (float)row / 64}, 4);
    static const char *const targets[] = {
        "evaluate?T=quint8&mode=BINARY&shape=-1,2&metric=l2&center=true",
        "evaluate?T=quint8&mode=BINARY&shape=-1,2&metric=l2&offset=100,100",
        "evaluate?T=quint8&mode=BINARY&shape=-1,2&metric=l2"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        SCOPED_ANSWER answer = succeed((struct call){targets[i], blob_bytes(floats), .type = RAW});
        double recall = figure_in(answer, "recall_at_10");
        cr_expect(i < 2 ? recall == 1 : recall < 0.3, "%s: %g", targets[i], recall);
    }
    SCOPED_ANSWER answer = succeed(json("evaluate?T=qint8&mode=AFFINE&scale=4&offset=99", "[100]"));
    cr_expect_float_eq(figure_in(answer, "sqnr_db"), 40, 1e-9);
}

Test(search, alignment_is_the_cosine_of_the_means_before_centring)
{
    add_profile("centred", CENTRED);
    expect_text(json("quantize?profile=centred", "[[0, 8], [6, 0]]"),
                "\"input_alignment\":1,\"input_rms\":5,");
    expect_text(json("quantize?profile=centred", "[4, -3]"), "\"input_alignment\":0,");
    expect_headers(json("quantize?profile=centred&format=raw", "[-5, 0]"),
                   "Quantd-Input-Alignment: -0.6\n");
    expect_text(json(IDENTITY "&input_mean=3,4", "[1, 2, 3]"), "\"input_alignment\":null");
    expect_text(json(IDENTITY "&input_mean=3,4", "[0, 0]"), "\"input_alignment\":null");
}

Test(search, the_recent_mean_follows_the_latest_rows_and_keeps_quiet_on_noise)
{
    struct recent_mean recent = {.means = (double[]){0, 0}};
    struct row mean = {(float[]){1, 0}, 2};
    for (int row = 1; row <= 200; row++) {
        recent_mean_add(&recent, (struct column_sums){(double[]){1, row % 2 ? 3 : -3}, 2, 2}, 10,
                        1);
        double alignment = recent_alignment(&recent, mean);
        cr_assert(row < RECENT_ROWS ? isnan(alignment) : alignment > 0.99, "row %d", row);
    }
    cr_expect(isnan(recent_alignment(&recent, (struct row){(float[]){0.1f, 0}, 2})));
    recent_mean_add(&recent, (struct column_sums){(double[]){0, 300}, 2, 600}, 300, 1);
    cr_expect_lt(recent_alignment(&recent, mean), 0.1);
}

Test(search, a_profile_with_an_input_path_also_takes_a_plain_vector)
{
    add_profile("openai", "{\"T\":\"quint8\",\"min_range\":0,\"max_range\":255,"
                          "\"input_path\":\"data.embedding\"}");
    static const char *const cases[][2] = {
        {"{\"input\": [1, 2]}", "[1,2],"},
        {UTF8_BOM " {\"name\": \"a b\", \"T\": \"quint8\", \"input\": [[1, 2]]}", "[[1,2]],"},
        {"[1, 2]", "[1,2],"},
        {"{\"data\": [{\"embedding\": [1, 2]}]}", "[[1,2]],"},
        {"{\"input\": \"a text\", \"data\": [{\"embedding\": [1, 2]}]}", "[[1,2]],"},
        {"[{\"data\": [{\"embedding\": [1, 2]}]}]", "[[1,2]],"}};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        struct call call = json("quantize?profile=openai", cases[i / 2][0]);
        call.type = i % 2 ? JSON : NULL;
        expect_text(call, cases[i / 2][1]);
    }
    expect_text(lines("quantize?profile=openai", "[1, 2]\n[3, 4]\n"), "{\"output\":[3,4]}");
}

#define SWAPPED "{\"data\":[{\"index\":1,\"embedding\":[3]},{\"embedding\":[1],\"index\":0}]}"
#define OPENAI_ERROR \
    "{\"error\": {\"type\": \"t\", \"message\": \"Bad \\\"key\\\"\", \"code\": null}}"
#define BATCH IDENTITY "&input_path=response.body.data.embedding"
#define GOOD_LINE                                                                                  \
    "{\"id\":\"r1\",\"custom_id\":\"a\",\"response\":{\"body\":{\"data\":[{\"embedding\":[1]}]}}," \
    "\"error\":null}\n"
#define INT8_BASE64                                                               \
    "BfsM7R7iCQLw9xQR/gjsGQ==" /* 5 -5 12 -19 30 -30 9 2 -16 -9 20 17 -2 8 -20 25 \
                                */

Test(search, each_fault_is_refused_by_its_cause)
{
    const struct {
        struct call call;
        enum error_code code;
        const char *mention;
    } cases[] = {
        {json(IDENTITY "&input_path=data.embedding", SWAPPED), MALFORMED_BODY,
         "id_path=data.index"},
        {json(IDENTITY, OPENAI_ERROR), MALFORMED_BODY,
         "service's error, and has no vector: \"Bad \\\"key\\\"\";"},
        {json(IDENTITY "&input_path=data.embedding", OPENAI_ERROR), MALFORMED_BODY,
         "\"Bad \\\"key"},
        {json(IDENTITY "&input_path=embeddings", "{\"detail\": \"No credit\"}"), MALFORMED_BODY,
         "No credit"},
        {json(IDENTITY, "{\"id\": \"7\", \"message\": \"Too many\"}"), MALFORMED_BODY, "Too many"},
        {json(IDENTITY, "{\"input\": [1], \"error\": \"yes\"}"), UNKNOWN_PARAMETER, "'error'"},
        {lines(BATCH, GOOD_LINE "{\"id\":\"r2\",\"response\":null,\"error\":{\"message\":\"Late\"},"
                                "\"custom_id\":\"b\"}"),
         MALFORMED_BODY,
         "line 2: this is the embedding service's error for the id \"b\", and has no vector: "
         "\"Late\""},
        {lines(BATCH "&id_path=id",
               GOOD_LINE "{\"id\":\"r2\",\"response\":{\"body\":" OPENAI_ERROR "},\"error\":null}"),
         MALFORMED_BODY, "for the id \"r2\", and has no vector: \"Bad"},
        {json(IDENTITY "&input_path=v", "{\"v\":\"" INT8_BASE64 "\"}"), MALFORMED_BODY, "int8"},
        {json(IDENTITY, "{\"input\":\"" INT8_BASE64 "\"}"), MALFORMED_BODY, "int8"},
        {json(IDENTITY "&input_path=v&dimensions=4", "{\"v\":\"AACAPw==\"}"), SHAPE_MISMATCH,
         "int8"},
        {lines("quantize?T=qint8&axis=0&input_path=v&id_path=id", "{\"id\":1,\"v\":[1,2]}"),
         NOT_ACCEPTABLE, "; add format=json. For a range for each vector, use axis=rows"},
        {json("quantize?T=qint8&offset=1,2", "[1, 2, 3]"), SHAPE_MISMATCH, "offset has 2 values"},
        {json("quantize?T=qint8&offset=1", "[1, 2, 3]"), SHAPE_MISMATCH, "offset has 1 values"},
        {json("quantize?T=qint8&offset=1,inf", "[1, 2]"), INVALID_PARAMETER, "finite"},
        {json("quantize?T=qint8", "{\"offset\": [], \"input\": [1]}"), SHAPE_MISMATCH, "offset"},
        {json("quantize?T=qint8", "{\"offset\": [[1], [2]], \"input\": [1, 2]}"), SHAPE_MISMATCH,
         "[2,1]"},
        {json("quantize?T=qint8&center=true", "[[1], [2]]"), UNKNOWN_PARAMETER, "center"},
        {json("calibrate?T=qint8&center=true", "[1, 2]"), INVALID_PARAMETER, "several rows"},
        {json("calibrate?T=qint8&center=true&offset=1", "[[1], [2]]"), INVALID_PARAMETER,
         "leave out"},
        {json("evaluate?T=qint8&center=true&metric=dot", "[[1], [2]]"), INVALID_PARAMETER, "L2"},
        {json("quantize?T=qint4&block_size=2&axis=rows", "[1, 2]"), INVALID_PARAMETER,
         "leave out axis"},
        {json("quantize?T=quint8&mode=SCALED&axis=rows", "[1, -2]"), INVALID_PARAMETER, "below 0"},
        {json("quantize" BY_ROWS, "[[1, 2], [NaN, 1]]"), NON_FINITE_INPUT, "position 2"},
        {json("quantize" BY_ROWS, "[[], []]"), MISSING_PARAMETER, "empty"},
        {lines("dequantize?T=qint8&mode=AFFINE", "{\"output\":[1],\"scale\":2}\n{\"output\":[1]}"),
         MALFORMED_BODY, "line 2: scale must be in every line"},
        {lines("dequantize?T=qint8", "{\"output\":[1]}"), MISSING_PARAMETER, "min_range"},
        {json("quantize?T=qint4&axis=rows&encoding=hex&format=jsonl", "[1, 2, 3]"),
         INVALID_PARAMETER, "whole bytes"},
        {json("calibrate?T=qint8&axis=rows&method=mse", "[[1], [2]]"), INVALID_PARAMETER,
         "leave out method"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(cases[i].call, cases[i].code, cases[i].mention);
}

Test(search, rotated_lines_go_back_only_with_their_seed)
{
    SCOPED_ANSWER codes =
        succeed(json("quantize" BY_ROWS "&rotation_seed=7&format=jsonl", "[[0, 0]]"));
    expect_refusal(lines("dequantize" BY_ROWS, codes.body.data), MISSING_PARAMETER, "seed '7'");
    expect_refusal(lines("dequantize" BY_ROWS "&rotation_seed=8", codes.body.data),
                   MISSING_PARAMETER, "seed '7'");
    expect_text(lines("dequantize" BY_ROWS "&rotation_seed=7", codes.body.data), "{\"output\":[");
}

Test(search, the_advice_of_those_refusals_works)
{
    expect_text(json(IDENTITY "&input_path=data.embedding&id_path=data.index", SWAPPED),
                "[[3],[1]],\"ids\":[1,0]");
    expect_text(json(IDENTITY "&input_dtype=float32", "{\"input\":\"" INT8_BASE64 "\"}"), "output");
    const char *line = "{\"id\":1,\"v\":[2,254]}";
    expect_text(lines("quantize?T=qint8&axis=0&input_path=v&id_path=id&format=json", line),
                "\"ids\":[1]");
    expect_text(lines("quantize" BY_ROWS "&input_path=v&id_path=id&format=jsonl", line),
                "{\"id\":1,\"output\":[1,127],\"output_min\":-256,\"output_max\":254}\n");
}
