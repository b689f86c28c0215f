#include "server/config.h"

#include <stdlib.h>

static bool load_certificate(struct config *config, const struct options *options, bool is_reload,
                             struct error *error)
{
    if (!(config->tls_cert = read_text_file(options->tls_cert, is_reload, error)) ||
        !(config->tls_key = read_text_file(options->tls_key, is_reload, error)))
        return false;
    config->certificate = certificate_load(config->tls_cert, config->tls_key, error);
    return config->certificate;
}

static bool load(struct config *config, const struct options *options, bool is_reload,
                 struct error *error)
{
    if (!profiles_load(&config->profiles, options->profiles))
        return fail(error, INTERNAL_ERROR, "%s", config->profiles.error.message);
    return (!options->tls_cert || load_certificate(config, options, is_reload, error)) &&
           (!options->token_file ||
            tokens_load(&config->tokens, options->token_file, is_reload, error));
}

static bool find_counters(struct config *config, struct metrics *metrics, struct error *error)
{
    bool ok = (config->profile_metrics =
                   (struct profile_metrics **)calloc(config->profiles.count + 1, sizeof(void *)));
    for (size_t i = 0; ok && i < config->profiles.count; i++)
        ok = (config->profile_metrics[i] =
                  metrics_of_profile(metrics, config->profiles.items[i].name));
    return ok || refuse_out_of_memory(error);
}

bool configs_load(struct configs *configs, const struct options *options, struct metrics *metrics,
                  struct error *error)
{
    struct config *config = calloc(1, sizeof *config);
    if (!config)
        return refuse_out_of_memory(error);
    config->holders = 1;
    bool ok =
        load(config, options, configs->current, error) && find_counters(config, metrics, error);
    if (ok) {
        pthread_mutex_lock(&configs->lock);
        struct config *old = configs->current;
        configs->current = config;
        config = old;
        pthread_mutex_unlock(&configs->lock);
    }
    config_release(config);
    return ok;
}

struct config *config_hold(struct configs *configs)
{
    pthread_mutex_lock(&configs->lock);
    struct config *config = configs->current;
    config->holders++;
    pthread_mutex_unlock(&configs->lock);
    return config;
}

void config_release(struct config *config)
{
    if (!config || --config->holders)
        return;
    profiles_free(&config->profiles);
    free((void *)config->profile_metrics);
    free(config->tokens.items);
    free(config->tls_cert);
    free(config->tls_key);
    certificate_free(config->certificate);
    free(config);
}
