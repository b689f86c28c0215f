/* Requests with default settings, whose answer must be right or a refusal. */
#include <math.h>

#include "api/profile_read.h"
#include "tests/support/expect.h"

static struct profiles profiles;

static void open_profiles(void)
{
    profiles_init(&profiles, 1 << 30);
}

static void close_profiles(void)
{
    profiles_free(&profiles);
}

TestSuite(defaults, .init = open_profiles, .fini = close_profiles);

/* Returns its digest. */
static const char *set_profile(const char *json)
{
    struct error error = {0};
    struct profile *profile = profile_read(&profiles.budget, bytes_of("p"), bytes_of(json), &error);
    cr_assert(profile && profiles_put(&profiles, profile, &error), "%s", error.message);
    return profile->digest;
}

static struct call json(const char *target, const char *body)
{
    return (struct call){target, bytes_of(body), .profiles = &profiles};
}

static struct call raw(const char *target, struct bytes body)
{
    return (struct call){target, body, RAW, .profiles = &profiles};
}

#define SCALED "?T=qint8&mode=SCALED"
#define SMALL "[1e-5,-3e-5,2e-5]"

Test(defaults, a_range_from_the_data_has_no_least_width)
{
    expect_json("quantize" SCALED, SMALL, "[43,-128,85]");
    expect_json("quantize?T=quint8", SMALL, "[204,0,255]");
    expect_json("quantize?T=quint8&axis=rows", "[[0,0],[0,1e-6]]", "\"output_max\":[0.01,1e-06]");
    expect_json("quantize" SCALED "&min_range=-3e-5", SMALL, "[0,0,0]");
    expect_json("quantize" SCALED "&ensure_minimum_range=0.01", SMALL, "[0,0,0]");

    set_profile("{\"T\": \"qint8\", \"mode\": \"SCALED\"}");
    expect_text(json("quantize?profile=p", SMALL), "[0,0,0]");
    SCOPED_ANSWER profile = succeed(json("calibrate" SCALED, SMALL));
    set_profile(profile.body.data);
    expect_text(json("quantize?profile=p", SMALL), "[43,-128,85]");
}

Test(defaults, a_flat_batch_is_refused_where_the_width_changes_the_codes)
{
    static const char *const recipes[] = {"calibrate" SCALED "&rotation_seed=1",
                                          "calibrate" SCALED "&axis=rows",
                                          "calibrate?T=quint8&mode=BINARY"};
    struct bytes two_rows = BYTES_OF(float, 1, 2, 3, 4);
    for (size_t i = 0; i < COUNT_OF(recipes); i++)
        expect_json(recipes[i], "[[1,2],[3,4]]", "\"dimensions\":2");

    set_profile("{\"T\": \"qint8\", \"axis\": \"rows\", \"input_mean\": [1, 1]}");
    expect_refusal(raw("quantize?profile=p&format=json", two_rows), SHAPE_MISMATCH, "shape=-1,2");
    expect_text(json("quantize?profile=p", "[[1,2,3,4]]"), "\"shape\":[1,4]");
    expect_text(json("quantize?profile=p", "[1,2,3]"), "\"shape\":[3]");
    set_profile("{\"T\": \"qint8\", \"min_range\": -9, \"max_range\": 9, \"rotation_seed\": 1, "
                "\"dimensions\": 2}");
    expect_refusal(raw("dequantize?profile=p", BYTES_OF(int8_t, 1, 2, 3, 4)), SHAPE_MISMATCH,
                   "shape=-1,2");
    set_profile(
        "{\"T\": \"quint8\", \"min_range\": 0, \"max_range\": 255, \"input_mean\": [1, 1]}");
    expect_bytes(raw("quantize?profile=p", two_rows), BYTES_OF(uint8_t, 1, 2, 3, 4));
}

Test(defaults, calibrate_refuses_negative_values_for_unsigned_scaled_codes)
{
    expect_refusal(json("calibrate?T=quint8&mode=SCALED", "[1,-2]"), INVALID_PARAMETER, "T=qint8");
    expect_refusal(json("calibrate?T=quint8&mode=SCALED&method=mse", "[1,-2]"), INVALID_PARAMETER,
                   "T=qint8");
}

Test(defaults, evaluate_gives_the_errors_of_the_rows_as_they_were_sent)
{
    enum { COUNT = 64 * 96 };
    SCOPED_BLOB input = random_floats(1, COUNT);
#define ROTATED SCALED "&shape=-1,96&rotation_seed=1"
    SCOPED_ANSWER codes = succeed(raw("quantize" ROTATED "&format=safetensors", blob_bytes(input)));
    SCOPED_ANSWER floats =
        succeed((struct call){"dequantize?format=raw", .body = blob_bytes(codes.body)});
    double worst = 0, least = INFINITY;
    for (size_t i = 0; i < COUNT; i++) {
        double sent = ((float *)input.data)[i];
        worst = fmax(worst, fabs(sent - (double)((float *)floats.body.data)[i]));
        least = fmin(least, sent);
    }
    SCOPED_ANSWER report = succeed(raw("evaluate" ROTATED "&bins=1", blob_bytes(input)));
    cr_expect_eq(figure_in(report, "max_abs_error"), worst);
    cr_expect_eq(strtod(strstr(report.body.data, "\"edges\":[") + strlen("\"edges\":["), NULL),
                 least);
}

#define CLAMPED "?T=quint8&min_range=0&max_range=255&non_finite=clamp"

Test(defaults, values_that_are_not_finite_are_counted_and_have_no_error)
{
    const char *holed = "[1.25,NaN,3.25,Infinity]";
    expect_json("evaluate" CLAMPED, holed,
                "\"non_finite_count\":2,\"max_abs_error\":0.25,\"rmse\":0.25");
    expect_json("evaluate" CLAMPED "&offset=1,1,1,1", holed, "\"rmse\":0.25");
    expect_json("evaluate" CLAMPED "&bins=1", holed, "\"edges\":[1.25,3.25],\"counts\":[2]");
    expect_json("evaluate" CLAMPED "&rotation_seed=1", holed, "\"non_finite_count\":2");
    expect_headers(json("quantize" CLAMPED "&rotation_seed=1&format=raw", holed),
                   "Quantd-Non-Finite-Count: 2\n");
    SCOPED_ANSWER codes = succeed(json("quantize" CLAMPED, holed));
    cr_expect_eq(figure_in(codes, "non_finite_count"), 2);
    expect_json("dequantize", codes.body.data, "[1,0,3,255]");
}

Test(defaults, an_empty_batch_gets_an_empty_answer)
{
    static const char *const stored[] = {
        "{\"T\": \"qint8\", \"axis\": \"rows\", \"dimensions\": 2}",
        "{\"T\": \"qint8\", \"axis\": \"rows\"}",
        "{\"T\": \"qint8\", \"min_range\": -1, \"max_range\": 1, \"offset\": [1, 2]}",
        "{\"T\":\"qint8\",\"min_range\":-1,\"max_range\":1,\"rotation_seed\":1,\"dimensions\":2}",
        "{\"T\": \"qint8\", \"axis\": -1, \"min_range\": [0, 0], \"max_range\": [1, 2]}",
    };
    for (size_t i = 0; i < COUNT_OF(stored); i++) {
        set_profile(stored[i]);
        expect_text(json("quantize?profile=p&input_path=data", "{\"data\":[]}"), "\"output\":[],");
        SCOPED_ANSWER codes = succeed(json("quantize?profile=p", "[]"));
        expect_text(json("dequantize", codes.body.data), "\"output\":[],");
        expect_refusal(raw("quantize?profile=p&format=json", bytes_of("")), MALFORMED_BODY,
                       "empty");
    }
    expect_refusal(json("quantize?T=qint8", "[]"), MISSING_PARAMETER, "empty");
}

Test(defaults, bare_codes_that_the_given_ranges_would_not_decode_are_refused)
{
    struct bytes row = BYTES_OF(float, 2, 3);
#define SLICE "quantize?shape=1,2&axis=0&T="
    expect_refusal(raw(SLICE "quint8&min_range=2&max_range=6", row), NOT_ACCEPTABLE, "safetensors");
    expect_refusal(raw(SLICE "qint8&min_range=0&max_range=1e-3&mode=SCALED&format=jsonl", row),
                   NOT_ACCEPTABLE, "safetensors");
    expect_text(raw(SLICE "quint8&min_range=2&max_range=6&format=json", row), "\"output_min\":[0]");
    expect_bytes(raw(SLICE "quint8&min_range=0&max_range=255", row), BYTES_OF(uint8_t, 2, 3));
    expect_bytes(raw(SLICE "qint8&min_range=-127&max_range=127&mode=SCALED", row),
                 BYTES_OF(int8_t, 2, 3));
    set_profile("{\"min_range\": 2, \"max_range\": 255}");
    expect_bytes(raw(SLICE "quint8&profile=p", row), BYTES_OF(uint8_t, 2, 3));
}

Test(defaults, an_arrow_stream_is_sent_to_the_manuals_recipe)
{
    struct bytes stream = BYTES_OF(uint32_t, 0xffffffff, 0x78, 0x10, 0xa0000, 0x6000c, 0x80005);
    expect_refusal(raw("quantize?T=qint8&non_finite=clamp", stream), UNSUPPORTED_MEDIA_TYPE,
                   "From Parquet or Arrow");
    expect_refusal(
        (struct call){"quantize?T=qint8", stream, .type = "application/vnd.apache.arrow.stream"},
        UNSUPPORTED_MEDIA_TYPE, "From Parquet or Arrow");
}

Test(defaults, a_digest_stands_for_the_profiles_own_codes)
{
    static const char *const changes[] = {"T=qint8",         "mode=SCALED",           "axis=0",
                                          "max_range=9",     "narrow_range=true",     "offset=1",
                                          "rotation_seed=1", "ensure_minimum_range=2"};
    const char *digest = set_profile("{\"T\": \"quint8\", \"min_range\": 0, \"max_range\": 255}");
    for (size_t i = 0; i < 2 * COUNT_OF(changes); i++) {
        SCOPED_BLOB target = {0};
        blob_printf(&target, "%s?profile=p&profile_digest=%s&%s", i % 2 ? "evaluate" : "quantize",
                    digest, changes[i / 2]);
        expect_refusal(json(target.data, "[7]"), INVALID_PARAMETER, "or profile_digest");
    }
    SCOPED_BLOB target = {0};
    blob_printf(
        &target,
        "quantize?profile=p&profile_digest=%s&T=uint8&mode=MIN_COMBINED&max_range=255&symmetric=0",
        digest);
    SCOPED_ANSWER codes = succeed(json(target.data, "[7]"));
    expect_text(json("dequantize?profile=p", codes.body.data), "\"output\":[7]");
}
