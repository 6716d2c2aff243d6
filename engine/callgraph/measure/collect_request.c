/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/measure/collect_request.h"

#include <string.h>

#include <apr_strings.h>
#include <apr_time.h>

#include "engine/base/ascii.h"
#include "engine/protocol/route.h"

#define RING_OFFSET 4096

/* The id, whether the collect request is closed, and how many requests remain: all change in one
 * step. */
#define STATE_CLOSED (UINT64_C(1) << 31)
#define STATE_REMAINING (STATE_CLOSED - 1)
#define STATE_ID(state) ((uint32_t)((state) >> 32))

typedef struct {
    _Atomic uint64_t state;
    _Atomic uint32_t count;
    _Atomic uint32_t collected;
    _Atomic uint32_t failed;
    _Atomic uint32_t cancelled;
    _Atomic uint32_t unmatched;
    _Atomic int64_t expires;
    _Atomic int64_t last_taken;
    char url[XP_COLLECT_REQUEST_TEXT_SIZE];
    char endpoint[XP_COLLECT_REQUEST_TEXT_SIZE];
} shared_request_t;

_Static_assert(sizeof(shared_request_t) <= RING_OFFSET,
               "the collect request must fit before the ring");

static shared_request_t *request_in(xp_segment_t *segment)
{
    return xp_segment_region(segment, XP_REGION_CALLGRAPH);
}

xp_ring_t xp_callgraph_ring(xp_segment_t *segment)
{
    return xp_ring_at((char *)request_in(segment) + RING_OFFSET, XP_CALLGRAPH_SIZE - RING_OFFSET);
}

static bool is_open(uint64_t state)
{
    return !(state & STATE_CLOSED) && (state & STATE_REMAINING) > 0;
}

void xp_collect_request_place(xp_segment_t *segment, const xp_collect_request_t *wanted,
                              int64_t now)
{
    shared_request_t *shared = request_in(segment);
    uint64_t id = STATE_ID(shared->state) % UINT32_MAX + 1;

    /* Whoever read the old collect request, or half of this one, now fails to take it. */
    shared->state = 0;
    atomic_thread_fence(memory_order_release);
    shared->count = wanted->count;
    shared->collected = 0;
    shared->failed = 0;
    shared->cancelled = 0;
    shared->unmatched = 0;
    shared->expires = now + XP_COLLECT_REQUEST_LIFE_SECONDS;
    shared->last_taken = now;
    memcpy(shared->url, wanted->url, sizeof shared->url);
    memcpy(shared->endpoint, wanted->endpoint, sizeof shared->endpoint);
    shared->state = id << 32 | wanted->count;
}

void xp_collect_request_cancel(xp_segment_t *segment)
{
    shared_request_t *shared = request_in(segment);

    if (is_open(atomic_fetch_or(&shared->state, STATE_CLOSED))) {
        shared->cancelled = 1;
    }
}

bool xp_collect_request_is_open(xp_segment_t *segment)
{
    return is_open(atomic_load_explicit(&request_in(segment)->state, memory_order_relaxed));
}

void xp_collect_request_read(xp_collect_request_t *collect, xp_segment_t *segment, int64_t now)
{
    shared_request_t *shared = request_in(segment);
    uint64_t state = shared->state;

    *collect = (xp_collect_request_t){.id = STATE_ID(state),
                                      .count = shared->count,
                                      .remaining = (uint32_t)(state & STATE_REMAINING),
                                      .collected = shared->collected,
                                      .failed = shared->failed,
                                      .unmatched = shared->unmatched,
                                      .cancelled = shared->cancelled != 0,
                                      .expires = shared->expires,
                                      .last_taken = shared->last_taken};
    memcpy(collect->url, shared->url, sizeof collect->url - 1);
    memcpy(collect->endpoint, shared->endpoint, sizeof collect->endpoint - 1);
    /* A count beyond the limit comes from a stray write, and would slow the site for long. */
    if (is_open(state) &&
        (now >= collect->expires || collect->remaining > XP_COLLECT_REQUEST_COUNT_MAX)) {
        atomic_compare_exchange_strong(&shared->state, &state, state | STATE_CLOSED);
    }
}

static char take_decoded(const char **text)
{
    int escaped = xp_percent_byte(*text, strnlen(*text, 3));
    char byte = (char)(escaped >= 0 ? escaped : **text);

    *text += escaped >= 0 ? 3 : 1;
    return (char)(byte == '+' ? ' ' : byte);
}

static bool starts_alike(const char *text, const char *prefix)
{
    while (*prefix != '\0') {
        if (*text == '\0' || take_decoded(&text) != take_decoded(&prefix)) {
            return false;
        }
    }
    return true;
}

bool xp_collect_request_matches_url(const xp_collect_request_t *collect, const char *url)
{
    while (!starts_alike(url, collect->url)) {
        if (*url++ == '\0') {
            return false;
        }
    }
    return true;
}

bool xp_collect_request_fits_route(const xp_collect_request_t *collect, const char *method,
                                   const char *path)
{
    size_t length = strlen(method);
    const char *pattern = collect->endpoint + length;

    return strncmp(collect->endpoint, method, length) == 0 && strncmp(pattern, " /", 2) == 0 &&
           strchr(pattern, '{') != NULL && xp_route_fits(pattern + 1, path);
}

void xp_collect_request_pass(xp_segment_t *segment)
{
    atomic_fetch_add_explicit(&request_in(segment)->unmatched, 1, memory_order_relaxed);
}

const char *xp_collect_request_name(const xp_collect_request_t *collect, apr_pool_t *pool)
{
    apr_time_exp_t placed;

    /* As 32 bits, so that no value in the segment can overflow. */
    apr_time_exp_gmt(
        &placed, apr_time_from_sec((uint32_t)collect->expires - XP_COLLECT_REQUEST_LIFE_SECONDS));
    return apr_psprintf(pool, "%04d%02d%02dT%02d%02d%02dZ-%u", placed.tm_year + 1900,
                        placed.tm_mon + 1, placed.tm_mday, placed.tm_hour, placed.tm_min,
                        placed.tm_sec, collect->id);
}

bool xp_collect_request_take(xp_segment_t *segment, uint32_t id, int64_t now)
{
    shared_request_t *shared = request_in(segment);
    uint64_t state = shared->state;

    while (STATE_ID(state) == id && is_open(state)) {
        if (atomic_compare_exchange_weak(&shared->state, &state, state - 1)) {
            shared->last_taken = now;
            return true;
        }
    }
    return false;
}

void xp_collect_request_report(xp_segment_t *segment, uint32_t id, bool collected)
{
    shared_request_t *shared = request_in(segment);

    if (id != 0 && STATE_ID(shared->state) == id) {
        atomic_fetch_add(collected ? &shared->collected : &shared->failed, 1);
    }
}
