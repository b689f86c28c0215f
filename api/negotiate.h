/* Which format a request has, and which its reply gets. */
#pragma once

#include "api/job.h"

/* Sets job->declared_format, which stays null for a type that says nothing. */
bool read_content_type(struct job *, struct bytes header);
/* Whether the body's first bytes have a say. */
bool must_sniff(const struct job *);
const struct format *sniff_format(struct job *, struct bytes prefix);

/* Sets job->preferences, or refuses a header that no reply could satisfy. */
bool read_accept(struct job *, struct bytes header);
/* Sets job->reply_format, once the parameters are final. */
bool choose_reply_format(struct job *);
