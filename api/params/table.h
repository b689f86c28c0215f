/* The one table of parameters, for queries, JSON, safetensors and profiles alike. */
#pragma once

#include "api/base/shape.h"

/* A profile's digest depends on this order, so a new one goes last. */
enum param {
    P_T,
    P_MODE,
    P_MIN_RANGE,
    P_MAX_RANGE,
    P_AXIS,
    P_SHAPE,
    P_PROFILE,
    P_ROUND_MODE,
    P_NARROW_RANGE,
    P_ENSURE_MINIMUM_RANGE,
    P_SCALE,
    P_ZERO_POINT,
    P_SYMMETRIC,
    P_NON_FINITE,
    P_INPUT_DTYPE,
    P_TENSOR,
    P_FORMAT,
    P_NAME,
    P_INPUT_MIN,
    P_INPUT_MAX,
    P_SIGNED_INPUT,
    P_NUM_BITS,
    P_RANGE_GIVEN,
    P_ROUND_TRIP_ROUND_MODE,
    P_METHOD,
    P_PERCENTILE,
    P_BINS,
    P_METRIC,
    P_BLOCK_SIZE,
    P_MIN,
    P_MAX,
    P_FAKE_NUM_BITS,
    P_VARIANT,
    P_SCHEME,
    P_GROUP_SIZE,
    P_IGNORE,
    P_TARGETS,
    P_OVERRIDE,
    P_WEIGHT_METHOD,
    P_RUNTIME,
    P_MODEL_TYPE,
    P_INPUT_PATH,
    P_ID_PATH,
    P_DIMENSIONS,
    P_ENCODING,
    P_PROFILE_DIGEST,
    P_CANDIDATES,
    P_ROTATION_SEED,
    P_OFFSET,
    P_INPUT_MEAN,
    P_CENTER,
    P_TENSORS,
    P_OUTPUT_DTYPE,
    P_SIZES_ONLY,
    PARAMS /* their count, which also stands for "no parameter" */
};

__extension__ typedef unsigned __int128 param_set;
_Static_assert(PARAMS <= 8 * sizeof(param_set), "a set has a bit for each parameter");
#define BIT(param) ((param_set)1 << (param))
#define ANY_INPUT_PARAMS (BIT(P_SHAPE) | BIT(P_TENSOR) | BIT(P_FORMAT) | BIT(P_NAME))
#define FLOAT_INPUT_PARAMS (ANY_INPUT_PARAMS | BIT(P_INPUT_DTYPE) | BIT(P_NON_FINITE))
#define RANGE_PARAMS (BIT(P_MIN_RANGE) | BIT(P_MAX_RANGE))
#define GRID_PARAMS (RANGE_PARAMS | BIT(P_SCALE) | BIT(P_ZERO_POINT))
#define CODE_PARAMS                                                                   \
    (BIT(P_T) | BIT(P_BLOCK_SIZE) | BIT(P_MODE) | BIT(P_NARROW_RANGE) | BIT(P_AXIS) | \
     PROFILE_PARAMS)
#define FITTING_PARAMS (BIT(P_ROUND_MODE) | BIT(P_ENSURE_MINIMUM_RANGE) | BIT(P_SYMMETRIC))
#define ROW_PARAMS                                                              \
    (BIT(P_INPUT_PATH) | BIT(P_ID_PATH) | BIT(P_DIMENSIONS) | BIT(P_ENCODING) | \
     BIT(P_ROTATION_SEED) | BIT(P_OFFSET))
#define PROFILE_PARAMS \
    (BIT(P_PROFILE) | BIT(P_PROFILE_DIGEST)) /* which name one, and so are in none */
#define CHECKPOINT_PARAMS                                                                        \
    (BIT(P_SCHEME) | BIT(P_GROUP_SIZE) | BIT(P_IGNORE) | BIT(P_TARGETS) | BIT(P_WEIGHT_METHOD) | \
     BIT(P_OVERRIDE) | BIT(P_RUNTIME) | BIT(P_MODEL_TYPE))
#define QUANTIZE_PARAMS                                                             \
    (FLOAT_INPUT_PARAMS | CODE_PARAMS | FITTING_PARAMS | GRID_PARAMS | ROW_PARAMS | \
     BIT(P_INPUT_MEAN))

enum param_kind {
    KIND_KEYWORD, /* held as the index of the choice */
    KIND_BOOLEAN,
    KIND_INTEGER,
    KIND_NUMBER,
    KIND_PER_SLICE, /* one float32, or one for each slice */
    KIND_SHAPE,
    KIND_TEXT,
    KIND_TEXTS, /* any number of them, each with a NUL after it */
};

/* In a file's metadata, only keys with this prefix are ours. */
#define METADATA_PREFIX "quantd."
#define CONFIG_METADATA METADATA_PREFIX "quantization_config" /* of a converted checkpoint */
/* In a reply of many tensors, a tensor's name follows this, and the value describes its codes. */
#define DESCRIPTION_PREFIX METADATA_PREFIX "tensor."

/* How `axis=rows` is held: as a number that no axis has. */
enum { AXIS_ROWS = MAX_RANK };
#define AXIS_ROWS_NAME "rows"

enum { MAX_TEXT_BYTES = 256 };
enum format_id { FORMAT_JSON, FORMAT_RAW, FORMAT_NPY, FORMAT_SAFETENSORS, FORMAT_JSONL, FORMATS };
extern const char format_names[FORMATS][12];
enum { NON_FINITE_ERROR, NON_FINITE_CLAMP };
enum encoding { ENCODING_NONE, ENCODING_BASE64, ENCODING_HEX, ENCODING_BITS };
enum { VARIANT_ARGS, VARIANT_VARS };
enum { METHOD_MINMAX, METHOD_PERCENTILE, METHOD_MSE };
enum runtime { VLLM, TRANSFORMERS, RUNTIMES, BOTH_RUNTIMES = RUNTIMES }; /* that loads a model */

extern const struct param_spec {
    const char *name;
    enum param_kind kind;
    float slice_fallback;                /* each slice's value when none is given; 0 for none */
    double fallback;                     /* the value when none is given */
    double lowest, highest;              /* of a number */
    const char *(*choice)(size_t index); /* a keyword's choices: "" for a gap, null at the end */
    const char *reply_name; /* another name that dequantize takes, such as quantize's */
} param_specs[PARAMS];

/* The parameter of this name among those accepted, or PARAMS. */
enum param param_named(struct bytes name, param_set accepted, bool reads_replies);
/* Whether a reply of quantize has a member of this name that dequantize has no use for. */
bool is_only_reported(struct bytes name);
/* Refuses a name that param_named() did not find, and suggests the nearest. */
bool refuse_unknown_param(struct error *, struct bytes name, param_set accepted);
/* A keyword's choices, for a message: choices_of(spec).text */
struct choices {
    char text[160];
};
struct choices choices_of(const struct param_spec *);
