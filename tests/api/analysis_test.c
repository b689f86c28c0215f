/* calibrate and evaluate, against plain restatements of their formulas. */
#include <cjson/cJSON.h>
#include <math.h>
#include <stdio.h>

#include "tests/support/expect.h"
#include "tests/support/random.h"

/* A member of the JSON reply to raw floats; of a list, the entry at `index`. */
static double figure(const char *target, struct blob floats, const char *name, int index)
{
    SCOPED_ANSWER answer = succeed((struct call){target, blob_bytes(floats), .type = RAW});
    cJSON *reply = cJSON_Parse(answer.body.data), *member = cJSON_GetObjectItem(reply, name);
    double value =
        cJSON_GetNumberValue(cJSON_IsArray(member) ? cJSON_GetArrayItem(member, index) : member);
    cJSON_Delete(reply);
    return value;
}

static int ascending(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

Test(calibrate, percentiles_are_those_of_the_sorted_slice)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        size_t rows = 1 + random_below(&seed, 300), kept = 0;
        SCOPED_BLOB floats = random_floats(seed, rows * 3);
        float *x = (float *)floats.data, sorted[300];
        for (size_t i = 0; i < rows * 3; i++) {
            float odd[] = {rintf(x[i]), -0.0f, NAN, INFINITY, -INFINITY, x[i] * 1e30f};
            x[i] = round % 2 && i > 2 ? odd[random_below(&seed, COUNT_OF(odd))] : x[i];
            if (i % 3 == 1 && !isinf(x[i]))
                sorted[kept++] = isnan(x[i]) ? 0 : x[i];
        }
        qsort(sorted, kept, sizeof *sorted, ascending);
        double percentile = 50 + (double)random_below(&seed, 101) / 2;
        char target[128];
        snprintf(
            target, sizeof target,
            "calibrate?T=qint8&shape=-1,3&axis=1&non_finite=clamp&method=percentile&percentile=%g",
            percentile);
        for (int upper = 0; upper < 2; upper++) {
            double position = (double)(kept - 1) * ((upper ? percentile : 100 - percentile) / 100);
            double under = sorted[(size_t)position], over = sorted[(size_t)ceil(position)];
            cr_assert_eq((float)figure(target, floats, upper ? "max_range" : "min_range", 1),
                         (float)(under + (over - under) * (position - floor(position))),
                         "%s, round %d", target, round);
        }
    }
}

Test(calibrate, mse_comes_near_the_best_range_of_a_fine_grid)
{
    SCOPED_BLOB floats = random_floats(2, 200000);
    ((float *)floats.data)[0] = 60; /* the best range clips about half of this */
    static const char *const schemes[] = {"T=qint8&mode=SCALED", "T=quint8", "T=qint8&mode=AFFINE"};
    for (size_t s = 0; s < COUNT_OF(schemes); s++) {
        char target[160];
        snprintf(target, sizeof target, "calibrate?%s&method=mse", schemes[s]);
        double min = figure(target, floats, "min_range", 0),
               max = figure(target, floats, "max_range", 0);
        snprintf(target, sizeof target, "evaluate?%s&min_range=%.9g&max_range=%.9g", schemes[s],
                 min, max);
        double found = figure(target, floats, "rmse", 0);
        for (int top = 4; top <= 60; top += 2) {
            snprintf(target, sizeof target, "evaluate?%s&min_range=-4&max_range=%d", schemes[s],
                     top);
            cr_expect_leq(found, figure(target, floats, "rmse", 0) * (top == 60 ? 0.99 : 1.01),
                          "%s", target);
        }
    }
}

Test(calibrate, mse_gives_a_slice_the_range_that_it_would_get_alone)
{
    static const size_t lengths[] = {2, 17, 64, 700, 1500};
    for (const size_t *length = lengths; length < lengths + COUNT_OF(lengths); length++) {
        SCOPED_BLOB floats = random_floats(*length, 130 * *length);
        SCOPED_BLOB target = {0};
        blob_printf(&target, "calibrate?T=qint8&method=mse&axis=0&shape=-1,%zu", *length);
        for (size_t slice = 1; slice < 130; slice += 32) {
            struct blob alone = {floats.data + slice * *length * sizeof(float),
                                 *length * sizeof(float)};
            cr_expect_eq(figure(target.data, floats, "max_range", (int)slice),
                         figure(target.data, alone, "max_range", 0));
        }
    }
}

Test(calibrate, writes_a_profile_that_describes_no_request)
{
    expect_json("calibrate?T=uint8&axis=1&name=x&shape=2,2&narrow_range=1&ensure_minimum_range=0",
                "[2,3,4,5]",
                "{\"T\":\"quint8\",\"mode\":\"MIN_COMBINED\",\"narrow_range\":true,\"ensure_"
                "minimum_range\":0,"
                "\"axis\":-1,\"min_range\":[2,3],\"max_range\":[4,5],\"input_mean\":[3,4]}\n");
    expect_json("calibrate?T=qint8&method=percentile&percentile=100", "[-1,-0.0]",
                "\"max_range\":0}");
    expect_json("calibrate?T=uint8&mode=BINARY&method=mse", "[1]",
                "{\"T\":\"quint8\",\"mode\":\"BINARY\"}");
}

Test(evaluate, sums_up_the_errors)
{
    /* With a step of 1 the errors are 0.25, 0.25, 0 and 1, whose squares sum to 1.125. */
    const char *target = "evaluate?T=quint8&min_range=0&max_range=255&bins=2";
    expect_json(target, "[0.25,1.75,0,256,Infinity]",
                "{\"count\":5,\"clipped\":2,\"max_abs_error\":1,\"rmse\":0.5303300858899106,\"sqnr_"
                "db\":47.6534");
    expect_json(
        target, "[0.25,1.75,0,256,Infinity]",
        "\"histogram\":{\"edges\":[0,128,256],\"counts\":[3,1],\"rmse\":[0.2041241452319315,1]}}");
    expect_json(target, "[3,3]",
                "\"sqnr_db\":null,\"bits_per_value\":40,\"histogram\":{\"edges\":[3,3,3],"
                "\"counts\":[2,0],\"rmse\":[0,null]}");
    expect_json(target, "[]",
                "\"max_abs_error\":null,\"rmse\":null,\"sqnr_db\":null,\"bits_per_value\":null,"
                "\"histogram\":{\"edges\":["
                "null,null,null]");
    expect_json("evaluate?T=qint8&mode=AFFINE&scale=1&narrow_range=1", "[-128,-127,127,128]",
                "\"clipped\":2,");
    expect_json("evaluate?T=qint8&mode=SCALED", "[0,1.9]", "\"clipped\":0,");
    expect_json("evaluate?T=qint8&mode=BINARY", "[1]",
                "{\"count\":1,\"clipped\":null,\"max_abs_error\":null");
}

enum { ROWS = 131, COLUMNS = 6 };

static double distance(const float *a, const float *b, const char *metric)
{
    double dot = 0, norm = 0, squares = 0;
    for (size_t i = 0; i < COLUMNS; i++) {
        dot += (double)a[i] * b[i];
        norm += (double)b[i] * b[i];
        squares += ((double)a[i] - b[i]) * ((double)a[i] - b[i]);
    }
    return metric[0] == 'l' ? squares : metric[0] == 'd' ? -dot : norm > 0 ? -dot / sqrt(norm) : 0;
}

static bool is_neighbour(const float *x, size_t query, size_t row, const char *metric)
{
    size_t nearer = 0;
    double own = distance(x + query * COLUMNS, x + row * COLUMNS, metric);
    for (size_t other = 0; other < ROWS; other++) {
        double theirs = distance(x + query * COLUMNS, x + other * COLUMNS, metric);
        nearer += other != query && (theirs < own || (theirs == own && other < row));
    }
    return row != query && nearer < 10;
}

Test(evaluate, recall_is_that_of_a_plain_search)
{
    static const char *const metrics[] = {"dot", "cosine", "l2"};
    SCOPED_BLOB floats = random_floats(3, (size_t)ROWS * COLUMNS);
    float *x = memset(floats.data, 0, COLUMNS * sizeof(float)), codes[ROWS * COLUMNS];
    for (int binary = 0; binary < 2; binary++) {
        for (size_t i = 0; i < COUNT_OF(codes); i++)
            codes[i] = binary ? (float)(x[i] > 0) : rintf(x[i] / 2);
        for (size_t m = 0; m < COUNT_OF(metrics); m++) {
            int kept = 0;
            for (size_t pair = 0; pair < (size_t)100 * ROWS; pair++)
                kept += is_neighbour(x, pair / ROWS, pair % ROWS, metrics[m]) &&
                        is_neighbour(codes, pair / ROWS, pair % ROWS, binary ? "l2" : metrics[m]);
            char target[128];
            snprintf(target, sizeof target, "evaluate?T=qint8&shape=-1,6&metric=%s&mode=%s",
                     metrics[m], binary ? "BINARY" : "AFFINE&scale=2");
            cr_expect_eq(figure(target, floats, "recall_at_10", 0), kept / 1000.0, "%s", target);
        }
    }
}
