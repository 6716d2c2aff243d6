/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/resources.h"

#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/run.h"
#include "engine/php/core/builtin.h"
#include "engine/php/core/command.h"

#include <SAPI.h>
#include <zend_ini.h>

#define OPCACHE_LOOK_PERIOD_NS (2 * XP_NS_PER_SECOND)

static xp_resources_t *const run = &xp_run.resources;

static struct {
    xp_builtin_t get_status;
    const zend_ini_entry *enable;
    const zend_ini_entry *restrict_api;
    uint64_t next_look_ns;
    bool is_full;
} opcache;

void xp_resources_install(void)
{
    opcache.get_status = xp_builtin_find("opcache_get_status");
    opcache.enable = zend_hash_str_find_ptr(EG(ini_directives), ZEND_STRL("opcache.enable"));
    opcache.restrict_api =
        zend_hash_str_find_ptr(EG(ini_directives), ZEND_STRL("opcache.restrict_api"));
}

void xp_resources_begin(void)
{
    run->cpu_ns = xp_clock_read(CLOCK_THREAD_CPUTIME_ID);
    getrusage(RUSAGE_THREAD, &run->usage);
    run->heap_peak = zend_memory_peak_usage(true);
    run->memory_limit = xp_resources_memory_limit();
    run->largest_heap = zend_memory_usage(true);
    run->opcache = XP_OPCACHE_UNKNOWN;
}

void xp_resources_note_heap(void)
{
    run->largest_heap = MAX(run->largest_heap, zend_memory_usage(true));
}

uint64_t xp_resources_memory_limit(void)
{
    return PG(memory_limit) > 0 ? (uint64_t)PG(memory_limit) : 0;
}

static bool ask_if_opcache_is_full(void)
{
    zval without_scripts = {0};
    zval status;
    bool is_full = false;

    ZVAL_FALSE(&without_scripts);
    xp_builtin_call(&status, &opcache.get_status, &without_scripts, 1);
    if (Z_TYPE(status) == IS_ARRAY) {
        const zval *full = zend_hash_str_find(Z_ARRVAL(status), ZEND_STRL("cache_full"));
        is_full = full && Z_TYPE_P(full) == IS_TRUE;
    }
    zval_ptr_dtor(&status);
    return is_full;
}

/* Asking allocates, and warns if the API is restricted. */
static bool may_ask_opcache(void)
{
    const zend_string *restriction = opcache.restrict_api ? opcache.restrict_api->value : NULL;

    return !xp_run.has_failed && (!restriction || ZSTR_LEN(restriction) == 0) &&
           (run->memory_limit == 0 ||
            zend_memory_usage(true) + ZEND_MM_CHUNK_SIZE <= run->memory_limit);
}

static xp_opcache_state_t opcache_state(void)
{
    uint64_t now = xp_clock_coarse();

    if (!opcache.enable || !opcache.enable->value || !zend_ini_parse_bool(opcache.enable->value)) {
        return XP_OPCACHE_OFF;
    }
    if (now >= opcache.next_look_ns && may_ask_opcache()) {
        opcache.next_look_ns = now + OPCACHE_LOOK_PERIOD_NS;
        opcache.is_full = ask_if_opcache_is_full();
    }
    return opcache.is_full ? XP_OPCACHE_FULL : XP_OPCACHE_ON;
}

void xp_resources_read_settings(void)
{
    run->memory_limit = xp_resources_memory_limit();

    /* A command compiles each file once, so it loses nothing without opcache. */
    run->opcache = xp_is_command() ? XP_OPCACHE_UNKNOWN : opcache_state();
}

/* The heap starts out with the chunks that earlier requests left, which this one may not need. */
static uint64_t memory_peak(void)
{
    size_t heap_peak = zend_memory_peak_usage(true);
    size_t needed = ZEND_MM_ALIGNED_SIZE_EX(zend_memory_peak_usage(false), ZEND_MM_CHUNK_SIZE);

    /* PHP's peak may be an earlier job's. Resetting it would change what the script reads. */
    if (xp_run.is_job && heap_peak <= run->heap_peak) {
        xp_resources_note_heap();
        return run->largest_heap;
    }
    return run->heap_peak > ZEND_MM_CHUNK_SIZE ? MIN(heap_peak, needed) : heap_peak;
}

static uint64_t microseconds_between(struct timeval from, struct timeval to)
{
    int64_t difference = (to.tv_sec - from.tv_sec) * 1000000 + (to.tv_usec - from.tv_usec);

    return difference > 0 ? (uint64_t)difference : 0;
}

void xp_resources_write_end(uint64_t end_us)
{
    /* Only the clock is exact: getrusage() splits its time by kernel ticks. */
    uint64_t cpu_us = (xp_clock_read(CLOCK_THREAD_CPUTIME_ID) - run->cpu_ns) / XP_NS_PER_US;
    struct rusage usage = run->usage;

    getrusage(RUSAGE_THREAD, &usage);

    uint64_t system_us = MIN(microseconds_between(run->usage.ru_stime, usage.ru_stime), cpu_us);
    XP_JOURNAL(&xp_run.journal, XP_EVENT_RUN_END, end_us, cpu_us - system_us, system_us,
               memory_peak(), run->memory_limit, run->opcache,
               xp_run.is_job ? 0 : (uint64_t)SG(sapi_headers).http_response_code);
}
