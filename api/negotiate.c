#include "api/negotiate.h"

#include "api/decimal.h"

static bool refuse_media_type(struct job *job, const char *problem, struct bytes type)
{
    char choices[160];
    struct writer writer = WRITER_ON(choices);
    for (size_t i = 0; formats[i]; i++)
        write_choice(&writer, formats[i]->media_type);
    return fail(job->error, UNSUPPORTED_MEDIA_TYPE,
                "%s%s; send Content-Type: %s for raw values (the types are %s)", problem,
                type.size ? quoted(type).text : "", raw_format.media_type, choices);
}

bool read_content_type(struct job *job, struct bytes header)
{
    struct bytes type = bytes_trim(bytes_split(&header, ';'));
    for (size_t i = 0; formats[i]; i++)
        if (bytes_is(type, formats[i]->media_type))
            job->declared_format = formats[i];
    return job->declared_format || !type.size || bytes_is(type, "text/plain") ||
           bytes_is(type, "application/x-www-form-urlencoded") ||
           refuse_media_type(job, "there is no reader for Content-Type ", type);
}

bool must_sniff(const struct job *job)
{
    /* Floats hardly ever look like a file's signature, but codes can be any bytes at all. */
    return !job->declared_format ||
           (job->declared_format == &raw_format && !job->operation->reads_codes);
}

const struct format *sniff_format(struct job *job, struct bytes prefix)
{
    for (size_t i = 0; formats[i]; i++) {
        const struct format *format = formats[i];
        bool may_be = !job->declared_format || format != &json_format;
        if (may_be && format->recognises && format->recognises(prefix))
            return format;
    }
    if (!job->declared_format)
        refuse_media_type(
            job,
            prefix.size ? "the body is not plain UTF-8 JSON, npy or safetensors: it starts with "
                        : "the body is empty",
            prefix);
    return job->declared_format;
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

static bool can_write(const struct job *job, const struct format *format)
{
    return format == &json_format || !job->operation->answers_json;
}

static bool is_wanted(const struct job *job, size_t format)
{
    return job->preferences[format] >= SPECIFICITIES && can_write(job, formats[format]);
}

static bool refuse_reply_format(struct job *job, bool by_parameter)
{
    char choices[160];
    struct writer writer = WRITER_ON(choices);
    for (size_t i = 0; formats[i]; i++)
        if (can_write(job, formats[i]))
            write_choice(&writer, by_parameter ? formats[i]->name : formats[i]->media_type);
    return fail_on(job->error, NOT_ACCEPTABLE, by_parameter ? "format" : NULL,
                   "%s allows no reply that %s writes; ask for one of: %s",
                   by_parameter ? "format" : "Accept", job->operation->name, choices);
}

bool read_accept(struct job *job, struct bytes header)
{
    if (!bytes_trim(header).size)
        header = bytes_of("*/*");
    while (header.size) {
        struct bytes parameters = bytes_split(&header, ',');
        struct bytes range = bytes_trim(bytes_split(&parameters, ';'));
        for (size_t i = 0; formats[i]; i++)
            if (match(range, formats[i]) > job->preferences[i] % SPECIFICITIES)
                job->preferences[i] =
                    quality_in(parameters) * SPECIFICITIES + match(range, formats[i]);
    }
    if (job->params.given & BIT(P_FORMAT))
        return can_write(job, formats[param_choice(&job->params, P_FORMAT)]) ||
               refuse_reply_format(job, true);
    return true; /* the body may yet give `format` */
}

static bool loses_ranges(const struct job *job, const struct format *format)
{
    return format->is_bare && job->quantizer.reply_needs_grids;
}

/* The best by Accept; among equals the request's own. A wildcard never changes the format unasked.
 */
static const struct format *preferred_format(const struct job *job)
{
    const struct format *best = NULL;
    unsigned best_score = 0;
    for (size_t i = 0; formats[i]; i++) {
        bool rescues =
            job->preferences[i] % SPECIFICITIES == NAMED && !loses_ranges(job, formats[i]);
        unsigned score = 2 * job->preferences[i] + (formats[i] == job->request_format);
        if (rescues && job->quantizer.reply_needs_grids)
            score += 1 << 16;
        if (is_wanted(job, i) && score > best_score) {
            best = formats[i];
            best_score = score;
        }
    }
    return best;
}

bool choose_reply_format(struct job *job)
{
    /* A profile's format is meant for tensors, and does not stand in the way of a report. */
    bool by_parameter = job->operation->answers_json ? job->params.given & BIT(P_FORMAT)
                                                     : param_get(&job->params, P_FORMAT) != NULL;
    job->reply_format =
        by_parameter ? formats[param_choice(&job->params, P_FORMAT)] : preferred_format(job);
    if (!job->reply_format || !can_write(job, job->reply_format))
        return refuse_reply_format(job, by_parameter);
    return !loses_ranges(job, job->reply_format) ||
           fail(job->error, NOT_ACCEPTABLE,
                "with axis and ranges from the data, a %s reply has no room for the ranges that "
                "decode it; add format=safetensors or format=json, or give the ranges",
                job->reply_format->name);
}
