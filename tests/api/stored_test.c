/* What each release wrote. These files never change: every later release must read them. */
#include "tests/support/dequantize.h"
#include "tests/support/expect.h"
#include "tests/support/model.h"

#define STORED_0_1 SOURCE_DIR "/tests/stored/0.1.0"
#define STORED_0_2 SOURCE_DIR "/tests/stored/0.2.0"
#define STORED_0_3 SOURCE_DIR "/tests/stored/0.3.0"
#define STORED_0_4 SOURCE_DIR "/tests/stored/0.4.0"
#define BATCH "[[-128, 0, 508], [3, -256, 6], [127, 254, -512]]"

Test(stored, a_profile_of_0_1_0_gives_the_same_codes)
{
    struct profiles profiles;
    cr_assert_not(load_profiles(&profiles, STORED_0_1 "/profiles").code);
    /* Its steps are 1, 2 and 4, and it rounds ties to even. */
    expect_text((struct call){"quantize?profile=steps", bytes_of(BATCH), .profiles = &profiles},
                "[[-128,0,127],[3,-128,2],[127,127,-128]]");
    expect_text(
        (struct call){"quantize?profile=Steps", bytes_of("[3, -256, 6]"), .profiles = &profiles},
        "[3,-128,2]");
    expect_text(
        (struct call){"dequantize?profile=steps", bytes_of("[3, -128, 2]"), .profiles = &profiles},
        "[3,-256,8]");
    profiles_free(&profiles);
}

Test(stored, replies_of_0_1_0_dequantize)
{
    static const char *const files[] = {STORED_0_1 "/scaled.json", STORED_0_1 "/scaled.safetensors",
                                        STORED_0_1 "/affine.json",
                                        STORED_0_1 "/affine.safetensors"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        SCOPED_BLOB reply = read_file(files[i]);
        expect_text((struct call){"dequantize?format=json", .body = blob_bytes(reply)},
                    "{\"output\":[[-128,0,508],[3,-256,8],[127,254,-512]],\"shape\":[3,3],\"name\":"
                    "\"batch\"}");
    }
}

Test(stored, replies_of_0_2_0_dequantize)
{
    static const char *const names[] = {
        "int4.json",   "int4.safetensors",  "fp8.json",     "fp8.safetensors",
        "mxfp4.json",  "mxfp4.safetensors", "rotated.json", "rotated.safetensors",
        "base64.json", "by-profile.json"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        SCOPED_BLOB path = {0};
        blob_printf(&path, STORED_0_2 "/%s", names[i]);
        SCOPED_BLOB reply = read_file(path.data);
        expect_text((struct call){"dequantize?format=json", .body = blob_bytes(reply)},
                    "{\"output\":[[-6,2,3,1],[4,-2,6,-1]],");
    }
}

/* Users keep a digest beside their index, so it is stored data too. */
Test(stored, a_profile_of_0_2_0_gives_the_same_codes_and_digest)
{
    struct profiles profiles;
    cr_assert_not(load_profiles(&profiles, STORED_0_2 "/profiles").code);
    SCOPED_BLOB reply = read_file(STORED_0_2 "/by-profile.json");
    struct call call = {"quantize?profile=search",
                        bytes_of("{\"data\":[{\"embedding\":[-6,0,3,200]}]}"),
                        .profiles = &profiles};
    expect_text(call, "[\"fa00037f\"]");
    char *digest = strstr(reply.data, "\"profile_digest\":");
    digest[strcspn(digest, ",}")] = '\0';
    expect_text(call, digest);
    profiles_free(&profiles);
}

Test(stored, profiles_and_replies_of_0_3_0_give_the_same_codes_and_floats)
{
    struct profiles profiles;
    cr_assert_not(load_profiles(&profiles, STORED_0_3 "/profiles").code);
    /* The first has the offset [100, 200], and a step of 1. */
    expect_text(
        (struct call){"quantize?profile=centred", bytes_of("[227, 72]"), .profiles = &profiles},
        "[127,-128]");
    expect_text((struct call){"quantize?profile=rows", bytes_of("[2, 254]"), .profiles = &profiles},
                "[1,127]");
    static const char *const names[] = {"centred.json", "centred.safetensors", "offset.json",
                                        "rows.json",    "rows.safetensors",    "rows.jsonl"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        SCOPED_BLOB path = {0};
        blob_printf(&path, STORED_0_3 "/%s", names[i]);
        SCOPED_BLOB reply = read_file(path.data);
        bool is_lines = ends_with(names[i], "jsonl");
        expect_text((struct call){"dequantize?T=qint8&mode=SCALED&format=json", blob_bytes(reply),
                                  is_lines ? JSONL : NULL, .profiles = &profiles},
                    "{\"output\":[[127,100],[2,254]],");
    }
    profiles_free(&profiles);
}

Test(stored, profiles_and_replies_of_0_4_0_give_the_same_codes_and_floats)
{
    struct profiles profiles;
    cr_assert_not(load_profiles(&profiles, STORED_0_4 "/profiles").code);
    /* Its step is 2 to the power of -17, which a least range of 0.01 would widen. */
    expect_text((struct call){"quantize?profile=small", bytes_of("[-0.0009765625, 0.000244140625]"),
                              .profiles = &profiles},
                "[-128,32]");
    profiles_free(&profiles);
    SCOPED_BLOB named = read_file(STORED_0_4 "/named.json");
    expect_text((struct call){"dequantize", .body = blob_bytes(named)},
                "{\"a\":{\"output\":[127,100],\"shape\":[2]},\"b\":{\"output\":[[2,254]],");
    SCOPED_BLOB many = read_file(STORED_0_4 "/many.safetensors");
    SCOPED_ANSWER answer = succeed((struct call){"dequantize", .body = blob_bytes(many)});
    SCOPED_SHARD back;
    shard_open(&back, answer.body);
    cr_expect_eq(back.header.index.count, 3);
    cr_expect(stored_float(&back, "a", 1) == 100 && stored_float(&back, "b", 1) == 254);
}
