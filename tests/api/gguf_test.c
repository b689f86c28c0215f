/* GGUF files on the route: their keys, their layout, and those that are refused. */
#include <math.h>

#include "tests/support/expect_model.h"
#include "tests/support/gguf.h"

#define TENSORS \
    "blk.0.attn_norm.weight:F32:3 blk.0.ffn_up.weight:BF16:3x256 blk.0.odd.weight:BF16:2x5"

Test(gguf, keys_keep_their_order_and_tensors_their_alignment)
{
    SCOPED_BLOB input = gguf_file(
        "general.file_type=32 general.alignment=256 " LLAMA_KEYS "split.count=1 z=last", TENSORS);
    input.data[4] = 2; /* version 2 is laid out the same */
    SCOPED_ANSWER answer = converted(input, "scheme=q4_k_s", "");
    cr_expect_not_null(strstr(answer.headers.data, "application/octet-stream"));
    SCOPED_BLOB wanted = gguf_file("general.file_type=14 general.alignment=256 " LLAMA_KEYS
                                   "z=last general.quantization_version=2",
                                   "");
    SCOPED_GGUF got;
    gguf_open(&got, answer.body);
    cr_expect(!memcmp(got.header.index.gguf_keys.data, wanted.data + 24,
                      got.header.index.gguf_keys.size));
    cr_expect_eq(got.header.key_count, 6);
    cr_expect_eq(gguf_entry(&got, "blk.0.odd.weight")->begin, 256 + 512);
    cr_expect_str_eq(gguf_entry(&got, "blk.0.odd.weight")->type_name, "F16");
    expect_text((struct call){ROUTE "scheme=Q4_K_S", blob_bytes(input), .accept = JSON},
                "[3,256],\"type\":\"Q4_K\",\"converted\":true");
}

Test(gguf, every_cut_is_refused)
{
    SCOPED_BLOB input = gguf_file(LLAMA_KEYS, "blk.0.ffn_up.weight:BF16:2x32");
    for (size_t size = strlen("GGUF"); size < input.size; size++) {
        SCOPED_ANSWER answer =
            call_api((struct call){ROUTE "scheme=Q8_0", .body = {input.data, size}});
        cr_expect_not_null(strstr(answer.error.message, "cut off"), "%zu: %s", size,
                           answer.error.message);
    }
    blob_printf(&input, "%32s", "");
    expect_refusal((struct call){ROUTE "scheme=Q8_0", .body = blob_bytes(input)}, MALFORMED_BODY,
                   "goes on after");
}

Test(gguf, a_damaged_header_is_refused_before_the_data)
{
    /* The one key's type is at 52, and the one tensor's rank at 78. */
    static const struct {
        size_t at, size;
        uint64_t value;
        const char *mention;
    } cases[] = {
        {4, 4, 3 << 24, "big-endian"},
        {4, 4, 1, "version 1"},
        {8, 8, UINT64_MAX, "the limits are"},
        {16, 8, 1 << 20, "the limits are"},
        {24, 8, UINT64_C(1) << 40, "a length of 1099511627776"},
        {52, 4, 13, "has the type 13"},
        {52, 8, 9 | UINT64_C(9) << 32, "arrays within an array"},
        {78, 4, 5, "5 dimensions"},
        {82, 8, UINT64_MAX, "that cannot be"},
        {90, 8, UINT64_C(1) << 60, "that cannot be"},
        {98, 4, 19, "the GGUF type 19"},
        {102, 8, 1, "that cannot be"},
        {102, 8, 64, "does not start where"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB input = gguf_file("general.architecture=llama", "w:F32:2x32");
        memcpy(input.data + cases[i].at, &cases[i].value, cases[i].size);
        expect_refusal((struct call){ROUTE "scheme=Q8_0", .body = {input.data, 128}},
                       MALFORMED_BODY, cases[i].mention);
    }
}

Test(gguf, what_is_no_float_model_or_does_not_apply_is_refused_by_name)
{
    static const char *const cases[][3] = {
        {"general.type=imatrix", "Q8_0", "importance matrix"},
        {LLAMA_KEYS "general.type=adapter", "Q8_0", "adapter"},
        {LLAMA_KEYS "split.count=2", "Q8_0", "one part of a split model"},
        {LLAMA_KEYS "llama.block_count=2", "Q8_0", "twice"},
        {LLAMA_KEYS "general.alignment=24", "Q8_0", "power of two"},
        {"a=b", "Q8_0", "no general.architecture"},
        {LLAMA_KEYS, "W4A16", "for GGUF, use one of"},
        {LLAMA_KEYS, "Q8_0&override=re:.*=W8A8", "cannot be mixed"},
        {LLAMA_KEYS, "Q8_0&method=mse", "leave out method"},
        {LLAMA_KEYS, "Q8_0&ignore=re:.*", "nothing to convert"},
        {LLAMA_KEYS, "Q8_0&format=safetensors", "comes back as gguf"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB input = gguf_file(cases[i][0], TENSORS);
        SCOPED_BLOB target = {0};
        blob_printf(&target, ROUTE "scheme=%s", cases[i][1]);
        SCOPED_ANSWER answer = call_api((struct call){target.data, .body = blob_bytes(input)});
        cr_expect_not_null(strstr(answer.error.message, cases[i][2]), "%s: %s", cases[i][2],
                           answer.error.message);
    }
    SCOPED_BLOB shard = shard_file("0.o_proj.weight:F32:2x32");
    expect_refusal((struct call){ROUTE "scheme=Q8_0", .body = blob_bytes(shard)}, INVALID_PARAMETER,
                   "send a GGUF file");
}

Test(gguf, a_weight_that_no_block_can_hold_is_refused)
{
    static const char *const schemes[] = {"Q8_0",   "Q6_K", "Q5_K_M", "Q4_K_M",
                                          "IQ4_XS", "Q4_0", "F16"};
    static const float weights[] = {NAN, INFINITY, 9e8f, 1e30f};
    for (size_t i = 0; i < COUNT_OF(schemes) * COUNT_OF(weights); i++) {
        SCOPED_BLOB input = gguf_file(LLAMA_KEYS, "blk.0.ffn_up.weight:F32:2x256");
        SCOPED_BLOB target = {0};
        float weight = weights[i % COUNT_OF(weights)];
        memcpy(input.data + input.size - sizeof weight, &weight, sizeof weight);
        blob_printf(&target, ROUTE "scheme=%s", schemes[i / COUNT_OF(weights)]);
        expect_refusal((struct call){target.data, .body = blob_bytes(input)}, NON_FINITE_INPUT,
                       isfinite(weight) ? "so large" : "row 1, column 255");
    }
}
