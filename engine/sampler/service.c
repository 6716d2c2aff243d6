/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/service.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/base/log.h"
#include "engine/sampler/session_builder.h"
#include "engine/sampler/checkpoint.h"
#include "engine/sampler/record.h"

/* Records that may wait for the work thread while it does something else. */
#define BACKLOG_BYTES (32 * XP_MIB)
/* How long past the deadline to wait for workers that have not left; a killed one never does. */
#define STRAGGLER_NS XP_NS_PER_SECOND
#define CHECKPOINT_NS XP_NS_PER_SECOND
/* Checkpoints take at most one part in this many of the work thread's time. */
#define CHECKPOINT_SHARE 1000

typedef struct queued_t {
    struct queued_t *next;
    size_t length;
    uint64_t bytes[];
} queued_t;

typedef struct {
    const xp_collector_t *collector;
    xp_sampler_region_t *region;

    /* Guards the ring's reader and the backlog. Never held across disk work. */
    pthread_mutex_t lock;
    xp_ring_reader_t reader;
    queued_t *first;
    queued_t **last;
    size_t backlog_bytes;

    /* Only the work thread uses the rest. */
    xp_session_t session;
    apr_pool_t *pool; /* Of the session being assembled, or NULL. */
    xp_session_builder_t *builder;
    uint64_t samples_taken; /* The tally's last value before another session could reset it. */
    uint64_t checkpoint_due_ns;
} service_t;

static void enqueue(void *context, const void *record, size_t length)
{
    service_t *service = context;
    queued_t *queued =
        service->backlog_bytes < BACKLOG_BYTES ? malloc(sizeof(*queued) + length) : NULL;

    if (queued) {
        queued->next = NULL;
        queued->length = length;
        memcpy(queued->bytes, record, length);
        *service->last = queued;
        service->last = &queued->next;
        service->backlog_bytes += sizeof(*queued) + length;
    }
}

static void drain(void *state)
{
    service_t *service = state;
    xp_ring_t ring = xp_sampler_ring(service->collector->segment);

    pthread_mutex_lock(&service->lock);
    xp_ring_drain(&ring, &service->reader, xp_clock_now(), enqueue, service);
    pthread_mutex_unlock(&service->lock);
}

static bool is_busy(void *state)
{
    const service_t *service = state;
    xp_session_t session;

    return xp_session_current(&session, service->collector->segment);
}

static queued_t *take_backlog(service_t *service)
{
    drain(service);
    pthread_mutex_lock(&service->lock);
    queued_t *first = service->first;

    service->first = NULL;
    service->last = &service->first;
    service->backlog_bytes = 0;
    pthread_mutex_unlock(&service->lock);
    return first;
}

static void assemble(service_t *service, queued_t *queued)
{
    while (queued) {
        queued_t *next = queued->next;

        if (service->pool) {
            xp_session_builder_add(service->builder, queued->bytes, queued->length);
        }
        free(queued);
        queued = next;
    }
}

static void begin(service_t *service, const xp_session_t *session)
{
    if (apr_pool_create_unmanaged(&service->pool) != APR_SUCCESS) {
        service->pool = NULL;
        return;
    }
    xp_profile_t *earlier =
        xp_checkpoint_load(service->collector->settings, session, service->pool);

    service->session = *session;
    service->builder =
        xp_session_builder_create(session, earlier, &service->region->libraries, service->pool);
    service->samples_taken = 0;
    service->checkpoint_due_ns = xp_clock_now() + CHECKPOINT_NS;
}

static void count_dropped(service_t *service, xp_profile_t *profile)
{
    uint64_t kept = xp_profile_total(profile).samples;

    if (service->samples_taken > kept) {
        xp_profile_describe(profile)->dropped = service->samples_taken - kept;
        xp_count(service->collector->segment, XP_COUNTER_PROFILE_SAMPLES,
                 service->samples_taken - kept);
    }
}

static const char *describe_failures(const xp_session_tally_t *tally, apr_pool_t *pool)
{
    apr_status_t error = tally->last_error;

    if (tally->failures == 0) {
        return NULL;
    }
    return apr_psprintf(pool, "%u threads or processes could not be sampled: %s", tally->failures,
                        error == EBUSY ? "other code there handles SIGURG"
                                       : apr_psprintf(pool, "%pm", &error));
}

static apr_status_t store_result(service_t *service, apr_pool_t *scratch)
{
    const xp_settings_t *settings = service->collector->settings;
    const xp_result_ticket_t *ticket = &service->session.ticket;
    xp_profile_t *profile = xp_session_builder_profile(service->builder);
    const char *failures = describe_failures(&service->region->tally, scratch);

    xp_profile_describe(profile)->duration_ns = xp_session_length_ns(&service->session);
    count_dropped(service, profile);
    if (failures && service->samples_taken == 0) {
        return xp_result_save_failure(settings, ticket, xp_profile_info(profile)->event, failures,
                                      scratch);
    }
    if (failures) {
        xp_profile_note(profile, failures, 0);
    }
    return xp_result_save(settings, ticket, profile, scratch);
}

static void finish(service_t *service, apr_pool_t *scratch)
{
    apr_status_t rv = store_result(service, scratch);

    if (rv != APR_SUCCESS) {
        xp_log(XP_LOG_ERROR, rv, "cannot store the result of a profiling session");
        xp_count(service->collector->segment, XP_COUNTER_PROFILE_RESULTS, 1);
    }
    xp_session_end(service->collector->segment, &service->session);
    xp_checkpoint_remove(service->collector->settings, scratch);
    apr_pool_destroy(service->pool);
    service->pool = NULL;
}

/*
 * A failed checkpoint matters only if the collector is replaced. Its samples then count as dropped.
 */
static void checkpoint(service_t *service, apr_pool_t *scratch)
{
    uint64_t cpu_before = xp_clock_read(CLOCK_THREAD_CPUTIME_ID);

    xp_checkpoint_save(service->collector->settings, &service->session,
                       xp_session_builder_profile(service->builder), scratch);
    uint64_t cost = xp_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;

    service->checkpoint_due_ns = xp_clock_now() + CHECKPOINT_NS + cost * CHECKPOINT_SHARE;
}

static bool workers_are_done(const service_t *service)
{
    const xp_session_tally_t *tally = &service->region->tally;
    uint64_t deadline = xp_session_deadline(&service->session);

    return xp_clock_now() >= deadline + (tally->left == tally->joined ? 0 : STRAGGLER_NS);
}

/* Take the backlog before reading the session, so that it holds no record of a newer session. */
static void work(void *state, apr_pool_t *scratch)
{
    service_t *service = state;
    queued_t *backlog = take_backlog(service);
    xp_session_t session;
    bool is_published = xp_session_read(&session, service->collector->segment);

    if (is_published && session.number != service->session.number) {
        if (service->pool) {
            finish(service, scratch);
        }
        begin(service, &session);
    }
    assemble(service, backlog);
    if (!service->pool) {
        return;
    }
    xp_session_note_stop(&service->session, service->collector->segment);
    bool is_over = workers_are_done(service);

    /* If the session's record was overwritten, the tally beside it probably was too. */
    if (is_published) {
        service->samples_taken = service->region->tally.samples;
    }
    if (is_over) {
        assemble(service, take_backlog(service));
        finish(service, scratch);
    } else if (xp_clock_now() >= service->checkpoint_due_ns) {
        checkpoint(service, scratch);
    }
}

static apr_status_t start(void **state, const xp_collector_t *collector)
{
    service_t *service = apr_pcalloc(collector->pool, sizeof(*service));

    service->collector = collector;
    service->region = xp_sampler_region(collector->segment);
    service->reader.buffer_size = sizeof(xp_record_t);
    service->reader.buffer = apr_palloc(collector->pool, sizeof(xp_record_t));
    service->last = &service->first;
    *state = service;
    return pthread_mutex_init(&service->lock, NULL);
}

static void stop(void *state)
{
    service_t *service = state;

    if (service->pool) {
        checkpoint(service, service->pool);
        apr_pool_destroy(service->pool);
    }
}

const xp_service_t xp_sampler_service = {
    .name = "sampler",
    .start = start,
    .drain = drain,
    .is_busy = is_busy,
    .work = work,
    .stop = stop,
};
