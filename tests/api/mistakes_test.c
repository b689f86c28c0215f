/* What real clients send by habit or by mistake. None of it may get a 200 that is wrong. */
#include "engine/range.h"
#include "engine/values.h"
#include "tests/support/expect.h"
#include "tests/support/random.h"

#define LITERAL(text) ((struct bytes){text, sizeof(text) - 1})
#define IDENTITY "quantize?T=quint8&min_range=0&max_range=255"
#define UNDO_IDENTITY "dequantize?T=quint8&min_range=0&max_range=255&format=raw"

Test(mistakes, a_file_of_codes_declared_raw_is_read_as_that_file)
{
    SCOPED_BLOB npy =
        npy_file(1, "{'descr':'|u1','fortran_order':False,'shape':(2,)}", LITERAL("\1\7"));
    SCOPED_BLOB tensors = safetensors_file(
        "{\"q\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[0,2]}}", LITERAL("\1\7"));
    expect_bytes((struct call){UNDO_IDENTITY, blob_bytes(npy), .type = RAW}, BYTES_OF(float, 1, 7));
    expect_bytes((struct call){UNDO_IDENTITY, blob_bytes(tensors), .type = RAW},
                 BYTES_OF(float, 1, 7));
    expect_refusal((struct call){UNDO_IDENTITY, {tensors.data, 30}, .type = RAW}, MALFORMED_BODY,
                   "cut off");
    expect_refusal((struct call){UNDO_IDENTITY, bytes_of("{\"output\":[1,7]}"), .type = RAW},
                   UNSUPPORTED_MEDIA_TYPE, "text");
}

Test(mistakes, values_that_only_start_like_a_file_or_text_are_values)
{
    const struct bytes bodies[] = {LITERAL("\0\0\0\1\0\0\0\0{\"\0\x38\0\x38\0\x38"),
                                   LITERAL("\4\0\0\0\0\0\0\0{\"333?333?333?"),
                                   LITERAL("\x93NUMPY\1\0\0\0\0\0"),
                                   LITERAL("333?333?333?333?333?333?333?333?333?333?"),
                                   LITERAL("3333333333333333"),
                                   LITERAL("A\n3?A\n3?A\n3?A\n3?A\n3?A\n3?A\n3?A\n3?"),
                                   LITERAL("PK\3\4\x80\x3f\0\0\0\0\0\0")};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        SCOPED_ANSWER answer = succeed((struct call){
            IDENTITY "&input_dtype=float16&non_finite=clamp", bodies[i], .type = RAW});
        cr_expect_eq(answer.body.size, bodies[i].size / 2, "case %zu", i);
    }
}

Test(mistakes, a_file_that_we_cannot_read_is_named_whatever_its_type)
{
    const struct {
        struct bytes start;
        const char *mention;
    } files[] = {
        {LITERAL("PK\3\4\x2d\0\0\0\0\0\0\0"), "np.save"},
        {LITERAL("PK\3\4\0\0\x08\x08\0\0\0\0"), ".pt"},
        {LITERAL("PK\3\4\x14\0\0\0\x08\0\0\0"), "npz"},
        {LITERAL("\x80\2\x8a\x0a\x6c\xfc\x9c\x46"), "PyTorch"},
        {LITERAL("\x89PNG\r\n\x1a\n"), "PNG"},
        {LITERAL("\x1f\x8b\x08\x08\1\2\3\4\0\3x\0"), "Content-Encoding"},
        {LITERAL("--e\r\ncontent-disposition: form-data; name=\"f\"\r\n\r\n"), "--data-binary"},
    };
    static const char *const types[] = {NULL, RAW, NPY, JSON, SAFETENSORS};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        for (size_t t = 0; t < 2 * COUNT_OF(types); t++)
            expect_refusal((struct call){t % 2 ? IDENTITY : UNDO_IDENTITY, files[i].start,
                                         .type = types[t / 2]},
                           UNSUPPORTED_MEDIA_TYPE, files[i].mention);
}

Test(mistakes, text_is_neither_read_as_floats_nor_advised_to_call_itself_raw)
{
    const struct bytes texts[] = {LITERAL("0.25,-1.5,3e-05\n"), LITERAL(",0,1\r\n0,0.5,2\r\n"),
                                  LITERAL(UTF8_BOM "1;2;3;4;5"),
                                  LITERAL("width,h\xc3\xb6he,depth\n0.25,1.5,NaN\n3,4,5\n"),
                                  LITERAL("\xff\xfe"
                                          "1\0\t\0"
                                          "2\0")};
    static const char *const types[] = {RAW, "text/csv", "application/vnd.ms-excel", "text/plain",
                                        NULL};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        for (size_t t = 0; t < COUNT_OF(types); t++) {
            SCOPED_ANSWER answer = call_api((struct call){IDENTITY, texts[i], .type = types[t]});
            cr_expect(answer.error.code == UNSUPPORTED_MEDIA_TYPE &&
                          !strstr(answer.error.message, RAW),
                      "%zu: %s", i, answer.error.message);
        }
    }
    expect_refusal((struct call){IDENTITY, bytes_of("[1, 2, 3, 4]"), .type = RAW},
                   UNSUPPORTED_MEDIA_TYPE, "text");
    expect_refusal(
        (struct call){IDENTITY, bytes_of("{\"T\": \"uint8\", \"input\": [1]}"), .type = RAW},
        UNSUPPORTED_MEDIA_TYPE, "text");
}

Test(mistakes, real_values_are_never_taken_for_anything_else)
{
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        SCOPED_BLOB floats = random_floats(random_bits(&seed), 2 + random_below(&seed, 20));
        expect_headers((struct call){IDENTITY, blob_bytes(floats), .type = RAW}, RAW);
    }
}

Test(mistakes, a_shaped_scale_must_lie_along_the_axis)
{
#define FOUR_ROWS \
    "{\"input\": [[1,1,1,1],[1,1,1,1],[1,1,1,1],[1,1,1,1]], \"T\": \"uint8\", \"axis\": 0, "
    expect_json("quantize?mode=AFFINE", FOUR_ROWS "\"scale\": [[1],[0.5],[0.25],[0.125]]}",
                "[4,4,4,4],[8,8,8,8]]");
    static const char *const bodies[] = {FOUR_ROWS "\"scale\": [[1,2],[3,4]]}",
                                         FOUR_ROWS "\"scale\": [[1,2,3,4]]}",
                                         FOUR_ROWS "\"max_range\": [[1,2],[3,4]]}"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        expect_refusal((struct call){"quantize?mode=AFFINE", .body = bytes_of(bodies[i])},
                       SHAPE_MISMATCH, "along axis 0");
}

Test(mistakes, other_languages_habits_are_understood)
{
    expect_json("quantize",
                "{\"input\": [0, 6], \"T\": [\"quint8\"], \"axis\": [null], \"narrow_range\": "
                "[true], \"name\": [\"r\"]}",
                "true,\"axis\":null,\"shape\":[2],\"name\":\"r\"");
    expect_json(IDENTITY, "{\"input\": [null, 3], \"non_finite\": \"clamp\"}", "[0,3]");
    expect_json(IDENTITY, "{\"signature_name\": \"serving_default\", \"instances\": [[1, 2]]}",
                "[[1,2]]");
    expect_json(IDENTITY, "{\"inputs\": [1, 2]}", "[1,2]");
    expect_refusal((struct call){IDENTITY, .body = bytes_of("[1, null]")}, MALFORMED_BODY,
                   "non_finite=clamp");
    expect_refusal((struct call){UNDO_IDENTITY, .body = bytes_of("[1, null]")}, MALFORMED_BODY,
                   "'null'");
    expect_refusal((struct call){IDENTITY, .body = bytes_of("{\"input\": {\"0\": 1}}")},
                   MALFORMED_BODY, "Array.from");
    expect_refusal((struct call){IDENTITY, .body = bytes_of("{\"0\": 1}")}, MALFORMED_BODY,
                   "Array.from");
    expect_refusal((struct call){IDENTITY, .body = bytes_of("{\"scale\": {\"0\": 1}}")},
                   INVALID_PARAMETER, "Array.from");
    expect_refusal((struct call){"quantize?T=qint8", BYTES_OF(uint32_t, 0x7fc0803f), .type = RAW},
                   NON_FINITE_INPUT, "little-endian");
    expect_refusal((struct call){IDENTITY "&colour=1", .body = bytes_of("[1]")}, UNKNOWN_PARAMETER,
                   "'colour'; leave it out");
    expect_headers(
        (struct call){IDENTITY, BYTES_OF(float, 1), RAW, .accept = JSON ";x=\"a\\\";q=0,b\""},
        JSON);
}

Test(mistakes, a_nul_is_refused_only_in_our_own_metadata)
{
#define WITH_METADATA(key)      \
    "{\"__metadata__\":{\"" key \
    "\":\"a\\u0000b\"},\"w\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}}"
    SCOPED_BLOB theirs = safetensors_file(WITH_METADATA("note"), bytes_of("x"));
    SCOPED_BLOB ours = safetensors_file(WITH_METADATA("quantd.name"), bytes_of("x"));
    SCOPED_BLOB comma = safetensors_file("{\"__metadata__\":{},", bytes_of(""));
    expect_text((struct call){IDENTITY, blob_bytes(theirs), .accept = JSON}, "[120]");
    expect_refusal((struct call){IDENTITY, .body = blob_bytes(ours)}, MALFORMED_BODY, "\\u0000");
    expect_refusal((struct call){IDENTITY, .body = blob_bytes(comma)}, MALFORMED_BODY,
                   "not valid JSON");
}

Test(mistakes, a_stopped_engine_reads_no_value)
{
    atomic_bool stop = true;
    struct engine engine = {isa_best()->kernels, .stop = &stop};
    struct span unreadable = {DTYPE_FLOAT32, NULL, 0, 1000};
    float min = 0, max = 0;
    cr_expect_not(ranges_add((struct ranges){1, &min, &max}, &engine, WHOLE_TENSOR, unreadable));
    cr_expect_eq(first_non_finite(&engine, unreadable, true), NO_INDEX);
    cr_expect_eq(first_non_code(&engine, unreadable, DTYPE_INT8), NO_INDEX);
}
