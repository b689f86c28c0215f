/* The patterns that pick tensors or modules: a name, or re: and a regular expression. */
#pragma once

#include "api/params/params.h"

enum { MAX_EXPRESSIONS = 50 }; /* in each parameter; names are looked up, and have no limit */

struct pattern {
    enum param id;
    struct bytes value; /* after the = of an override */
    char text[MAX_TEXT_BYTES + 1];
    void *code, *match, *limits; /* PCRE2's, outside the account: one pattern is open at a time */
};

struct pattern_reader {
    enum param id;
    struct bytes texts, names, value;
    bool names_have_spaces,
        names_have_commas; /* the owner may set these; no module's name has any */
};

struct pattern_reader patterns_of(const struct params *, enum param);
/* False at the end, or with an error for a bad pattern. Else pattern_close() must follow. */
bool pattern_open_next(struct pattern_reader *, struct pattern *, struct error *);
/* For a text with re: in front that no parameter gave. On success, pattern_close() must follow. */
bool pattern_open_expression(struct pattern *, const char *text, struct error *);
void pattern_close(struct pattern *);

/* Refuses a bad expression, or too many. */
bool check_patterns(const struct params *, enum param);
/* An expression that runs past its limits sets the error. */
bool pattern_matches(const struct pattern *, struct bytes name, struct error *);
