/* Assertions on answers. */
#pragma once

#include <criterion/criterion.h>

#include "tests/support/call.h"

static inline struct answer succeed(struct call call)
{
    struct answer answer = call_api(call);
    cr_assert_eq(answer.error.code, NO_ERROR, "%s: %s", call.target, answer.error.message);
    return answer;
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
