/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/traces/writer.h"

#include <apr_time.h>

#include "engine/trace/codec.h"
#include "engine/store/sqlite/traces/names.h"
#include "engine/store/sqlite/traces/schema.h"
#include "engine/store/sqlite/traces/upkeep.h"
#include "engine/encoding/zstd.h"
#include "engine/trace/analysis/group_codec.h"

#define ROLLUP_INTERVAL_US apr_time_from_sec(300)
#define REVIEW_INTERVAL_US apr_time_from_sec(60)

enum {
    MAX_BATCH_TRACES = 1000,
    GENERATIONS_PER_BUDGET = 16,
    GENERATIONS_PER_AGE = 4,
    ROW_OVERHEAD_BYTES = 512,
};

typedef struct {
    xp_db_t *db;
    xp_store_losses_t *losses;
    int64_t max_age_us;
    xp_name_table_t *names;
    xp_zstd_t *zstd;
    const char *insert_sql;

    bool in_batch;
    uint64_t batch_traces;
    uint64_t batch_bytes;
    int64_t last_seq;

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
    writer->names = xp_name_table_create(writer->db, pool);
    writer->zstd = xp_zstd_create(pool);
    writer->insert_sql = xp_summary_insert_sql(pool);
    return (xp_store_writer_t *)writer;
}

/* If this fails, the batch's statements do nothing, and its commit counts the traces as lost. */
static void begin_batch(writer_t *writer)
{
    xp_db_t *db = writer->db;
    xp_db_change_t change;

    (void)xp_db_ready(&change, db);
    writer->losses->damaged_stores += change == XP_DB_SET_ASIDE;
    writer->losses->deleted_stores += change == XP_DB_VANISHED;
    writer->has_generation &= change == XP_DB_KEPT;
    xp_db_begin(db);

    int64_t rolled_seq = xp_rolled_seq(db);
    int64_t last_seq = xp_clamp(xp_db_number(db, "SELECT max(seq) FROM digests", ""), XP_MAX_SEQ);
    writer->last_seq = last_seq > rolled_seq ? last_seq : rolled_seq;
    writer->in_batch = true;
}

static void insert_body(xp_db_t *db, int64_t seq, const xp_buffer_t *body)
{
    int64_t part = xp_first_part(seq);

    for (size_t done = 0; done < body->length; done += XP_BODY_PART_BYTES) {
        size_t left = body->length - done;

        xp_db_run(db, "INSERT INTO bodies VALUES (?, ?)", "ib", part++, body->data + done,
                  left < XP_BODY_PART_BYTES ? left : (size_t)XP_BODY_PART_BYTES);
    }
}

static void insert(writer_t *writer, const xp_trace_t *trace, const xp_digest_t *digest)
{
    xp_names_t *names = &writer->names->names;
    xp_buffer_t *plain = xp_buffer_create(trace->pool);
    xp_buffer_t *body = xp_buffer_create(trace->pool);
    xp_buffer_t *groups = xp_buffer_create(trace->pool);

    xp_trace_encode(plain, trace, names);
    xp_zstd_pack(body, writer->zstd, plain);
    xp_groups_encode(groups, digest->groups, names);
    if (body->failed || groups->failed) {
        writer->batch_traces--;
        writer->losses->traces++;
        return;
    }
    int64_t seq = ++writer->last_seq;
    int64_t key = xp_summary_insert(writer->db, writer->insert_sql, &digest->summary, seq);

    xp_db_run(writer->db, "INSERT INTO digests VALUES (?, ?, ?, ?)", "iiib", seq, key,
              (int64_t)names->first_id, groups->data, groups->length);
    insert_body(writer->db, seq, body);
    writer->batch_bytes += body->length + groups->length + ROW_OVERHEAD_BYTES;
}

bool xp_sqlite_add(xp_store_writer_t *handle, const xp_trace_t *trace, const xp_digest_t *digest)
{
    writer_t *writer = (writer_t *)handle;
    uint64_t budget = xp_db_budget(writer->db);

    if (!writer->in_batch) {
        begin_batch(writer);
    }
    writer->batch_traces++;
    if (xp_db_status(writer->db) != APR_SUCCESS) {
        return false;
    }
    if (!writer->has_generation || xp_name_table_is_full(writer->names) ||
        writer->names->bytes > budget / GENERATIONS_PER_BUDGET) {
        xp_name_table_begin(writer->names);
        writer->has_generation = true;
        writer->generation_us = 0;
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
    xp_traces_expire(db, oldest_us,
                     writer->has_generation ? (int64_t)writer->names->names.first_id : INT64_MAX,
                     scratch);

    if (is_due(&writer->review_us, now_us, review_interval_us) || xp_rolled_seq(db) != rolled_seq) {
        xp_rollups_expire(db, oldest_us);
        if (xp_rollups_close_hour(db, oldest_us, now_us, scratch)) {
            writer->review_us = 1; /* There may be more: look again at the next commit. */
        }
    }
}

void xp_sqlite_commit(xp_store_writer_t *handle, int64_t now_us, apr_pool_t *scratch)
{
    writer_t *writer = (writer_t *)handle;

    if (!writer->in_batch) {
        begin_batch(writer);
    }
    keep_up(writer, now_us, scratch);
    if (xp_db_commit(writer->db) != APR_SUCCESS) {
        writer->losses->traces += writer->batch_traces;
        writer->has_generation = false; /* Some of its names were rolled back. */
    }
    writer->in_batch = false;
    writer->batch_traces = writer->batch_bytes = 0;
}

void xp_sqlite_check(xp_store_writer_t *handle)
{
    xp_db_check(((writer_t *)handle)->db);
}

const char *xp_sqlite_problem(const xp_store_writer_t *handle)
{
    return xp_db_problem(((const writer_t *)handle)->db);
}
