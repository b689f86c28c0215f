#include "api/negotiate.h"

#include "api/base/decimal.h"

static bool refuse_media_type(const struct negotiation *self, const char *problem,
                              struct bytes type)
{
    char choices[160];
    struct writer writer = WRITER_ON(choices);
    for (size_t i = 0; formats[i]; i++)
        write_choice(&writer, formats[i]->media_type);
    return fail(self->params->account->error, UNSUPPORTED_MEDIA_TYPE,
                "%s%s; send Content-Type: %s for raw values (the types are %s)", problem,
                type.size ? quoted(type).text : "", raw_format.media_type, choices);
}

bool read_content_type(struct negotiation *self, struct bytes header)
{
    struct bytes type = bytes_trim(bytes_split(&header, ';'));
    for (size_t i = 0; formats[i]; i++)
        if (bytes_is(type, formats[i]->media_type))
            self->declared = formats[i];
    return self->declared || !type.size || bytes_is(type, "text/plain") ||
           bytes_is(type, "application/x-www-form-urlencoded") ||
           refuse_media_type(self, "there is no reader for Content-Type ", type);
}

bool must_sniff(const struct negotiation *self)
{
    /* Floats hardly ever look like a file's signature, but codes can be any bytes at all. */
    return !self->declared || (self->declared == &raw_format && !self->operation->reads_codes);
}

const struct format *sniff_format(const struct negotiation *self, struct bytes prefix)
{
    for (size_t i = 0; formats[i]; i++) {
        const struct format *format = formats[i];
        bool may_be = !self->declared || format != &json_format;
        if (may_be && format->recognises && format->recognises(prefix))
            return format;
    }
    if (!self->declared)
        refuse_media_type(
            self,
            prefix.size ? "the body is not plain UTF-8 JSON, npy or safetensors: it starts with "
                        : "the body is empty",
            prefix);
    return self->declared;
}

/* A preference is a quality in thousandths, with ties going to the more specific media range. */
enum specificity { UNMATCHED, ANY_TYPE, ANY_SUBTYPE, NAMED, SPECIFICITIES };

static enum specificity match(struct bytes range, const struct format *format)
{
    return bytes_is(range, format->media_type) ? NAMED
           : bytes_is(range, "application/*")  ? ANY_SUBTYPE
           : bytes_is(range, "*/*")            ? ANY_TYPE
                                               : UNMATCHED;
}

static unsigned quality_in(struct bytes parameters)
{
    double quality = 1;
    while (parameters.size) {
        struct bytes parameter = bytes_trim(bytes_split(&parameters, ';'));
        if (bytes_drop_prefix(&parameter, "q="))
            parse_double(parameter.data, parameter.data + parameter.size, &quality);
    }
    return quality >= 0 && quality < 1 ? (unsigned)(quality * 1000) : 1000;
}

static bool can_write(const struct negotiation *self, const struct format *format)
{
    return format == &json_format || !self->operation->answers_json;
}

static bool is_wanted(const struct negotiation *self, size_t format)
{
    return self->preferences[format] >= SPECIFICITIES && can_write(self, formats[format]);
}

static bool refuse_reply_format(const struct negotiation *self, bool by_parameter)
{
    char choices[160];
    struct writer writer = WRITER_ON(choices);
    for (size_t i = 0; formats[i]; i++)
        if (can_write(self, formats[i]))
            write_choice(&writer, by_parameter ? formats[i]->name : formats[i]->media_type);
    return fail_on(self->params->account->error, NOT_ACCEPTABLE, by_parameter ? "format" : NULL,
                   "%s allows no reply that %s writes; ask for one of: %s",
                   by_parameter ? "format" : "Accept", self->operation->name, choices);
}

bool read_accept(struct negotiation *self, struct bytes header)
{
    if (!bytes_trim(header).size)
        header = bytes_of("*/*");
    while (header.size) {
        struct bytes parameters = bytes_split(&header, ',');
        struct bytes range = bytes_trim(bytes_split(&parameters, ';'));
        for (size_t i = 0; formats[i]; i++)
            if (match(range, formats[i]) > self->preferences[i] % SPECIFICITIES)
                self->preferences[i] =
                    quality_in(parameters) * SPECIFICITIES + match(range, formats[i]);
    }
    if (self->params->given & BIT(P_FORMAT))
        return can_write(self, formats[param_choice(self->params, P_FORMAT)]) ||
               refuse_reply_format(self, true);
    return true; /* the body may yet give `format` */
}

/* The best by Accept, and among equals the request's own. */
static const struct format *preferred_format(const struct negotiation *self,
                                             const struct format *request_format,
                                             bool needs_all_members)
{
    const struct format *best = NULL;
    unsigned best_score = 0;
    for (size_t i = 0; formats[i]; i++) {
        unsigned score = 2 * self->preferences[i] + (formats[i] == request_format);
        /* A format that can hold the whole result beats all that cannot, if Accept names it. */
        if (needs_all_members && !formats[i]->is_bare &&
            self->preferences[i] % SPECIFICITIES == NAMED)
            score += 1 << 16;
        if (is_wanted(self, i) && score > best_score) {
            best = formats[i];
            best_score = score;
        }
    }
    return best;
}

const struct format *choose_reply_format(const struct negotiation *self,
                                         const struct format *request_format,
                                         bool needs_all_members)
{
    /* A profile's format is meant for tensors, and does not stand in the way of a report. */
    bool by_parameter = self->operation->answers_json ? (self->params->given & BIT(P_FORMAT)) != 0
                                                      : param_get(self->params, P_FORMAT) != NULL;
    const struct format *format = by_parameter
                                      ? formats[param_choice(self->params, P_FORMAT)]
                                      : preferred_format(self, request_format, needs_all_members);
    if (!format || !can_write(self, format))
        refuse_reply_format(self, by_parameter);
    else if (format->is_bare && needs_all_members)
        error_set(self->params->account->error, NOT_ACCEPTABLE, NULL,
                  "with axis and ranges from the data, a %s reply has no room for the ranges that "
                  "decode it; add format=safetensors or format=json, or give the ranges",
                  format->name);
    else
        return format;
    return NULL;
}
