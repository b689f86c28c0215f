#include "tests/support/call.h"

#include <assert.h>
#include <stdlib.h>

#include "tests/support/random.h"

/* Each piece is a copy of its exact size, so that the sanitizers see a read past its end. */
static bool feed(struct job *job, struct call *call, void (*watch)(bool))
{
    bool ok = true;
    while (ok && call->body.size) {
        size_t most =
            call->cut_seed
                ? 1 + random_below(&call->cut_seed, call->longest_piece ? call->longest_piece : 40)
                : SIZE_MAX;
        struct bytes piece = bytes_take(&call->body, most);
        watch(false);
        char *copy = malloc(piece.size);
        watch(true);
        assert(copy);
        ok = job_feed(job, (struct bytes){memcpy(copy, piece.data, piece.size), piece.size});
        free(copy);
    }
    return ok;
}

static void collect(struct job *job, struct answer *answer)
{
    const struct reply *reply = job_reply(job);
    char block[1000];
    blob_printf(&answer->headers, "Content-Type: %s\n", reply->media_type);
    const struct reply_header *headers = BUFFER_ITEMS(&reply->headers, struct reply_header);
    for (size_t i = 0; i < BUFFER_COUNT(&reply->headers, struct reply_header); i++)
        blob_printf(&answer->headers, "%s: %s\n", headers[i].name, headers[i].value);
    for (size_t size; (size = job_read(job, block, sizeof block));)
        blob_add(&answer->body, block, size);
    assert(reply->continues || answer->body.size == reply->size);
}

static void ignore(bool is_in_api)
{
    (void)is_in_api;
}

struct answer call_api(struct call call)
{
    struct answer answer = {0};
    struct budget budget;
    budget_init(&budget, call.max_memory ? call.max_memory : 1 << 30);
    struct service service = {(call.isa ? call.isa : isa_best())->kernels, call.pool,
                              call.max_body ? call.max_body : 1 << 30};
    char *target = strdup(call.target), *query = target;
    const char *name = strsep(&query, "?");
    const struct operation *const *operation = operations;
    while (strcmp((*operation)->name, name) != 0)
        operation++;

    struct profile_hold hold = {.profiles = call.profiles};
    struct request_head head = {*operation,
                                bytes_of(query),
                                bytes_of(call.type),
                                bytes_of(call.encoding),
                                bytes_of(call.accept),
                                call.length,
                                call.length > 0,
                                call.stop,
                                &hold};
    struct account account = {.budget = &budget, .error = &answer.error};
    struct buffer home = {0};
    void (*watch)(bool) = call.watch ? call.watch : ignore;
    watch(true);
    struct job *job = job_open(&service, &account, &home, &head);
    bool ok = job && feed(job, &call, watch);
    answer.most_memory = account.held;
    ok = ok && job_finish(job);
    answer.most_memory = max_size(answer.most_memory, account.held);
    watch(false);
    assert(ok == !answer.error.code);
    blob_add(&answer.body, "", 0);
    if (ok)
        collect(job, &answer);
    account_close(&account);
    profile_release(hold.profile);
    budget_trim(&budget, INT64_MAX);
    assert(budget.used == 0 && budget.open_refusals == 0 && LIST_EMPTY(&budget.mappings[IN_USE]));
    free(target);
    return answer;
}

void answer_free(struct answer *answer)
{
    blob_free(&answer->body);
    blob_free(&answer->headers);
}
