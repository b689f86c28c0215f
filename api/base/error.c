#include "api/base/error.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#include "api/base/decimal.h"

const struct error_kind error_kinds[ERROR_CODES] = {
    [NO_ERROR] = {200, ""},
    [MALFORMED_BODY] = {400, "malformed_body"},
    [UNKNOWN_PARAMETER] = {400, "unknown_parameter"},
    [MISSING_PARAMETER] = {400, "missing_parameter"},
    [INVALID_PARAMETER] = {400, "invalid_parameter"},
    [SHAPE_MISMATCH] = {400, "shape_mismatch"},
    [UNAUTHORIZED] = {401, "unauthorized"},
    [NOT_FOUND] = {404, "not_found"},
    [METHOD_NOT_ALLOWED] = {405, "method_not_allowed"},
    [NOT_ACCEPTABLE] = {406, "not_acceptable"},
    [PROFILE_CHANGED] = {409, "profile_changed"},
    [TOO_LARGE] = {413, "too_large"},
    [UNSUPPORTED_MEDIA_TYPE] = {415, "unsupported_media_type"},
    [NON_FINITE_INPUT] = {422, "non_finite_input"},
    [INTERNAL_ERROR] = {500, "internal_error"},
    [OVERLOADED] = {503, "overloaded"},
};

void error_set(struct error *error, enum error_code code, const char *parameter, const char *format,
               ...)
{
    assert(code != NO_ERROR);
    if (error->code)
        return;
    error->code = code;
    struct writer name = WRITER_ON(error->parameter);
    write_text(&name, parameter);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

bool error_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error_append(error, ": ");
    error_append(error, cause.message);
    return false;
}

void error_append(struct error *error, const char *text)
{
    write_text(&(struct writer){error->message, strlen(error->message), sizeof error->message},
               text);
}

bool advise_command(struct error *error)
{
    error->needs_whole_model = true;
    error_append(error, " use the command quantd convert on the whole model");
    return false;
}

void write_error(struct writer *writer, const struct error *error)
{
    write_text(writer, "{\"error\":");
    write_json_string(writer, bytes_of(error->message));
    write_text(writer, ",\"code\":");
    write_json_string(writer, bytes_of(error_kinds[error->code].name));
    if (error->parameter[0]) {
        write_text(writer, ",\"parameter\":");
        write_json_string(writer, bytes_of(error->parameter));
    }
    write_text(writer, error->needs_whole_model ? ",\"needs_whole_model\":true}\n" : "}\n");
}

struct quotation spelt(double value)
{
    struct quotation number;
    bool is_float = (double)(float)value == value;
    char *end =
        is_float ? print_float(number.text, (float)value) : print_double(number.text, value);
    *end = '\0';
    return number;
}
