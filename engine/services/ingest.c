/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/services/ingest.h"

#include <string.h>

#include "engine/base/text.h"
#include "engine/store/expiry_clock.h"
#include "engine/store/store.h"
#include "engine/services/endpoints.h"
#include "engine/services/gaps.h"
#include "engine/services/stores.h"
#include "engine/services/watching.h"

#define IDLE_UPKEEP_NS (2 * XP_NS_PER_SECOND)
#define CHECK_INTERVAL_NS (60 * XP_NS_PER_SECOND)

typedef struct {
    const xp_store_t *store;
    xp_store_writer_t *writer;
    xp_store_losses_t losses;
    xp_segment_t *segment;
    const char *state_dir;
    apr_pool_t *pool;
    apr_pool_t *scratch;
    uint32_t uncommitted;
    uint64_t next_upkeep_ns;
    uint64_t next_check_ns;
    xp_expiry_clock_t clock;
} ingest_t;

/* A collector has one store, and only its work thread comes here. */
static ingest_t ingest;

static void commit(void)
{
    xp_segment_t *segment = ingest.segment;

    xp_endpoints_save(false, ingest.scratch);
    ingest.store->commit(ingest.writer, xp_expiry_clock_read(ingest.clock), ingest.scratch);
    segment->store.uncommitted = ingest.uncommitted = 0;
    ingest.next_upkeep_ns = xp_clock_now() + IDLE_UPKEEP_NS;

    xp_count(segment, XP_COUNTER_UNSTORED_TRACES, ingest.losses.traces);
    xp_count(segment, XP_COUNTER_DAMAGED_STORES, ingest.losses.damaged_stores);
    xp_count(segment, XP_COUNTER_DAMAGED_RECORDS, xp_decoder_take_damaged());
    xp_count(segment, XP_COUNTER_DELETED_STORES, ingest.losses.deleted_stores);
    ingest.losses = (xp_store_losses_t){0};
    xp_gaps_update(segment, ingest.state_dir, ingest.scratch);
    apr_pool_clear(ingest.scratch);

    const char *problem = ingest.store->problem(ingest.writer);
    xp_text_copy(segment->store.problem, sizeof segment->store.problem, problem, strlen(problem));
}

void xp_ingest_trace(xp_trace_t *trace)
{
    ingest.segment->store.uncommitted = ++ingest.uncommitted;
    xp_endpoints_name(trace);
    if (ingest.store->add(ingest.writer, trace, xp_watch_trace(trace))) {
        commit();
    }
}

bool xp_ingest_flush(void)
{
    bool has_traces = ingest.uncommitted > 0;

    if (has_traces) {
        commit();
    }
    return has_traces;
}

apr_status_t xp_ingest_erase(const xp_trace_id_t *ids, size_t count)
{
    commit();
    return ingest.store->erase ? ingest.store->erase(ingest.writer, ids, count, ingest.scratch)
                               : APR_SUCCESS;
}

apr_status_t xp_ingest_purge(void)
{
    commit();
    return ingest.store->purge ? ingest.store->purge(ingest.writer, ingest.scratch) : APR_SUCCESS;
}

static apr_status_t start(void **state, const xp_collector_t *collector)
{
    xp_store_config_t config;

    *state = NULL;
    ingest = (ingest_t){.segment = collector->segment, .clock = xp_expiry_clock_start()};
    apr_pool_create(&ingest.pool, collector->pool);
    apr_pool_create(&ingest.scratch, ingest.pool);
    ingest.store = xp_store_choose(&config, collector->settings, collector->cluster);
    ingest.state_dir = config.state_dir;
    xp_endpoints_open(config.state_dir, ingest.pool);
    ingest.writer = ingest.store->open_writer(&config, &ingest.losses, ingest.pool);

    /* What the last collector had in hand, if it was killed. */
    xp_count(ingest.segment, XP_COUNTER_UNSTORED_TRACES,
             atomic_exchange(&ingest.segment->store.uncommitted, 0));
    return APR_SUCCESS;
}

static void work(void *state, apr_pool_t *scratch)
{
    (void)state;
    (void)scratch;
    if (xp_clock_now() >= ingest.next_upkeep_ns) {
        commit();
    }
}

static void stop(void *state)
{
    (void)state;
    xp_endpoints_save(true, ingest.scratch);
    commit();
    apr_pool_destroy(ingest.pool);
}

/* A check reads the whole store, so it is rationed. */
static apr_status_t check(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    (void)reply;
    (void)state;
    (void)request;
    (void)pool;
    if (xp_clock_now() >= ingest.next_check_ns) {
        commit();
        ingest.store->check(ingest.writer);
        commit();
        ingest.next_check_ns = xp_clock_now() + CHECK_INTERVAL_NS;
    }
    return APR_SUCCESS;
}

static const xp_command_t commands[] = {{"store.check", check}, {NULL, NULL}};

const xp_service_t xp_store_service = {
    .name = "store", .start = start, .work = work, .stop = stop, .commands = commands};
