#include <stdio.h>
#include <unistd.h>

#include "tests/support/expect.h"

static struct error load_text(struct profiles *profiles, const char *text)
{
    char folder[] = "/tmp/quantd-test-XXXXXX", path[64];
    cr_assert_not_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/p.JSON", folder);
    FILE *file = fopen(path, "w");
    fputs(text, file);
    fclose(file);
    struct error error = load_profiles(profiles, folder);
    unlink(path);
    rmdir(folder);
    return error;
}

Test(profiles, a_request_overrides_its_profile_and_dequantize_widens_it)
{
    struct profiles profiles;
    cr_assert_not(load_text(&profiles, UTF8_BOM
                            "{\"t\": \"uint8\",\r\n \"min_range\": 2, \"max_range\": \"255\"}\r\n")
                      .code);
    static const char *const cases[][3] = {
        {"quantize?profile=p", "[7]", "[7],\"output_min\":0,\"output_max\":255"},
        {"quantize?profile=p&T=qint8", "[7]", "[-121]"},
        {"quantize?profile=p&axis=0", "[7, 8]", "[7,8],\"output_min\":[0,0]"},
        {"quantize", "{\"input\": [8], \"max_range\": 510, \"axis\": null, \"profile\": \"p\"}",
         "[4]"},
        {"quantize?profile=p&mode=AFFINE&scale=2", "[8]", "[4]"},
        {"quantize?profile=p&mode=BINARY", "[8]", "[128]"},
        {"dequantize?profile=p", "[7]", "[7]"},
        {"dequantize?profile=p&min_range=2&max_range=257", "[7]", "[9]"},
        {"dequantize?profile=p&mode=AFFINE", "[7]", "[7]"},
        {"dequantize?profile=p&mode=AFFINE&scale=2", "[7]", "[14]"},
        {"calibrate?profile=p", "[7, 8]",
         "{\"T\":\"quint8\",\"mode\":\"MIN_COMBINED\",\"min_range\":7,\"max_range\":8}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text((struct call){cases[i][0], bytes_of(cases[i][1]), .profiles = &profiles},
                    cases[i][2]);
    profiles_free(&profiles);
}

Test(profiles, its_tensor_does_not_keep_a_reply_from_being_posted_back)
{
    struct profiles profiles;
    cr_assert_not(load_text(&profiles, "{\"T\": \"uint8\", \"tensor\": \"w\"}").code);
    SCOPED_BLOB file = matrix_file("safetensors", BYTES_OF(float, 0, 255), 2);
    SCOPED_ANSWER codes =
        succeed((struct call){"quantize?profile=p", blob_bytes(file), .profiles = &profiles});
    expect_text((struct call){"dequantize?profile=p&format=json", blob_bytes(codes.body),
                              .profiles = &profiles},
                "[[0,255]]");
    profiles_free(&profiles);
}

Test(profiles, a_bad_one_is_named)
{
    static const char *const cases[][2] = {
        {"T: qint8", "JSON"},
        {"[1]", "{"},
        {"{\"T\": \"qint8\"", "cut off"},
        {"{\"method\": \"mse\"}", "'method'"},
        {"{\"input\": [1]}", "'input'"},
        {"{\"profile\": \"p\"}", "'profile'"},
        {"{\"T\": \"qint7\"}", "'qint7'"},
        {"{\"min_range\": 2, \"max_range\": 1}", "above"},
        {"{\"axis\": 0, \"min_range\": [0, 0], \"max_range\": [1, 1, 1]}", "has 3"},
        {"{\"round_mode\": \"HALF_TO_EVEN\"}", "SCALED"},
        {"{\"T\": \"qint8\", \"min_range\": -3e38, \"max_range\": 3e38}", "overflow"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct profiles profiles;
        struct error error = load_text(&profiles, cases[i][0]);
        cr_expect(strstr(error.message, "p.JSON") && strstr(error.message, cases[i][1]), "%s: %s",
                  cases[i][0], error.message);
        profiles_free(&profiles);
    }
}

Test(profiles, one_without_a_range_clips_nothing_and_says_so_by_null)
{
    struct profiles profiles;
    cr_assert_not(load_text(&profiles, "{\"T\": \"qint8\", \"mode\": \"SCALED\"}").code);
    expect_text((struct call){"quantize?profile=p", bytes_of("[1, 2]"), .profiles = &profiles},
                "\"clipped\":null");
    profiles_free(&profiles);
}
