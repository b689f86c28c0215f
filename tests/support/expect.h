/* Assertions on answers. */
#pragma once

#include <criterion/criterion.h>

#include "server/profile_folder.h"
#include "tests/support/call.h"

/* Reads a folder as the server does at its start. profiles_free() must follow. */
static inline struct error load_profiles(struct profiles *profiles, const char *path)
{
    profiles_init(profiles, 1 << 30);
    struct profile_folder folder = {path, .profiles = profiles};
    struct reload_round round = {.occasion = AT_START};
    profile_folder_reload(&folder, &round);
    profile_folder_free(&folder);
    return round.first_error;
}

static inline struct answer succeed(struct call call)
{
    struct answer answer = call_api(call);
    cr_assert_eq(answer.error.code, NO_ERROR, "%s: %s", call.target, answer.error.message);
    return answer;
}

/* The number after the first member of this name in a JSON reply. */
static inline double figure_in(struct answer answer, const char *name)
{
    SCOPED_BLOB key = {0};
    blob_printf(&key, "\"%s\":", name);
    const char *found = strstr(answer.body.data, key.data);
    cr_assert_not_null(found, "no %s in %.300s", name, answer.body.data);
    return strtod(found + key.size, NULL);
}

static inline void expect_text(struct call call, const char *part)
{
    SCOPED_ANSWER answer = succeed(call);
    cr_expect(*part && memmem(answer.body.data, answer.body.size, part, strlen(part)),
              "%s: no %s in %.300s", call.target, part, answer.body.data);
}

static inline void expect_headers(struct call call, const char *part)
{
    SCOPED_ANSWER answer = succeed(call);
    cr_expect(*part && strstr(answer.headers.data, part), "%s: no %s in %s", call.target, part,
              answer.headers.data);
}

static inline void expect_json(const char *target, const char *body, const char *part)
{
    expect_text((struct call){target, .body = bytes_of(body)}, part);
}

static inline void expect_bytes(struct call call, struct bytes wanted)
{
    SCOPED_ANSWER answer = succeed(call);
    cr_expect(same_bytes(blob_bytes(answer.body), wanted), "%s: other bytes", call.target);
}

/* Whole, and a byte at a time. */
static inline void expect_refusal(struct call call, enum error_code code, const char *mention)
{
    for (call.longest_piece = 1; call.cut_seed < (call.body.size < 10000 ? 2 : 1);
         call.cut_seed++) {
        SCOPED_ANSWER answer = call_api(call);
        cr_expect(answer.error.code == code && strstr(answer.error.message, mention),
                  "%s: wanted %s about %s, got %s: %s", call.target, error_kinds[code].name,
                  mention, error_kinds[answer.error.code].name, answer.error.message);
    }
}
