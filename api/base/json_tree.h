/*
 * cJSON, for structure only: it never sees a tensor. This module sets cJSON's allocator for the
 * whole process; outside json_parse(), that is still malloc.
 */
#pragma once

#include <cjson/cJSON.h>

#include "api/base/buffer.h"

/* The most text that one request may hand to cJSON. */
enum { MAX_STRUCTURE_BYTES = 4 << 20 };

/*
 * Parses strict UTF-8 JSON with nothing after it, or refuses it, calling it `what`. The tree lies
 * in the arena, where the next parse replaces it, and is not passed to cJSON_Delete().
 */
const cJSON *json_parse(struct account *, struct buffer *arena, struct bytes text,
                        const char *what);
/* Python writes NaN and Infinity, which cJSON does not read. This makes each {}, which is no
 * number. */
void json_empty_non_finite(struct buffer *text);
/* The contents of a string that the lexer has checked. They lie in the literal or in the arena. */
bool json_unquote(struct account *, struct buffer *arena, struct bytes literal, const char *what,
                  struct bytes *contents);

/* Of members with one name, the last counts, as in Python. Null if there is none. */
const cJSON *json_member_or_null(const cJSON *object, const char *name);

/* The same, but a member that is null counts as absent. */
static inline const cJSON *json_member(const cJSON *object, const char *name)
{
    const cJSON *member = json_member_or_null(object, name);
    return cJSON_IsNull(member) ? NULL : member;
}

/* Empty for anything but a string. */
static inline struct bytes json_text_of(const cJSON *object, const char *name)
{
    return bytes_of(cJSON_GetStringValue(json_member(object, name)));
}

static inline double json_number_or(const cJSON *object, const char *name, double absent)
{
    const cJSON *member = json_member(object, name);
    return cJSON_IsNumber(member) ? member->valuedouble : absent;
}

/* A string of a tree has ESCAPED_NUL for \u0000. This refuses one in text that is meant for us. */
bool json_check_no_nul(struct error *, struct bytes string, const char *what);
