#include "tests/support/expect.h"

#define INPUT "\"input\": [0, 1, 3, 6]"

Test(parameters, every_spelling_gives_the_same_codes)
{
    static const char *const queries[] = {
        "T=uint8",
        "t=TF.QUINT8",
        "T=np.uint8",
        "%20T%20=+quint8+",
        "T=quint8&T=uint8",
        "&T=quint8&&",
        "T=quint8&axis=None&name=&mode=null",
        "T=quint8&narrow_range=False",
        "T=quint8&narrow_range=1",
        "T=quint8&min_range=0&max_range=0.6e+1",
        "T=quint8&min_range=[0]&max_range=(6,)",
        "T=quint8&min_range=-0&max_range=%2B6",
        "T=quint8&shape=4.0",
        "T=quint8&shape=-1",
        "T=quint8&symmetric=false",
    };
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        SCOPED_BLOB target = {0};
        blob_printf(&target, "quantize?%s", queries[i]);
        expect_bytes((struct call){target.data, BYTES_OF(float, 0, 1, 3, 6), .type = RAW},
                     BYTES_OF(uint8_t, 0, 43, 128, 255));
    }
    static const char *const shapes[] = {"2,2", "2x2", "[2,%202]", "(2,+2)", "2&shape=2", "-1,2"};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        SCOPED_BLOB target = {0};
        blob_printf(&target, "quantize?T=quint8&shape=%s", shapes[i]);
        expect_headers((struct call){target.data, BYTES_OF(float, 0, 1, 3, 6), .type = RAW},
                       "Quantd-Shape: 2,2\n");
    }
    expect_json("quantize?T=uint8&max_range=6",
                "{\" Max_Range \": [\"6\"], \"axis\": null, \"t\": \"QUINT8\", " INPUT "}",
                "[0,43,128,255]");
    expect_json("quantize?T=uint8",
                "{" INPUT
                ", \"shape\": [\"2\", 2.0], \"axis\": \"-1\", \"narrow_range\": \"True\"}",
                "\"narrow_range\":true,\"axis\":1,\"shape\":[2,2]");
}

Test(parameters, a_mistake_is_named_with_its_remedy)
{
    static const struct {
        const char *target;
        enum error_code code;
        const char *parameter, *mention;
    } cases[] = {
        {"quantize", MISSING_PARAMETER, "T", "qint8, quint8"},
        {"quantize?T=int5", INVALID_PARAMETER, "T", "'int5'; it must be one of qint8"},
        {"quantize?T=qint8%00x", INVALID_PARAMETER, "T", "'qint8\\0x'"},
        {"quantize?T=qint8&T=quint8", INVALID_PARAMETER, "T", "more than once"},
        {"quantize?mdoe=SCALED", UNKNOWN_PARAMETER, "mdoe", "is mode"},
        {"quantize?min=0", UNKNOWN_PARAMETER, "min", "is min_range"},
        {"quantize?dtype=int8", UNKNOWN_PARAMETER, "dtype", "is T"},
        {"quantize?bins=3", UNKNOWN_PARAMETER, "bins", "does not take"},
        {"quantize?center=true", UNKNOWN_PARAMETER, "center", "/v1/calibrate"},
        {"quantize?T=qint8&narrow_range=2", INVALID_PARAMETER, "narrow_range", "true or false"},
        {"quantize?T=qint8&narrow_range", INVALID_PARAMETER, "narrow_range", "=true"},
        {"quantize?T=qint8&axis=0.5", INVALID_PARAMETER, "axis", "whole number"},
        {"quantize?T=qint8&axis=-2", INVALID_PARAMETER, "axis", "from -1 to 0"},
        {"quantize?T=qint8&ensure_minimum_range=-1", INVALID_PARAMETER, "ensure_minimum_range",
         "from 0"},
        {"quantize?T=qint8&min_range=nan", INVALID_PARAMETER, "min_range", "finite"},
        {"quantize?T=qint8&max_range=1e999", INVALID_PARAMETER, "max_range", "finite"},
        {"quantize?T=qint8&max_range=6,5", INVALID_PARAMETER, "max_range", "decimal point"},
        {"quantize?T=qint8&min_range=2&max_range=1", INVALID_PARAMETER, "min_range", "above"},
        {"quantize?T=qint8&min_range=-3e38&max_range=3e38", INVALID_PARAMETER, "max_range",
         "overflow"},
        {"quantize?T=qint8&axis=0&min_range=0,0", SHAPE_MISMATCH, "min_range", "4 slices"},
        {"quantize?T=qint8&shape=3", SHAPE_MISMATCH, "shape", "4 values"},
        {"quantize?T=qint8&shape=2x", INVALID_PARAMETER, "shape", "list of sizes"},
        {"quantize?T=qint8&shape=-1,-1", INVALID_PARAMETER, "shape", "ambiguous"},
        {"quantize?T=qint8&shape=4294967296,4294967296", INVALID_PARAMETER, "shape", "at most"},
        {"quantize?T=qint8&name=caf%E9", INVALID_PARAMETER, "name", "UTF-8"},
        {"quantize?T=qint8&round_mode=HALF_TO_EVEN", INVALID_PARAMETER, "round_mode", "SCALED"},
        {"quantize?T=qint8&scale=1", INVALID_PARAMETER, "scale", "AFFINE"},
        {"quantize?T=qint8&mode=AFFINE&scale=1e-50", INVALID_PARAMETER, "scale", "above 0"},
        {"quantize?T=qint8&mode=AFFINE&scale=1&max_range=1", INVALID_PARAMETER, "scale", "both"},
        {"quantize?T=qint8&mode=AFFINE&zero_point=1", MISSING_PARAMETER, "scale", "without scale"},
        {"quantize?T=qint8&mode=AFFINE&scale=1&zero_point=128", INVALID_PARAMETER, "zero_point",
         "-128 to 127"},
        {"quantize?T=quint8&mode=AFFINE&symmetric=1", INVALID_PARAMETER, "symmetric", "signed"},
        {"quantize?T=qint32&mode=AFFINE", INVALID_PARAMETER, "T", "symmetric"},
        {"quantize?T=qint16&mode=BINARY", INVALID_PARAMETER, "T", "qint8 or quint8"},
        {"quantize?T=qint8&mode=BINARY&max_range=1", INVALID_PARAMETER, "max_range", "no range"},
        {"quantize?T=qint8&mode=SENTENCE_TRANSFORMERS", MISSING_PARAMETER, "min_range", "profile"},
        {"quantize?T=qint8&axis=0&format=raw", NOT_ACCEPTABLE, "", "format=safetensors"},
        {"quantize?profile=none.json", NOT_FOUND, "profile", "'none.json'"},
        {"quantize?T=fp8", INVALID_PARAMETER, "T", "ambiguous"},
        {"quantize?T=int4&mode=SCALED", INVALID_PARAMETER, "T", "AFFINE"},
        {"quantize?T=int8&mode=SCALED&block_size=2", INVALID_PARAMETER, "block_size", "AFFINE"},
        {"quantize?T=int4&mode=MX", INVALID_PARAMETER, "T", "float4_e2m1fn"},
        {"quantize?T=int4&block_size=2&max_range=1", INVALID_PARAMETER, "max_range",
         "from the data"},
        {"quantize?T=int4&block_size=2&scale=1,2,3", SHAPE_MISMATCH, "scale", "blocks have [2]"},
        {"quantize?T=int4&block_size=2&format=raw", NOT_ACCEPTABLE, "", "format=safetensors"},
        {"quantize?T=int4&scale=1&zero_point=8", INVALID_PARAMETER, "zero_point", "-8 to 7"},
        {"quantize?T=FLOAT8E5M2&zero_point=1", INVALID_PARAMETER, "zero_point", "0 to 0"},
        {"quantize?T=float8_e5m2&narrow_range=1", INVALID_PARAMETER, "narrow_range",
         "all its codes"},
        {"quantize?T=float8_e5m2&round_mode=HALF_AWAY_FROM_ZERO", INVALID_PARAMETER, "round_mode",
         "even"},
        {"dequantize?T=FLOAT4E2M1&mode=MX&scale=255", INVALID_PARAMETER, "scale", "0 to 254"},
        {"calibrate?T=float8_e5m2&mode=MX", INVALID_PARAMETER, "block_size",
         "nothing to calibrate"},
        {"fake_quant?min=7", INVALID_PARAMETER, "min", "above"},
        {"fake_quant?min=6", INVALID_PARAMETER, "min", "both 6"},
        {"fake_quant?num_bits=17", INVALID_PARAMETER, "num_bits", "2 to 16"},
        {"dequantize?T=qint8&min_range=0", MISSING_PARAMETER, "max_range", "required"},
        {"dequantize?T=qint8&mode=BINARY", INVALID_PARAMETER, "mode", "no inverse"},
        {"dequantize?T=qint8&mode=AFFINE&scale=1e37", INVALID_PARAMETER, "scale", "overflow"},
        {"quantize_and_dequantize?range_given=1", MISSING_PARAMETER, "input_min", "required"},
        {"quantize_and_dequantize?num_bits=33", INVALID_PARAMETER, "num_bits", "2 to 32"},
        {"calibrate?T=qint8&min_range=0", UNKNOWN_PARAMETER, "min_range", "does not take"},
        {"calibrate?T=qint8&format=npy", NOT_ACCEPTABLE, "format", "json"},
        {"evaluate?T=qint8&metric=dot", INVALID_PARAMETER, "metric", "11 rows"},
        {"evaluate?T=qint8&mode=BINARY&bins=2", INVALID_PARAMETER, "bins", "metric"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct call call = {cases[i].target, .body = bytes_of("[0, 1, 3, 6]")};
        expect_refusal(call, cases[i].code, cases[i].mention);
        SCOPED_ANSWER answer = call_api(call);
        cr_expect_str_eq(answer.error.parameter, cases[i].parameter, "%s", call.target);
    }
}

Test(parameters, a_name_stays_text)
{
    expect_json("quantize?T=qint8&name=%22%5C%0D%0A%C3%A9", "[1]",
                "\"name\":\"\\\"\\\\\\u000d\\u000a\xc3\xa9\"}");
    expect_json("quantize?T=qint8&name=%22%0A&format=safetensors", "[1]",
                "\"quantd.name\":\"\\\"\\u000a\"");
    expect_json("quantize?T=qint8&name=none", "[1]", "\"name\":\"none\"");
    char text[64];
    struct writer writer = WRITER_ON(text);
    write_json_string(&writer, bytes_of("\xc0\xaf \xed\xa0\x80 \xf0\x9f\x98\x80 \xe2"));
    cr_expect_str_eq(text, "\"\\ufffd\\ufffd \\ufffd\\ufffd\\ufffd \xf0\x9f\x98\x80 \\ufffd\"");
}

Test(values, the_first_one_that_is_not_allowed_is_named)
{
    expect_refusal((struct call){"quantize?T=qint8", .body = bytes_of("[1,1e999,NaN]")},
                   NON_FINITE_INPUT, "position 1");
    expect_refusal((struct call){"quantize?T=qint8&min_range=0&max_range=1",
                                 .body = bytes_of("[1,Infinity,NaN]")},
                   NON_FINITE_INPUT, "position 2");
    expect_refusal((struct call){"quantize?T=qint8", .body = bytes_of("[NaN,")}, MALFORMED_BODY,
                   "cut off");
    expect_refusal(
        (struct call){"dequantize?T=qint8&min_range=0&max_range=1", .body = bytes_of("[1,128]")},
        MALFORMED_BODY, "128 at position 1");
    expect_refusal((struct call){"dequantize?T=qint32&min_range=0&max_range=1",
                                 .body = bytes_of("[16777216.5]")},
                   MALFORMED_BODY, "16777216.5");
    expect_refusal(
        (struct call){"quantize_and_dequantize?signed_input=0", .body = bytes_of("[0,-3]")},
        INVALID_PARAMETER, "position 1");
}
