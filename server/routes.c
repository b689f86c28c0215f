#include "server/routes.h"

#include <limits.h>

#include "api/base/clock.h"
#include "api/base/json_tree.h"
#include "api/model/families/architecture.h"
#include "api/model/planner.h"
#include "api/openapi.h"
#include "server/playground/playground.h"
#include "server/state.h"

#define JSON "application/json"

static void print_health(struct page *page)
{
    fputs("{\"status\":\"ok\"}\n", page->body);
}

static void print_readiness(struct page *page)
{
    if (page->server->draining)
        error_set(page->error, OVERLOADED, NULL, "the server is stopping; use another replica");
    print_health(page);
}

static void print_schemes(FILE *out)
{
    const char *before = "[";
    for (const struct container *const *container = containers; *container; container++) {
        for (const struct scheme *scheme = (*container)->schemes; scheme->name;
             scheme++, before = ",")
            fprintf(out,
                    "%s{\"name\":\"%s\",\"container\":\"%s\",\"needs_importance\":%s,\"takes_group_"
                    "size\":%s}",
                    before, scheme->name, (*container)->title,
                    scheme->needs_importance ? "true" : "false",
                    type_named(*container, bytes_of(scheme->name))->block_columns == GROUP_SIZE
                        ? "true"
                        : "false");
    }
    fputs("]", out);
}

static void print_words(FILE *out, const char *words)
{
    const char *before = "[";
    FOR_EACH_WORD (word, words) {
        fprintf(out, "%s\"%.*s\"", before, (int)word.size, word.data);
        before = ",";
    }
    fputs("]", out);
}

static void print_gguf_families(FILE *out)
{
    for (const struct architecture *family = architectures; family->name; family++) {
        fputs(family == architectures ? "[{\"model_types\":" : "},{\"model_types\":", out);
        print_words(out, family->model_types);
        fputs(",\"classes\":", out);
        print_words(out, family->classes);
    }
    fputs("}]", out);
}

static void print_info(struct page *page)
{
    const struct options *options = &page->server->options;
    fprintf(page->body,
            "{\"version\":\"%s\",\"isa\":\"%s\",\"threads\":%zu,\"limits\":{\"max_body\":%zu,"
            "\"max_memory\":%zu,\"max_connections\":%zu,\"request_timeout\":%s,\"max_rank\":%d,"
            "\"max_structure\":%d},\"schemes\":",
            PACKAGE_VERSION, options->isa->name, options->threads, options->max_body,
            options->max_memory, page->server->connections.limit,
            spelt((double)options->request_timeout / (double)SECOND).text, MAX_RANK,
            MAX_STRUCTURE_BYTES);
    print_schemes(page->body);
    fputs(",\"gguf_families\":", page->body);
    print_gguf_families(page->body);
    fputs("}\n", page->body);
}

static void print_metrics(struct page *page)
{
    struct server *server = page->server;
    struct readings now = {.connections = server->connections.open,
                           .memory_used = budget_held(&server->budget),
                           .memory_of_profiles = server->config.profiles.budget.used,
                           .memory_limit = server->options.max_memory,
                           .log_lines_dropped = log_dropped(server->log),
                           .isa = server->options.isa->name,
                           .profiles = &server->config.profiles,
                           .tokens = &server->config.tokens};
    metrics_print(page->body, &server->metrics, server->routes, &now);
}

/* The two members of /v1/profiles, from one look at the set so that the members agree. */
struct profile_listing {
    struct account *account;
    struct buffer names, digests;
};

static void list_profile(void *context, const struct listed_profile *listed)
{
    struct profile_listing *listing = context;
    struct bytes comma = bytes_of(listing->names.size ? "," : "");
    buffer_append(listing->account, &listing->names, comma);
    buffer_append_json(listing->account, &listing->names, listed->profile->name);
    buffer_append(listing->account, &listing->digests, comma);
    buffer_append_json(listing->account, &listing->digests, listed->profile->name);
    buffer_printf(listing->account, &listing->digests, ":\"%s\"", listed->profile->digest);
}

static void print_profile_names(struct page *page)
{
    struct account account = {.budget = &page->server->budget, .error = page->error};
    struct profile_listing listing = {.account = &account};
    profiles_each(&page->server->config.profiles, list_profile, &listing);
    struct bytes names = buffer_bytes(&listing.names), digests = buffer_bytes(&listing.digests);
    fprintf(page->body, "{\"profiles\":[%.*s],\"digests\":{%.*s}}\n", (int)names.size, names.data,
            (int)digests.size, digests.data);
    account_close(&account);
}

static void print_profile(struct page *page)
{
    const struct profile *profile =
        profile_hold_named(page->profile_hold, bytes_of(page->name), page->error);
    if (profile)
        page->fixed_body = profile->json;
}

static void print_openapi(struct page *page)
{
    page->fixed_body = openapi_json();
}

void routes_init(struct route routes[MAX_ROUTES])
{
    static const struct route pages[] = {
        {"/healthz", JSON, .print = print_health, .is_open = true, .at_any_load = true},
        {"/readyz", JSON, .print = print_readiness, .is_open = true, .at_any_load = true},
        {"/metrics", "text/plain; version=0.0.4; charset=utf-8", .print = print_metrics,
         .takes_metrics_token = true, .at_any_load = true},
        {"/v1/info", JSON, .print = print_info},
        {"/v1/profiles", JSON, .print = print_profile_names},
        {"/v1/profiles/{name}", JSON, .print = print_profile},
        {"/openapi.json", JSON, .print = print_openapi},
        {"/", "text/html; charset=utf-8", .print = print_playground, .is_open = true},
        {.path = "other"},
        {.path = ""},
    };
    _Static_assert(OPERATIONS + COUNT_OF(pages) <= MAX_ROUTES, "every route has a place");
    for (const struct operation *const *operation = operations; *operation; operation++, routes++) {
        *routes = (struct route){.operation = *operation};
        snprintf(routes->path, sizeof routes->path, "/v1/%s", (*operation)->name);
    }
    memcpy(routes, pages, sizeof pages);
}

const struct route *routes_find(const struct route *route, const char *path, const char **name)
{
    for (; route->print || route->operation; route++) {
        size_t fixed = strcspn(route->path, "{");
        if (strncmp(path, route->path, fixed) != 0)
            continue;
        *name = path + fixed;
        if (route->path[fixed] || !**name || !strcmp(*name, "/"))
            break;
    }
    return route;
}
