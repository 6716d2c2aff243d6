/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/session.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/sampler/region.h"

#define DEFAULT_SECONDS 10
/* How long past its deadline a session waits for a collector. */
#define EXPIRY_NS (10 * XP_NS_PER_SECOND)

/* A stop is stored beside the record, which readers would miss while it was being rewritten. */
static uint64_t checksum_of(const xp_session_t *session)
{
    xp_session_t as_started;

    memcpy(&as_started, session, sizeof(as_started));
    as_started.stopped_ms = 0;
    return xp_hash_bytes(&as_started, sizeof(as_started), 0) | 1;
}

static uint64_t settle(uint64_t value, uint64_t usual, uint64_t least, uint64_t most)
{
    if (value == 0) {
        return usual;
    }
    if (value < least) {
        return least;
    }
    return value > most ? most : value;
}

static xp_session_options_t settle_options(xp_session_options_t options, const xp_event_t *event)
{
    options.seconds = settle(options.seconds, DEFAULT_SECONDS, 1, XP_SESSION_MAX_SECONDS);
    options.interval = settle(options.interval, event->default_interval, event->least_interval,
                              XP_SESSION_MAX_INTERVAL);
    options.depth = settle(options.depth, XP_SESSION_MAX_DEPTH, 1, XP_SESSION_MAX_DEPTH);
    options.bufsize = settle(options.bufsize, XP_SESSION_MAX_BUFSIZE, 1, XP_SESSION_MAX_BUFSIZE);
    return options;
}

/* Any worker can forge the checksum, so a session's values are checked too. */
static bool is_possible(const xp_session_t *session)
{
    const xp_event_t *event = xp_event_at(session->options.event);

    if (!event || event->source == XP_SOURCE_NONE || session->number == 0 ||
        session->start_ns > xp_clock_now()) {
        return false;
    }
    xp_session_options_t settled = settle_options(session->options, event);

    return memcmp(&settled, &session->options, sizeof(settled)) == 0;
}

void xp_session_note_stop(xp_session_t *session, xp_segment_t *segment)
{
    uint64_t stop = atomic_load(&xp_sampler_region(segment)->stop);

    if (stop >> 32 == session->number) {
        session->stopped_ms = (uint32_t)stop;
    }
}

bool xp_session_read(xp_session_t *session, xp_segment_t *segment)
{
    xp_sampler_region_t *region = xp_sampler_region(segment);
    uint64_t checksum = atomic_load(&region->checksum);

    if (checksum == 0) {
        return false;
    }
    memcpy(session, &region->session, sizeof(*session));
    session->stopped_ms = 0;
    xp_session_note_stop(session, segment);
    return checksum_of(session) == checksum && is_possible(session);
}

bool xp_session_current(xp_session_t *session, xp_segment_t *segment)
{
    return xp_session_read(session, segment) &&
           xp_clock_now() < xp_session_deadline(session) + EXPIRY_NS;
}

uint64_t xp_session_remaining_ns(const xp_session_t *session)
{
    uint64_t now = xp_clock_now();
    uint64_t deadline = xp_session_deadline(session);

    return deadline > now ? deadline - now : 0;
}

/* The checksum is written last, so a process that dies in here leaves no half-written session. */
static void publish(xp_sampler_region_t *region, const xp_session_t *session)
{
    atomic_store(&region->checksum, 0);
    atomic_store(&region->tally.samples, 0);
    atomic_store(&region->tally.joined, 0);
    atomic_store(&region->tally.left, 0);
    atomic_store(&region->tally.failures, 0);
    xp_library_table_clear(&region->libraries);
    memcpy(&region->session, session, sizeof(*session));
    atomic_store(&region->checksum, checksum_of(session));
    xp_wakeup_all(region);
}

apr_status_t xp_session_start(xp_session_t *session, const char **reason, xp_segment_t *segment,
                              const xp_session_options_t *options, const xp_result_ticket_t *ticket,
                              apr_pool_t *pool)
{
    xp_sampler_region_t *region = xp_sampler_region(segment);
    const xp_event_t *event = xp_event_at(options->event);

    if (options->pid != 0 && !xp_workers_contain(region, options->pid)) {
        *reason = apr_psprintf(pool,
                               "Process %d is not one of this server's workers: an httpd child, or "
                               "a PHP-FPM worker that has served one of its requests.",
                               options->pid);
        return APR_EINVAL;
    }
    if (xp_session_current(session, segment)) {
        *reason = "Another instance of profiler is already running.";
        return APR_EBUSY;
    }
    *reason = event ? xp_event_obstacle(event, pool) : "There is no such event.";
    if (!event || *reason) {
        return APR_ENOTIMPL;
    }
    memset(session, 0, sizeof(*session));
    session->options = settle_options(*options, event);
    session->start = apr_time_now();
    session->start_ns = xp_clock_now();
    /* A counter in the segment could be overwritten and repeat a number, so use the clock. */
    session->number = (uint32_t)xp_hash_bytes(&session->start_ns, sizeof(session->start_ns), 0) | 1;
    memcpy(&session->ticket, ticket, sizeof(*ticket));
    publish(region, session);
    return APR_SUCCESS;
}

void xp_session_stop(xp_segment_t *segment, const xp_session_t *session)
{
    xp_sampler_region_t *region = xp_sampler_region(segment);
    uint64_t elapsed_ms = (xp_clock_now() - session->start_ns) / XP_NS_PER_MS;

    if (xp_session_remaining_ns(session) > 0) {
        atomic_store(&region->stop, (uint64_t)session->number << 32 | (uint32_t)(elapsed_ms + 1));
        xp_wakeup_all(region);
    }
}

void xp_session_end(xp_segment_t *segment, const xp_session_t *session)
{
    uint64_t checksum = checksum_of(session);

    atomic_compare_exchange_strong(&xp_sampler_region(segment)->checksum, &checksum, 0);
}
