#include "engine/dtype.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are read and sent as they lie");
_Static_assert(sizeof(size_t) == 8, "counts and offsets from files are held in size_t");

const struct dtype_traits dtypes[DTYPE_COUNT] = {
    [DTYPE_INT8] = {"int8", 1, 'i', "qint8", INT8_MIN, INT8_MAX},
    [DTYPE_UINT8] = {"uint8", 1, 'u', "quint8", 0, UINT8_MAX},
    [DTYPE_INT16] = {"int16", 2, 'i', "qint16", INT16_MIN, INT16_MAX},
    [DTYPE_UINT16] = {"uint16", 2, 'u', "quint16", 0, UINT16_MAX},
    [DTYPE_INT32] = {"int32", 4, 'i', "qint32", INT32_MIN, INT32_MAX},
    [DTYPE_FLOAT32] = {.name = "float32", .bytes = 4, .kind = 'f'},
    [DTYPE_FLOAT16] = {.name = "float16", .bytes = 2, .kind = 'f'},
    [DTYPE_BFLOAT16] = {.name = "bfloat16", .bytes = 2},
    [DTYPE_FLOAT64] = {.name = "float64", .bytes = 8, .kind = 'f'},
    [DTYPE_UINT32] = {.name = "uint32", .bytes = 4, .kind = 'u'},
    [DTYPE_INT64] = {.name = "int64", .bytes = 8, .kind = 'i'},
    [DTYPE_UINT64] = {.name = "uint64", .bytes = 8, .kind = 'u'},
};
