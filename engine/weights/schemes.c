#include "engine/weights/schemes.h"

/* Integers gain by clipping a few outliers. Floats gain by moving their uneven steps about. */
static const float for_int4[] = {1, 1.04f, 0.96f, 0.92f, 0.88f, 0.84f, 0.79f, 0.73f, 0};
static const float for_asymmetric[] = {1, 0.98f, 0.96f, 0.935f, 0.91f, 0.88f, 0.85f, 0.8f, 0};
static const float for_int8[] = {1, 1.008f, 1.016f, 0.992f, 0.984f, 0.975f, 0.96f, 0.93f, 0};
static const float for_fp8[] = {1, 1.09f, 1.19f, 1.3f, 1.41f, 1.54f, 1.68f, 1.83f, 0};
static const float for_nvfp4[] = {1, 0.85f, 0.92f, 1.08f, 1.2f, 1.33f, 1.45f, 1.56f, 0};
static const float for_mxfp4[] = {1, 0.5f, 2, 0};

const struct weight_scheme weight_schemes[] = {
    {"FP8_DYNAMIC", DTYPE_E4M3, WEIGHTS_SYMMETRIC, 1, 0, false, false, for_fp8, "float-quantized",
     "channel", "token"},
    {"FP8_BLOCK", DTYPE_E4M3, WEIGHTS_SYMMETRIC, 128, 128, false, false, for_fp8, "float-quantized",
     "block", "group"},
    {"W8A8", DTYPE_INT8, WEIGHTS_SYMMETRIC, 1, 0, false, false, for_int8, "int-quantized",
     "channel", "token"},
    {"W8A16", DTYPE_INT8, WEIGHTS_SYMMETRIC, 1, 128, true, true, for_int8, "pack-quantized",
     "group", NULL},
    {"W4A16", DTYPE_INT4, WEIGHTS_SYMMETRIC, 1, 128, true, true, for_int4, "pack-quantized",
     "group", NULL},
    {"W4A16_ASYM", DTYPE_INT4, WEIGHTS_ASYMMETRIC, 1, 128, true, true, for_asymmetric,
     "pack-quantized", "group", NULL},
    {"NVFP4A16", DTYPE_E2M1, WEIGHTS_NVFP4, 1, 16, false, false, for_nvfp4, "nvfp4-pack-quantized",
     "tensor_group", NULL},
    {"MXFP4A16", DTYPE_E2M1, WEIGHTS_MXFP4, 1, 32, false, false, for_mxfp4, "mxfp4-pack-quantized",
     "group", NULL},
    {0},
};
