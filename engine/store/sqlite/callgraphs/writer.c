/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/callgraphs/db.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/store/expiry_clock.h"
#include "engine/store/shares.h"

/* Rolling up waits for a lull, so that an import does not rebuild the same days again and again. */
#define LULL_NS XP_NS_PER_SECOND
#define ROLLUP_PERIOD_NS (30 * XP_NS_PER_SECOND)
#define ROLLUP_SLICE_NS (120 * XP_NS_PER_MS)
#define EXPIRY_PERIOD_NS XP_NS_PER_SECOND
#define CHECK_PERIOD_NS (60 * XP_NS_PER_SECOND)
#define CLOCK_JUMP_SECONDS 60

static uint64_t share_of(const xp_settings_t *settings)
{
    return settings->retention_bytes / 100 * XP_CALLGRAPHS_SHARE_PERCENT;
}

static bool make_ready(xp_cgdb_writer_t *writer)
{
    xp_db_change_t change;
    apr_status_t rv = xp_db_ready(&change, writer->store.db);

    if (change == XP_DB_VANISHED || change == XP_DB_SET_ASIDE) {
        xp_count(writer->collector->segment,
                 change == XP_DB_VANISHED ? XP_COUNTER_DELETED_STORES : XP_COUNTER_DAMAGED_STORES,
                 1);
    }
    if (!writer->collector->cluster) {
        xp_segment_t *segment = writer->collector->segment;
        const char *problem = rv == XP_DB_LOG_HELD ? xp_db_problem(writer->store.db) : "";

        xp_text_copy(segment->store.graphs_problem, sizeof segment->store.graphs_problem, problem,
                     strlen(problem));
    }
    writer->is_connected = true;
    return rv == APR_SUCCESS;
}

/** @return Unix time, the only reading for this transaction: a later one may follow a jump */
static int64_t begin(xp_cgdb_writer_t *writer)
{
    int64_t now_us = xp_clock_wall_us();
    int64_t jump = apr_time_sec(now_us - xp_expiry_since_boot_us()) - writer->boot_time;

    make_ready(writer);
    xp_db_begin(writer->store.db);

    /* Setting the clock does not make anything older. */
    if (llabs(jump) > CLOCK_JUMP_SECONDS) {
        xp_db_run(writer->store.db, "UPDATE windows SET written = written + ?", "i", jump);
    }
    writer->pending_jump = llabs(jump) > CLOCK_JUMP_SECONDS ? jump : 0;
    return apr_time_sec(now_us);
}

static apr_status_t commit(xp_cgdb_writer_t *writer)
{
    apr_status_t rv = xp_db_commit(writer->store.db);

    if (rv == APR_SUCCESS) {
        writer->boot_time += writer->pending_jump;
    }
    return rv;
}

static apr_status_t add(xp_callgraph_writer_t *interface, int *stored,
                        const apr_array_header_t *items, apr_pool_t *scratch)
{
    xp_cgdb_writer_t *writer = (xp_cgdb_writer_t *)interface;
    apr_status_t rv = XP_DB_DAMAGED;

    /* Damage found on the first try is set aside before the second. */
    for (int tries = 0; tries < 2 && rv == XP_DB_DAMAGED; tries++) {
        int64_t now = begin(writer);

        *stored = xp_cgdb_add(&writer->store, items, now, scratch);
        rv = commit(writer);
    }
    writer->last_write = xp_clock_now();
    writer->has_new_writes = true;
    return rv;
}

static apr_status_t replace(xp_callgraph_writer_t *interface, const char *id,
                            const xp_batch_item_t *item, apr_pool_t *scratch)
{
    xp_cgdb_writer_t *writer = (xp_cgdb_writer_t *)interface;
    int64_t now = begin(writer);
    apr_status_t removed = xp_cgdb_remove(&writer->store, id, scratch);

    if (removed == APR_SUCCESS && item) {
        apr_array_header_t *items = apr_array_make(scratch, 1, sizeof *item);

        APR_ARRAY_PUSH(items, xp_batch_item_t) = *item;
        xp_cgdb_add(&writer->store, items, now, scratch);
    }
    apr_status_t rv = commit(writer);

    writer->last_write = xp_clock_now();
    writer->has_new_writes = true;
    return rv != APR_SUCCESS ? rv : removed;
}

static void expire(xp_cgdb_writer_t *writer, apr_pool_t *scratch)
{
    const xp_settings_t *settings = writer->collector->settings;
    xp_db_t *db = writer->store.db;
    int64_t now = begin(writer);

    xp_cgdb_expire(&writer->store, now - (int64_t)settings->retention_seconds, scratch);
    xp_cgdb_make_room(&writer->store, XP_ROOM_FOR_UPKEEP,
                      xp_db_number(db, "SELECT max(id) FROM profiles", ""), scratch);
    xp_db_shrink(db);
    commit(writer);

    /* A large batch leaves a large log, which only the next write would cut back. */
    if (xp_db_disk_bytes(&xp_cgdb_schema, settings->state_dir, scratch) > share_of(settings)) {
        xp_db_run(db, "PRAGMA wal_checkpoint(TRUNCATE)", "");
    }
}

static void roll_up(xp_cgdb_writer_t *writer, apr_pool_t *scratch)
{
    uint64_t deadline = xp_clock_now() + ROLLUP_SLICE_NS;
    int64_t now = begin(writer);
    bool more = xp_cgdb_merge_windows(&writer->store, deadline, scratch) ||
                xp_cgdb_roll_up(&writer->store, now, deadline, scratch);
    writer->is_rolling_up = commit(writer) == APR_SUCCESS && more;
    writer->has_new_writes = false;
    writer->last_rollup = xp_clock_now();
}

/** A site without call graphs gets no file for them. */
static bool is_in_use(const xp_cgdb_writer_t *writer, apr_pool_t *scratch)
{
    return writer->is_connected ||
           xp_db_disk_bytes(&xp_cgdb_schema, writer->collector->settings->state_dir, scratch) > 0;
}

static apr_status_t erase(xp_callgraph_writer_t *interface, const apr_array_header_t *ids,
                          apr_pool_t *scratch)
{
    xp_cgdb_writer_t *writer = (xp_cgdb_writer_t *)interface;

    if (!is_in_use(writer, scratch)) {
        return APR_SUCCESS;
    }
    begin(writer);
    for (int i = 0; i < ids->nelts; i++) {
        (void)xp_cgdb_remove(&writer->store, APR_ARRAY_IDX(ids, i, const char *), scratch);
    }
    writer->has_new_writes = true;
    return commit(writer);
}

static apr_status_t purge(xp_callgraph_writer_t *interface, apr_pool_t *scratch)
{
    xp_cgdb_writer_t *writer = (xp_cgdb_writer_t *)interface;

    if (!is_in_use(writer, scratch)) {
        return APR_SUCCESS;
    }
    make_ready(writer);
    return xp_db_scrub(writer->store.db);
}

static void maintain(xp_callgraph_writer_t *interface, apr_pool_t *scratch)
{
    xp_cgdb_writer_t *writer = (xp_cgdb_writer_t *)interface;
    uint64_t now = xp_clock_now();

    if (now - writer->last_expiry >= EXPIRY_PERIOD_NS) {
        writer->last_expiry = now;
        if (is_in_use(writer, scratch)) {
            expire(writer, scratch);
        }
    }
    if (writer->is_connected &&
        (writer->is_rolling_up || now - writer->last_rollup >= ROLLUP_PERIOD_NS ||
         (writer->has_new_writes && now - writer->last_write >= LULL_NS))) {
        roll_up(writer, scratch);
    }
}

static void prepare(xp_callgraph_writer_t *interface, const char *labels, apr_pool_t *scratch)
{
    xp_cgdb_writer_t *writer = (xp_cgdb_writer_t *)interface;

    begin(writer);
    xp_cgdb_prepare_scope(&writer->store, labels, scratch);
    writer->is_rolling_up = commit(writer) == APR_SUCCESS;
}

static void check(xp_callgraph_writer_t *interface, apr_pool_t *scratch)
{
    xp_cgdb_writer_t *writer = (xp_cgdb_writer_t *)interface;

    (void)scratch;
    if (writer->last_check != 0 && xp_clock_now() - writer->last_check < CHECK_PERIOD_NS) {
        return;
    }
    if (make_ready(writer)) {
        xp_db_check(writer->store.db);
        xp_cgdb_verify_graphs(&writer->store);
        make_ready(writer);
    }
    writer->last_check = xp_clock_now();
}

xp_callgraph_writer_t *xp_cgdb_make_writer(const xp_collector_t *collector)
{
    const xp_settings_t *settings = collector->settings;
    xp_cgdb_writer_t *writer = apr_palloc(collector->pool, sizeof *writer);

    *writer = (xp_cgdb_writer_t){
        .interface = {add, replace, erase, purge, maintain, prepare, check},
        .collector = collector,
        .last_rollup = xp_clock_now(),
        .has_new_writes = true, /* The last collector may have left work undone. */
        .boot_time = apr_time_sec(xp_expiry_clock_start().wall_at_boot_us),
    };
    xp_cgdb_init(
        &writer->store,
        xp_db_writer(&xp_cgdb_schema, settings->state_dir, share_of(settings), collector->pool),
        collector->pool);
    return &writer->interface;
}
