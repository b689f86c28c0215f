#include "server/playground/playground.h"

#include <inttypes.h>
#include <sys/random.h>

#include "api/base/embed.h"

EMBED(page_html, "server/playground/page.html");
EMBED(page_css, "server/playground/page.css");
EMBED(dom_js, "server/playground/dom.js");
EMBED(charts_js, "server/playground/charts.js");
EMBED(samples_js, "server/playground/samples.js");
EMBED(paste_js, "server/playground/paste.js");
EMBED(outline_js, "server/playground/outline.js");
EMBED(inputs_js, "server/playground/inputs.js");
EMBED(requests_js, "server/playground/requests.js");
EMBED(comparison_js, "server/playground/comparison.js");
EMBED(tensor_view_js, "server/playground/tensor_view.js");
EMBED(embeddings_view_js, "server/playground/embeddings_view.js");
EMBED(model_view_js, "server/playground/model_view.js");
EMBED(folders_js, "server/playground/folders.js");
EMBED(model_trials_js, "server/playground/model_trials.js");
EMBED(model_commands_js, "server/playground/model_commands.js");
EMBED(exports_js, "server/playground/exports.js");
EMBED(page_js, "server/playground/page.js");

/* The scripts share one scope, and the last script starts the page. */
static const char *const scripts[] = {
    dom_js,          charts_js,          samples_js,    paste_js,
    outline_js,      inputs_js,          requests_js,   comparison_js,
    tensor_view_js,  embeddings_view_js, model_view_js, folders_js,
    model_trials_js, model_commands_js,  exports_js,    page_js};

/* Prints the page up to a closing tag, and returns the rest. */
static const char *print_until(FILE *out, const char *html, const char *tag)
{
    const char *rest = strstr(html, tag);
    fwrite(html, 1, (size_t)(rest - html), out);
    return rest;
}

void print_playground(struct page *page)
{
    uint64_t random[2];
    char nonce[2 * sizeof random + 1];
    if (getentropy(random, sizeof random)) {
        error_set(page->error, INTERNAL_ERROR, NULL,
                  "the system has no random numbers for the page");
        return;
    }
    snprintf(nonce, sizeof nonce, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    snprintf(page->security_policy, sizeof page->security_policy,
             "default-src 'none'; script-src 'nonce-%s'; style-src 'nonce-%s'; connect-src 'self'; "
             "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
             nonce, nonce);
    const char *html = print_until(page->body, page_html, "</head>");
    fprintf(page->body, "<style nonce=\"%s\">\n%s</style>\n", nonce, page_css);
    html = print_until(page->body, html, "</body>");
    fprintf(page->body, "<script type=\"module\" nonce=\"%s\">\n", nonce);
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        fputs(scripts[i], page->body);
    fprintf(page->body, "</script>\n%s", html);
}
