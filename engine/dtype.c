#include "engine/dtype.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are read and sent as they lie");
_Static_assert(sizeof(size_t) == 8, "counts and offsets from files are held in size_t");

const struct dtype_traits dtypes[DTYPE_COUNT] = {
    [DTYPE_INT8] = {"int8", 8, 'i', "qint8", INT8_MIN, INT8_MAX},
    [DTYPE_UINT8] = {"uint8", 8, 'u', "quint8", 0, UINT8_MAX},
    [DTYPE_INT16] = {"int16", 16, 'i', "qint16", INT16_MIN, INT16_MAX},
    [DTYPE_UINT16] = {"uint16", 16, 'u', "quint16", 0, UINT16_MAX},
    [DTYPE_INT32] = {"int32", 32, 'i', "qint32", INT32_MIN, INT32_MAX},
    [DTYPE_FLOAT32] = {.name = "float32", .bits = 32, .kind = 'f'},
    [DTYPE_FLOAT16] = {.name = "float16", .bits = 16, .kind = 'f'},
    [DTYPE_BFLOAT16] = {.name = "bfloat16", .bits = 16},
    [DTYPE_FLOAT64] = {.name = "float64", .bits = 64, .kind = 'f'},
    [DTYPE_UINT32] = {.name = "uint32", .bits = 32, .kind = 'u'},
    [DTYPE_INT64] = {.name = "int64", .bits = 64, .kind = 'i'},
    [DTYPE_UINT64] = {.name = "uint64", .bits = 64, .kind = 'u'},
};
