#include "api/formats/formats.h"

const struct format *const formats[FORMATS + 1] = {
    [FORMAT_JSON] = &json_format,   [FORMAT_RAW] = &raw_format,
    [FORMAT_NPY] = &npy_format,     [FORMAT_SAFETENSORS] = &safetensors_format,
    [FORMAT_JSONL] = &jsonl_format,
};
