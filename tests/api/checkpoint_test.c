#include <cjson/cJSON.h>
#include <math.h>

#include "api/model/compressed_tensors/types.h"
#include "tests/support/dequantize.h"
#include "tests/support/expect_model.h"
#include "tests/support/loader.h"

#define ORACLE SOURCE_DIR "/tests/oracle/checkpoints"
#define ATTENTION "0.k_proj.weight:BF16:8x128 0.q_proj.weight:BF16:8x128 0.v_proj.weight:BF16:8x128"

/* The library leaves out members that have their default, and names its own version. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as a recorded file
static void expect_within(const cJSON *theirs, const cJSON *ours)
{
    for (const cJSON *item = theirs->child; item; item = item->next) {
        const cJSON *same = cJSON_GetObjectItemCaseSensitive(ours, item->string);
        if (cJSON_IsObject(item))
            expect_within(item, same);
        else if (strcmp(item->string, "version") != 0 && (same || !cJSON_IsNull(item)))
            cr_expect(cJSON_Compare(item, same, true), "%s", item->string);
    }
}

static void replay(const struct tensor_type *scheme, const char *precision)
{
    SCOPED_BLOB paths = {0};
    const char *kind = scheme->block_rows > 1 ? "-square" : "";
    blob_printf(&paths, ORACLE "/%s%s.safetensors%c", precision, kind, 0);
    size_t second = paths.size;
    blob_printf(&paths, ORACLE "/%s%s.%s.safetensors%c", precision, kind, scheme->name, 0);
    size_t third = paths.size;
    blob_printf(&paths, ORACLE "/%s.json", scheme->name);
    SCOPED_BLOB input = read_file(paths.data);
    SCOPED_BLOB output = read_file(paths.data + second);
    SCOPED_BLOB config = read_file(paths.data + third);
    SCOPED_BLOB target = {0};
    blob_printf(&target, ROUTE "scheme=%s", scheme->name);
    for (const struct isa *isa = isas; isa->name; isa++) {
        if (!isa->runs_here())
            continue;
        SCOPED_ANSWER answer =
            succeed((struct call){target.data, blob_bytes(input), .isa = isa, .cut_seed = 1});
        SCOPED_SHARD got;
        shard_open(&got, answer.body);
        expect_same_tensors(answer.body, output, paths.data + second);
        cJSON *theirs = cJSON_Parse(config.data),
              *ours = cJSON_Parse(shard_metadata(&got, CONFIG_METADATA));
        /* Our list also has expressions, so it is compared by what it matches. */
        cJSON_DeleteItemFromObject(cJSON_GetObjectItem(theirs, "quantization_config"), "ignore");
        cr_expect(config_ignores(shard_metadata(&got, CONFIG_METADATA), "lm_head"));
        cr_expect_not(
            config_ignores(shard_metadata(&got, CONFIG_METADATA), "model.layers.0.mlp.down_proj"));
        expect_within(cJSON_GetObjectItem(theirs, "quantization_config"), ours);
        cJSON_Delete(theirs);
        cJSON_Delete(ours);
    }
}

Test(golden, every_scheme_gives_llm_compressors_bytes)
{
    for (const struct stored_type *stored = stored_types; stored->base.codec; stored++) {
        const struct tensor_type *scheme = &stored->base;
        replay(scheme, "bfloat16");
        replay(scheme, "float16");
        replay(scheme, "float32");
    }
}

static double sqnr_of(const char *target, struct blob shard)
{
    SCOPED_ANSWER answer = succeed((struct call){target, blob_bytes(shard), .accept = JSON});
    return figure_in(answer, "sqnr_db");
}

static void expect_true_loss(const char *scheme, const char *method, const char *type)
{
    enum { ROWS = 128, COLUMNS = 2176 };
    SCOPED_BLOB text = {0};
    blob_printf(&text, "0.o_proj.weight:%s:%dx%d", type, ROWS, COLUMNS);
    SCOPED_BLOB input = shard_file(text.data);
    text.size = 0;
    blob_printf(&text, ROUTE "scheme=%s&method=%s", scheme, method);
    SCOPED_ANSWER answer = succeed((struct call){text.data, .body = blob_bytes(input)});
    SCOPED_SHARD before;
    SCOPED_SHARD after;
    shard_open(&before, input);
    shard_open(&after, answer.body);
    double signal = 0, error = 0;
    for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++) {
        double weight = stored_float(&before, "0.o_proj.weight", i);
        signal += pow(weight, 2);
        error +=
            pow(weight - restored_weight(&after, "0.o_proj", COLUMNS, i / COLUMNS, i % COLUMNS), 2);
    }
    cr_expect_float_eq(sqnr_of(text.data, input), 10 * log10(signal / error), 0.002, "%s from %s",
                       text.data, type);
}

Test(checkpoint, the_reported_loss_is_that_of_the_file)
{
    static const char *const types[] = {"BF16", "F16", "F32"};
    for (const struct stored_type *stored = stored_types; stored->base.codec; stored++) {
        const struct tensor_type *scheme = &stored->base;
        for (size_t i = 0; i < COUNT_OF(types); i++) {
            expect_true_loss(scheme->name, "minmax", types[i]);
            expect_true_loss(scheme->name, "mse", types[i]);
        }
    }
}

/* What `mse` lessens: the squared error, with that of larger weights counting for more. */
static double error_of_large_weights(struct blob input, struct blob output, size_t count,
                                     size_t columns)
{
    SCOPED_SHARD before;
    SCOPED_SHARD after;
    shard_open(&before, input);
    shard_open(&after, output);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        double weight = stored_float(&before, "0.o_proj.weight", i);
        sum += pow(weight * (weight - restored_weight(&after, "0.o_proj", columns, i / columns,
                                                      i % columns)),
                   2);
    }
    return sum;
}

Test(checkpoint, mse_spares_the_large_weights_or_else_gives_minmaxs_bytes_on_any_cpu)
{
    enum { ROWS = 128, COLUMNS = 640 };
    SCOPED_BLOB input = shard_file("0.o_proj.weight:F32:128x640");
    struct pool *pool = pool_create(3);
    for (const struct stored_type *stored = stored_types; stored->base.codec; stored++) {
        const struct tensor_type *scheme = &stored->base;
        SCOPED_BLOB target = {0};
        blob_printf(&target, ROUTE "method=mse&scheme=%s", scheme->name);
        SCOPED_ANSWER plain = converted(input, "scheme=", scheme->name);
        SCOPED_ANSWER best = succeed((struct call){target.data, blob_bytes(input), .pool = pool});
        if (is_one_of_words(bytes_of(scheme->name), "W4A16 NVFP4A16"))
            cr_expect_lt(
                error_of_large_weights(input, best.body, (size_t)ROWS * COLUMNS, COLUMNS),
                0.9 * error_of_large_weights(input, plain.body, (size_t)ROWS * COLUMNS, COLUMNS),
                "%s", scheme->name);
        else
            cr_expect(same_bytes(blob_bytes(best.body), blob_bytes(plain.body)), "%s",
                      scheme->name);
        expect_bytes((struct call){target.data, blob_bytes(input), .isa = isas, .cut_seed = 1,
                                   .longest_piece = 9999},
                     blob_bytes(best.body));
    }
    pool_destroy(pool);
}

Test(checkpoint, only_known_linear_layers_are_converted_and_the_rest_is_copied)
{
    SCOPED_BLOB input =
        shard_file("e.embed_tokens.weight:BF16:4x128 mask:BOOL:3 0.c_attn.weight:F32:4x128 "
                   "0.gate.weight:BF16:4x128 0.conv.weight:BF16:2x4x128 "
                   "1.in_proj_weight:F32:4x128 1.out_proj.weight:F32:4x128 0.fc1.weight:BF16:4x128 "
                   "0.fc2.weight:BF16:4x128 cls.predictions.bias:F32:4 2.fc1.weight:BF16:0x128");
    const char *target = ROUTE "scheme=W4A16&model_type=opt&ignore=nothing,0.fc2&targets=re:0.g.+";
    SCOPED_ANSWER answer = succeed((struct call){target, .body = blob_bytes(input)});
    SCOPED_SHARD before;
    SCOPED_SHARD after;
    shard_open(&before, input);
    shard_open(&after, answer.body);
    for (size_t i = 0; i < before.header.index.count; i++) {
        const char *name = before.header.index.entries[i].name;
        bool is_converted = !strcmp(name, "0.fc1.weight") || !strcmp(name, "0.gate.weight");
        cr_expect_eq(shard_entry(&after, name) &&
                         same_bytes(shard_tensor(&after, name), shard_tensor(&before, name)),
                     !is_converted, "%s", name);
    }
    cr_expect_str_eq(shard_metadata(&after, "format"), "pt");
    static const char *const left[] = {"cls.predictions.decoder",
                                       "e.embed_tokens",
                                       "0.c_attn",
                                       "lm_head",
                                       "0.fc2",
                                       "2.fc1",
                                       "1.out_proj"};
    const char *config = shard_metadata(&after, CONFIG_METADATA);
    for (size_t i = 0; i < COUNT_OF(left); i++)
        cr_expect(config_ignores(config, left[i]), "%s", left[i]);
    cr_expect_not(config_ignores(config, "0.fc1") || config_ignores(config, "0.gate"));
    expect_text((struct call){target, blob_bytes(input), .accept = JSON},
                "[2,4,128],\"converted\":false,\"reason\":\"it is not a matrix");
}

Test(checkpoint, sizes_come_from_the_header_alone)
{
    SCOPED_BLOB input = shard_file("0.o_proj.weight:F32:8x128");
    struct bytes header = {input.data, input.size - sizeof(float[8][128])};
    /* 1,024 codes of 4 bits, 8 scales in float32, and the shape's two int64. */
    expect_text((struct call){ROUTE "scheme=W4A16&sizes_only=true&format=json", .body = header},
                "\"bytes_in\":4096,\"bytes_out\":560,\"sqnr_db\":null");
    expect_refusal((struct call){ROUTE "scheme=W4A16&sizes_only=true", .body = header},
                   INVALID_PARAMETER, "add format=json");
    expect_refusal((struct call){ROUTE "scheme=W4A16&format=json", .body = header}, MALFORMED_BODY,
                   "cut off");
    header.size--;
    expect_refusal((struct call){ROUTE "scheme=W4A16&sizes_only=true&format=json", .body = header},
                   MALFORMED_BODY, "cut off");
}

Test(checkpoint, what_would_not_load_is_refused_from_the_header)
{
    static const struct {
        const char *query, *tensors;
        enum error_code code;
        const char *mention;
    } cases[] = {
        {"", ATTENTION, MISSING_PARAMETER, "NVFP4A16"},
        {"scheme=W4A16", "0.o_proj.weight:BF16:4x576 1.o_proj.weight:BF16:4x128", SHAPE_MISMATCH,
         "group_size=64"},
        {"scheme=W4A16", "0.o_proj.weight:BF16:4x576 1.o_proj.weight:BF16:4x96", SHAPE_MISMATCH,
         "group_size=32"},
        {"scheme=MXFP4A16", "0.o_proj.weight:BF16:4x48", SHAPE_MISMATCH, "FP8_DYNAMIC"},
        {"scheme=FP8_BLOCK", ATTENTION, SHAPE_MISMATCH, "FP8_DYNAMIC"},
        {"scheme=W4A16&group_size=32", "0.o_proj.weight:BF16:4x48", SHAPE_MISMATCH,
         "scheme=FP8_DYNAMIC with no group size"},
        {"scheme=W4A16&group_size=48", ATTENTION, INVALID_PARAMETER, "32, 64 or 128"},
        {"scheme=W8A8&group_size=64", ATTENTION, INVALID_PARAMETER, "leave it out"},
        {"scheme=W8A8&ignore=re:.*k_proj", ATTENTION, INVALID_PARAMETER, "0.k_proj"},
        {"scheme=W8A8&targets=re:(", ATTENTION, INVALID_PARAMETER, "no regular expression"},
        {"scheme=W8A8&ignore=re:(.*)*(.*)*(.*)*[01]", "some.long.name.of.a.module.weight:F32:1x1",
         INVALID_PARAMETER, "too many steps"},
        {"scheme=NVFP4A16", "0.q_proj.weight:BF16:8x128", MALFORMED_BODY, "quantd convert"},
        {"scheme=W4A16&model_type=t5", "0.SelfAttention.q.weight:F32:4x128", INVALID_PARAMETER,
         "T5"},
        {"scheme=W8A8", "0.o_proj.weight:I8:4x128", MALFORMED_BODY, "quantized already"},
        {"scheme=W8A8", "0.o_proj.qweight:U8:4x128", MALFORMED_BODY, "quantized already"},
        {"scheme=W8A8", "ids:I64:4", MALFORMED_BODY, "takes 32"},
        {"scheme=W8A8&format=npy", ATTENTION, NOT_ACCEPTABLE, "safetensors"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB target = {0};
        SCOPED_BLOB input = shard_file(cases[i].tensors);
        blob_printf(&target, ROUTE "%s", cases[i].query);
        expect_refusal(
            (struct call){target.data,
                          .body = {input.data, input.size - safetensors_data(input).size}},
            cases[i].code, cases[i].mention);
    }
    SCOPED_BLOB input = shard_file(ATTENTION);
    expect_refusal((struct call){ROUTE "scheme=W8A8", blob_bytes(input), .max_body = 999},
                   TOO_LARGE, "quantd convert");
    expect_refusal((struct call){ROUTE "scheme=W8A8", blob_bytes(input), .type = JSON},
                   UNSUPPORTED_MEDIA_TYPE, "safetensors");
}

Test(checkpoint, a_weight_that_is_not_finite_is_named)
{
    for (const struct stored_type *stored = stored_types; stored->base.codec; stored++) {
        const struct tensor_type *scheme = &stored->base;
        for (int kind = 0; kind < 2; kind++) {
            SCOPED_BLOB input = shard_file("0.o_proj.weight:F32:128x128");
            SCOPED_BLOB target = {0};
            blob_printf(&target, ROUTE "scheme=%s", scheme->name);
            memcpy(input.data + input.size - sizeof(float[130]), &(float){kind ? NAN : -INFINITY},
                   sizeof(float));
            expect_refusal((struct call){target.data, .body = blob_bytes(input)}, NON_FINITE_INPUT,
                           "'0.o_proj.weight' is NaN or infinite at row 126, column 126");
        }
    }
}

Test(checkpoint, small_float16_weights_keep_their_nvfp4_global_scale)
{
    uint16_t weights[16] = {0x2000}; /* 2^-7 */
    SCOPED_BLOB input = safetensors_file(
        "{\"0.o_proj.weight\":{\"dtype\":\"F16\",\"shape\":[1,16],\"data_offsets\":[0,32]}}",
        ARRAY_BYTES(weights));
    SCOPED_ANSWER answer =
        succeed((struct call){ROUTE "scheme=NVFP4A16", .body = blob_bytes(input)});
    SCOPED_SHARD got;
    shard_open(&got, answer.body);
    cr_expect(same_bytes(shard_tensor(&got, "0.o_proj.weight_global_scale"),
                         BYTES_OF(float, 448 * 6 * 128)));
}

Test(checkpoint, the_route_holds_its_output_and_a_report_not_even_that)
{
    SCOPED_BLOB input = shard_file("0.o_proj.weight:BF16:1024x2048");
    struct call call = {ROUTE "scheme=W4A16", blob_bytes(input), .cut_seed = 1,
                        .longest_piece = 60000, .max_memory = 3 << 19};
    expect_headers(call, SAFETENSORS);
    call.accept = JSON;
    call.max_memory = 1 << 18;
    expect_text(call, "\"bytes_in\":4194304,\"bytes_out\":1081360,");
}

Test(checkpoint, names_have_no_limit_and_expressions_have_one)
{
    SCOPED_BLOB input = shard_of_many(3000, "mlp.down_proj");
    SCOPED_BLOB names = {0};
    SCOPED_BLOB expressions = {0};
    blob_printf(&names, ROUTE "scheme=W8A8&format=json");
    blob_printf(&expressions, ROUTE "scheme=W8A8&format=json");
    for (int i = 1; i < 3000; i++)
        blob_printf(&names, "&ignore=model.layers.%d.mlp.down_proj%s", i, i % 2 ? "" : ".weight");
    SCOPED_ANSWER answer = succeed((struct call){names.data, .body = blob_bytes(input)});
    const char *converted = strstr(answer.body.data, "\"converted\":true");
    cr_expect(converted && !strstr(converted + 1, "\"converted\":true"));
    for (int i = 0; i < 50; i++)
        blob_printf(&expressions, "&ignore=re:.*%d$", i);
    expect_text((struct call){expressions.data, .body = blob_bytes(input)}, "\"converted\":true");
    blob_printf(&expressions, "&ignore=re:x");
    expect_refusal((struct call){expressions.data, .body = blob_bytes(input)}, INVALID_PARAMETER,
                   "the limit is 50");
}

Test(checkpoint, a_header_of_over_4_mib_is_read_within_the_budget)
{
    SCOPED_BLOB input = shard_of_many(50000, "mlp.down_proj");
    cr_assert_gt(input.size - safetensors_data(input).size, 4 << 20);
    expect_text((struct call){ROUTE "scheme=W8A8&format=json", blob_bytes(input), .cut_seed = 1,
                              .longest_piece = 60000, .max_memory = 64 << 20},
                "\"bytes_in\":12800000,");
}
