/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/samples.h"

#include "engine/base/hot.h"
#include "engine/php/core/builtin.h"
#include "engine/php/core/command.h"
#include "engine/php/tracing/activity.h"
#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/growth.h"
#include "engine/php/tracing/run.h"
#include "engine/php/tracing/stacks.h"
#include "engine/php/tracing/ticker.h"

/* The period doubles each time a run's samples have taken this much more of its journal. */
#define BYTES_PER_DOUBLING (96 * XP_KIB)
#define SAMPLE_WEIGHT 32 /* counted for each besides its bytes: the store keeps more of it */

/* Samples may go on past the journal's limit. With the doubling, this lasts for over a month. */
#define MAX_JOURNAL_BYTES (2 * XP_RUN_MAX_BYTES)

/* How often a long run writes its totals, and a command looks for new monitors. */
#define UPKEEP_PERIOD_US 1000000

/* The VM looks for interrupts at every call, so the frame of a tick is never far up. */
#define MAX_FRAMES_SINCE_TICK 4

static struct {
    uint64_t period_us;
    uint64_t start_us; /* of the first period that has no sample yet */
    uint64_t due_us;   /* the moment in it whose stack counts */
    uint64_t totals_due_us;
    uint64_t monitors_due_us;
    uint64_t bytes;
    uint64_t thinned; /* samples that a longer period left out */
    uint64_t dropped;
} run XP_HOT_DATA;

static zend_function fetching_rows = {.type = ZEND_INTERNAL_FUNCTION};

static void (*next_interrupt)(zend_execute_data *frame);
static xp_builtin_t get_async_signals;
static bool has_pcntl XP_HOT_DATA;

uint64_t xp_samples_interval_us(void)
{
    uint64_t interval = xp_probe_settings()->sample_interval_ns;

    return MIN(MAX(interval, XP_MIN_SAMPLE_INTERVAL_NS), XP_MAX_SAMPLE_INTERVAL_NS) / XP_NS_PER_US;
}

/* A random moment in the period makes requests shorter than it count for their true time. */
static void start_ticking(uint64_t period_us)
{
    uint16_t random;

    memcpy(&random, xp_run.journal.header.id.bytes + 8, sizeof random);
    run.period_us = period_us;
    run.due_us = run.start_us + (period_us * random >> 16);
    xp_ticker_set(run.due_us, period_us);
}

static XP_HOT void take_sample(uint64_t now_us, const zend_execute_data *frame,
                               const zend_function *leaf)
{
    uint64_t periods = (now_us - run.due_us) / run.period_us + 1;
    uint64_t duration_us = periods * run.period_us;
    uint64_t size = xp_journal_size(&xp_run.journal);

    if (size < MAX_JOURNAL_BYTES) {
        xp_stack_record(frame, leaf);
        XP_JOURNAL(&xp_run.journal, XP_EVENT_SAMPLE, run.start_us, duration_us);
        xp_growth_note();
        if (xp_run.is_job) {
            xp_resources_note_heap();
        }
        if (now_us >= run.totals_due_us) {
            run.totals_due_us = now_us + UPKEEP_PERIOD_US;
            xp_activity_write_totals();
        }
        xp_journal_publish(&xp_run.journal);
        xp_journal_date_stack(&xp_run.journal, now_us);
        run.thinned += duration_us / xp_samples_interval_us() - periods;
    } else {
        run.dropped += duration_us / xp_samples_interval_us();
    }
    run.start_us += duration_us;
    run.due_us += duration_us;
    run.bytes += xp_journal_size(&xp_run.journal) - size + SAMPLE_WEIGHT;
    if (run.bytes >= BYTES_PER_DOUBLING) {
        run.bytes = 0;
        start_ticking(2 * run.period_us);
    }
}

XP_HOT void xp_samples_before_wait(uint64_t now_us)
{
    const zend_execute_data *frame = EG(current_execute_data);

    if (now_us >= run.due_us) {
        bool is_builtin = frame && frame->func && !ZEND_USER_CODE(frame->func->type);
        take_sample(now_us, is_builtin ? frame->prev_execute_data : frame, NULL);
    }
}

XP_HOT void xp_samples_settle(uint64_t now_us)
{
    if (now_us >= run.due_us) {
        take_sample(now_us, EG(current_execute_data), NULL);
    }
}

XP_HOT uint64_t xp_samples_after_wait(void)
{
    xp_ticker_resume();

    uint64_t now_us = xp_run_now();

    xp_samples_settle(now_us);
    return now_us;
}

uint64_t xp_samples_after_fetch(void)
{
    xp_ticker_resume();

    uint64_t now_ns = xp_clock_now();

    if (now_ns / XP_NS_PER_US >= run.due_us) {
        take_sample(now_ns / XP_NS_PER_US, EG(current_execute_data), &fetching_rows);
    }
    return now_ns;
}

/*
 * The VM takes an interrupt only after a built-in function has returned, but that function's
 * frame is still intact above the stack's top. Nothing in it is followed until it is known.
 */
static const zend_function *returned_builtin(const void *address, const zend_execute_data *caller)
{
    const zend_execute_data *frame = address;
    uintptr_t start = (uintptr_t)ZEND_VM_STACK_ELEMENTS(EG(vm_stack));
    uintptr_t end = (uintptr_t)EG(vm_stack_end) - sizeof *frame;

    if ((uintptr_t)address < start || (uintptr_t)address > end) {
        return NULL;
    }
    return frame->prev_execute_data == caller && xp_builtin_exists_at(frame->func) ? frame->func
                                                                                   : NULL;
}

static void sample_tick(const void *ticked, uint64_t now_us)
{
    const zend_execute_data *innermost = EG(current_execute_data);
    const zend_execute_data *frame = innermost;

    for (int i = 0; frame && i < MAX_FRAMES_SINCE_TICK; i++, frame = frame->prev_execute_data) {
        if (frame == ticked) {
            take_sample(now_us, frame, NULL);
            return;
        }
    }
    take_sample(now_us, innermost, returned_builtin(ticked, innermost));
}

/*
 * pcntl runs a script's signal handlers at any interrupt, even if the script wants them run only
 * by pcntl_signal_dispatch(). So it must not hear of the interrupts that ticks cause.
 */
static bool must_hide_ticks(void)
{
    zval is_async;

    if (!has_pcntl) {
        return false;
    }
    xp_builtin_call(&is_async, &get_async_signals, NULL, 0);
    return Z_TYPE(is_async) != IS_TRUE;
}

static XP_HOT void interrupt(zend_execute_data *frame)
{
    const void *ticked;
    bool is_tick = xp_ticker_take(&ticked);

    if (is_tick && xp_run.is_recording) {
        int saved_errno = errno;
        uint64_t now_us = xp_run_now();

        if (now_us >= run.due_us) {
            sample_tick(ticked, now_us);
        }
        if (now_us >= run.monitors_due_us && xp_is_command()) {
            run.monitors_due_us = now_us + UPKEEP_PERIOD_US;
            xp_probe_continue_work();
        }
        errno = saved_errno;
    }
    if (next_interrupt && !(is_tick && must_hide_ticks())) {
        next_interrupt(frame);
    }
}

static void install(void)
{
    fetching_rows.common.function_name =
        zend_string_init(XP_FRAME_FETCHING_ROWS, sizeof XP_FRAME_FETCHING_ROWS - 1, true);

    /* Workers inherit the index. A command makes it when it needs it, and most never do. */
    if (!xp_is_command()) {
        xp_builtins_index();
    }
    has_pcntl = zend_hash_str_exists(&module_registry, ZEND_STRL("pcntl"));
    get_async_signals = xp_builtin_find("pcntl_async_signals");
    next_interrupt = zend_interrupt_function;
    zend_interrupt_function = interrupt;
}

static void uninstall(void)
{
    free(fetching_rows.common.function_name);
    fetching_rows.common.function_name = NULL;
    if (zend_interrupt_function == interrupt) {
        zend_interrupt_function = next_interrupt;
    }
}

static void begin(void)
{
    const void *stale;

    memset(&run, 0, sizeof run);
    run.start_us = xp_run_now();
    run.totals_due_us = run.monitors_due_us = run.start_us + UPKEEP_PERIOD_US;

    /* PHP forgets a pending interrupt between requests, but not between jobs. */
    if (!EG(current_execute_data)) {
        xp_ticker_take(&stale);
    }
    start_ticking(xp_samples_interval_us());
}

static void end(void)
{
    xp_ticker_set(0, 0);
    xp_journal_cut(&xp_run.journal, "samples", run.thinned + run.dropped);
}

const xp_recorder_t xp_sample_recorder = {
    .install = install,
    .begin = begin,
    .end = end,
    .uninstall = uninstall,
};
