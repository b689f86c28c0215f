#include "tests/support/expect.h"

#define FLOATS BYTES_OF(float, 0, 1, 3, 6)
#define CODES BYTES_OF(uint8_t, 0, 43, 128, 255)
#define TO_RAW "quantize?T=quint8&format=raw"

struct fault {
    const char *text;
    enum error_code code;
    const char *mention;
};

Test(json, is_read_as_people_save_it)
{
    static const char *const bodies[] = {
        "\xef\xbb\xbf\r\n{\r\n\t\"input\" : [ 0 ,\r\n1 , 3,6 ]\r\n}\r\n",
        "[-0, 1e0, 30E-1, 0.6e+1]",
        "{\"INPUT\":[[0,1],[3,6]],\"name\":\"a\\\"],}\"}",
        "[1e-999, 1, 3, 6.000000238418579101562500001]",
        "{\"\\u0069nput\":[0,1,3,6]}",
        "                    [0,1,3,6]",
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        for (uint64_t cut = 0; cut < 2; cut++)
            expect_bytes(
                (struct call){TO_RAW, bytes_of(bodies[i]), .cut_seed = cut, .longest_piece = 1},
                CODES);
}

Test(json, replies_are_nested_as_the_request_was)
{
#define EXACT "quantize?T=quint8&min_range=0&max_range=255"
    expect_json(EXACT, "{\"input\": 7}", "{\"output\":7,");
    expect_json(EXACT "&shape=2,2", "[1,2,3,4]", "{\"output\":[1,2,3,4],");
    expect_json(EXACT "&shape=2,1,2", "[[1,2,3,4]]", "{\"output\":[[[1,2]],[[3,4]]],");
    expect_json(EXACT, "[[[],[]]]", "{\"output\":[[[],[]]],");
    expect_json(EXACT "&axis=0", "[]", "{\"output\":[],\"output_min\":[],");
    expect_json("dequantize",
                "{\"output\":7,\"output_min\":0,\"output_max\":255,\"T\":\"quint8\",\"shape\":[]}",
                "{\"output\":7,\"shape\":[]}");
}

Test(json, a_fault_is_named)
{
    static const struct fault faults[] = {
        {"", MALFORMED_BODY, "empty"},
        {"{}", MISSING_PARAMETER, "input"},
        {"[1,]", MALFORMED_BODY, "']' at position 1"},
        {"[1 2]", MALFORMED_BODY, "a comma"},
        {"[01]", MALFORMED_BODY, "'01'"},
        {"[1.e5]", MALFORMED_BODY, "'1.e5'"},
        {"[.5]", MALFORMED_BODY, "'.5'"},
        {"[1e]", MALFORMED_BODY, "'1e'"},
        {"[0, null]", MALFORMED_BODY, "'null' at position 1"},
        {"[\"1\"]", MALFORMED_BODY, "'\"1\"'"},
        {"[1] x", MALFORMED_BODY, "nothing more"},
        {"{'input': [1]}", MALFORMED_BODY, "double quotes"},
        {"{\"input\": [1],}", MALFORMED_BODY, "double quotes"},
        {"{\"input\": [1], \"input\": [1]}", MALFORMED_BODY, "more than one"},
        {"{\"mode\": SCALED}", MALFORMED_BODY, "not valid JSON"},
        {"{\"name\": \"a\\u0000b\"}", MALFORMED_BODY, "\\u0000"},
        {"{\"name\": \"\xff\"}", MALFORMED_BODY, "UTF-8"},
        {"{\"name\": {}}", INVALID_PARAMETER, "string"},
        {"{\"min_range\": NaN}", INVALID_PARAMETER, "finite"},
        {"{\"min_range\": [[0, 0]], \"input\": [1]}", INVALID_PARAMETER, "give one number"},
        {"{\"axis\": 0, \"axis\": 1}", INVALID_PARAMETER, "more than once"},
        {"\xff\xfe[", MALFORMED_BODY, "UTF-16"},
        {"[[1,2],[3]]", SHAPE_MISMATCH, "has 1 entries"},
        {"[[1],2]", SHAPE_MISMATCH, "ragged"},
        {"[1,[2]]", SHAPE_MISMATCH, "ragged"},
        {"[[[1]],[]]", SHAPE_MISMATCH, "ragged"},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[1", MALFORMED_BODY, "32 deep"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        expect_refusal((struct call){TO_RAW, bytes_of(faults[i].text), .type = JSON},
                       faults[i].code, faults[i].mention);
}

Test(npy, every_style_of_header_is_read)
{
    const struct {
        const char *header;
        struct bytes values;
    } files[] = {
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (4,), }   \n", FLOATS},
        {"{ \"shape\" : ( 2L , 2L , ) ,\"fortran_order\":True,u'descr':'|u1'}",
         BYTES_OF(uint8_t, 0, 3, 1, 6)},
        {"{'descr':'>i2','fortran_order':False,'shape':(1,4)}",
         BYTES_OF(uint8_t, 0, 0, 0, 1, 0, 3, 0, 6)},
        {"{'descr':'>f4','fortran_order':False,'shape':(4,)}",
         BYTES_OF(uint32_t, 0, 0x803f, 0x4040, 0xc040)},
        {"{'descr':'<f2','fortran_order':False,'shape':(4,)}",
         BYTES_OF(uint16_t, 0, 0x3c00, 0x4200, 0x4600)},
        {"{'descr':'<u8','fortran_order':False,'shape':(4,)}", BYTES_OF(uint64_t, 0, 1, 3, 6)},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        SCOPED_BLOB file = npy_file((int)(1 + i % 3), files[i].header, files[i].values);
        expect_bytes((struct call){TO_RAW, blob_bytes(file), .type = i % 2 ? RAW : NULL}, CODES);
    }
}

Test(npy, a_reply_has_an_aligned_header)
{
    SCOPED_BLOB wanted =
        npy_file(1,
                 "{'descr': '|u1', 'fortran_order': False, 'shape': (4,)}"
                 "                                                              \n",
                 CODES);
    cr_assert_eq(wanted.size, 128 + 4);
    expect_bytes((struct call){"quantize?T=quint8&format=npy", FLOATS, .type = RAW},
                 blob_bytes(wanted));
}

Test(npy, a_fault_is_named)
{
    static const struct fault faults[] = {
        {"{'descr':'<c8','fortran_order':False,'shape':(2,)}", MALFORMED_BODY, "'<c8'"},
        {"{'descr':[('a','<f4')],'fortran_order':False,'shape':(4,)}", MALFORMED_BODY, "dtype"},
        {"{'descr':'<f4','shape':(4,)}", MALFORMED_BODY, "fortran_order"},
        {"{'descr':'<f4','fortran_order':False,'shape':(-4,)}", MALFORMED_BODY, "header"},
        {"{'descr':'<f4','fortran_order':False,'shape':(99999999999999999999,)}", MALFORMED_BODY,
         "header"},
        {"{'descr':'<f4','fortran_order':False,'shape':(5,)}", MALFORMED_BODY, "4 more bytes"},
        {"{'descr':'<f4','fortran_order':False,'shape':(3,)}", MALFORMED_BODY, "goes on"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        SCOPED_BLOB file = npy_file(1, faults[i].text, FLOATS);
        expect_refusal((struct call){TO_RAW, blob_bytes(file), .type = NPY}, faults[i].code,
                       faults[i].mention);
    }
    expect_refusal((struct call){TO_RAW, FLOATS, .type = NPY}, MALFORMED_BODY, "numpy.save");
}

#define TENSOR(name, dtype, shape, from, to)                                                       \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" #from "," #to \
    "]}"

Test(safetensors, only_our_own_names_are_parameters)
{
    static const struct {
        const char *target, *header, *part;
    } cases[] = {
        {"quantize?T=uint8",
         "{" TENSOR("max_range", "F32", "", 12, 16) "," TENSOR("input", "F32", "3", 0, 12) "}",
         "[0,43,128]"},
        {"quantize?T=uint8&tensor=input",
         "{" TENSOR("max_range", "F32", "", 12, 16) "," TENSOR("input", "F32", "3", 0, 12) "}",
         "[0,85,255]"},
        {"quantize?T=uint8",
         "{\"__metadata__\":{\"format\":\"pt\",\"axis\":\"7\"}," TENSOR("scale", "F32", "4", 0,
                                                                        16) "}",
         "[0,43,128,255]"},
        {"quantize",
         "{" TENSOR("mask", "BOOL", "4", 0, 4) "," TENSOR(
             "w", "F32", "3", 4,
             16) ",\"__metadata__\":{\"quantd.T\":\"uint8\",\"quantd.tensor\":\"w\"}}  ",
         "[43,128,255]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB file = safetensors_file(cases[i].header, FLOATS);
        expect_text((struct call){cases[i].target, blob_bytes(file), .accept = JSON},
                    cases[i].part);
    }
}

Test(safetensors, a_fault_is_named)
{
    static const struct fault faults[] = {
        {"{}", MALFORMED_BODY, "no tensor"},
        {"[]", MALFORMED_BODY, "object"},
        {"{\"w\":1}", MALFORMED_BODY, "data_offsets"},
        {"{" TENSOR("w", "F32", "4", 0, 16) "}x", MALFORMED_BODY, "not valid JSON"},
        {"{" TENSOR("w", "F8_E4M3", "16", 0, 16) "}", MALFORMED_BODY, "'F8_E4M3'"},
        {"{" TENSOR("w", "F32", "3", 0, 16) "}", MALFORMED_BODY, "takes 12"},
        {"{" TENSOR("w", "F32", "-4", 0, 16) "}", MALFORMED_BODY, "shape"},
        {"{" TENSOR("w", "F32", "5", 0, 20) "}", MALFORMED_BODY, "cut off"},
        {"{" TENSOR("w", "F32", "3", 0, 12) "}", MALFORMED_BODY, "goes on"},
        {"{" TENSOR("a", "F32", "3", 0, 12) "," TENSOR("b", "F32", "2", 8, 16) "}", MALFORMED_BODY,
         "overlap"},
        {"{" TENSOR("a", "F32", "2", 0, 8) "," TENSOR("a", "F32", "2", 8, 16) "}", MALFORMED_BODY,
         "two tensors"},
        {"{" TENSOR("a", "F32", "2", 0, 8) "," TENSOR("b", "F32", "2", 8, 16) "}",
         MISSING_PARAMETER, "'a', 'b'"},
        {"{\"__metadata__\":{\"quantd.axis\":0}}", MALFORMED_BODY, "string"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        SCOPED_BLOB file = safetensors_file(faults[i].text, FLOATS);
        expect_refusal((struct call){TO_RAW, blob_bytes(file), .type = SAFETENSORS}, faults[i].code,
                       faults[i].mention);
    }
}

Test(raw, carries_its_description_in_headers)
{
    expect_headers(
        (struct call){"quantize?T=quint8", FLOATS, .type = RAW},
        "Quantd-Dtype: uint8\nQuantd-Shape: 4\nQuantd-Output-Min: 0\nQuantd-Output-Max: 6\n");
    expect_headers(
        (struct call){"quantize?T=qint8&mode=AFFINE&scale=0.1&zero_point=-3", FLOATS, .type = RAW},
        "Quantd-Scale: 0.1\nQuantd-Zero-Point: -3\n");
    expect_bytes((struct call){TO_RAW "&input_dtype=bfloat16",
                               BYTES_OF(uint16_t, 0, 0x3f80, 0x4040, 0x40c0), .type = RAW},
                 CODES);
    expect_refusal((struct call){TO_RAW, {FLOATS.data, 15}, .type = RAW}, MALFORMED_BODY,
                   "position 3");
    expect_refusal((struct call){EXACT "&shape=-1,2", .type = RAW}, MALFORMED_BODY, "empty");
    expect_headers((struct call){EXACT "&shape=0,2", .type = RAW}, "Quantd-Shape: 0,2");
}

Test(compression, a_body_is_inflated_whole_or_refused)
{
    SCOPED_BLOB joined = gzipped(BYTES_OF(float, 0, 1), false);
    SCOPED_BLOB second = gzipped(BYTES_OF(float, 3, 6), false);
    blob_add(&joined, second.data, second.size);
    expect_bytes((struct call){TO_RAW, blob_bytes(joined), RAW, .encoding = " GZIP"}, CODES);
    expect_refusal((struct call){TO_RAW, {joined.data, joined.size - 1}, RAW, .encoding = "gzip"},
                   MALFORMED_BODY, "cut off");
    joined.data[joined.size - 5] ^= 1;
    expect_refusal((struct call){TO_RAW, blob_bytes(joined), RAW, .encoding = "gzip"},
                   MALFORMED_BODY, "check");
    expect_refusal((struct call){TO_RAW, FLOATS, RAW, .encoding = "br"}, UNSUPPORTED_MEDIA_TYPE,
                   "'br'");
}

Test(negotiation, bytes_are_never_guessed_to_be_floats)
{
    expect_refusal((struct call){TO_RAW, .body = FLOATS}, UNSUPPORTED_MEDIA_TYPE, RAW);
    expect_refusal((struct call){TO_RAW, .body = BYTES_OF(uint32_t, 0x3f80005b, 0)},
                   UNSUPPORTED_MEDIA_TYPE, RAW);
    expect_refusal((struct call){TO_RAW, .body = bytes_of("// note\n[1]")}, UNSUPPORTED_MEDIA_TYPE,
                   "starts with '// note");
    expect_refusal((struct call){TO_RAW, FLOATS, .type = "text/csv"}, UNSUPPORTED_MEDIA_TYPE,
                   "'text/csv'");
    expect_text((struct call){"dequantize?T=quint8&min_range=0&max_range=255",
                              bytes_of("\x93NUMPY"), RAW, .accept = JSON},
                "[147,78,85,77,80,89]");
}

Test(negotiation, accept_picks_the_reply)
{
    static const char *const cases[][3] = {
        {"quantize?T=qint8", "*/*", RAW},
        {"quantize?T=qint8", "text/html, *; q=.2, */*; q=.2", RAW},
        {"quantize?T=qint8", JSON ", text/plain, */*", JSON},
        {"quantize?T=qint8", JSON ";q=0.5, Application/X-NPY", NPY},
        {"quantize?T=qint8", RAW ";q=0, application/*", JSON},
        {"quantize?T=qint8&format=npy", JSON, NPY},
        {"quantize?T=qint8&axis=0&shape=2,2", RAW ", " SAFETENSORS ";q=0.1", SAFETENSORS},
        {"evaluate?T=qint8", "*/*", JSON},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_headers((struct call){cases[i][0], FLOATS, RAW, .accept = cases[i][1]}, cases[i][2]);
    expect_refusal((struct call){"quantize?T=qint8", FLOATS, RAW, .accept = "text/html"},
                   NOT_ACCEPTABLE, JSON);
}
