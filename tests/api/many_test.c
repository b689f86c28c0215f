/* Many tensors in one call, and the type of dequantize's floats. */
#include <math.h>

#include "tests/support/expect_model.h"

#define STATE "w:BF16:6x33 steps:U8:2 bias:F32:7 mask:BOOL:3 half:F16:2x3x4 "

static struct answer post(const char *operation, const char *query, const char *more,
                          struct blob body)
{
    SCOPED_BLOB target = {0};
    blob_printf(&target, "%s?%s%s", operation, query, more);
    return succeed(
        (struct call){target.data, blob_bytes(body), .cut_seed = 3, .longest_piece = 99});
}

static void expect_as_alone(const struct opened_shard *many, struct blob lone_file,
                            const char *name)
{
    SCOPED_SHARD lone;
    shard_open(&lone, lone_file);
    for (size_t i = 0; i < lone.header.index.count; i++) {
        const char *part = lone.header.index.entries[i].name;
        SCOPED_BLOB whole_name = {0};
        bool is_codes = !strcmp(part, "output");
        blob_printf(&whole_name, "%s%s%s", name, is_codes ? "" : ".", is_codes ? "" : part);
        const struct entry *entry = shard_entry(many, whole_name.data);
        cr_assert(entry &&
                      same_bytes(shard_tensor(many, whole_name.data), shard_tensor(&lone, part)),
                  "%s", whole_name.data);
        cr_expect_eq(entry->begin % dtype_bytes(entry->dtype, 1), 0, "%s", whole_name.data);
    }
}

Test(many, each_tensor_gets_what_a_call_of_its_own_does_there_and_back)
{
    static const char *const recipes[] = {
        "T=qint8&mode=SCALED",   "T=quint16&axis=rows",     "T=qint32&min_range=-1&max_range=1",
        "T=quint4&block_size=8", "T=float4_e2m1fn&mode=MX", "T=qint16&mode=AFFINE&rotation_seed=5"};
    static const char *const floats[][3] = {{"w", "&tensor=w", "output_dtype=bfloat16"},
                                            {"bias", "&tensor=bias", ""},
                                            {"half", "&tensor=half", "dtype=float16"}};
    SCOPED_BLOB file = shard_file(STATE);
    for (size_t r = 0; r < COUNT_OF(recipes); r++) {
        SCOPED_ANSWER coded = post("quantize", recipes[r], "&tensors=*", file);
        SCOPED_ANSWER restored = post("dequantize", "", "", coded.body);
        SCOPED_SHARD codes;
        SCOPED_SHARD back;
        shard_open(&codes, coded.body);
        shard_open(&back, restored.body);
        cr_expect_eq(back.header.index.count, 5);
        cr_expect_str_eq(shard_entry(&back, "mask")->type_name, "BOOL");
        for (size_t i = 0; i < COUNT_OF(floats); i++) {
            SCOPED_ANSWER lone = post("quantize", recipes[r], floats[i][1], file);
            SCOPED_ANSWER lone_back = post("dequantize", floats[i][2], "", lone.body);
            expect_as_alone(&codes, lone.body, floats[i][0]);
            expect_as_alone(&back, lone_back.body, floats[i][0]);
        }
    }
}

#define ENTRY(name, type, shape, begin, end)                                                \
    ",\"" name "\":{\"dtype\":\"" type "\",\"shape\":[" shape "],\"data_offsets\":[" #begin \
    "," #end "]}"
#define DESCRIBED(description) "{\"__metadata__\":{\"quantd.tensor.a\":\"" description "\"}"
#define CODES_FIRST             \
    ENTRY("a", "I8", "2", 0, 2) \
    ENTRY("a.zero_point", "I8", "", 2, 3) ENTRY("a.scale", "F32", "", 3, 7) "}"
static const struct bytes codes_first = {"\5\3\1\0\0\0\x40", 7};

/* This is stored data. safetensors' own writer may put the codes before their scale. */
Test(many, a_saved_reply_is_read_in_any_order)
{
    SCOPED_BLOB file =
        safetensors_file(DESCRIBED("parts=scale,zero_point dtype=float64 T=qint8 mode=AFFINE "
                                   "narrow_range=false shape=2 clipped=0") CODES_FIRST,
                         codes_first);
    SCOPED_ANSWER answer = post("dequantize", "", "", file);
    SCOPED_SHARD back;
    shard_open(&back, answer.body);
    cr_expect(
        same_bytes(shard_tensor(&back, "a"), (struct bytes){(const char *)(double[]){8, 4}, 16}));
    expect_text((struct call){"dequantize?format=json", .body = blob_bytes(file)},
                "{\"outputs\":{\"a\":{\"output\":[8,4],\"shape\":[2]}}}\n");
}

Test(many, a_damaged_description_is_refused)
{
    static const char *const cases[][2] = {
        {DESCRIBED("parts=scale,offset T=qint8") CODES_FIRST, "tensor 'a' lacks its part 'offset'"},
        {DESCRIBED("parts=scale,scale T=qint8") CODES_FIRST, "not as quantize wrote it"},
        {DESCRIBED("T=qint8") CODES_FIRST, "not as quantize wrote it"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB file = safetensors_file(cases[i][0], codes_first);
        expect_refusal((struct call){"dequantize", .body = blob_bytes(file)}, MALFORMED_BODY,
                       cases[i][1]);
    }
}

Test(many, a_refusal_names_its_cause_and_its_tensor)
{
    static const struct {
        const char *target;
        enum error_code code;
        const char *mention;
    } cases[] = {
        {"quantize?T=qint8&tensors=*&axis=1", INVALID_PARAMETER, "tensor 'bias': axis is 1"},
        {"quantize?T=qint8&tensors=steps", INVALID_PARAMETER, "'steps' picks no tensor of floats"},
        {"quantize?T=qint8&tensors=*&shape=-1", INVALID_PARAMETER, "shape is about one tensor"},
        {"quantize?T=qint8&tensors=*&mode=AFFINE", INVALID_PARAMETER,
         "the name of tensor 'w.scale'"},
        {"quantize?T=qint8&tensors=*&format=raw", NOT_ACCEPTABLE, "holds one tensor"},
        {"quantize?T=qint8&tensors=*&format=json", NOT_ACCEPTABLE, "'steps' is only copied"},
        {"quantize?T=qint8", MISSING_PARAMETER, "tensors=*"},
    };
    SCOPED_BLOB file = shard_file(STATE "w.scale:U8:1");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal((struct call){cases[i].target, .body = blob_bytes(file)}, cases[i].code,
                       cases[i].mention);
    expect_refusal((struct call){"quantize?T=qint8&tensors=*", .body = bytes_of("[1]")},
                   INVALID_PARAMETER, "this body is one tensor");
    expect_refusal(
        (struct call){"quantize?T=qint8", .body = bytes_of("{\"inputs\":{\"a\":1,\"\\u0061\":2}}")},
        MALFORMED_BODY, "'a' is given twice");
    expect_refusal(
        (struct call){"quantize?T=qint8", .body = bytes_of("{\"inputs\":{\"a\":[1],\"b\":[NaN]}}")},
        NON_FINITE_INPUT, "tensor 'b'");
}

Test(many, json_has_outputs_and_evaluate_has_totals)
{
    const char *body = "{\"inputs\":{\"a\\\"\":[0.25,3],\"b\":[[0.5]]},\"T\":\"qint8\",\"mode\":"
                       "\"AFFINE\",\"scale\":1}";
    expect_json("quantize", body, "{\"outputs\":{\"a\\\"\":{\"output\":[0,3],\"scale\":1,");
    expect_json("quantize", body, "},\"b\":{\"output\":[[0]],");
    expect_json("quantize?T=qint8", "{\"inputs\":{}}", "{\"outputs\":{}}");
    /* The errors are 0.25, 0 and 0.5, and each tensor has 5 bytes beside its codes. */
    SCOPED_ANSWER report = succeed((struct call){"evaluate", .body = bytes_of(body)});
    struct answer totals = {.body = {.data = strstr(report.body.data, "}},")}};
    cr_expect_eq(figure_in(totals, "count"), 3);
    cr_expect_eq(figure_in(totals, "max_abs_error"), 0.5);
    cr_expect_float_eq(figure_in(totals, "rmse"), sqrt(0.3125 / 3), 1e-12);
    cr_expect_float_eq(figure_in(totals, "bits_per_value"), 8 * 13 / 3.0, 1e-12);
}

Test(many, it_holds_its_output_and_the_floats_of_one_tensor)
{
    enum { TENSORS = 64, VALUES = 1 << 18 };
    SCOPED_BLOB words = {0};
    for (int i = 0; i < TENSORS; i++)
        blob_printf(&words, "t%d:F32:%d ", i, VALUES);
    SCOPED_BLOB file = shard_file(words.data);
    SCOPED_ANSWER answer = succeed((struct call){"quantize?T=qint8&tensors=*", blob_bytes(file),
                                                 .max_memory = (size_t)(TENSORS + 24) * VALUES});
    expect_refusal((struct call){"quantize?T=qint8&tensors=*", blob_bytes(file),
                                 .max_memory = (size_t)TENSORS * VALUES},
                   TOO_LARGE, "--max-memory");
}

Test(output_dtype, ties_go_to_even_and_an_overflow_is_refused)
{
    /* bfloat16 has 8 bits, so 257 and 259 lie halfway between two of its values. */
#define BY_ONE "dequantize?T=qint32&mode=AFFINE&scale=1&"
    expect_json(BY_ONE "output_dtype=bfloat16", "[257, 259]", "[256,260]");
    expect_bytes(
        (struct call){BY_ONE "dtype=float16&format=raw", .body = bytes_of("[2049, 65519]")},
        (struct bytes){"\0\x68\xff\x7b", 4});
    expect_refusal((struct call){BY_ONE "output_dtype=float16", .body = bytes_of("[65520]")},
                   INVALID_PARAMETER, "too large for float16");
    expect_refusal(
        (struct call){BY_ONE "output_dtype=bfloat16&format=npy", .body = bytes_of("[1]")},
        NOT_ACCEPTABLE, "npy has no type");
}
