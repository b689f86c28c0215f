#include "tests/support/crowd.h"

enum { VALUES = 768, MOST_REQUESTS = 1000000 };

static void *post_in_a_loop(void *argument)
{
    struct crowd *crowd = argument;
    SCOPED_BLOB floats = ramp(VALUES);
    CURL *session = curl_easy_init();
    for (int i = 0; i < MOST_REQUESTS && !crowd->dismissed && crowd->failed < 100; i++) {
        SCOPED_RESPONSE response =
            fetch(crowd->target, (struct fetch){crowd->path ? crowd->path : IDENTITY,
                                                blob_bytes(floats),
                                                {RAW_TYPE, crowd->authorization},
                                                .session = session});
        if (response.status == 200 && is_ramp(blob_bytes(response.body), VALUES))
            crowd->right++;
        else
            crowd->failed++;
        if (crowd->leaves_when_told && strcasestr(response.head.data, "Connection: close")) {
            crowd->told++;
            break;
        }
    }
    curl_easy_cleanup(session);
    return NULL;
}

void crowd_start(struct crowd *crowd)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    for (size_t i = 0; i < COUNT_OF(crowd->clients); i++)
        pthread_create(&crowd->clients[i], NULL, post_in_a_loop, crowd);
    crowd_await(crowd, 500);
}

void crowd_await(struct crowd *crowd, size_t more)
{
    size_t goal = crowd->right + more;
    EVENTUALLY(crowd->right >= goal || crowd->failed);
}

void crowd_join(struct crowd *crowd)
{
    for (size_t i = 0; i < COUNT_OF(crowd->clients); i++)
        pthread_join(crowd->clients[i], NULL);
    cr_log_info("%s: %zu right replies, %zu failures", criterion_current_test->name,
                (size_t)crowd->right, (size_t)crowd->failed);
    cr_expect_eq(crowd->failed, 0, "%zu requests failed", (size_t)crowd->failed);
}
