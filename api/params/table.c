#include "api/params/table.h"

#include <ctype.h>
#include <float.h>

#include "engine/analysis/recall.h"
#include "engine/modes/mode.h"

/*
 * Defines a function that gives a choice's name: "" for a gap in the list, and null past its end.
 */
#define CHOICES(function, ...)                            \
    static const char *function(size_t index)             \
    {                                                     \
        static const char *const names[] = {__VA_ARGS__}; \
        if (index >= COUNT_OF(names))                     \
            return NULL;                                  \
        return names[index] ? names[index] : "";          \
    }

CHOICES(round_modes, [HALF_AWAY_FROM_ZERO] = "HALF_AWAY_FROM_ZERO", [HALF_TO_EVEN] = "HALF_TO_EVEN")
CHOICES(round_trip_round_modes, [HALF_TO_EVEN] = "HALF_TO_EVEN", [HALF_UP] = "HALF_UP")
CHOICES(non_finite_rules, [NON_FINITE_ERROR] = "error", [NON_FINITE_CLAMP] = "clamp")
CHOICES(
    methods, [METHOD_MINMAX] = "minmax", [METHOD_PERCENTILE] = "percentile", [METHOD_MSE] = "mse")
CHOICES(weight_methods, [METHOD_MINMAX] = "minmax", [METHOD_MSE] = "mse")
CHOICES(runtimes, [VLLM] = "vllm", [TRANSFORMERS] = "transformers", [BOTH_RUNTIMES] = "both")
CHOICES(encodings, [ENCODING_BASE64] = "base64", [ENCODING_HEX] = "hex", [ENCODING_BITS] = "bits")
CHOICES(variants, [VARIANT_ARGS] = "args", [VARIANT_VARS] = "vars")
CHOICES(metrics, [METRIC_DOT] = "dot", [METRIC_COSINE] = "cosine", [METRIC_L2] = "l2")

static const char *code_types(size_t index)
{
    return index < CODE_TYPES ? dtypes[index].code_name : NULL;
}

static const char *float_types(size_t index)
{
    if (index > DTYPE_FLOAT64)
        return NULL;
    return index < DTYPE_FLOAT32 ? "" : dtypes[index].name;
}

static const char *mode_names(size_t index)
{
    return modes[index] ? modes[index]->name : NULL;
}

const char format_names[FORMATS][12] = {[FORMAT_JSON] = "json",
                                        [FORMAT_RAW] = "raw",
                                        [FORMAT_NPY] = "npy",
                                        [FORMAT_SAFETENSORS] = "safetensors",
                                        [FORMAT_JSONL] = "jsonl"};

static const char *format_choices(size_t index)
{
    return index < FORMATS ? format_names[index] : NULL;
}

#define KEYWORD(choices) .kind = KIND_KEYWORD, .choice = (choices)
#define INTEGER(low, high) .kind = KIND_INTEGER, .lowest = (low), .highest = (high)
#define NUMBER(low, high) .kind = KIND_NUMBER, .lowest = (low), .highest = (high)

const struct param_spec param_specs[PARAMS] = {
    [P_T] = {"T", KEYWORD(code_types)},
    [P_MODE] = {"mode", KEYWORD(mode_names)},
    [P_MIN_RANGE] = {"min_range", .kind = KIND_PER_SLICE, .reply_name = "output_min"},
    [P_MAX_RANGE] = {"max_range", .kind = KIND_PER_SLICE, .reply_name = "output_max"},
    [P_AXIS] = {"axis", INTEGER(-MAX_RANK, MAX_RANK - 1), .fallback = -1},
    [P_SHAPE] = {"shape", .kind = KIND_SHAPE},
    [P_PROFILE] = {"profile", .kind = KIND_TEXT},
    [P_ROUND_MODE] = {"round_mode", KEYWORD(round_modes)},
    [P_NARROW_RANGE] = {"narrow_range", .kind = KIND_BOOLEAN},
    [P_ENSURE_MINIMUM_RANGE] = {"ensure_minimum_range", NUMBER(0, FLT_MAX), .fallback = 0.01},
    [P_SCALE] = {"scale", .kind = KIND_PER_SLICE},
    [P_ZERO_POINT] = {"zero_point", .kind = KIND_PER_SLICE},
    [P_SYMMETRIC] = {"symmetric", .kind = KIND_BOOLEAN},
    [P_NON_FINITE] = {"non_finite", KEYWORD(non_finite_rules)},
    [P_INPUT_DTYPE] = {"input_dtype", KEYWORD(float_types), .fallback = DTYPE_FLOAT32},
    [P_TENSOR] = {"tensor", .kind = KIND_TEXT},
    [P_FORMAT] = {"format", KEYWORD(format_choices)},
    [P_NAME] = {"name", .kind = KIND_TEXT},
    [P_INPUT_MIN] = {"input_min", .kind = KIND_PER_SLICE},
    [P_INPUT_MAX] = {"input_max", .kind = KIND_PER_SLICE},
    [P_SIGNED_INPUT] = {"signed_input", .kind = KIND_BOOLEAN, .fallback = true},
    [P_NUM_BITS] = {"num_bits", INTEGER(2, 32), .fallback = 8},
    [P_RANGE_GIVEN] = {"range_given", .kind = KIND_BOOLEAN},
    [P_ROUND_TRIP_ROUND_MODE] = {"round_mode", KEYWORD(round_trip_round_modes),
                                 .fallback = HALF_TO_EVEN},
    [P_METHOD] = {"method", KEYWORD(methods)},
    [P_PERCENTILE] = {"percentile", NUMBER(50, 100), .fallback = 99.99},
    [P_BINS] = {"bins", INTEGER(1, 1024)},
    [P_METRIC] = {"metric", KEYWORD(metrics)},
    [P_BLOCK_SIZE] = {"block_size", INTEGER(1, INT32_MAX)},
    [P_MIN] = {"min", .kind = KIND_PER_SLICE, .slice_fallback = -6},
    [P_MAX] = {"max", .kind = KIND_PER_SLICE, .slice_fallback = 6},
    [P_FAKE_NUM_BITS] = {"num_bits", INTEGER(2, 16), .fallback = 8},
    [P_VARIANT] = {"variant", KEYWORD(variants)},
    [P_SCHEME] = {"scheme", .kind = KIND_TEXT},
    [P_GROUP_SIZE] = {"group_size", INTEGER(32, 128), .fallback = 128},
    [P_IGNORE] = {"ignore", .kind = KIND_TEXTS},
    [P_TARGETS] = {"targets", .kind = KIND_TEXTS},
    [P_OVERRIDE] = {"override", .kind = KIND_TEXTS},
    [P_WEIGHT_METHOD] = {"method", KEYWORD(weight_methods)},
    [P_RUNTIME] = {"runtime", KEYWORD(runtimes), .fallback = BOTH_RUNTIMES},
    [P_MODEL_TYPE] = {"model_type", .kind = KIND_TEXT},
    [P_INPUT_PATH] = {"input_path", .kind = KIND_TEXT},
    [P_ID_PATH] = {"id_path", .kind = KIND_TEXT},
    [P_DIMENSIONS] = {"dimensions", INTEGER(1, INT32_MAX)},
    [P_ENCODING] = {"encoding", KEYWORD(encodings)},
    [P_PROFILE_DIGEST] = {"profile_digest", .kind = KIND_TEXT},
    [P_CANDIDATES] = {"candidates", INTEGER(NEIGHBOURS, 1000), .fallback = NEIGHBOURS},
    [P_ROTATION_SEED] = {"rotation_seed", INTEGER(0, UINT32_MAX)},
    [P_OFFSET] = {"offset", .kind = KIND_PER_SLICE},
    [P_INPUT_MEAN] = {"input_mean", .kind = KIND_PER_SLICE},
    [P_CENTER] = {"center", .kind = KIND_BOOLEAN},
    [P_TENSORS] = {"tensors", .kind = KIND_TEXTS},
    [P_OUTPUT_DTYPE] = {"output_dtype", KEYWORD(float_types), .fallback = DTYPE_FLOAT32,
                        .reply_name = "dtype" /* as TensorFlow has it */},
    [P_SIZES_ONLY] = {"sizes_only", .kind = KIND_BOOLEAN},
};

enum param param_named(struct bytes name, param_set accepted, bool reads_replies)
{
    name = bytes_trim(name);
    if (bytes_is(name, "centre"))
        name = bytes_of(param_specs[P_CENTER].name);
    for (enum param id = 0; id < PARAMS; id++) {
        const struct param_spec *spec = &param_specs[id];
        if (accepted & BIT(id) &&
            (bytes_is(name, spec->name) ||
             (reads_replies && spec->reply_name && bytes_is(name, spec->reply_name))))
            return id;
    }
    return PARAMS;
}

bool is_only_reported(struct bytes name)
{
    static const char *const names[] = {
        "ids", "clipped", "input_rms", "input_alignment", "centered", "non_finite_count"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (bytes_is(name, names[i]))
            return true;
    return false;
}

struct choices choices_of(const struct param_spec *spec)
{
    struct choices choices;
    struct writer writer = WRITER_ON(choices.text);
    for (size_t index = 0; spec->choice(index); index++)
        if (*spec->choice(index))
            write_choice(&writer, spec->choice(index));
    return choices;
}

enum { LONGEST_NAME = 32 };

/* Levenshtein's distance, but `min` is near `min_range`: a known name's tail costs little. */
static size_t distance(struct bytes typed, const char *known)
{
    size_t length = strlen(known), row[LONGEST_NAME + 1] = {0};
    typed = bytes_take(&typed, LONGEST_NAME);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; i < typed.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            bool same = tolower((unsigned char)typed.data[i]) == tolower(known[j - 1]);
            size_t cost = min_size(diagonal + !same, min_size(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = cost;
        }
    }
    return typed.size <= length && row[typed.size] == 0 ? 1 : row[length];
}

/* Null if none is within a slip or two of the keyboard. */
static const char *nearest_name(struct bytes name, param_set accepted)
{
    if ((bytes_is(name, "dtype") || bytes_is(name, "type")) &&
        accepted & (BIT(P_T) | BIT(P_INPUT_DTYPE)))
        return param_specs[accepted & BIT(P_T) ? P_T : P_INPUT_DTYPE].name;
    const char *nearest = NULL;
    size_t least = 1 + (name.size < 9 ? min_size(name.size / 2, 2) : min_size(name.size / 3, 4));
    for (enum param id = 0; id < PARAMS; id++) {
        if (accepted & BIT(id) && distance(name, param_specs[id].name) < least) {
            nearest = param_specs[id].name;
            least = distance(name, nearest);
        }
    }
    return nearest;
}

bool refuse_unknown_param(struct error *error, struct bytes name, param_set accepted)
{
    char copy[sizeof error->parameter];
    struct writer writer = WRITER_ON(copy);
    name = bytes_trim(name);
    write_bytes(&writer, name);
    const char *nearest = nearest_name(name, accepted);
    enum param elsewhere = param_named(name, ~accepted, true);
    bool is_elsewhere = elsewhere != PARAMS;
    if (elsewhere == P_CENTER && (accepted & BIT(P_OFFSET)))
        return fail_on(error, UNKNOWN_PARAMETER, copy,
                       "this operation does not take center, as all requests need the same mean; "
                       "give it to /v1/calibrate, and name the profile that comes back");
    return fail_on(error, UNKNOWN_PARAMETER, copy, "%s %s; %s%s",
                   is_elsewhere ? "this operation does not take the parameter"
                                : "unknown parameter",
                   quoted(name).text,
                   nearest ? "the nearest known name is " : "leave it out, or see /openapi.json",
                   nearest ? nearest : "");
}
