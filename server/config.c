#include "server/config.h"

#include "api/base/clock.h"
#include "api/base/file.h"

#define POLL_INTERVAL (500 * MILLISECOND)
/* Files may always take this much, which is within the allowance beside --max-memory. */
enum { LEAST_FILE_MEMORY = 4 << 20 };

/* One or two files of secrets that are taken up together. */
struct secret {
    enum file_kind kind;
    const char *paths[MAX_WATCHED_FILES + 1];
    struct tokens *tokens; /* null for the certificate */
};

/* A file with no token is how the last one is revoked. At the start it can only be a mistake. */
static bool take_tokens(const struct secret *secret, struct bytes text,
                        const struct reload_round *round, struct error *error)
{
    if (!tokens_replace(secret->tokens, text, error))
        return false;
    if (secret->tokens->count)
        return true;
    if (round->occasion == AT_START)
        return fail(error, INTERNAL_ERROR, "it holds no token; write one a line");
    log_message(round->log, LOG_WARN, "tokens_revoked",
                "%s holds no token, so it opens nothing until it has one", secret->paths[0]);
    return true;
}

static bool take_secret(struct config *config, const struct secret *secret,
                        const struct bytes *texts, const struct reload_round *round,
                        struct error *error)
{
    if (secret->tokens)
        return take_tokens(secret, texts[0], round, error);
    return tls_replace(&config->tls, texts[0], texts[1], error);
}

/* Only the start may wait for a pipe, such as a shell's <(...). */
static bool read_text(struct account *account, const char *path, enum occasion occasion,
                      bool may_be_empty, struct buffer *text)
{
    bool was_read = occasion == AT_START ? file_read_waiting(account, path, text)
                                         : file_read(account, path, text);
    if (!was_read)
        return false;
    if (!text->size && !may_be_empty)
        return fail(account->error, INTERNAL_ERROR, "it is empty");
    if (memchr(buffer_bytes(text).data, '\0', text->size))
        return fail(account->error, INTERNAL_ERROR, "it is not UTF-8 text");
    return true;
}

static void reload_secret(struct config *config, const struct secret *secret,
                          struct reload_round *round)
{
    struct file_watch *watch = &config->watches[secret->kind];
    if (!secret->paths[0] || !file_watch_is_due(watch, secret->paths, round->occasion))
        return;
    struct error error = {0};
    struct account scratch = {.budget = &config->profiles.budget, .error = &error};
    struct buffer storage[MAX_WATCHED_FILES] = {0};
    struct bytes texts[MAX_WATCHED_FILES] = {0};
    for (size_t i = 0; secret->paths[i]; i++) {
        if (!read_text(&scratch, secret->paths[i], round->occasion, secret->tokens, &storage[i])) {
            error_prefix(&error, "%s", secret->paths[i]);
            break;
        }
        texts[i] = buffer_bytes(&storage[i]);
    }
    if (!file_watch_changed_during_read(watch, secret->paths, round->occasion)) {
        if (!error.code && !take_secret(config, secret, texts, round, &error))
            error_prefix(&error, "%s", secret->paths[0]);
        round_record(round, watch, &error);
    }
    account_close(&scratch);
}

static struct reload_round reload_files(struct config *config, enum occasion occasion)
{
    const struct options *options = config->options;
    const struct secret secrets[] = {
        {TOKEN_FILE, {options->token_file}, &config->tokens},
        {METRICS_TOKEN_FILE, {options->metrics_token_file}, &config->metrics_tokens},
        {CERTIFICATE_FILES, {options->tls_cert, options->tls_key}, NULL},
    };
    struct reload_round round = {occasion, .log = config->log};
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        enum file_kind kind = secrets[i].kind;
        reload_secret(config, &secrets[i], &round);
        config->metrics->is_failing[kind] = config->watches[kind].is_failing;
    }
    if (options->profiles)
        profile_folder_reload(&config->folder, &round);
    config->metrics->is_failing[PROFILE_FILES] = profile_folder_is_failing(&config->folder);
    return round;
}

static void report(struct config *config, const struct reload_round *round)
{
    bool has_failed = round->first_error.code;
    if (round->occasion == ON_POLL && !round->changes && !has_failed)
        return;
    config->metrics->reloads++;
    config->metrics->failures += has_failed;
    if (round->changes || !has_failed)
        log_message(config->log, LOG_INFO, "reloaded", "%zu profiles and %zu tokens are in use",
                    config->profiles.count, config->tokens.count);
}

static void *poll_files(void *argument)
{
    struct config *config = argument;
    for (;;) {
        int64_t next_poll = clock_now() + POLL_INTERVAL;
        struct timespec deadline = {next_poll / SECOND, next_poll % SECOND};
        bool was_woken = !sem_clockwait(&config->wake, CLOCK_MONOTONIC, &deadline);
        if (config->is_closing)
            return NULL;
        struct reload_round round = reload_files(config, was_woken ? ON_SIGNAL : ON_POLL);
        report(config, &round);
    }
}

/* Profiles may take three quarters of --max-memory, so that requests always have room. */
static size_t most_profile_bytes(const struct options *options)
{
    return options->max_memory / 4 * 3;
}

bool config_open(struct config *config, const struct options *options, struct log *log,
                 struct reload_metrics *metrics, struct error *error)
{
    *config = (struct config){.tokens.lock = PTHREAD_MUTEX_INITIALIZER,
                              .metrics_tokens.lock = PTHREAD_MUTEX_INITIALIZER,
                              .tls.lock = PTHREAD_MUTEX_INITIALIZER,
                              .options = options,
                              .log = log,
                              .metrics = metrics,
                              .folder = {options->profiles, .profiles = &config->profiles}};
    sem_init(&config->wake, 0, 0);
    profiles_init(&config->profiles, max_size(most_profile_bytes(options), LEAST_FILE_MEMORY));
    *error = reload_files(config, AT_START).first_error;
    return !error->code;
}

bool config_start_watching(struct config *config, struct error *error)
{
    if (pthread_create(&config->thread, NULL, poll_files, config))
        return fail(error, INTERNAL_ERROR, "the system has no room for another thread");
    config->has_thread = true;
    return true;
}

void config_reload(struct config *config)
{
    sem_post(&config->wake);
}

size_t config_profile_bytes(const struct config *config)
{
    return min_size(config->profiles.budget.used, most_profile_bytes(config->options));
}

void config_close(struct config *config)
{
    if (config->has_thread) {
        config->is_closing = true;
        sem_post(&config->wake);
        pthread_join(config->thread, NULL);
    }
    profile_folder_free(&config->folder);
    profiles_free(&config->profiles);
    tokens_free(&config->tokens);
    tokens_free(&config->metrics_tokens);
    certificate_release(config->tls.current);
}
