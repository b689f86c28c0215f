#include "api/model/containers/storage.h"

const struct storage storages[] = {
    {&fp8_codec, "float-quantized", "", DTYPE_E4M3, false, NULL},
    {&int8_codec, "int-quantized", "", DTYPE_INT8, false, NULL},
    {&offset_int8_codec, "pack-quantized", "_packed", DTYPE_INT32, true, NULL},
    {&int4_codec, "pack-quantized", "_packed", DTYPE_INT32, true, NULL},
    {&asymmetric_int4_codec, "pack-quantized", "_packed", DTYPE_INT32, true, NULL},
    {&nvfp4_codec, "nvfp4-pack-quantized", "_packed", DTYPE_UINT8, false, "torch.float8_e4m3fn"},
    {&mxfp4_codec, "mxfp4-pack-quantized", "_packed", DTYPE_UINT8, false, "torch.uint8"},
    {0},
};

const struct storage *storage_of(const struct codec *codec)
{
    const struct storage *storage = storages;
    for (; storage->codec != codec; storage++)
        assert(storage->codec);
    return storage;
}
