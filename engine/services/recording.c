/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/services/recording.h"

#include <pthread.h>
#include <string.h>

#include "engine/services/ingest.h"
#include "engine/trace/journal/decode.h"
#include "engine/trace/journal/inflight.h"

/*
 * Traces are decoded and stored a second's worth at a time: the first of a batch finds every cache
 * cold, and costs several times as much as the next. A large batch is begun early.
 */
#define BATCH_NS (900 * XP_NS_PER_MS)
#define LARGE_BATCH_BYTES (512 * XP_KIB)

typedef struct {
    const xp_collector_t *collector;
    pthread_mutex_t lock; /* Guards the assembler. Nothing slow is done under it. */
    xp_assembler_t *assembler;
    uint64_t next_batch_ns;
} service_t;

/* Static, since another thread may ask what is in flight before the start and after the stop. */
static service_t recording = {.lock = PTHREAD_MUTEX_INITIALIZER};

static apr_status_t start(void **state, const xp_collector_t *collector)
{
    pthread_mutex_lock(&recording.lock);
    recording.collector = collector;
    recording.assembler = xp_assembler_create(collector->segment);
    pthread_mutex_unlock(&recording.lock);
    *state = &recording;
    return recording.assembler ? APR_SUCCESS : APR_ENOMEM;
}

static void drain(void *state)
{
    service_t *service = state;

    pthread_mutex_lock(&service->lock);
    xp_assembler_drain(service->assembler, xp_clock_now());
    pthread_mutex_unlock(&service->lock);
}

static bool is_busy(void *state)
{
    service_t *service = state;

    pthread_mutex_lock(&service->lock);
    bool is_flooded = xp_assembler_is_flooded(service->assembler);
    pthread_mutex_unlock(&service->lock);
    return is_flooded;
}

static void store(const xp_collector_t *collector, const xp_trace_chunks_t *chunks,
                  apr_pool_t *pool)
{
    const xp_settings_t *settings = collector->settings;
    xp_trace_t *trace = xp_record_decode(chunks->chunks, chunks->last_us, pool).trace;

    /* Only the end of it is left, and nobody could find or make sense of that. */
    if (trace->url[0] == '\0') {
        xp_count(collector->segment, XP_COUNTER_TRACE_RECORDS, 1);
        return;
    }
    trace->host = settings->host;
    for (uint32_t i = 0; i < settings->label_count; i++) {
        /* A virtual host's label replaces the server's. */
        if (!xp_trace_pair_get(trace->labels, settings->labels[i].key)) {
            xp_trace_add_pair(trace->labels, settings->labels[i].key, settings->labels[i].value);
        }
    }
    xp_ingest_trace(trace);
}

static void store_finished(service_t *service, size_t min_bytes, apr_pool_t *scratch)
{
    pthread_mutex_lock(&service->lock);
    xp_trace_chunks_t *chunks = xp_assembler_finished_bytes(service->assembler) >= min_bytes
                                    ? xp_assembler_take(service->assembler)
                                    : NULL;
    pthread_mutex_unlock(&service->lock);

    while (chunks) {
        xp_trace_chunks_t *next = chunks->next;

        store(service->collector, chunks, scratch);
        apr_pool_clear(scratch);
        xp_assembler_release(service->assembler, chunks);
        chunks = next;
    }
}

static void work(void *state, apr_pool_t *scratch)
{
    service_t *service = state;
    uint64_t now = xp_clock_now();
    bool is_due = now >= service->next_batch_ns;

    store_finished(service, is_due ? 0 : LARGE_BATCH_BYTES, scratch);
    if (is_due && xp_ingest_flush()) {
        service->next_batch_ns = now + BATCH_NS;
    }
}

static apr_status_t store_all(service_t *service, apr_pool_t *pool)
{
    apr_pool_t *scratch;
    apr_status_t rv = apr_pool_create(&scratch, pool);

    if (rv == APR_SUCCESS) {
        drain(service);
        store_finished(service, 0, scratch);
        (void)xp_ingest_flush();
    }
    return rv;
}

static void stop(void *state)
{
    service_t *service = state;

    (void)store_all(service, service->collector->pool);
    pthread_mutex_lock(&service->lock);
    xp_assembler_destroy(service->assembler);
    service->assembler = NULL;
    pthread_mutex_unlock(&service->lock);
}

json_t *xp_recording_inflight(apr_pool_t *pool)
{
    xp_inflight_t *inflight = NULL;

    pthread_mutex_lock(&recording.lock);
    if (recording.assembler) {
        inflight = xp_inflight_read(recording.collector->segment, pool);
        xp_assembler_drain(recording.assembler, xp_clock_now());
        xp_inflight_complete(inflight, recording.assembler);
    }
    pthread_mutex_unlock(&recording.lock);
    return inflight ? xp_json_keep(xp_inflight_to_json(inflight), pool) : NULL;
}

static apr_status_t list_inflight(xp_bytes_t *reply, void *state, xp_bytes_t request,
                                  apr_pool_t *pool)
{
    const char *text = xp_json_dump(xp_recording_inflight(pool), pool);

    (void)state;
    (void)request;
    *reply = (xp_bytes_t){text, strlen(text)};
    return reply->length > 0 ? APR_SUCCESS : APR_ENOMEM;
}

static apr_status_t flush(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    (void)reply;
    (void)request;
    return store_all(state, pool);
}

static const xp_command_t commands[] = {
    {XP_INFLIGHT_COMMAND, list_inflight},
    {XP_RECORD_FLUSH_COMMAND, flush},
    {NULL, NULL},
};

const xp_service_t xp_record_service = {
    .name = "recording",
    .start = start,
    .drain = drain,
    .is_busy = is_busy,
    .work = work,
    .stop = stop,
    .commands = commands,
};
