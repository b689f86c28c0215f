/* From a service's reply to a store's rows. */
#include <math.h>

#include "tests/engine/numbers.h"
#include "tests/support/expect.h"

#define IDENTITY "quantize?T=quint8&min_range=0&max_range=255"
#define ONE_TWO "AACAPwAAAEA=" /* float32 1 and 2 */

static struct call lines(const char *target, const char *body)
{
    return (struct call){target, bytes_of(body), .type = JSONL};
}

Test(embeddings, the_replies_of_services_are_read_as_they_are)
{
    static const char *const cases[][2] = {
        {IDENTITY "&input_path=data.embedding",
         "{\"object\":\"list\",\"data\":[{\"index\":0,\"embedding\":[1,2]},{\"embedding\":[3,4]}],"
         "\"mode\":\"theirs\",\"usage\":{\"T\":[null,{}]}}"},
        {IDENTITY "&input_path=data.embedding",
         "{\"data\":[{\"embedding\":\"" ONE_TWO "\"},{\"embedding\":\"AABAQAAAgEA\"}]}"},
        {IDENTITY "&input_path=embeddings", "{\"model\":\"m\",\"embeddings\":[[1,2],[3,4]]}"},
        {IDENTITY "&input_path=embeddings.float",
         "{\"embeddings\":{\"int8\":[[9]],\"float\":[[1,2],[3,4]]}}"},
        {IDENTITY "&input_dtype=float16", "{\"input\":[\"ADwAQA==\",\"AEIARA==\"]}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_json(cases[i][0], cases[i][1], "{\"output\":[[1,2],[3,4]],");
}

Test(embeddings, a_fault_names_its_cause_and_its_place)
{
    const struct {
        struct call call;
        enum error_code code;
        const char *mention;
    } cases[] = {
        {lines(IDENTITY, "[1,2]\n\n[3]\n"), SHAPE_MISMATCH, "line 3"},
        {lines(IDENTITY "&input_path=v", "{\"v\":[1]}\n{\"error\":1}"), MALFORMED_BODY, "line 2"},
        {lines(IDENTITY "&input_path=v&id_path=id", "{\"v\":[1]}"), MALFORMED_BODY, "id"},
        {lines(IDENTITY "&input_path=v", "{\"v\":[1]},"), MALFORMED_BODY, "commas"},
        {lines(IDENTITY "&dimensions=3", "[1,2]"), SHAPE_MISMATCH, "dimensions"},
        {lines(IDENTITY "&input_path=v", "{\"v\":\"[1,2]\"}"), MALFORMED_BODY, "string"},
        {lines(IDENTITY "&input_path=v", "{\"v\":\"AACAPwA=\"}"), MALFORMED_BODY, "input_dtype"},
        {lines(IDENTITY "&encoding=bits", "[1]"), INVALID_PARAMETER, "BINARY"},
        {lines("quantize?T=qint8&axis=0", "[1]\n[2]"), NOT_ACCEPTABLE, "format"},
        {{IDENTITY, .body = bytes_of("[1,2]\n[3,4]\n")}, MALFORMED_BODY, JSONL},
        {{IDENTITY, .body = bytes_of("{\"data\":[{\"embedding\":[1]}]}")},
         UNKNOWN_PARAMETER,
         "input_path=data.embedding"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(cases[i].call, cases[i].code, cases[i].mention);
}

Test(embeddings, ids_come_back_as_they_were_written)
{
    const char *body = UTF8_BOM "{\"id\":\"a\\u00e9\\\"\",\"v\":[[1],[2]]}\r\n\r\n"
                                "{\"v\":[3],\"id\":12345678901234567890123}";
    expect_bytes(
        lines(IDENTITY "&input_path=v&id_path=id", body),
        bytes_of(
            "{\"id\":\"a\\u00e9\\\"\",\"output\":[1]}\n{\"id\":\"a\\u00e9\\\"\",\"output\":[2]}\n"
            "{\"id\":12345678901234567890123,\"output\":[3]}\n"));
    expect_text(lines(IDENTITY "&input_path=v&id_path=id&format=json", body),
                "\"ids\":[\"a\\u00e9\\\"\",\"a\\u00e9\\\"\",12345678901234567890123]");
}

Test(embeddings, a_row_is_written_as_one_string_and_read_back)
{
    expect_json("quantize?T=quint8&mode=BINARY&encoding=bits", "[[1,-1,2],[0,3,0]]",
                "[\"101\",\"010\"]");
    expect_text((struct call){IDENTITY "&encoding=hex", BYTES_OF(float, 1, 255), .type = RAW},
                "\"01ff\"");
    static const char *const cases[][2] = {
        {IDENTITY "&encoding=hex", "[\"4d616e00\",\"fffefd01\"]"},
        {IDENTITY "&encoding=base64", "[\"TWFuAA==\",\"//79AQ==\"]"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct call call = {cases[i][0], .body = bytes_of("[[77,97,110,0],[255,254,253,1]]")};
        SCOPED_ANSWER reply = succeed(call);
        expect_text(call, cases[i][1]);
        expect_json("dequantize", reply.body.data, "[[77,97,110,0],[255,254,253,1]]");
    }
}

Test(embeddings, a_reply_by_profile_shows_drift_and_the_profile)
{
    struct profiles profiles;
    cr_assert_not(load_profiles(&profiles, SOURCE_DIR "/tests/stored/0.1.0/profiles").code);
    /* Its ranges end at 127, 254 and 508. The squares sum to 3 * 300^2. */
    struct call call = {"quantize?profile=steps", bytes_of("[[300, -300, 300]]"),
                        .profiles = &profiles};
    expect_text(call, "\"clipped\":2,\"input_rms\":300,\"profile_digest\":\"");
    call.target = "quantize?profile=steps&format=raw";
    expect_headers(call, "Quantd-Clipped: 2\n");
    expect_headers(call, "Quantd-Input-Rms: 300\n");

    SCOPED_ANSWER reply = succeed(call);
    const char *digest = strstr(reply.headers.data, "Quantd-Profile-Digest: ");
    cr_assert_not_null(digest);
    digest = strchr(digest, ' ') + 1;
    SCOPED_BLOB target = {0};
    blob_printf(&target, "quantize?profile=steps&profile_digest=%.*s", (int)strcspn(digest, "\n"),
                digest);
    call.target = target.data;
    expect_text(call, "[[127,-128,75]]");
    target.data[target.size - 1] = target.data[target.size - 1] == '0' ? '1' : '0';
    expect_refusal(call, PROFILE_CHANGED, "steps");
    profiles_free(&profiles);
}

/* Row i is i + 1 alone. All rows have one sign bit, so every search by codes is a tie. */
Test(embeddings, rescoring_finds_the_neighbours_that_are_among_the_candidates)
{
    enum { ROWS = 60 };
    float rows[ROWS];
    for (int i = 0; i < ROWS; i++)
        rows[i] = (float)i + 1;
    for (int candidates = 10; candidates < ROWS; candidates += 7) {
        /* Ties go to the earlier row, so the candidates are the first rows but the query's own. */
        double found = 0;
        for (int query = 0; query < ROWS; query++) {
            int first = query < 5 ? 0 : query > ROWS - 6 ? ROWS - 11 : query - 5;
            for (int row = first; row <= first + 10; row++)
                found += row != query && row - (row > query) < candidates;
        }
        SCOPED_BLOB target = {0};
        blob_printf(&target, "evaluate?T=quint8&mode=BINARY&shape=-1,1&metric=l2&candidates=%d",
                    candidates);
        SCOPED_ANSWER answer = succeed((struct call){target.data, ARRAY_BYTES(rows), .type = RAW});
        cr_expect_float_eq(figure_in(answer, "rescored_recall_at_10"), found / (10 * ROWS), 1e-9);
    }
}

Test(embeddings, json_numbers_give_the_librarys_floats_at_every_cut)
{
    SCOPED_BLOB text = {0};
    SCOPED_BLOB floats = {0};
    for (uint64_t seed = 1; floats.size < 3000 * sizeof(float);) {
        char number[LONGEST_SPELLING];
        spell_number(&seed, number);
        blob_printf(&text, "%s%s", floats.size ? "," : "[", number);
        blob_add(&floats, &(float){(float)strtod(number, NULL)}, sizeof(float));
    }
    blob_printf(&text, "]");
    /* With a slice for each value, the profile's ranges tell every bit of it. */
    const char *target = "calibrate?T=qint8&axis=0&shape=-1,1&format=json";
    SCOPED_ANSWER wanted = succeed((struct call){target, blob_bytes(floats), .type = RAW});
    for (uint64_t cut = 0; cut < 100; cut++)
        expect_bytes((struct call){target, blob_bytes(text), .cut_seed = cut,
                                   .longest_piece = 1 + cut * cut},
                     blob_bytes(wanted.body));
}
