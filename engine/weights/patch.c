/*
 * A band is cut into patches: blocks that get their scales together. A patch is read in passes that
 * fit the first cache, and each pass has the same blocks. So a patch is one pass of small groups,
 * a long row in several passes, or a few square blocks with a pass for each of their rows.
 */
#include "engine/weights/patch.h"

enum { MAX_UNITS = BLOCK_PASS / BLOCK_MULTIPLE, LONG_UNIT = 128 };

struct patch {
    size_t first, end;    /* values of the band */
    size_t width, stride; /* of a pass, and from one to the next */
    size_t first_block, blocks;
};

/* Grids with their own storage. */
struct grid_set {
    _Alignas(64) float firsts[MAX_UNITS], seconds[MAX_UNITS];
};

struct worker {
    const struct matrix_plan *plan;
    const struct kernels *kernels;
    const char *in;
    char *const *out;
    struct weight_scaling scaling;
    /* Kernels see a pass as units of this size: each a block, or a block's part in one row. */
    size_t unit;
    struct patch patch;

    /* The pass that is loaded. */
    size_t at, count, units;
    _Alignas(64) float values[BLOCK_PASS], decoded[BLOCK_PASS];
    _Alignas(64) uint8_t codes[BLOCK_PASS];
};

static struct grids grids_in(struct grid_set *set, size_t count)
{
    return (struct grids){count, {set->firsts}, {set->seconds}};
}

static bool is_by_row(const struct worker *w)
{
    return !w->plan->scheme->block_columns;
}

static size_t block_of_unit(const struct worker *w, size_t unit)
{
    return is_by_row(w) ? 0 : unit;
}

/* Zeros fill the last unit. They change no range, and have no error. */
static void load_pass(struct worker *w, size_t at)
{
    if (at == w->at)
        return;
    w->at = at;
    w->count = min_size(w->patch.width, w->patch.end - at);
    w->units = divide_up(w->count, w->unit);
    w->kernels->widen[w->plan->precision](w->in + dtype_bytes(w->plan->precision, at), w->values,
                                          w->count);
    memset(w->values + w->count, 0, (w->units * w->unit - w->count) * sizeof(float));
}

static void find_ranges(struct worker *w, struct grids ranges)
{
    bool peaks_only = w->scaling.rule != WEIGHTS_ASYMMETRIC;
    struct grid_set set;
    for (size_t at = w->patch.first; at < w->patch.end; at += w->patch.stride) {
        load_pass(w, at);
        bool is_first = at == w->patch.first;
        struct grids units = is_first ? ranges : grids_in(&set, 0);
        units.count = w->units;
        w->kernels->block_ranges(w->values, w->unit, peaks_only, &units);
        /* Only symmetric schemes have blocks of several units, so only peaks need joining. */
        for (size_t unit = 0; (!is_first || is_by_row(w)) && unit < units.count; unit++)
            ranges.maxes[block_of_unit(w, unit)] =
                greater(units.maxes[unit], ranges.maxes[block_of_unit(w, unit)]);
    }
}

/* The grids of the loaded pass's units, which for a row are all its one grid. */
static struct grids grids_of_units(const struct worker *w, struct grids grids)
{
    for (size_t unit = 1; is_by_row(w) && unit < w->units; unit++)
        set_grid(grids, unit, grid_of(grids, 0));
    grids.count = w->units;
    return grids;
}

/* Returns whether it met a NaN. */
static bool encode_pass(struct worker *w, struct grids units)
{
    const struct matrix_plan *plan = w->plan;
    enum dtype type = plan->scheme->codes;
    float low = (float)dtypes[type].lowest, high = (float)dtypes[type].highest;
    /* A search is free to divide exactly, which alone gains up to 0.7 dB at 8 bits. */
    enum dtype precision =
        plan->searches || w->scaling.rule == WEIGHTS_NVFP4 ? DTYPE_FLOAT32 : plan->precision;
    enum form form =
        (w->scaling.rule == WEIGHTS_ASYMMETRIC ? FORM_SHIFTED_WEIGHT_F32 : FORM_WEIGHT_F32) +
        (precision - DTYPE_FLOAT32);
    struct run run = {w->values,
                      w->codes,
                      units.count * w->unit,
                      {[SHIFT] = &low,
                       [SCALE] = units.scales,
                       [OFFSET] = units.zero_points,
                       [LOW] = &low,
                       [HIGH] = &high},
                      .share = w->unit};
    return w->kernels->map[form][is_minifloat(type) ? type : DTYPE_INT8](&run);
}

/* Of the codes that encode_pass() has just made. */
static void unit_errors(struct worker *w, struct grids units, float *errors, double *signal)
{
    static const float zeros[MAX_UNITS];
    enum dtype type = w->plan->scheme->codes;
    w->kernels->widen[is_minifloat(type) ? type : DTYPE_INT8](w->codes, w->decoded,
                                                              units.count * w->unit);
    if (w->scaling.rule == WEIGHTS_NVFP4)
        units.zero_points = (float *)zeros;
    w->kernels->block_errors(w->values, w->decoded, w->unit, &units, errors, signal);
}

static void block_errors(struct worker *w, struct grids grids, float *errors)
{
    float of_units[MAX_UNITS];
    memset(errors, 0, grids.count * sizeof *errors);
    for (size_t at = w->patch.first; at < w->patch.end; at += w->patch.stride) {
        load_pass(w, at);
        struct grids units = grids_of_units(w, grids);
        encode_pass(w, units);
        unit_errors(w, units, of_units, NULL);
        for (size_t unit = 0; unit < units.count; unit++)
            errors[block_of_unit(w, unit)] += of_units[unit];
    }
}

/* A candidate whose scale overflows has an error of NaN, and so is never taken. */
static void search(struct worker *w, struct grids ranges, struct grids best)
{
    struct grid_set set;
    struct grids trial = grids_in(&set, best.count);
    struct weight_scaling scaling = w->scaling;
    float least[MAX_UNITS], errors[MAX_UNITS];
    block_errors(w, best, least);
    for (const float *shrink = w->plan->scheme->candidates + 1; *shrink != 0; shrink++) {
        scaling.shrink = *shrink;
        w->kernels->derive_for_weights(&ranges, &trial, &scaling);
        block_errors(w, trial, errors);
        for (size_t block = 0; block < best.count; block++) {
            bool wins = errors[block] < least[block];
            least[block] = pick(wins, errors[block], least[block]);
            best.scales[block] = pick(wins, trial.scales[block], best.scales[block]);
            best.zero_points[block] = pick(wins, trial.zero_points[block], best.zero_points[block]);
        }
    }
}

static double sum_of(const float *terms, size_t count)
{
    double sums[4] = {0}; /* so that no addition waits for the last */
    for (size_t i = 0; i < count; i++)
        sums[i % 4] += (double)terms[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void add_loss(struct worker *w, struct grids units, struct weight_loss *loss)
{
    float sums[MAX_UNITS];
    unit_errors(w, units, sums, &loss->squared_signal);
    loss->squared_error += sum_of(sums, units.count);
}

static void store_codes(struct worker *w)
{
    const struct weight_scheme *scheme = w->plan->scheme;
    uint8_t *out = (uint8_t *)w->out[CODES] + dtype_bytes(scheme->codes, w->at);
    size_t bytes = dtype_bytes(scheme->codes, w->count);
    if (is_packed(scheme->codes))
        w->kernels->pack(w->codes, out, w->count);
    else
        memcpy(out, w->codes, bytes);
    uint8_t sign_bits =
        is_packed(scheme->codes) ? 0x88 : 0x80; /* flipping one adds half the range */
    size_t flipped = scheme->is_offset_binary ? bytes : 0;
    for (size_t i = 0; i < flipped; i++)
        out[i] ^= sign_bits;
}

static void store_scales(const struct worker *w, struct grids grids)
{
    enum dtype type = matrix_scale_type(w->plan);
    char *out = w->out[SCALES] + dtype_bytes(type, w->patch.first_block);
    if (type == DTYPE_FLOAT32)
        memcpy(out, grids.scales, grids.count * sizeof(float));
    for (size_t i = 0; type == DTYPE_UINT8 && i < grids.count; i++)
        out[i] = (char)e8m0_byte(grids.scales[i]);
    for (size_t i = 0; type == DTYPE_E4M3 && i < grids.count; i++)
        out[i] = (char)minifloat_bits(grids.zero_points[i], dtypes[type].mantissa_bits,
                                      dtypes[type].least_exponent);
    for (size_t i = 0; dtypes[type].bits == 16 && i < grids.count; i++) {
        uint16_t bits =
            (uint16_t)(type == DTYPE_BFLOAT16 ? bits_of(grids.scales[i]) >> 16
                                              : minifloat_bits(grids.scales[i], 10, -14));
        memcpy(out + i * sizeof bits, &bits, sizeof bits);
    }
}

static void store_zero_points(const struct worker *w, struct grids grids)
{
    size_t across = w->plan->columns / w->plan->block_columns;
    size_t row = w->patch.first_block / across, column = w->patch.first_block % across;
    for (size_t i = 0; i < grids.count; i++) {
        size_t word = row / ZERO_POINTS_PER_WORD * across + column,
               half = row % ZERO_POINTS_PER_WORD;
        uint8_t *byte = (uint8_t *)w->out[ZERO_POINTS] + word * sizeof(uint32_t) + half / 2;
        *byte |= (uint8_t)(((int)grids.zero_points[i] - dtypes[DTYPE_INT4].lowest) << half % 2 * 4);
        if (++column == across)
            column = 0, row++;
    }
}

static bool convert_patch(struct worker *w, struct weight_loss *loss)
{
    struct grid_set sets[2];
    struct grids ranges = grids_in(&sets[0], w->patch.blocks),
                 grids = grids_in(&sets[1], w->patch.blocks);
    find_ranges(w, ranges);
    if (!w->kernels->derive_for_weights(&ranges, &grids, &w->scaling))
        return false;
    if (w->plan->searches)
        search(w, ranges, grids);
    for (size_t at = w->patch.first; at < w->patch.end; at += w->patch.stride) {
        load_pass(w, at);
        struct grids units = grids_of_units(w, grids);
        if (encode_pass(w, units))
            return false;
        store_codes(w);
        if (w->plan->measures)
            add_loss(w, units, loss);
    }
    store_scales(w, grids);
    if (w->scaling.rule == WEIGHTS_ASYMMETRIC)
        store_zero_points(w, grids);
    return true;
}

/* The patch that starts with this block of a band of `count` values. */
static struct patch patch_from(const struct matrix_plan *plan, size_t block, size_t count)
{
    size_t size = plan->block_columns, first = block * size;
    if (!plan->scheme->block_columns)
        return (struct patch){first, first + size, BLOCK_PASS, BLOCK_PASS, block, 1};
    if (plan->scheme->block_rows == 1) {
        size_t width = min_size(BLOCK_PASS, count - first);
        return (struct patch){first, first + width, width, width, block, width / size};
    }
    size_t height = plan->scheme->block_rows, column = first % plan->columns,
           width = min_size(BLOCK_PASS, plan->columns - column);
    first = (first - column) * height + column;
    return (struct patch){first, first + (height - 1) * plan->columns + width,
                          width, plan->columns,
                          block, width / size};
}

bool convert_patches(const struct matrix_plan *plan, const struct kernels *kernels, const char *in,
                     size_t rows, char *const out[PARTS], struct weight_loss *loss)
{
    const struct weight_scheme *scheme = plan->scheme;
    float highest = (float)dtypes[scheme->codes].highest;
    struct worker w; /* field by field, so that its arrays are not zeroed */
    w.plan = plan;
    w.kernels = kernels;
    w.in = in;
    w.out = out;
    w.scaling = (struct weight_scaling){scheme->rule, plan->precision,
                                        is_minifloat(scheme->codes) ? highest : highest + 0.5f,
                                        plan->global_scale, 1};
    w.unit = scheme->block_columns       ? plan->block_columns
             : plan->columns < LONG_UNIT ? BLOCK_MULTIPLE
                                         : LONG_UNIT;
    w.at = NO_INDEX;
    memset(out[ZERO_POINTS], 0, matrix_part_bytes(plan, ZERO_POINTS, rows));
    size_t count = rows * plan->columns, blocks = count / plan->block_columns / scheme->block_rows;
    for (size_t block = 0; block < blocks; block += w.patch.blocks) {
        w.patch = patch_from(plan, block, count);
        if (!convert_patch(&w, loss))
            return false;
    }
    return true;
}
