/*
 * Ends an instruction set's file: gathers its loops, and the plain ones, into the table named by
 * KERNELS.
 */
#include "engine/kernels/group_loops.h"
#include "engine/kernels/plain.h"
#include "engine/kernels/plain_weights.h"
#include "engine/kernels/product_loops.h"

#define DEFINE_MAP(form, type)                             \
    static bool map_##form##_##type(const struct run *run) \
    {                                                      \
        return map_values(run, FORM_##form, DTYPE_##type); \
    }
EACH_MAP(DEFINE_MAP)

#define MAP_ENTRY(form, type) [FORM_##form][DTYPE_##type] = map_##form##_##type,
#define RULE_ENTRY(rule) [RULE_##rule] = derive_##rule,
#define WIDEN_ENTRY(type, c_type) [DTYPE_##type] = widen_##type,
#define ALL_CODES_ENTRY(type, c_type) [DTYPE_##type] = all_codes_##type,

const struct kernels KERNELS = {
    .map = {EACH_MAP(MAP_ENTRY)},
    .signs = signs,
    .pack = pack,
    .unpack = unpack,
    .block_ranges = block_ranges,
    .derive = {EACH_RULE(RULE_ENTRY)},
    .block_errors = block_errors,
    .find_extremes = find_extremes,
    .weigh = weigh,
    .try_grids = try_grids,
    .take_signs = take_signs,
    .try_groups = try_groups,
    .round_blocks = round_blocks,
    .sum_squares = sum_squares,
    .bounds = bounds,
    .bounds_each = bounds_each,
    .widen = {EACH_C_TYPE(WIDEN_ENTRY) EACH_MINIFLOAT(WIDEN_ENTRY) WIDEN_ENTRY(FLOAT16, )
                  WIDEN_ENTRY(BFLOAT16, )},
    .restore_bfloat16 = restore_bfloat16,
    .add_product = add_product,
    .transpose = transpose,
    .swap_bytes = swap_bytes,
    .all_codes = {EACH_C_TYPE(ALL_CODES_ENTRY)},
    .split = split,
    .loss = loss,
    .add_squares = add_squares,
    .add_to_sums = add_to_sums,
    .add_offsets = add_offsets,
    .count_outside = count_run_outside,
    .hadamard = hadamard,
    .read_floats = read_floats,
    .decode_base64 = decode_base64,
    .encode_base64 = encode_base64,
    .dot_products = dot_products,
    .squared_distances = squared_distances,
};
