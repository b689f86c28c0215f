#include "server/measure/compare.h"

#include <ctype.h>
#include <fcntl.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/base/document.h"
#include "api/model/sources/model_file.h"
#include "server/measure/divergence.h"

/* As in llama-perplexity, a chunk's first half is only context, and its last token has no next. */
enum { FIRST_JUDGED = CHUNK_TOKENS / 2, JUDGED = CHUNK_TOKENS - 1 - FIRST_JUDGED };

struct comparison {
    struct session *session;
    int reference_file; /* holds the source's predictions, so that memory does not grow with the
                           text */
    struct buffer reference; /* of one chunk */
    struct document out;
};

/* Runs the open model on the whole text. The source's predictions are kept, and any other's judged.
 */
static bool run_text(struct comparison *job, bool is_source, struct agreement *sums)
{
    struct session *session = job->session;
    struct error *error = session->account->error;
    size_t bytes = JUDGED * session->runner.words * sizeof(kept_logit);
    if (!buffer_reserve(session->account, &job->reference, bytes))
        return false;
    for (size_t chunk = 0; chunk < session->chunks; chunk++, session->watch->done++) {
        const int32_t *tokens = session->tokens + chunk * CHUNK_TOKENS;
        struct predictions predictions = {
            session->engine, JUDGED, session->runner.words,
            runner_predict(&session->runner, tokens, CHUNK_TOKENS, FIRST_JUDGED)};
        kept_logit *reference = BUFFER_ITEMS(&job->reference, kept_logit);
        if (!predictions.logits)
            return false;
        if (is_source)
            keep_logits(predictions, reference);
        bool ok = is_source
                      ? file_write_at(job->reference_file, chunk * bytes,
                                      (struct bytes){job->reference.data, bytes}, error)
                      : file_read_at(job->reference_file, chunk * bytes, reference, bytes, error);
        if (!ok)
            return error_prefix(error,
                                "cannot keep %.0f MB of predictions in %s; set TMPDIR to a folder "
                                "with room, or give less text",
                                (double)(bytes * session->chunks) / 1e6,
                                session->target.parent.text);
        add_agreement(predictions, reference, tokens + FIRST_JUDGED + 1, sums);
    }
    return true;
}

/* Of a split model, that is all parts. */
static size_t bytes_of_model(const char *path)
{
    struct stat status;
    size_t bytes = stat(path, &status) ? 0 : (size_t)status.st_size,
           ending = strlen("-00001-of-00002.gguf"), length = strlen(path);
    struct bytes end = bytes_of(length > ending ? path + length - ending : "");
    size_t parts = bytes_drop_prefix(&end, "-00001-of-") ? strtoul(end.data, NULL, 10) : 1;
    for (size_t part = 2; part <= parts; part++) {
        struct file_path next;
        snprintf(next.text, sizeof next.text, "%.*s" PART_ENDING, (int)(length - ending), path,
                 part, parts);
        bytes += stat(next.text, &status) ? 0 : (size_t)status.st_size;
    }
    return bytes;
}

/* A name must stay text in a table of Markdown. */
static void print_cell(struct document *out, const char *name)
{
    char masked[PATH_MAX];
    struct writer writer = WRITER_ON(masked);
    write_masked(&writer, bytes_of(name));
    for (const char *c = masked; *c; c++) {
        bool is_within_word = *c == '_' && c > masked && isalnum((unsigned char)c[-1]) &&
                              isalnum((unsigned char)c[1]);
        document_printf(out, "%s%c", is_one_of(*c, "\\|`*_<>[]&~$") && !is_within_word ? "\\" : "",
                        *c);
    }
}

static void print_result(struct comparison *job, size_t number, struct agreement sums)
{
    struct document *out = &job->out;
    const char *path = job->session->files[number];
    double bits = job->session->runner.bits_per_weight,
           mean = fmax(sums.divergence / sums.tokens, 0),
           same = sums.same_first_choices / sums.tokens;
    double error = sqrt(fmax(sums.squared_divergence / sums.tokens - mean * mean, 0) /
                        (sums.tokens - 1)),
           perplexity = fmin(exp(sums.surprise / sums.tokens), DBL_MAX);
    if (job->session->prints_json) {
        document_printf(out, "%s\n{\"file\":", number ? "," : "[");
        document_add_string(out, bytes_of(path));
        document_printf(out,
                        ",\"bytes\":%zu,\"bits_per_weight\":%.6g,\"kl\":%.6g,\"kl_error\":%.6g,"
                        "\"same_first_choice\":%.6g,\"perplexity\":%.6g}",
                        bytes_of_model(path), bits, mean, error, same, perplexity);
        return;
    }
    if (!number)
        document_printf(out, "| File | MB | Bits a weight | KL divergence | Same first choice | "
                             "Perplexity |\n| --- | ---: | ---: | ---: | ---: | ---: |\n");
    document_printf(out, "| ");
    print_cell(out, path);
    document_printf(out, " | %.1f | %.2f | %.4f ± %.4f | %.1f%% | %.2f |\n",
                    (double)bytes_of_model(path) / 1e6, bits, mean, error, 100 * same, perplexity);
}

/* With no source, it only sees that each file loads, which spares a mistyped name the wait. */
static bool check_vocabularies(struct session *session, const struct runner *source)
{
    struct runner other = {session->account, .engine = session->engine};
    bool ok = true;
    for (size_t i = 0; ok && i < session->file_count; i++) {
        if (file_exists(session->files[i], "."))
            return fail(session->account->error, MALFORMED_BODY,
                        "%s is a folder, and llama.cpp runs only GGUF; give its weights as floats, "
                        "which quantd convert FOLDER NAME.gguf --scheme BF16 writes",
                        session->files[i]);
        ok = runner_open(&other, session->files[i], true);
        if (ok && source && other.vocabulary_digest != source->vocabulary_digest)
            ok = fail(session->account->error, MALFORMED_BODY,
                      "%s has another vocabulary than %s, so it is of another model",
                      session->files[i], session->model);
        runner_close(&other);
    }
    return ok;
}

static bool check_is_finite(const struct session *session, const char *path, struct agreement sums)
{
    return isfinite(sums.divergence + sums.surprise) ||
           fail(session->account->error, NON_FINITE_INPUT,
                "%s predicts NaN or infinity; it is damaged", path);
}

static bool run_all(struct comparison *job)
{
    struct session *session = job->session;
    struct agreement of_source = {0};
    session->watch->in_all = (1 + session->file_count) * session->chunks;
    if (!run_text(job, true, &of_source) || !check_is_finite(session, session->model, of_source))
        return false;
    for (size_t i = 0; i < session->file_count; i++) {
        struct agreement sums = {0};
        runner_close(&session->runner);
        if (!runner_open(&session->runner, session->files[i], false) ||
            !run_text(job, false, &sums) || !check_is_finite(session, session->files[i], sums))
            return false;
        print_result(job, i, sums);
    }
    if (session->prints_json)
        document_printf(&job->out, "\n]\n");
    else
        document_printf(
            &job->out,
            "\nThe figures are over %.0f tokens, on which the source's perplexity is %.2f.\n",
            of_source.tokens, exp(of_source.surprise / of_source.tokens));
    return buffer_append(session->account, &session->output, buffer_bytes(&job->out.text));
}

/* It has no name, so that not even a kill leaves it behind. */
static bool open_reference_file(struct comparison *job)
{
    struct file_path path = path_in(job->session->target.staging.text, "predictions");
    job->reference_file = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return (job->reference_file >= 0 && !unlink(path.text)) ||
           fail_by_errno(job->session->account->error);
}

bool compare(struct session *session)
{
    const char *folder = getenv("TMPDIR");
    struct comparison job = {session, -1, .out.account = session->account};
    bool ok =
        check_vocabularies(session, NULL) &&
        session_open(session,
                     path_in(folder && *folder ? folder : "/tmp", ".quantd-predictions").text) &&
        check_vocabularies(session, &session->runner) && open_reference_file(&job) && run_all(&job);
    if (job.reference_file >= 0)
        close(job.reference_file);
    session_close(session, false);
    buffer_free(session->account, &job.out.text);
    buffer_free(session->account, &job.reference);
    return ok;
}
