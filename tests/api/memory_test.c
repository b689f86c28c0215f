/* Limits, and allocations that fail. The linker sends this program's allocations through here. */
#include <sys/mman.h>

#include "api/base/clock.h"
#include "tests/support/expect.h"
#include "tests/support/samples.h"

static _Thread_local bool is_watching;
static _Thread_local long until_failure;

static bool should_fail(void)
{
    return is_watching && --until_failure == 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names
#define WRAP(name, failure, parameters, arguments)                  \
    void *__real_##name parameters;                                 \
    void *__wrap_##name parameters;                                 \
    void *__wrap_##name parameters                                  \
    {                                                               \
        return should_fail() ? (failure) : __real_##name arguments; \
    }
WRAP(malloc, NULL, (size_t size), (size))
WRAP(realloc, NULL, (void *old, size_t size), (old, size))
WRAP(mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset))
WRAP(mremap, MAP_FAILED, (void *old, size_t old_size, size_t size, int flags, void *to),
     (old, old_size, size, flags, to))
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

static void watch(bool is_in_api)
{
    is_watching = is_in_api;
}

/* call_api() checks that the budget returns to zero, and the leak sanitizer checks the rest. */
static void fail_each_allocation(struct call call, void *context)
{
    (void)context;
    call.watch = watch;
    call.cut_seed = 1;
    call.longest_piece = call.body.size / 4;
    for (long nth = 1;; nth++) {
        until_failure = nth;
        SCOPED_ANSWER answer = call_api(call);
        bool has_failed = until_failure <= 0;
        cr_assert_eq(answer.error.code, has_failed ? OVERLOADED : NO_ERROR,
                     "%s as %s, allocation %ld: %s", call.target, call.type, nth,
                     answer.error.message);
        if (!has_failed) {
            cr_assert_gt(nth, 2);
            return;
        }
    }
}

Test(memory, each_failed_allocation_is_a_503)
{
    each_sample(12, fail_each_allocation, NULL);
    each_sample(1500, fail_each_allocation, NULL);
    SCOPED_BLOB floats = random_floats(1, 5 << 20); /* grows through every kind of buffer */
    fail_each_allocation((struct call){"quantize?T=qint8", blob_bytes(floats), .type = RAW}, NULL);
}

static void starve(struct call call, void *context)
{
    (void)context;
    /* Every sample needs more than the first of these limits, so it cannot just be ignored. */
    for (call.max_memory = 1000;; call.max_memory += call.max_memory / 4) {
        SCOPED_ANSWER answer = call_api(call);
        if (!answer.error.code && call.max_memory > 1000) {
            cr_expect_leq(answer.most_memory, call.max_memory, "%s", call.target);
            return;
        }
        cr_assert_eq(answer.error.code, TOO_LARGE, "%s: %s", call.target, answer.error.message);
    }
}

Test(memory, a_request_that_cannot_fit_alone_is_a_413)
{
    each_sample(1500, starve, NULL);
}

Test(memory, a_given_range_keeps_only_the_codes)
{
    SCOPED_BLOB floats = random_floats(2, 1 << 20);
    for (const struct format *const *format = formats; *format; format++) {
        SCOPED_BLOB file = matrix_file((*format)->name, blob_bytes(floats), 1024);
        struct call call = {"quantize?T=qint8&min_range=0&max_range=1&shape=-1,1024&axis=1",
                            blob_bytes(file),
                            (*format)->media_type,
                            .cut_seed = 1,
                            .longest_piece = 60000,
                            .max_memory = 3 << 19};
        expect_headers(call, (*format)->media_type);
        call.target = "quantize?T=qint8"; /* which must keep the floats, and so does not fit */
        expect_refusal(call, TOO_LARGE, "--max-memory");
    }
}

Test(memory, a_tiny_request_buys_nothing_huge)
{
#define GIVEN "quantize?T=qint8&min_range=0&max_range=1"
    expect_refusal((struct call){GIVEN "&shape=1000000000&axis=0", BYTES_OF(float, 1), RAW,
                                 .max_memory = 1 << 20},
                   SHAPE_MISMATCH, "1 values");
    expect_refusal((struct call){GIVEN "&shape=0,65537&axis=1", .type = RAW}, TOO_LARGE, "65536");
    expect_refusal((struct call){GIVEN "&shape=65537,0&format=json", .type = RAW}, TOO_LARGE,
                   "65536");
    expect_refusal((struct call){GIVEN "&shape=40000,1,0&format=json", .type = RAW}, TOO_LARGE,
                   "65536");
    expect_text((struct call){GIVEN "&shape=65536,0&format=json", .type = RAW}, "[],[]],");
}

Test(memory, the_fixed_limits_hold)
{
    SCOPED_BLOB long_name = {0};
    blob_printf(&long_name, "{\"name\":\"%*s\"}", 4 << 20, "");
    expect_refusal((struct call){GIVEN, .body = blob_bytes(long_name)}, TOO_LARGE,
                   "outside the lists");
    expect_refusal((struct call){GIVEN, BYTES_OF(uint64_t, 100000001, '{'), .type = SAFETENSORS},
                   TOO_LARGE, "100000000");
    SCOPED_BLOB long_number = {0};
    blob_printf(&long_number, "[0.%03000d]", 1);
    expect_refusal((struct call){GIVEN, .body = blob_bytes(long_number)}, MALFORMED_BODY, "2048");
    SCOPED_BLOB bomb = gzipped((struct bytes){long_name.data + 16, 1 << 20}, false);
    expect_refusal((struct call){GIVEN, blob_bytes(bomb), RAW, "gzip", .max_body = (1 << 20) - 1},
                   TOO_LARGE, "--max-body");
    expect_headers((struct call){GIVEN, blob_bytes(bomb), RAW, "gzip", .max_body = 1 << 20},
                   "Quantd-Shape: 262144");
}

Test(memory, spare_pages_yield_to_another_request_and_to_time)
{
    struct budget budget;
    struct error error = {0};
    budget_init(&budget, 32 << 20);
    struct account first = {&budget, .error = &error}, second = first;
    struct buffer a = {0}, b = {0};
    cr_assert(buffer_extend_zeroed(&first, &a, 24 << 20));
    account_close(&first);
    cr_expect_eq(budget.used, 24 << 20);
    cr_expect_eq(budget_held(&budget), 0);

    cr_assert(buffer_extend_zeroed(&first, &a, 4 << 20)); /* takes those pages, and needs few */
    cr_assert(buffer_extend_zeroed(&second, &b, 28 << 20));
    cr_expect_not(buffer_reserve(&first, &a, 6 << 20));
    cr_expect_eq(error.code, OVERLOADED);
    account_close(&first);
    account_close(&second);
    budget_trim(&budget, clock_now() - 3600 * SECOND);
    cr_expect_eq(budget.used, 32 << 20);
    budget_trim(&budget, clock_now());
    cr_expect_eq(budget.used, 0);
}

static void expect_abandoned(struct call call, void *stop)
{
    call.stop = stop;
    expect_refusal(call, OVERLOADED, "abandoned");
}

Test(jobs, abandoned_work_is_never_a_200)
{
    atomic_bool stop = true;
    each_sample(12, expect_abandoned, &stop);
}
