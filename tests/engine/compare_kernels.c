/* Needs no test library, so that it also runs where only a cross compiler and an emulator are. */
#include "tests/engine/compare_kernels.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "engine/plan.h"
#include "tests/engine/numbers.h"
#include "tests/support/random.h"

enum { LONGEST = 200, PAGE = 1 << 16, OUT_BYTES = 8 * LONGEST + 64 };

struct comparison {
    const struct kernels *sides[2]; /* the reference, and the table on trial */
    uint64_t seed;
    size_t count, differences;
    char *guard; /* the first byte of a page that faults */
    _Alignas(8) char out[2][OUT_BYTES];
};

static void check(struct comparison *c, bool agrees, const char *kernel, int variant)
{
    if ((!agrees || memcmp(c->out[0], c->out[1], OUT_BYTES) != 0) && c->differences++ < 20)
        fprintf(stderr, "%s (%d) differs on %zu values\n", kernel, variant, c->count);
    memset(c->out, 0x5a, sizeof c->out);
}

/* Input that ends at the guard, or a few bytes before it and so unaligned. */
static void *place(struct comparison *c, const void *values, size_t bytes, bool aligned)
{
    size_t slack = aligned || random_below(&c->seed, 2) ? 0 : random_below(&c->seed, 4);
    return memcpy(c->guard - bytes - slack, values, bytes);
}

/* Ties at a scale of 1, their neighbours, and now and then something odd. */
static void fill(struct comparison *c, float *values, float reach)
{
    static const float odd[] = {0,        -0.0f,        0.49999997f, -0.49999997f, FLT_MAX,
                                -FLT_MAX, FLT_TRUE_MIN, 0x1p31f,     -0x1p31f,     8388609,
                                INFINITY, -INFINITY,    NAN,         -NAN};
    size_t odd_kinds = random_below(&c->seed, 3) * 7;
    for (size_t i = 0; i < c->count; i++) {
        float tie = floorf(random_between(&c->seed, -reach, reach) /
                           (float)(1 << random_below(&c->seed, 8))) +
                    0.5f;
        float towards[] = {tie, INFINITY, -INFINITY};
        values[i] = odd_kinds && !random_below(&c->seed, 16)
                        ? odd[random_below(&c->seed, odd_kinds)]
                        : nextafterf(tie, towards[random_below(&c->seed, 3)]);
    }
}

/* Coefficients as modes make them: within the type, with some slices of no width. */
static void fill_table(struct comparison *c, enum form form, enum dtype type, float *table)
{
    struct quantizer quantizer = {.type = type == DTYPE_FLOAT32 ? DTYPE_INT16 : type};
    float low = lowest_code(&quantizer), high = highest_code(&quantizer);
    bool shifts = clamps_first(form) && form >= FORM_SHIFTED_AWAY;
    for (size_t i = 0; i < LONGEST; i++) {
        float scales[] = {1, 1, 0.5f, random_between(&c->seed, 0.1f, 1),
                          form < FORM_QUOTIENT_EVEN ? 0 : 1};
        table[SHIFT * (size_t)LONGEST + i] = (float)random_below(&c->seed, 9);
        table[SCALE * (size_t)LONGEST + i] = scales[random_below(&c->seed, 5)];
        table[OFFSET * (size_t)LONGEST + i] = shifts ? low + (form == FORM_SHIFTED_TRUNC ? 0.5f : 0)
                                                     : (float)random_below(&c->seed, 9);
        table[LOW * (size_t)LONGEST + i] = low + (float)random_below(&c->seed, 2);
        table[HIGH * (size_t)LONGEST + i] = high - (float)random_below(&c->seed, 2);
    }
}

static void compare_map(struct comparison *c, enum form form, enum dtype type, size_t share)
{
    float values[LONGEST], table[TABLE_FLOATS(LONGEST)] = {0};
    enum dtype from = map_input(form, type), to = map_output(form, type);
    fill(c, values, to == DTYPE_FLOAT32 ? 4e4f : 1.2f * (float)dtypes[to].highest);
    for (size_t i = 0; is_minifloat(to) && i < c->count; i++) /* down to its subnormal values */
        values[i] =
            ldexpf(values[i], -(int)random_below(&c->seed, 4) * (int)random_below(&c->seed, 9));
    for (size_t i = 0; clamps_first(form) && c->count % 5 == 0 && i < c->count; i++)
        values[i] *= 256; /* around the ends of int16, through which bytes are packed */
    for (size_t i = 0; from != DTYPE_FLOAT32 && i < c->count; i++) /* any bits are codes */
        memcpy(&values[i], &(uint64_t){random_bits(&c->seed)}, sizeof *values);
    fill_table(c, form, to, table);
    struct run run = {place(c, values, dtype_bytes(from, c->count), false), .count = c->count,
                      .share = share};
    for (size_t k = 0; k < COEFFICIENTS; k++)
        run.rows[k] = table + k * LONGEST;
    size_t offset = random_below(&c->seed, 8);
    bool met_nan[2];
    for (size_t side = 0; side < 2; side++) {
        run.out = c->out[side] + offset;
        met_nan[side] = c->sides[side]->map[form][type](&run);
        for (size_t i = 0; to == DTYPE_FLOAT32 && i < c->count; i++) { /* a zero's sign is free */
            float result;
            char *at = c->out[side] + offset + i * sizeof result;
            memcpy(&result, at, sizeof result);
            memcpy(at, &(float){isnan(result) ? 1 : result + 0.0f}, sizeof result);
        }
    }
    check(c, met_nan[0] == met_nan[1],
          share > 1 ? "map, blocks"
          : share   ? "map, each"
                    : "map",
          (int)form * 100 + (int)type);
}

static void compare_maps(struct comparison *c, enum form form, enum dtype type)
{
    static const size_t shares[] = {0, 1, 16, 32, 128};
    size_t kinds = takes_blocks(form) && c->count % BLOCK_MULTIPLE == 0 ? 5 : 2;
    for (size_t i = is_weight_form(form) ? 2 : 0; i < kinds && c->sides[0]->map[form][type]; i++)
        compare_map(c, form, type, shares[i]);
}

enum { MOST_BLOCKS = 37 };

static void compare_weight_kernels(struct comparison *c, const float *values, size_t size,
                                   size_t blocks)
{
    float scales[MOST_BLOCKS], zero_points[MOST_BLOCKS], codes[128 * MOST_BLOCKS];
    for (size_t i = 0; i < size * blocks; i++)
        codes[i] = (float)random_below(&c->seed, 15);
    for (size_t i = 0; i < blocks; i++) {
        scales[i] = fabsf(values[i * size]) / 7;
        zero_points[i] = (float)random_below(&c->seed, 15);
    }
    struct grids grids = {blocks, .scales = scales, .zero_points = zero_points};
    for (size_t side = 0; side < 2; side++) {
        double *signal = memset(c->out[side], 0, sizeof *signal);
        c->sides[side]->block_errors(values, codes, size, &grids, (float *)(signal + 1), signal);
    }
    check(c, true, "block_errors", 0);
}

static void compare_blocks(struct comparison *c)
{
    size_t size = (size_t[]){16, 32, 48, 128}[c->count % 4], blocks = c->count % MOST_BLOCKS;
    float values[128 * MOST_BLOCKS] = {0};
    for (size_t i = 0; i < size * blocks; i++)
        values[i] = ldexpf(random_between(&c->seed, -1, (float)(i / size % 3)),
                           c->count % 3 ? (int)(i / size) - 25 : (int)(i / size * 7) - 140);
    const void *in = place(c, values, size * blocks * sizeof(float), false);
    for (enum scale_rule rule = 0; rule < SCALE_RULES; rule++) {
        bool finite[2];
        for (size_t side = 0; side < 2; side++) {
            float *firsts = (float *)c->out[side], *seconds = firsts + MOST_BLOCKS;
            struct ranges ranges = {blocks, firsts, seconds};
            c->sides[side]->block_ranges(in, size, rule != RULE_AFFINE, &ranges);
            for (size_t i = 0; i < blocks; i++) /* a zero's sign is free */
                set_range(ranges, i, (struct range){firsts[i] + 0.0f, seconds[i] + 0.0f});
            memcpy(seconds + MOST_BLOCKS, firsts, 2 * sizeof(float[MOST_BLOCKS]));
            finite[side] =
                c->sides[side]->derive[rule](&ranges, (struct code_limits){-8, 7}, firsts, seconds);
        }
        check(c, finite[0] == finite[1], "block_ranges or derive", (int)rule);
    }
    compare_weight_kernels(c, values, size, blocks);
    in = place(c, values, c->count, false);
    for (size_t side = 0; side < 2; side++) {
        c->sides[side]->pack(in, (uint8_t *)c->out[side], c->count);
        c->sides[side]->unpack(in, (uint8_t *)c->out[side] + LONGEST, c->count, c->count % 3);
    }
    check(c, true, "pack or unpack", 0);
}

static void compare_scans(struct comparison *c)
{
    float values[LONGEST];
    fill(c, values, 100);
    const void *in = place(c, values, c->count * sizeof(float), false);
    bool met[2];
    for (size_t side = 0; side < 2; side++)
        met[side] =
            c->sides[side]->signs(in, (uint8_t *)c->out[side], c->count, c->count % 3 ? 0 : 0x80);
    check(c, met[0] == met[1], "signs", 0);

    for (int each = 0; each < 2; each++) {
        for (size_t side = 0; side < 2; side++) {
            float *mins = (float *)c->out[side], *maxes = mins + LONGEST;
            for (size_t i = 0; i < LONGEST; i++)
                maxes[i] = -(mins[i] = (i + c->count) % 2 ? INFINITY : -3);
            met[side] = (each ? c->sides[side]->bounds_each : c->sides[side]->bounds)(in, c->count,
                                                                                      mins, maxes);
        }
        check(c, met[0] == met[1], "bounds", each);
    }
}

static void compare_conversions(struct comparison *c, enum dtype type)
{
    uint64_t bits[LONGEST];
    size_t bytes = dtype_bytes(type, 1);
    bool all_codes[2] = {0};
    for (size_t i = 0; i < LONGEST; i++) /* some runs hold one value that is not 0, to be found */
        bits[i] = c->count % 2 || i == c->count * bytes / 16 ? random_bits(&c->seed) : 0;
    const void *in = place(c, bits, c->count * bytes, false);
    for (size_t side = 0; side < 2; side++) {
        float *out = (float *)c->out[side];
        c->sides[side]->widen[type](in, out, c->count);
        for (size_t i = 0; i < c->count; i++)
            out[i] = isnan(out[i]) ? NAN : out[i];
        if (c->sides[side]->all_codes[type])
            all_codes[side] = c->sides[side]->all_codes[type](in, c->count, INT8_MIN, INT8_MAX);
    }
    check(c, all_codes[0] == all_codes[1], "widen or all_codes", (int)type);
    for (size_t side = 0; side < 2 && bytes > 1; side++)
        c->sides[side]->swap_bytes(in, c->out[side], c->count, bytes);
    check(c, true, "swap_bytes", (int)bytes);
}

static void compare_sums(struct comparison *c)
{
    float values[LONGEST], others[PANEL_ROWS][LONGEST];
    double queries[LONGEST * PANEL_QUERIES];
    fill(c, values, 100);
    const float *in = place(c, values, c->count * sizeof(float), true);
    for (size_t i = 0; i < (size_t)LONGEST * PANEL_QUERIES; i++) {
        queries[i] = random_between(&c->seed, -9, 9);
        others[i % PANEL_ROWS][i / PANEL_QUERIES] = random_between(&c->seed, -9, 9);
    }
    struct panel panel = {queries, {others[0], others[1], others[2], others[3]}, c->count};
    int32_t pivot = (int32_t)random_bits(&c->seed);
    for (size_t side = 0; side < 2; side++) {
        struct sums {
            struct split split;
            struct loss loss;
            double dots[PANEL_ROWS][PANEL_QUERIES], distances[PANEL_ROWS][PANEL_QUERIES];
        } *sums = memset(c->out[side], 0, sizeof *sums);
        sums->split = c->sides[side]->split(in, (uint32_t)c->count, pivot);
        c->sides[side]->loss(in, others[0], others[1], c->count, &sums->loss);
        c->sides[side]->dot_products(&panel, sums->dots);
        c->sides[side]->squared_distances(&panel, sums->distances);
    }
    check(c, true, "split, loss or a panel", 0);
}

static void compare_row_kernels(struct comparison *c)
{
    float values[LONGEST], lows[LONGEST], highs[LONGEST];
    fill(c, values, 100);
    for (size_t i = 0; i < LONGEST; i++) {
        lows[i] = random_between(&c->seed, -30, 5);
        highs[i] = lows[i] + 30;
    }
    const void *in = place(c, values, c->count * sizeof(float), false);
    size_t window = (size_t)1 << c->count % 8, earlier = random_below(&c->seed, 40);
    for (size_t side = 0; side < 2; side++) {
        struct square_sums *sums = memset(c->out[side], 0, sizeof *sums);
        float *row = (float *)(sums + 1);
        sums->count = earlier;
        c->sides[side]->add_squares(in, c->count, sums);
        sums->count += c->sides[side]->count_outside(&(struct run){
            in, .count = c->count, .rows = {[LOW] = lows, [HIGH] = highs}, .share = c->count % 2});
        uint64_t seed = c->count;
        for (size_t i = 0; i < window; i++)
            row[i] = random_between(&seed, -9, 9);
        c->sides[side]->hadamard(row, window);
    }
    check(c, true, "add_squares, count_outside or hadamard", 0);
    for (size_t side = 0; side < 2; side++) {
        double *sums = memset(c->out[side], 0, c->count / 2 * sizeof(double));
        c->sides[side]->add_to_sums(in, sums, c->count / 2);
        c->sides[side]->add_to_sums(lows, sums, c->count / 2);
    }
    check(c, true, "add_to_sums", 0);
    for (size_t side = 0; side < 2; side++)
        c->sides[side]->add_offsets(in, lows, -1, true, (float *)c->out[side], c->count);
    check(c, true, "add_offsets", 0);
}

static void compare_base64(struct comparison *c)
{
    size_t groups = c->count / 2;
    uint64_t bytes[LONGEST];
    char text[2 * LONGEST];
    for (size_t i = 0; i < LONGEST; i++)
        bytes[i] = random_bits(&c->seed);
    const void *in = place(c, bytes, 3 * groups, false);
    for (size_t side = 0; side < 2; side++)
        c->sides[side]->encode_base64(in, c->out[side], groups);
    memcpy(text, c->out[0], 4 * groups);
    check(c, true, "encode_base64", 0);

    for (int trial = 0; trial <= 256 && groups; trial++) { /* every byte, somewhere */
        char *characters = place(c, text, 4 * groups, false);
        if (trial < 256)
            characters[random_below(&c->seed, 4 * groups)] = (char)trial;
        bool is_valid[2];
        for (size_t side = 0; side < 2; side++)
            if (!(is_valid[side] =
                      c->sides[side]->decode_base64(characters, (uint8_t *)c->out[side], groups)))
                memset(c->out[side], 0, 3 * groups);
        check(c, is_valid[0] == is_valid[1], "decode_base64", trial);
    }
}

static void compare_restoring(struct comparison *c)
{
    float codes[LONGEST], scales[LONGEST], zero_points[LONGEST];
    fill(c, codes, 448);
    for (size_t i = 0; i < c->count; i++) {
        scales[i] = random_between(&c->seed, 0, 1);
        zero_points[i] = (float)random_below(&c->seed, 16);
    }
    size_t size = 1 + random_below(&c->seed, 64);
    const float *in = place(c, codes, c->count * sizeof(float), true);
    bool are_finite[2];
    for (int side = 0; side < 2; side++)
        are_finite[side] = c->sides[side]->restore_bfloat16(
            in, c->count, size, &(struct grids){.scales = scales, .zero_points = zero_points},
            c->out[side] + 1);
    check(c, are_finite[0] == are_finite[1], "restore_bfloat16", (int)size);
}

/* Every instruction set has the same loop, so it is checked against the definition. */
static void check_transposing(struct comparison *c, size_t width)
{
    size_t rows = c->count, columns = 1 + random_below(&c->seed, 70),
           out_row_bytes = rows * width + 2;
    char *in = c->guard - rows * columns * width, *out = calloc(columns, out_row_bytes);
    for (size_t i = 0; i < rows * columns * width; i++)
        in[i] = (char)random_below(&c->seed, 256);
    c->sides[1]->transpose(in, rows, columns, width, out, out_row_bytes);
    bool agrees = true;
    for (size_t i = 0; i < rows * columns; i++)
        agrees &=
            !memcmp(in + i * width, out + i % columns * out_row_bytes + i / columns * width, width);
    free(out);
    check(c, agrees, "transpose", (int)width);
}

/* Runs the three kernels of a search in turn, and rounds by what they found. */
static void compare_searches(struct comparison *c)
{
    static const struct levels all_levels[] = {{0, 15, WHOLE_LEVELS},
                                               {-32, 31, WHOLE_LEVELS},
                                               {-127, 113, IQ4_LEVELS},
                                               {-6, 6, FP4_LEVELS}};
    static float values[LANE_BLOCKS * 32], importance[LANE_BLOCKS * 32];
    static uint8_t codes[2][LANE_BLOCKS * 32];
    struct levels levels = all_levels[c->count % 4];
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        values[i] = i % LANE_BLOCKS ? random_between(&c->seed, -1, 1) : 0;
        importance[i] = random_between(&c->seed, 0, 9);
    }
    for (int side = 0; side < 2; side++) {
        const struct kernels *kernels = c->sides[side];
        struct lanes lanes = {c->count % 3 ? 32 : 16, (const lane_row *)values,
                              .importance = c->count % 5 ? (const lane_row *)importance : NULL};
        struct lane_search search = {0};
        struct lane_grids trial;
        kernels->find_extremes(&lanes);
        kernels->weigh(&lanes, (struct weighting){0.5f, c->count % 7 < 3});
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
            trial.scales[lane] =
                (lanes.maxes[lane] - lanes.mins[lane]) / (levels.highest - levels.lowest);
            trial.offsets[lane] = levels.lowest < 0 ? 0 : lanes.mins[lane];
            search.errors[lane] = INFINITY;
        }
        kernels->try_grids(&lanes, levels, REFIT_NOTHING, &trial, &search);
        kernels->try_grids(&lanes, levels, levels.lowest < 0 ? REFIT_SCALE : REFIT_SCALE_AND_OFFSET,
                           &trial, &search);
        struct block_rounding rounding = {(enum code_rule)(c->count % 4),
                                          32,
                                          LANE_BLOCKS,
                                          15,
                                          search.best.offsets,
                                          lanes.weight_sums,
                                          lanes.peaks};
        kernels->round_blocks(values, &rounding, codes[side]);
        struct squares squares = kernels->sum_squares(
            values, importance, lanes.importance ? importance : NULL, 16 * (c->count % 64));
        memcpy(c->out[side], &search, sizeof search);
        memcpy(c->out[side] + sizeof search, &squares, sizeof squares);
    }
    check(c, !memcmp(codes[0], codes[1], sizeof *codes), "the search in lanes", (int)levels.kind);
}

static void compare_groups(struct comparison *c)
{
    enum { CELLS = 6561 };
    static uint32_t candidates[CELLS * CANDIDATES(LONGEST_GROUP)];
    static float values[LANE_BLOCKS * 32], importance[LANE_BLOCKS * 32];
    static struct group_lanes groups[2];
    static struct group_trial trials[2];
    static float sums[2][LANE_BLOCKS];
    for (size_t i = 0; !c->count && i < sizeof candidates / sizeof *candidates; i++)
        candidates[i] = (uint32_t)random_below(&c->seed, UINT32_MAX);
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        values[i] = i % LANE_BLOCKS ? random_between(&c->seed, -1, 1) : 0;
        importance[i] = random_between(&c->seed, 0, 9);
    }
    struct neighbourhood near = {8, 3, 8, 17.5f, {8, 16.5f, 0.5f}, candidates};
    if (c->count % 2)
        near = (struct neighbourhood){4, 8, 4, 8, {0, 2, 0}, candidates};
    for (int side = 0; side < 2; side++) {
        const struct kernels *kernels = c->sides[side];
        struct lanes lanes = {32, (const lane_row *)values,
                              .importance = (const lane_row *)importance};
        kernels->find_extremes(&lanes);
        kernels->weigh(&lanes, (struct weighting){.floor = 3});
        kernels->take_signs(&lanes, c->count % 3, 0, &groups[side]);
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
            sums[side][lane] = lanes.maxes[lane] / 50;
        kernels->try_groups(&groups[side], 0, 32, &near, sums[side], &trials[side]);
        memcpy(c->out[side], trials[side].words, sizeof trials->words);
        memcpy(c->out[side] + sizeof trials->words, trials[side].products, sizeof trials->products);
    }
    check(c, !memcmp(groups[0].signs, groups[1].signs, sizeof groups->signs),
          "the search of groups", (int)near.group_size);
}

static void compare_products(struct comparison *c)
{
    enum { ROWS = 5, INNER = 4, WIDEST = 55 };
    float factors[INNER * WIDEST];
    for (size_t i = 0; i < sizeof factors / sizeof *factors; i++)
        factors[i] = random_between(&c->seed, -1, 1);
    for (int side = 0; side < 2; side++) {
        float products[ROWS * WIDEST] = {1, 2, 3};
        _Static_assert(sizeof products <= OUT_BYTES, "the result is copied there");
        c->sides[side]->add_product((struct matrix_product){
            ROWS, INNER, c->count % (WIDEST + 1), factors, 1, ROWS, factors, 0.3f, products});
        memcpy(c->out[side], products, sizeof products);
    }
    check(c, true, "add_product", 0);
}

size_t compare_kernels(const struct kernels *kernels)
{
    char *pages =
        mmap(NULL, 2 * (size_t)PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + PAGE, PAGE, PROT_NONE))
        abort();
    struct comparison c = {.sides = {isas[0].kernels, kernels}, .seed = 1, .guard = pages + PAGE};
    for (c.count = 0; c.count <= LONGEST; c.count++) {
        for (enum form form = 0; form < MAP_FORMS; form++)
            for (enum dtype type = 0; (int)type < MAP_TYPES; type++)
                compare_maps(&c, form, type);
        for (enum dtype type = 0; type < DTYPE_COUNT; type++)
            if (c.sides[0]->widen[type])
                compare_conversions(&c, type);
        compare_blocks(&c);
        for (int repeat = 0; repeat < 8; repeat++)
            compare_scans(&c);
        compare_sums(&c);
        compare_row_kernels(&c);
        compare_base64(&c);
        compare_restoring(&c);
        compare_searches(&c);
        compare_groups(&c);
        compare_products(&c);
        check_transposing(&c, 2);
        check_transposing(&c, 4);
    }
    c.differences += misread_numbers(kernels, 1, 100000).wrong;
    munmap(pages, 2 * (size_t)PAGE);
    return c.differences;
}
