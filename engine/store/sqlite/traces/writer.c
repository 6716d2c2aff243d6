/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/traces/writer.h"

#include <apr_time.h>

#include "engine/base/clock.h"
#include "engine/store/sqlite/traces/rows.h"
#include "engine/store/sqlite/traces/upkeep.h"

#define ROLLUP_INTERVAL_US apr_time_from_sec(300)
#define PURGE_PATIENCE_NS (300 * XP_NS_PER_SECOND)
#define REVIEW_INTERVAL_US apr_time_from_sec(60)

enum {
    MAX_BATCH_TRACES = 1000,
    GENERATIONS_PER_AGE = 4,
};

typedef struct {
    xp_db_t *db;
    xp_store_losses_t *losses;
    int64_t max_age_us;
    int64_t slow_us;
    xp_archive_t *archive;
    xp_name_table_t *names;
    xp_zstd_t *zstd;
    const char *insert_sql;

    bool in_batch;
    uint64_t batch_traces;
    uint64_t batch_bytes;
    int64_t last_seq;

    xp_purge_t *purge; /* NULL if none is in progress */
    apr_pool_t *purge_pool;
    uint64_t purge_step_ns; /* when it last did a step */

    bool has_generation;
    /* When each was last done; 0 for never. */
    int64_t generation_us;
    int64_t rollup_us;
    int64_t review_us;
} writer_t;

xp_store_writer_t *xp_sqlite_open_writer(const xp_store_config_t *config, xp_store_losses_t *losses,
                                         apr_pool_t *pool)
{
    writer_t *writer = apr_pcalloc(pool, sizeof *writer);

    writer->db = xp_db_writer(&xp_traces_schema, config->state_dir, config->max_bytes, pool);
    writer->losses = losses;
    writer->max_age_us = config->max_age_us;
    writer->slow_us = config->slow_us;
    writer->archive = xp_archive_create(writer->db, config->max_age_us, pool);
    writer->names = xp_name_table_create(writer->db, pool);
    writer->zstd = xp_zstd_create(pool);
    writer->insert_sql = xp_summary_insert_sql(pool);
    apr_pool_create(&writer->purge_pool, pool);
    return (xp_store_writer_t *)writer;
}

static void end_purge(writer_t *writer)
{
    writer->purge = NULL;
    apr_pool_clear(writer->purge_pool);
}

static void forget_file(writer_t *writer)
{
    end_purge(writer);
    writer->has_generation = false;
    xp_archive_start_afresh(writer->archive);
}

/* If this fails, the batch's statements do nothing, and its commit counts the traces as lost. */
static void begin_batch(writer_t *writer)
{
    xp_db_t *db = writer->db;
    xp_db_change_t change;

    (void)xp_db_ready(&change, db);
    writer->losses->damaged_stores += change == XP_DB_SET_ASIDE;
    writer->losses->deleted_stores += change == XP_DB_VANISHED;
    if (change != XP_DB_KEPT) {
        forget_file(writer);
    }
    xp_db_begin(db);

    int64_t rolled_seq = xp_rolled_seq(db);
    int64_t last_seq = xp_clamp(xp_db_number(db, "SELECT max(seq) FROM digests", ""), XP_MAX_SEQ);
    writer->last_seq = last_seq > rolled_seq ? last_seq : rolled_seq;
    writer->in_batch = true;
}

static void begin_generation(writer_t *writer)
{
    xp_name_table_begin(writer->names, XP_RECENT_NAMES);
    writer->has_generation = true;
    writer->generation_us = 0;
}

static void insert(writer_t *writer, const xp_trace_t *trace, const xp_digest_t *digest)
{
    const xp_summary_t *summary = &digest->summary;
    xp_packed_trace_t packed;

    if (!xp_rows_pack(&packed, trace, digest->groups, writer->names, writer->zstd)) {
        writer->batch_traces--;
        writer->losses->traces++;
        return;
    }
    xp_row_t row = {.seq = ++writer->last_seq};

    row.key = xp_summary_insert(writer->db, writer->insert_sql, summary, row.seq,
                                xp_trace_class(summary, writer->slow_us));
    xp_rows_insert(writer->db, row, &packed);
    writer->batch_bytes += (uint64_t)packed.bytes;
}

bool xp_sqlite_add(xp_store_writer_t *handle, const xp_trace_t *trace, const xp_digest_t *digest)
{
    writer_t *writer = (writer_t *)handle;

    if (!writer->in_batch) {
        begin_batch(writer);
    }
    writer->batch_traces++;
    if (xp_db_status(writer->db) != APR_SUCCESS) {
        return false;
    }
    if (!writer->has_generation || xp_name_table_is_full(writer->names)) {
        begin_generation(writer);
    }
    insert(writer, trace, digest);
    return writer->batch_traces >= MAX_BATCH_TRACES ||
           writer->batch_bytes >= xp_batch_limit(writer->db);
}

/* Whether the interval has passed, or the clock was set back. If so, it starts anew. */
static bool is_due(int64_t *last_us, int64_t now_us, int64_t interval_us)
{
    bool is_first = *last_us == 0;
    bool due = !is_first && (now_us < *last_us || now_us - *last_us >= interval_us);

    *last_us = due || is_first ? now_us : *last_us;
    return due;
}

static void keep_up(writer_t *writer, int64_t now_us, apr_pool_t *scratch)
{
    xp_db_t *db = writer->db;
    int64_t oldest_us = xp_clamp(now_us - writer->max_age_us, XP_NO_END_US);
    int64_t review_interval_us = xp_clamp(writer->max_age_us / 100, REVIEW_INTERVAL_US);
    int64_t rolled_seq = xp_rolled_seq(db);

    if (is_due(&writer->rollup_us, now_us, ROLLUP_INTERVAL_US) ||
        writer->last_seq - rolled_seq >= XP_ROLLUP_BATCH) {
        xp_rollups_extend(db, scratch);
    }
    /* Shared texts come from requests too, so they must not last for ever. */
    if (is_due(&writer->generation_us, now_us, writer->max_age_us / GENERATIONS_PER_AGE)) {
        writer->has_generation = false;
    }
    xp_expiry_t expiry = {
        .now_us = now_us,
        .oldest_us = oldest_us,
        .first_live_name =
            writer->has_generation ? (int64_t)writer->names->names.first_id : INT64_MAX,
        .arrivals = (int64_t)writer->batch_traces,
    };
    xp_traces_expire(writer->archive, &expiry, scratch);

    if (is_due(&writer->review_us, now_us, review_interval_us) || xp_rolled_seq(db) != rolled_seq) {
        xp_rollups_expire(db, oldest_us);
        if (xp_rollups_close_hour(db, oldest_us, now_us, scratch)) {
            writer->review_us = 1; /* There may be more: look again at the next commit. */
        }
    }
}

static apr_status_t end_batch(writer_t *writer)
{
    apr_status_t rv = xp_db_commit(writer->db);

    if (rv != APR_SUCCESS) {
        writer->losses->traces += writer->batch_traces;
        forget_file(writer); /* Some of its names were rolled back. */
    }
    writer->in_batch = false;
    writer->batch_traces = writer->batch_bytes = 0;
    return rv;
}

void xp_sqlite_commit(xp_store_writer_t *handle, int64_t now_us, apr_pool_t *scratch)
{
    writer_t *writer = (writer_t *)handle;

    if (!writer->in_batch) {
        begin_batch(writer);
    }
    keep_up(writer, now_us, scratch);
    (void)end_batch(writer);
    if (writer->purge != NULL && xp_clock_now() - writer->purge_step_ns > PURGE_PATIENCE_NS) {
        end_purge(writer);
    }
}

apr_status_t xp_sqlite_erase(xp_store_writer_t *handle, const xp_trace_id_t *ids, size_t count,
                             apr_pool_t *scratch)
{
    writer_t *writer = (writer_t *)handle;

    end_purge(writer);
    begin_batch(writer);
    for (size_t i = 0; i < count; i++) {
        xp_traces_erase(writer->db, &ids[i], scratch);
    }
    return end_batch(writer);
}

apr_status_t xp_sqlite_purge(xp_store_writer_t *handle, apr_pool_t *scratch)
{
    writer_t *writer = (writer_t *)handle;

    begin_batch(writer);
    if (writer->purge == NULL) {
        begin_generation(writer);
        writer->purge = xp_purge_begin(writer->db, (int64_t)writer->names->names.first_id,
                                       xp_archive_close_names(writer->archive), writer->purge_pool);
    }
    bool is_done = xp_purge_step(writer->purge, scratch);
    apr_status_t rv = end_batch(writer);

    writer->purge_step_ns = xp_clock_now();
    if (rv != APR_SUCCESS || !is_done) {
        return rv != APR_SUCCESS ? rv : APR_INCOMPLETE;
    }
    end_purge(writer);
    return xp_db_scrub(writer->db);
}

void xp_sqlite_check(xp_store_writer_t *handle)
{
    xp_db_check(((writer_t *)handle)->db);
}

const char *xp_sqlite_problem(const xp_store_writer_t *handle)
{
    return xp_db_problem(((const writer_t *)handle)->db);
}
