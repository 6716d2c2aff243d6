/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/traces/upkeep.h"

#include <apr_time.h>

#include "engine/profile/archive.h"
#include "engine/trace/totals/merge.h"
#include "engine/store/sqlite/traces/reader.h"

#define MINUTE ((int64_t)XP_ROLLUP_STEP)
#define HOUR (60 * MINUTE)

/* Requests that began in an hour still arrive for a while after it. */
#define HOUR_GRACE (2 * MINUTE)

enum {
    MAX_NODES = 20000,
    BUDGET_PERCENT = 20,
};

typedef struct {
    xp_rollup_key_t key;
    xp_aggregate_t *aggregate;
    xp_profile_t *profile;
    apr_pool_t *pool;
} rollup_t;

static rollup_t begin_rollup(xp_rollup_key_t key, apr_pool_t *parent)
{
    rollup_t rollup = {.key = key};

    apr_pool_create(&rollup.pool, parent);
    rollup.aggregate = xp_aggregate_create(XP_ROLLUP_STEP, rollup.pool);
    rollup.profile = xp_merge_create(rollup.pool);
    return rollup;
}

static void save_rollup(rollup_t *rollup, xp_reader_t *reader)
{
    xp_buffer_t *plain = xp_buffer_create(rollup->pool);
    xp_buffer_t *aggregate = xp_buffer_create(rollup->pool);
    xp_buffer_t *profile = xp_buffer_create(rollup->pool);
    const xp_profile_t *kept = rollup->profile;
    size_t node_count;

    xp_aggregate_encode(plain, rollup->aggregate);
    xp_zstd_pack(aggregate, reader->zstd, plain);
    xp_profile_nodes(&node_count, kept);
    if (node_count > MAX_NODES) {
        xp_profile_t *pruned = xp_merge_create(rollup->pool);

        xp_merge_profile(pruned, kept, MAX_NODES, rollup->pool);
        kept = pruned;
    }
    xp_profile_pack(profile, kept, rollup->pool);
    if (aggregate->failed || profile->failed) {
        xp_db_fail(reader->db, APR_ENOMEM, "out of memory");
    }
    xp_db_run(reader->db, "INSERT OR REPLACE INTO rollups VALUES (?, ?, ?, ?, ?, ?)", "iiibbi",
              rollup->key.start, rollup->key.period, (int64_t)(aggregate->length + profile->length),
              aggregate->data, aggregate->length, profile->data, profile->length,
              rollup->key.origin);
}

static int64_t period_start(xp_row_t row, int64_t period)
{
    int64_t time = apr_time_sec(row.key >> XP_KEY_TIE_BITS);

    return time - time % period;
}

/* The rows are in time order, so those of one period are together. */
static void extend_periods(xp_reader_t *reader, const apr_array_header_t *rows, int64_t origin,
                           int64_t period)
{
    for (int first = 0, end = 0; first < rows->nelts; first = end) {
        int64_t start = period_start(*XP_AT(rows, first, xp_row_t), period);
        rollup_t rollup = begin_rollup((xp_rollup_key_t){origin, start, period}, reader->pool);
        bool is_wanted =
            xp_reader_add_rollup(rollup.aggregate, rollup.profile, reader, rollup.key) ||
            period == MINUTE;

        for (; end < rows->nelts && period_start(*XP_AT(rows, end, xp_row_t), period) == start;
             end++) {
            if (is_wanted) {
                xp_reader_add_trace(rollup.aggregate, rollup.profile, reader,
                                    *XP_AT(rows, end, xp_row_t), XP_OWN_WEIGHT);
            }
        }
        if (is_wanted) {
            save_rollup(&rollup, reader);
        }
        apr_pool_destroy(rollup.pool);
    }
}

static void extend_origin(xp_reader_t *reader, int64_t origin, int64_t rolled_seq)
{
    apr_array_header_t *rows = apr_array_make(reader->pool, XP_ROLLUP_BATCH, sizeof(xp_row_t));
    sqlite3_stmt *select = xp_db_query(reader->db,
                                       "SELECT key, d.seq FROM digests AS d CROSS JOIN traces "
                                       "USING (key) WHERE origin = ? AND d.seq > ? ORDER BY +key",
                                       "ii", origin, rolled_seq);

    while (xp_db_row(reader->db, select)) {
        APR_ARRAY_PUSH(rows, xp_row_t) =
            (xp_row_t){sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1)};
    }
    extend_periods(reader, rows, origin, MINUTE);
    extend_periods(reader, rows, origin, HOUR);
}

void xp_rollups_extend(xp_db_t *db, apr_pool_t *scratch)
{
    int64_t rolled_seq = xp_rolled_seq(db);
    int64_t last_seq = xp_db_number(db, "SELECT max(seq) FROM digests", "");

    if (last_seq > rolled_seq) {
        xp_reader_t *reader = xp_reader_create(db, scratch);

        for (int64_t origin = 0; origin < XP_ORIGIN_COUNT; origin++) {
            extend_origin(reader, origin, rolled_seq);
        }
        xp_db_run(db, "UPDATE progress SET rolled_seq = ?", "i", last_seq);
    }
}

bool xp_rollups_close_hour(xp_db_t *db, int64_t oldest_us, int64_t now_us, apr_pool_t *scratch)
{
    int64_t closed = apr_time_sec(now_us) - HOUR_GRACE;
    sqlite3_stmt *select = xp_db_query(
        db,
        "SELECT origin, start / ?1 * ?1 FROM rollups WHERE start / ?1 * ?1 >= ?2 AND start < ?3 "
        "GROUP BY 1, 2 HAVING max(period) < ?1 LIMIT 1",
        "iii", HOUR, (int64_t)apr_time_sec(oldest_us), closed - closed % HOUR);

    if (!xp_db_row(db, select)) {
        return false;
    }
    xp_rollup_key_t key = {sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1), HOUR};
    rollup_t hour = begin_rollup(key, scratch);
    xp_reader_t *reader = xp_reader_create(db, hour.pool);

    sqlite3_reset(select);
    for (int64_t minute = 0; minute < HOUR; minute += MINUTE) {
        xp_reader_add_rollup(hour.aggregate, hour.profile, reader,
                             (xp_rollup_key_t){key.origin, key.start + minute, MINUTE});
    }
    save_rollup(&hour, reader);
    apr_pool_destroy(hour.pool);
    return true;
}

/* A minute whose hour is summed up goes before any hour does: the totals stay. */
static bool delete_least_needed(int64_t *size, xp_db_t *db)
{
    int64_t id =
        xp_db_number(db,
                     "SELECT rowid FROM rollups AS r WHERE period < ?1 AND EXISTS (SELECT 1 "
                     "FROM rollups WHERE origin = r.origin AND start = r.start / ?1 * ?1 "
                     "AND period = ?1) "
                     "ORDER BY start LIMIT 1",
                     "i", HOUR);

    if (id == 0) {
        id = xp_db_number(db, "SELECT rowid FROM rollups ORDER BY start LIMIT 1", "");
    }
    *size -= xp_db_number(db, "SELECT size FROM rollups WHERE rowid = ?", "i", id);
    return xp_db_run(db, "DELETE FROM rollups WHERE rowid = ?", "i", id) > 0;
}

void xp_rollups_expire(xp_db_t *db, int64_t oldest_us)
{
    int64_t budget = (int64_t)(xp_db_budget(db) / 100 * BUDGET_PERCENT);

    /* By their start, so that nothing of a request outlasts the age that was asked for. */
    xp_db_run(db, "DELETE FROM rollups WHERE start < ?", "i", (int64_t)apr_time_sec(oldest_us));

    int64_t size = xp_db_number(db, "SELECT sum(size) FROM rollups", "");
    while (size > budget && delete_least_needed(&size, db)) {
    }
}

static void add_traces_of(rollup_t *rollup, xp_reader_t *reader, int64_t minute)
{
    sqlite3_stmt *select = xp_db_query(
        reader->db, "SELECT key, seq FROM traces WHERE key >= ? AND key < ? AND origin = ?", "iii",
        xp_key_at(apr_time_from_sec(minute)), xp_key_at(apr_time_from_sec(minute + MINUTE)),
        rollup->key.origin);

    while (xp_db_row(reader->db, select)) {
        xp_row_t row = {sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1)};

        xp_reader_add_trace(rollup->aggregate, rollup->profile, reader, row, XP_OWN_WEIGHT);
    }
}

static void remake(xp_reader_t *reader, xp_rollup_key_t key)
{
    rollup_t rollup = begin_rollup(key, reader->pool);

    xp_db_run(reader->db, "DELETE FROM rollups WHERE origin = ? AND start = ? AND period = ?",
              "iii", key.origin, key.start, key.period);
    for (int64_t minute = key.start; minute < key.start + key.period; minute += MINUTE) {
        if (!xp_reader_add_rollup(rollup.aggregate, rollup.profile, reader,
                                  (xp_rollup_key_t){key.origin, minute, MINUTE})) {
            add_traces_of(&rollup, reader, minute);
        }
    }
    if (rollup.aggregate->steps->nelts > 0) {
        save_rollup(&rollup, reader);
    }
    apr_pool_destroy(rollup.pool);
}

void xp_rollups_mend(xp_reader_t *reader, xp_rollup_key_t key, const xp_idmap_t *used_rows)
{
    xp_db_t *db = reader->db;
    int64_t after_us = apr_time_from_sec(key.start);
    int64_t before_us = apr_time_from_sec(key.start + key.period);

    if (!xp_db_number(db, "SELECT 1 FROM rollups WHERE origin = ? AND start = ? AND period = ?",
                      "iii", key.origin, key.start, key.period)) {
        return;
    }
    rollup_t rollup = begin_rollup(key, reader->pool);
    bool is_sound = xp_reader_add_rollup(rollup.aggregate, NULL, reader, key);

    if (is_sound && xp_thinning_in(db, after_us, before_us) > 0) {
        rollup.aggregate->is_stored = xp_example_is_stored;
        rollup.aggregate->store = db;
        if (xp_aggregate_drop_lost_texts(rollup.aggregate, used_rows)) {
            xp_reader_add_rollup(NULL, rollup.profile, reader, key);
            save_rollup(&rollup, reader);
        }
    } else if (!is_sound ||
               xp_aggregate_totals(rollup.aggregate).count !=
                   xp_db_number(db,
                                "SELECT total(max(weight, 1)) FROM traces "
                                "WHERE key >= ? AND key < ? AND origin = ?",
                                "iii", xp_key_at(after_us), xp_key_at(before_us), key.origin)) {
        remake(reader, key);
    }
    apr_pool_destroy(rollup.pool);
}
