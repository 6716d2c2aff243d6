/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/detect/saturation.h"

#include <string.h>

#include "engine/trace/journal/slots.h"

/* More than the ten seconds for which one count of httpd's scoreboard stands. */
#define RAISED_LEVEL 15

#define QUEUED_US XP_SECOND
#define CENSUS_LIFE_NS (15 * XP_NS_PER_SECOND)

xp_saturation_t xp_saturation_resume(int64_t since_us)
{
    return (xp_saturation_t){RAISED_LEVEL, true, since_us};
}

bool xp_is_queued(const json_t *request)
{
    return strcmp(xp_json_string_at(request, "phase"), XP_PHASE_FPM_WAIT) == 0 &&
           xp_json_number_at(request, "elapsed_ms") >= QUEUED_US / 1000;
}

/* Requests to a pool without the probe seem to wait from start to end, so some must be in PHP. */
static bool has_queue(xp_inflight_lister_t *list, apr_pool_t *scratch)
{
    const json_t *requests = json_object_get(list(scratch), "requests");
    bool is_queued = false;
    bool is_in_php = false;

    for (size_t i = 0; i < json_array_size(requests); i++) {
        const json_t *request = json_array_get(requests, i);

        is_queued |= xp_is_queued(request);
        is_in_php |= strcmp(xp_json_string_at(request, "phase"), XP_PHASE_PHP) == 0 &&
                     strcmp(xp_json_string_at(request, "origin"), "job") != 0;
    }
    return is_queued && is_in_php;
}

/*
 * The slots show the workers that run a handler, at any moment. The scoreboard also shows those
 * that only hold a connection, but httpd's parent counts it less often.
 */
static bool is_saturated(xp_segment_t *segment, xp_inflight_lister_t *list, apr_pool_t *scratch)
{
    uint64_t now_ns = xp_clock_now();
    uint32_t limit = segment->workers.limit;
    uint32_t handlers = 0;
    bool may_be_queued = false;
    size_t i = 0;

    for (; (i = xp_slot_next_taken(segment, i)) < XP_HTTPD_SLOTS; i++) {
        xp_slot_view_t view;

        if (xp_slot_read(&view, NULL, segment, i) == XP_SLOT_IN_USE) {
            handlers++;
            may_be_queued |= view.phase == XP_IN_HANDLER && view.header.php_runs == 0 &&
                             view.header.start_us + QUEUED_US < now_ns / XP_NS_PER_US;
        }
    }
    bool is_counted = now_ns - segment->workers.counted_ns < CENSUS_LIFE_NS;

    return (limit > 0 && (handlers >= limit || (is_counted && segment->workers.busy >= limit))) ||
           (may_be_queued && i < XP_SLOT_COUNT && has_queue(list, scratch));
}

void xp_saturation_look(xp_saturation_t *saturation, xp_segment_t *segment,
                        xp_inflight_lister_t *list, int64_t now_us, apr_pool_t *scratch)
{
    if (saturation->level == 0) {
        saturation->since_us = now_us;
    }
    saturation->level = (int)xp_clamp(
        saturation->level + (is_saturated(segment, list, scratch) ? 1 : -1), RAISED_LEVEL);
    saturation->is_raised =
        saturation->level == RAISED_LEVEL || (saturation->is_raised && saturation->level > 0);
}
