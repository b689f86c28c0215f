#include "server/measure/divergence.h"

#include <math.h>

#include "server/measure/runner.h"

enum { STEPS_IN_ONE = 2048 };

struct job {
    struct predictions predictions;
    kept_logit *out;
    const kept_logit *reference;
    const int32_t *next;
    struct agreement of_token[CHUNK_TOKENS];
};

static size_t first_choice(const float *logits, size_t words)
{
    size_t best = 0;
    for (size_t word = 1; word < words; word++)
        best = logits[word] > logits[best] ? word : best;
    return best;
}

static void keep_token(void *context, size_t token)
{
    const struct job *job = context;
    size_t words = job->predictions.words;
    const float *logits = job->predictions.logits + token * words;
    float greatest = logits[first_choice(logits, words)];
    for (size_t word = 0; word < words; word++) {
        float steps = (greatest - logits[word]) * STEPS_IN_ONE + 0.5f;
        job->out[token * words + word] = steps < UINT16_MAX ? (kept_logit)steps : UINT16_MAX;
    }
}

void keep_logits(struct predictions predictions, kept_logit *out)
{
    engine_run(predictions.engine, predictions.tokens, keep_token,
               &(struct job){predictions, .out = out});
}

static void judge_token(void *context, size_t token)
{
    struct job *job = context;
    size_t words = job->predictions.words;
    const float *logits = job->predictions.logits + token * words;
    const kept_logit *reference = job->reference + token * words;
    size_t best = first_choice(logits, words);
    double total = 0, reference_total = 0, difference = 0;
    for (size_t word = 0; word < words; word++) {
        float own = logits[word] - logits[best], wanted = -(float)reference[word] / STEPS_IN_ONE;
        total += (double)expf(own);
        if (reference[word] == UINT16_MAX) /* too unlikely to count */
            continue;
        double weight = expf(wanted);
        reference_total += weight;
        difference += weight * (double)(wanted - own);
    }
    double divergence = difference / reference_total + log(total / reference_total);
    job->of_token[token] = (struct agreement){
        1, divergence, divergence * divergence, !reference[best],
        job->next ? log(total) + (double)(logits[best] - logits[job->next[token]]) : 0};
}

void add_agreement(struct predictions predictions, const kept_logit *reference, const int32_t *next,
                   struct agreement *sums)
{
    struct job job = {predictions, .reference = reference, next};
    engine_run(predictions.engine, predictions.tokens, judge_token, &job);
    for (const struct agreement *one = job.of_token; one < job.of_token + predictions.tokens;
         one++) {
        sums->tokens += one->tokens;
        sums->divergence += one->divergence;
        sums->squared_divergence += one->squared_divergence;
        sums->same_first_choices += one->same_first_choices;
        sums->surprise += one->surprise;
    }
}
