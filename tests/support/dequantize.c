#include "tests/support/dequantize.h"

#include <math.h>
#include <stdio.h>

static uint32_t bits_at(struct bytes tensor, size_t index, size_t bits)
{
    uint32_t word = 0;
    memcpy(&word, tensor.data + index * bits / 8, divide_up(bits, 8));
    return bits == 4 ? word >> index % 2 * 4 & 15 : word;
}

static double decode_float(uint32_t bits, int exponent_bits, int mantissa_bits)
{
    int bias = (1 << (exponent_bits - 1)) - 1;
    int exponent = (int)(bits >> mantissa_bits) & ((1 << exponent_bits) - 1);
    double fraction = ldexp(bits & ((1u << mantissa_bits) - 1), -mantissa_bits);
    double size = exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias);
    return bits >> (exponent_bits + mantissa_bits) ? -size : size;
}

double stored_float(const struct opened_shard *shard, const char *name, size_t index)
{
    static const int exponent_bits[DTYPE_COUNT] = {
        [DTYPE_FLOAT32] = 8, [DTYPE_BFLOAT16] = 8, [DTYPE_FLOAT16] = 5, [DTYPE_E4M3] = 4};
    enum dtype type = shard_entry(shard, name)->dtype;
    uint32_t bits = bits_at(shard_tensor(shard, name), index, dtypes[type].bits);
    if (type == DTYPE_UINT8)
        return ldexp(1, (int)bits - 127);
    return decode_float(bits, exponent_bits[type],
                        (int)dtypes[type].bits - 1 - exponent_bits[type]);
}

static const struct entry *part(const struct opened_shard *shard, const char *module,
                                const char *suffix)
{
    char name[200];
    snprintf(name, sizeof name, "%s.weight%s", module, suffix);
    return shard_entry(shard, name);
}

static double code_at(const struct opened_shard *shard, const char *module, size_t columns,
                      size_t index)
{
    const struct entry *plain = part(shard, module, ""), *packed = part(shard, module, "_packed");
    if (plain && plain->dtype == DTYPE_INT8)
        return (int8_t)shard_tensor(shard, plain->name).data[index];
    if (plain)
        return stored_float(shard, plain->name, index);
    if (packed->dtype == DTYPE_UINT8)
        return decode_float(bits_at(shard_tensor(shard, packed->name), index, 4), 2, 1);
    size_t bits = 32 * packed->dims[1] / columns;
    return (double)bits_at(shard_tensor(shard, packed->name), index, bits) - (1 << (bits - 1));
}

double restored_weight(const struct opened_shard *shard, const char *module, size_t columns,
                       size_t row, size_t column)
{
    const struct entry *scales = part(shard, module, "_scale");
    const struct entry *zero_points = part(shard, module, "_zero_point");
    const struct entry *global_scale = part(shard, module, "_global_scale");
    const struct entry *codes = part(shard, module, part(shard, module, "") ? "" : "_packed");
    size_t across = scales->dims[1], block_column = column / (columns / across);
    size_t block_row = row / (codes->dims[0] / scales->dims[0]);
    double code = code_at(shard, module, columns, row * columns + column);
    if (zero_points) /* eight rows share a word */
        code -= (double)bits_at(shard_tensor(shard, zero_points->name),
                                (row / 8 * across + block_column) * 8 + row % 8, 4) -
                8;
    double scale = stored_float(shard, scales->name, block_row * across + block_column);
    return code * scale / (global_scale ? stored_float(shard, global_scale->name, 0) : 1);
}
