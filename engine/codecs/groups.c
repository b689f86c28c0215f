#include "engine/codecs/groups.h"

enum { HIGHEST_MULTIPLE = 15 };

static const struct group_codec *codec_of(const struct chunk *chunk)
{
    return (const struct group_codec *)chunk->format->codec;
}

/* As in fit_super_blocks(), a lane with two grids has two sides. */
static size_t sides_of(const struct chunk *chunk)
{
    return GGUF_BLOCK / codec_of(chunk)->block.grid_values;
}

static void try_scales(struct chunk *chunk, size_t side, const lane_row scales)
{
    size_t size = codec_of(chunk)->block.grid_values;
    chunk->kernels->try_groups(&chunk->groups, side * size, size, &codec_of(chunk)->book.near,
                               scales, &chunk->chosen);
}

/* Halfway between the scale that suits the typical magnitude and the scale that suits the peak. */
static void guess_scales(const struct chunk *chunk, const struct lanes *lanes, lane_row guesses)
{
    const struct group_codec *codec = codec_of(chunk);
    lane_row squares = {0};
    for (size_t row = 0; row < lanes->size; row++)
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
            squares[lane] += lanes->values[row][lane] * lanes->values[row][lane];
    float top = codec->book.levels[codec->book.near.level_count - 1];
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
        guesses[lane] = (sqrtf(squares[lane] / (float)lanes->size) / codec->typical_level +
                         fabsf(lanes->peaks[lane]) / top) /
                        2;
}

/* Finds each grid's best scale, as if any could be stored. */
static void search_scales(struct chunk *chunk, size_t side, lane_row best)
{
    /* Far apart, since one important value may want a scale that suits no other. */
    static const float stretches[] = {0.78f, 1, 1.22f};
    struct lanes lanes;
    weigh_side(chunk, side, &lanes);
    chunk->kernels->take_signs(&lanes, codec_of(chunk)->needs_even_signs, side * lanes.size,
                               &chunk->groups);
    lane_row guesses, scales, gains = {0};
    guess_scales(chunk, &lanes, guesses);
    memcpy(best, guesses, sizeof guesses);
    for (size_t i = 0; i < sizeof stretches / sizeof *stretches; i++) {
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
            scales[lane] = guesses[lane] * stretches[i];
        try_scales(chunk, side, scales);
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
            float fitted = chunk->chosen.products[lane] / chunk->chosen.squares[lane],
                  gain = fitted * chunk->chosen.products[lane];
            bool wins = (gain > gains[lane]) & (fitted > 0);
            best[lane] = pick(wins, fitted, best[lane]);
            gains[lane] = pick(wins, gain, gains[lane]);
        }
    }
}

/* Gives each grid the better of the two multiples beside its scale. The sums then fit the unit. */
static void settle_on_multiples(struct chunk *chunk, size_t side, const lane_row units,
                                const lane_row wanted, lane_row products, lane_row squares)
{
    lane_row errors, multiples, scales, best = {0}, best_products = {0}, best_squares = {0};
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
        errors[lane] = INFINITY;
    for (int rounds_up = 0; rounds_up <= 1; rounds_up++) {
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
            float place =
                pick(units[lane] > 0, wanted[lane] / units[lane], 0) / 2 - 1 + (float)rounds_up;
            multiples[lane] = 2 * nearest_whole(lesser(greater(place, 0), HIGHEST_MULTIPLE)) + 1;
            scales[lane] = multiples[lane] * units[lane];
        }
        try_scales(chunk, side, scales);
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
            float product = chunk->chosen.products[lane], square = chunk->chosen.squares[lane];
            float error = scales[lane] * (scales[lane] * square - 2 * product);
            bool wins = error < errors[lane];
            errors[lane] = pick(wins, error, errors[lane]);
            best[lane] = pick(wins, multiples[lane], best[lane]);
            best_products[lane] = pick(wins, product * multiples[lane], best_products[lane]);
            best_squares[lane] =
                pick(wins, square * multiples[lane] * multiples[lane], best_squares[lane]);
        }
    }
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
        chunk->scale_multiples[lane * sides_of(chunk) + side] = (int8_t)(best[lane] / 2);
        products[lane] += best_products[lane];
        squares[lane] += best_squares[lane];
    }
}

void fit_groups(struct chunk *chunk)
{
    const struct group_codec *codec = codec_of(chunk);
    size_t sides = sides_of(chunk);
    lane_row wanted[2] = {0}, units, products = {0}, squares = {0};
    tables_of(&codec->book);
    for (size_t side = 0; side < sides; side++)
        search_scales(chunk, side, wanted[side]);
    for (size_t first = 0; first < LANE_BLOCKS; first += SUB_BLOCKS) {
        float largest = 0;
        for (size_t lane = first; lane < first + SUB_BLOCKS; lane++)
            largest = greater(largest, greater(wanted[0][lane], wanted[1][lane]));
        for (size_t lane = first; lane < first + SUB_BLOCKS; lane++)
            units[lane] = largest / (2 * HIGHEST_MULTIPLE + 1);
    }
    for (size_t side = 0; side < sides; side++)
        settle_on_multiples(chunk, side, units, wanted[side], products, squares);
    for (size_t block = 0; block < SUPER_BLOCKS; block++) {
        float product = 0, square = 0;
        for (size_t lane = block * SUB_BLOCKS; lane < (block + 1) * SUB_BLOCKS; lane++) {
            product += products[lane];
            square += squares[lane];
        }
        float unit = product > 0 && square > 0 ? product / square : units[block * SUB_BLOCKS];
        chunk->scale_units[block] = storable_unit(chunk, unit / codec->unit_share);
    }
}

void round_groups(struct chunk *chunk)
{
    for (size_t side = 0, sides = sides_of(chunk); side < sides; side++) {
        lane_row scales;
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
            scales[lane] = chunk->scale_units[lane / SUB_BLOCKS] * codec_of(chunk)->unit_share *
                           (float)(2 * chunk->scale_multiples[lane * sides + side] + 1);
        try_scales(chunk, side, scales);
    }
}
