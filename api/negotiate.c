#include "api/negotiate.h"

#include "api/base/decimal.h"
#include "api/formats/foreign.h"
#include "api/formats/gguf/header.h"

static bool names_format(struct bytes type, const struct format *format)
{
    for (const char *const *other = format->other_types; other && *other; other++)
        if (bytes_is(type, *other))
            return true;
    return bytes_is(type, format->media_type);
}

bool read_content_type(struct negotiation *self, struct bytes header)
{
    struct bytes type = bytes_trim(bytes_split(&header, ';'));
    for (size_t i = 0; formats[i]; i++)
        if (names_format(type, formats[i]))
            self->declared = formats[i];
    bool says_nothing = !type.size || bytes_is(type, "text/plain") ||
                        bytes_is(type, "application/x-www-form-urlencoded");
    if (self->operation->is_for_files) {
        bool may_be_file = says_nothing || self->declared == &raw_format ||
                           self->declared == &safetensors_format || bytes_contain(type, "gguf");
        self->declared = &safetensors_format;
        if (!may_be_file)
            return fail(self->params->account->error, UNSUPPORTED_MEDIA_TYPE,
                        "Content-Type is %s, but %s takes a safetensors or GGUF file as its "
                        "whole body: with curl, -T FILE -X POST",
                        quoted(type).text, self->operation->name);
        return true;
    }
    if (!self->declared && !says_nothing)
        return fail(self->params->account->error, UNSUPPORTED_MEDIA_TYPE,
                    "there is no reader for Content-Type %s; %s", quoted(type).text,
                    advice_for_type(type));
    return true;
}

bool has_path_by_profile(const struct params *params)
{
    return param_get(params, P_INPUT_PATH) &&
           !(params->given & (BIT(P_INPUT_PATH) | BIT(P_ID_PATH)));
}

bool must_sniff(const struct negotiation *self)
{
    return !self->declared || self->declared == &raw_format || self->operation->is_for_files ||
           (self->declared->is_text && has_path_by_profile(self->params));
}

static const struct format *format_like(struct bytes prefix, enum likeness least)
{
    for (size_t i = 0; formats[i]; i++)
        if (formats[i]->recognises && formats[i]->recognises(prefix) >= least)
            return formats[i];
    return NULL;
}

static const struct format *sniff_undeclared(struct error *error, struct bytes prefix)
{
    const struct format *format = format_like(prefix, STARTS_ALIKE);
    if (format)
        return format;
    bool is_text =
        looks_like_text(prefix) || (is_utf8(prefix) && !memchr(prefix.data, 0, prefix.size));
    if (!prefix.size)
        error_set(error, UNSUPPORTED_MEDIA_TYPE, NULL,
                  "the body is empty; send JSON, or a file with curl's --data-binary @FILE");
    else
        error_set(error, UNSUPPORTED_MEDIA_TYPE, NULL,
                  "the body is not plain UTF-8 JSON, npy or safetensors: it starts with %s; %s",
                  quoted(bytes_take(&prefix, 16)).text,
                  is_text ? "for text, " TEXT_ADVICE "; for a file, curl needs --data-binary @FILE"
                          : RAW_ADVICE);
    return NULL;
}

const struct format *sniff_format(const struct negotiation *self, struct bytes prefix)
{
    struct error *error = self->params->account->error;
    if (self->operation->is_for_files && starts_as_gguf(prefix))
        return &gguf_format;
    if (!check_not_foreign(error, prefix))
        return NULL;
    if (!self->declared)
        return sniff_undeclared(error, prefix);
    if (self->declared != &raw_format)
        return self->declared;
    const struct format *format = format_like(prefix, HAS_ITS_HEADER);
    if (format == &json_format ||
        (!format && !self->operation->reads_codes && looks_like_text(prefix))) {
        error_set(error, UNSUPPORTED_MEDIA_TYPE, NULL,
                  "the body is declared raw, but is text that starts with %s; " TEXT_ADVICE
                  ", with no Content-Type",
                  quoted(bytes_take(&prefix, 16)).text);
        return NULL;
    }
    return format ? format : &raw_format;
}

/* A preference is a quality in thousandths, with ties going to the more specific media range. */
enum specificity { UNMATCHED, ANY_TYPE, ANY_SUBTYPE, NAMED, SPECIFICITIES };
enum { BEST_QUALITY = 1000 };

static enum specificity match(struct bytes range, const struct format *format)
{
    if (names_format(range, format))
        return NAMED;
    if (bytes_is(range, "application/*"))
        return ANY_SUBTYPE;
    if (bytes_is(range, "*/*"))
        return ANY_TYPE;
    return UNMATCHED;
}

static unsigned quality_in(struct bytes parameters)
{
    double quality = 1;
    while (parameters.size) {
        struct bytes parameter = bytes_trim(bytes_split_unquoted(&parameters, ';'));
        if (bytes_drop_prefix(&parameter, "q="))
            parse_double(parameter.data, parameter.data + parameter.size, &quality);
    }
    return quality >= 0 && quality < 1 ? (unsigned)(quality * BEST_QUALITY) : BEST_QUALITY;
}

static bool can_write(const struct negotiation *self, const struct format *format)
{
    if (self->operation->is_for_files)
        return format == &json_format || format == &safetensors_format;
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
    header = bytes_trim(header);
    if (!header.size) {
        for (size_t i = 0; formats[i]; i++)
            self->preferences[i] = BEST_QUALITY * SPECIFICITIES + ANY_TYPE;
    }
    while (header.size) {
        struct bytes parameters = bytes_split_unquoted(&header, ',');
        struct bytes range = bytes_trim(bytes_split(&parameters, ';'));
        for (size_t i = 0; formats[i]; i++)
            if (match(range, formats[i]) > self->preferences[i] % SPECIFICITIES)
                self->preferences[i] =
                    quality_in(parameters) * SPECIFICITIES + match(range, formats[i]);
    }
    /* A model's file comes back in its own format, and GGUF has no media type of its own. */
    if (self->operation->is_for_files && self->preferences[FORMAT_RAW] % SPECIFICITIES == NAMED)
        self->preferences[FORMAT_SAFETENSORS] = self->preferences[FORMAT_RAW];
    if (!(self->params->given & BIT(P_FORMAT)))
        return true; /* the body may yet give `format` */
    if (!can_write(self, formats[param_choice(self->params, P_FORMAT)]))
        return refuse_reply_format(self, true);
    return true;
}

static bool holds_grids(const struct format *format, enum reply_grids grids)
{
    return !format->is_bare || grids == GRIDS_ARE_KNOWN ||
           (grids == GRIDS_BY_ROW && format == &jsonl_format);
}

static void refuse_grids(const struct negotiation *self, const struct format *format,
                         enum reply_grids grids)
{
    static const char *const other_ways[] = {
        [GRIDS_BY_ROW] = " or format=jsonl",
        [GRIDS_BY_COLUMN] = ", or use a profile from /v1/calibrate",
        [GRIDS_BY_SLICE] = ". For a range for each vector, use axis=rows with format=jsonl",
        [GRIDS_BY_BLOCK] = "",
    };
    if (grids == GRIDS_BY_TENSOR) {
        error_set(self->params->account->error, NOT_ACCEPTABLE, NULL,
                  "a reply in %s holds one tensor; for many, ask for format=safetensors or json",
                  format->name);
        return;
    }
    error_set(
        self->params->account->error, NOT_ACCEPTABLE, NULL,
        "a reply in %s has no room for the ranges or scales of its slices or blocks, which come "
        "from the data or differ from those that you sent; add %sformat=json%s",
        format->name, self->has_ids ? "" : "format=safetensors or ", other_ways[grids]);
}

/* The best by Accept, and among equals the request's own. */
static const struct format *preferred_format(const struct negotiation *self,
                                             const struct format *request_format,
                                             enum reply_grids grids)
{
    const struct format *best = NULL;
    unsigned best_score = 0;
    if (self->params->given & BIT(P_ENCODING) && !self->params->reads_replies &&
        !request_format->is_text)
        request_format = &json_format; /* which has the strings that were asked for */
    for (size_t i = 0; formats[i]; i++) {
        unsigned score = 2 * self->preferences[i] + (formats[i] == request_format);
        /* A format that can hold the whole result beats all that cannot, if Accept names it. */
        if (grids != GRIDS_ARE_KNOWN && holds_grids(formats[i], grids) &&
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
                                         enum reply_grids grids)
{
    /* A profile's format is meant for tensors, and does not stand in the way of a report. */
    bool by_parameter = self->operation->answers_json ? (self->params->given & BIT(P_FORMAT)) != 0
                                                      : param_get(self->params, P_FORMAT) != NULL;
    const struct format *format = by_parameter ? formats[param_choice(self->params, P_FORMAT)]
                                               : preferred_format(self, request_format, grids);
    if (!format || !can_write(self, format))
        refuse_reply_format(self, by_parameter);
    else if (!holds_grids(format, grids))
        refuse_grids(self, format, grids);
    else if (self->has_ids && !format->is_text)
        error_set(self->params->account->error, NOT_ACCEPTABLE, NULL,
                  "a reply in %s has no room for ids; ask for format=json%s, or leave out id_path",
                  format->name, holds_grids(&jsonl_format, grids) ? " or jsonl" : "");
    else
        return format;
    return NULL;
}

bool revise_reply_format(const struct negotiation *self, const struct format *request_format,
                         const struct format **reply_format)
{
    if (!request_format->replies_in_kind || (*reply_format)->is_text)
        return true;
    if (self->params->given & BIT(P_FORMAT))
        return fail_on(self->params->account->error, NOT_ACCEPTABLE, "format",
                       "this file comes back as %s; leave out format", request_format->name);
    *reply_format = request_format;
    return true;
}
