#include "server/routes.h"

#include <limits.h>

#include "api/base/clock.h"
#include "api/base/json_tree.h"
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

static void print_info(struct page *page)
{
    const struct options *options = &page->server->options;
    fprintf(page->body,
            "{\"version\":\"%s\",\"isa\":\"%s\",\"threads\":%zu,\"limits\":{\"max_body\":%zu,"
            "\"max_memory\":%zu,\"max_connections\":%zu,\"request_timeout\":%s,\"max_rank\":%d,"
            "\"max_structure\":%d}}\n",
            PACKAGE_VERSION, options->isa->name, options->threads, options->max_body,
            options->max_memory, page->server->connections.limit,
            spelt((double)options->request_timeout / (double)SECOND).text, MAX_RANK,
            MAX_STRUCTURE_BYTES);
}

static void print_metrics(struct page *page)
{
    const struct server *server = page->server;
    struct readings now = {server->connections.open,  server->budget.used,
                           server->budget.limit,      log_dropped(server->log),
                           server->options.isa->name, page->config->profile_metrics};
    metrics_print(page->body, &server->metrics, server->routes, &now);
}

static void print_profile_names(struct page *page)
{
    const struct profiles *profiles = &page->config->profiles;
    fputs("{\"profiles\":[", page->body);
    for (size_t i = 0; i < profiles->count; i++) {
        char name[JSON_STRING_BYTES(NAME_MAX) + 1];
        struct writer writer = WRITER_ON(name);
        write_json_string(&writer, profiles->items[i].name);
        fprintf(page->body, "%s%s", i ? "," : "", name);
    }
    fputs("]}\n", page->body);
}

static void print_profile(struct page *page)
{
    const struct profile *profile =
        profiles_find(&page->config->profiles, bytes_of(page->name), page->error);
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
         .at_any_load = true},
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
