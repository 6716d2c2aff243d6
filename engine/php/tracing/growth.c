/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/growth.h"

#include "engine/base/hot.h"
#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/run.h"
#include "engine/php/tracing/stacks.h"

#define MIN_GROWTH (512 * XP_KIB)

static struct {
    size_t peak; /* at the last look */
    size_t largest;
} run XP_HOT_DATA;

static bool is_record(size_t from, size_t to)
{
    return to > from && to - from >= MIN_GROWTH && to - from > run.largest;
}

XP_HOT void xp_growth_note(void)
{
    size_t peak = zend_memory_peak_usage(false);

    if (is_record(run.peak, peak)) {
        run.largest = peak - run.peak;
        XP_JOURNAL(&xp_run.journal, XP_EVENT_GROWTH, run.largest);
    }
    run.peak = peak;
}

/* These can take many megabytes between two samples, the later of which would get the blame. */
static void watch_bulk_allocation(const xp_wrapped_call_t *call)
{
    size_t before = zend_memory_peak_usage(false);

    xp_wrapped_run(call);
    if (is_record(MAX(before, run.peak), zend_memory_peak_usage(false)) && xp_run.is_recording &&
        xp_run_has_room()) {
        run.peak = MAX(before, run.peak);
        xp_stack_record(EG(current_execute_data), NULL);
        xp_growth_note();
    }
}

static void install(void)
{
    static const xp_wrapping_t wrappings[] = {
        {NULL, "array_fill", watch_bulk_allocation, 0},
        {NULL, "file", watch_bulk_allocation, 0},
        {NULL, "file_get_contents", watch_bulk_allocation, 0},
        {NULL, "range", watch_bulk_allocation, 0},
        {NULL, "str_pad", watch_bulk_allocation, 0},
        {NULL, "str_repeat", watch_bulk_allocation, 0},
        {NULL, "stream_get_contents", watch_bulk_allocation, 0},
    };

    XP_BUILTINS_WRAP(wrappings);
}

static void begin(void)
{
    run.peak = zend_memory_peak_usage(false);
    run.largest = 0;
}

const xp_recorder_t xp_growth_recorder = {.install = install, .begin = begin};
