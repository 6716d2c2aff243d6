/* SPDX-License-Identifier: Apache-2.0 */
/* The unwinder, beside libgcc's; and reads of memory that is not there. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#include "engine/sampler/threads.h"
#include "engine/sampler/unwind.h"

#define DEPTH 128
#define COMPARISONS 2000
#define PAGE ((size_t)getpagesize())

static xp_unwinder_t unwinder;

static void test_reads_stop_at_a_hole(void **state)
{
    char *pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t edge = (uintptr_t)pages + PAGE;
    char copy[1000];

    (void)state;
    for (size_t i = 0; i < PAGE; i++) {
        pages[i] = (char)(i * 7);
    }
    mprotect(pages + PAGE, PAGE, PROT_NONE);
    munmap(pages + 2 * PAGE, PAGE);
    for (int foreign = 0; foreign <= xp_memory_allows_foreign(); foreign++) {
        xp_memory_reset(&unwinder.memory, foreign);
        assert_true(xp_memory_read(copy, &unwinder.memory, edge - 999, 999));
        assert_memory_equal(copy, pages + PAGE - 999, 999);
        assert_false(xp_memory_read(copy, &unwinder.memory, edge - 999, 1000));
        assert_false(xp_memory_read(copy, &unwinder.memory, edge + PAGE, 1));
        assert_false(xp_memory_read(copy, &unwinder.memory, 0, 8));
        assert_false(xp_memory_read(copy, &unwinder.memory, UINTPTR_MAX - 3, 8));
    }
    munmap(pages, 2 * PAGE);
}

typedef struct {
    uintptr_t starts[DEPTH];
    size_t count;
} reference_t;

static _Unwind_Reason_Code note_function(struct _Unwind_Context *context, void *data)
{
    reference_t *reference = data;

    if (_Unwind_GetIP(context) != 0 && reference->count < DEPTH) {
        reference->starts[reference->count++] = _Unwind_GetRegionStart(context);
    }
    return _URC_NO_REASON;
}

static volatile sig_atomic_t compared;
static volatile sig_atomic_t differed;

/* libgcc starts in this handler, so the two are compared from the root. */
static void compare(int number, siginfo_t *info, void *context)
{
    xp_native_frame_t frames[DEPTH];
    xp_registers_t registers;
    reference_t reference = {.count = 0};
    bool rooted;

    (void)number;
    (void)info;
    if (compared == COMPARISONS) {
        return; /* On a slow machine the next signal is always due, and the test could not end. */
    }
    xp_memory_reset(&unwinder.memory, false);
    xp_registers_of_signal(&registers, context);
    size_t count = xp_unwind(frames, &rooted, DEPTH, &registers, &unwinder);

    _Unwind_Backtrace(note_function, &reference);
    /* On arm64 the PLT has no table, and libgcc gets no further. */
    bool has_reference = frames[0].kind != XP_CODE_UNLISTED;
    bool same = rooted && (!has_reference || count < reference.count);

    for (size_t i = 1; same && has_reference && i <= count; i++) {
        same = frames[count - i].address == reference.starts[reference.count - i];
    }
    differed += !same;
    compared++;
}

static int by_text(const void *a, const void *b)
{
    char left[32];
    char right[32];

    (void)snprintf(left, sizeof(left), "%g", *(const double *)a);
    (void)snprintf(right, sizeof(right), "%g", *(const double *)b);
    return strcmp(left, right);
}

/* Signals land in prologues, epilogues, the PLT, the vDSO and libc's assembly. */
static void test_agrees_with_libgcc_at_any_instruction(void **state)
{
    struct sigaction action = {.sa_sigaction = compare, .sa_flags = SA_SIGINFO};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    const struct itimerspec often = {{0, 200000}, {0, 200000}};
    double numbers[50];
    uint64_t random = 1;
    void *primed[1];
    timer_t timer;

    (void)state;
    if (!XP_ARCH_KNOWN) {
        skip();
    }
    backtrace(primed, 1);
    sigaction(SIGURG, &action, NULL);
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    timer_settime(timer, 0, &often, NULL);
    while (compared < COMPARISONS) {
        for (size_t i = 0; i < 50; i++) {
            numbers[i] = (double)(xp_random_below(&random, 1000) + xp_clock_now() % 2) / 7;
        }
        qsort(numbers, 50, sizeof(numbers[0]), by_text);
    }
    timer_delete(timer);
    assert_int_equal(differed, 0);
}

/* Real return addresses among random words, under random registers. */
static void test_survives_garbage_stacks(void **state)
{
    static uintptr_t stack[2048];
    void *code[DEPTH];
    uint64_t code_count = (uint64_t)backtrace(code, DEPTH);
    xp_native_frame_t frames[DEPTH];
    uint64_t random = 2;
    size_t deepest = 0;

    (void)state;
    if (!XP_ARCH_KNOWN) {
        skip();
    }
    for (int round = 0; round < 300; round++) {
        xp_registers_t registers = {.interrupted = true};
        bool rooted;

        for (size_t i = 0; i < 2048; i++) {
            const uintptr_t choices[] = {xp_random_below(&random, UINT64_MAX),
                                         (uintptr_t)&stack[xp_random_below(&random, 2048)],
                                         (uintptr_t)code[xp_random_below(&random, code_count)]};

            stack[i] = choices[xp_random_below(&random, 3)];
        }
        for (unsigned number = 0; number < XP_REGISTER_COUNT; number++) {
            xp_registers_set(&registers, number, stack[number]);
        }
        if (round % 4) {
            xp_registers_set(&registers, XP_REGISTER_SP, (uintptr_t)stack);
        }
        xp_memory_reset(&unwinder.memory, round % 2 && xp_memory_allows_foreign());
        size_t count = xp_unwind(frames, &rooted, DEPTH, &registers, &unwinder);

        assert_in_range(count, 1, DEPTH);
        deepest = count > deepest ? count : deepest;
    }
    assert_true(deepest > 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reads_stop_at_a_hole),
        cmocka_unit_test(test_agrees_with_libgcc_at_any_instruction),
        cmocka_unit_test(test_survives_garbage_stacks),
    };

    xp_objects_refresh();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
