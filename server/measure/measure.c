#include "server/measure/measure.h"

#include <math.h>

#include "server/measure/divergence.h"
#include "server/measure/statistics_file.h"

/* All matrices use one passage, so that their results are comparable. It joins a few
 * parts of the text. */
enum { PASSAGE_TOKENS = 256, PASSAGE_PARTS = 4 };
#define NOISE_POWER 0.1  /* as a share of the output's */
#define LINEAR_UP_TO 0.1 /* beyond this divergence, more noise no longer adds in proportion */

/* Acts on one matrix's outputs as random errors in its weights would. */
struct noise {
    struct observer observer;
    const char *name;
    bool is_lookup;
    double power;
    uint64_t seed;
    double variance, squared_error; /* of one weight's error, and the sum over the matrix */
};

static bool wants_matrix(struct observer *observer, const char *name, bool is_lookup)
{
    const struct noise *noise = (const struct noise *)observer;
    return is_lookup == noise->is_lookup && !strcmp(name, noise->name);
}

static double sum_of_squares(const float *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)(values[i] * values[i]);
    return sum;
}

static double input_power(const struct product *product, size_t row)
{
    return product->inputs ? sum_of_squares(product->inputs[row], product->columns) : 1;
}

/* A geometric mean, as a text's first token can have outputs a thousand times those of the rest. */
static double typical_gain(const struct product *product)
{
    double logarithms = 0, count = 0;
    for (size_t row = 0; row < product->count; row++) {
        double gain =
            sum_of_squares(product->outputs + row * product->output_width, product->output_width) /
            (double)product->output_width / input_power(product, row);
        logarithms += isnormal(gain) ? log(gain) : 0;
        count += isnormal(gain) != 0;
    }
    return count > 0 ? exp(logarithms / count) : 0;
}

static void add_noise(struct observer *observer, const struct product *product)
{
    struct noise *noise = (struct noise *)observer;
    if (noise->variance == 0)
        noise->variance = noise->power * typical_gain(product);
    noise->squared_error =
        noise->variance * (double)(product->rows * product->columns * product->matrices);
    for (size_t row = 0; row < product->count; row++) {
        float reach = (float)sqrt(3 * noise->variance *
                                  input_power(product, row)); /* of an even distribution */
        for (size_t i = 0; i < product->output_width; i++) {
            noise->seed = noise->seed * UINT64_C(6364136223846793005) + 1;
            product->outputs[row * product->output_width + i] +=
                reach * (float)(int32_t)(noise->seed >> 32) * 0x1p-31f;
        }
    }
}

struct passage {
    struct session *session;
    int32_t tokens[PASSAGE_TOKENS];
    struct buffer reference;
};

static struct predictions predict(struct passage *passage, struct noise *noise)
{
    struct runner *runner = &passage->session->runner;
    runner->observer = noise ? &noise->observer : NULL;
    const float *logits = runner_predict(runner, passage->tokens, PASSAGE_TOKENS, 0);
    runner->observer = NULL;
    return (struct predictions){runner->engine, PASSAGE_TOKENS, runner->words, logits};
}

static bool open_passage(struct passage *passage)
{
    enum { PART_TOKENS = PASSAGE_TOKENS / PASSAGE_PARTS };
    struct session *session = passage->session;
    for (size_t part = 0; part < PASSAGE_PARTS; part++)
        memcpy(passage->tokens + part * PART_TOKENS,
               session->tokens +
                   (2 * part + 1) * session->chunks * CHUNK_TOKENS / 2 / PASSAGE_PARTS,
               sizeof(int32_t[PART_TOKENS]));
    struct predictions plain = predict(passage, NULL);
    if (!plain.logits || !buffer_reserve(session->account, &passage->reference,
                                         plain.tokens * plain.words * sizeof(kept_logit)))
        return false;
    keep_logits(plain, BUFFER_ITEMS(&passage->reference, kept_logit));
    return true;
}

/* The divergence for each unit of squared error. A failure stays in the account's error. */
static double sensitivity_of(struct passage *passage, const char *name, bool is_lookup)
{
    double power = NOISE_POWER, sensitivity = 0;
    for (int attempt = 0; attempt < 2; attempt++) {
        struct noise noise = {{true, wants_matrix, add_noise},
                              name,
                              is_lookup,
                              power,
                              .seed = hash_of(bytes_of(name))};
        struct predictions noisy = predict(passage, &noise);
        struct agreement sums = {0};
        if (!noisy.logits || noise.squared_error == 0)
            break;
        add_agreement(noisy, BUFFER_ITEMS(&passage->reference, kept_logit), NULL, &sums);
        double divergence = isnan(sums.divergence) ? 10 : fmax(sums.divergence / sums.tokens, 0);
        sensitivity = divergence / noise.squared_error;
        if (divergence <= LINEAR_UP_TO)
            break;
        power *= LINEAR_UP_TO / 4 / divergence;
    }
    return sensitivity;
}

/* A tied embedding's errors harm its product by the columns' importance, and its lookup evenly. */
static void blend_importance(const struct statistics *statistics,
                             const struct matrix_statistics *matrix, double share_of_lookup)
{
    double mean = 0, *sums = sums_of(statistics, matrix);
    for (size_t column = 0; column < matrix->columns; column++)
        mean += sums[column] / (double)matrix->columns;
    for (size_t column = 0; column < matrix->columns; column++) {
        sums[column] += share_of_lookup * (mean - sums[column]);
        for (size_t k = 0; matrix->owns_sketch && k < DIRECTIONS; k++)
            sketch_of(statistics, matrix)[column][k] *= (float)sqrt(1 - share_of_lookup);
    }
}

static bool measure_sensitivities(struct passage *passage, const struct statistics *statistics)
{
    struct session *session = passage->session;
    FOR_EACH_MATRIX (matrix, statistics) {
        matrix->sensitivity = NAN;
        if (is_router(matrix))
            continue;
        double of_product =
            matrix->is_multiplied ? sensitivity_of(passage, matrix->name, false) : 0;
        double of_lookup = matrix->is_looked_up ? sensitivity_of(passage, matrix->name, true) : 0;
        if (session->account->error->code)
            return false;
        matrix->sensitivity = (float)(of_product + of_lookup);
        if (of_product > 0 && of_lookup > 0)
            blend_importance(statistics, matrix, of_lookup / (of_product + of_lookup));
        session->watch->done += PASSAGE_TOKENS;
    }
    return true;
}

static bool gather(struct session *session, struct statistics *statistics, struct passage *passage)
{
    for (size_t chunk = 0; chunk < session->chunks; chunk++) {
        /* Directions settle as the text goes on, so its parts are mixed. The factor is a prime. */
        if (!add_importance(statistics, session, chunk * 2654435761 % session->chunks))
            return false;
        size_t tokens = session->chunks * CHUNK_TOKENS;
        FOR_EACH_MATRIX (matrix, statistics)
            tokens += is_router(matrix) ? 0 : PASSAGE_TOKENS;
        session->watch->in_all = tokens;
        session->watch->done += CHUNK_TOKENS;
    }
    return open_passage(passage) && measure_sensitivities(passage, statistics);
}

bool measure(struct session *session)
{
    struct statistics statistics = {0};
    struct passage passage = {.session = session};
    bool ok = session_open(session, session->files[0]) && gather(session, &statistics, &passage) &&
              write_statistics(&statistics, session);
    ok = session_close(session, ok);
    if (ok)
        buffer_printf(
            session->account, &session->output,
            "Measured %zu matrices on %zu tokens. Give the file to convert's --importance\n",
            BUFFER_COUNT(&statistics.matrices, struct matrix_statistics),
            session->chunks * CHUNK_TOKENS);
    buffer_free(session->account, &passage.reference);
    buffer_free(session->account, &statistics.room);
    buffer_free(session->account, &statistics.sketches);
    buffer_free(session->account, &statistics.sums);
    buffer_free(session->account, &statistics.matrices);
    return ok;
}
