/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/traces/upkeep.h"

#include "engine/store/sqlite/traces/schema.h"

#define TRACES_PER_ROUND ((int64_t)16)

enum {
    MAX_ROUNDS = 500,
};

/* Rollups outlive traces, so a trace must be counted in them before it goes. */
static int delete_rows(xp_db_t *db, sqlite3_stmt *select, apr_pool_t *scratch)
{
    xp_row_t rows[TRACES_PER_ROUND];
    int count = 0;

    while (xp_db_row(db, select)) {
        rows[count++] =
            (xp_row_t){sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1)};
    }
    int64_t rolled_seq = count > 0 ? xp_rolled_seq(db) : 0;
    for (int i = 0; i < count; i++) {
        if (rows[i].seq > rolled_seq) {
            xp_rollups_extend(db, scratch);
            rolled_seq = INT64_MAX;
        }
        xp_db_run(db, "DELETE FROM traces WHERE key = ?", "i", rows[i].key);
        xp_db_run(db, "DELETE FROM digests WHERE seq = ?", "i", rows[i].seq);
        xp_db_run(db, "DELETE FROM bodies WHERE part BETWEEN ? AND ?", "ii",
                  xp_first_part(rows[i].seq), xp_last_part(rows[i].seq));
    }
    return count;
}

static void delete_dead_names(xp_db_t *db, int64_t first_live_name)
{
    xp_db_run(db,
              "DELETE FROM names WHERE id < "
              "coalesce((SELECT first_name FROM digests ORDER BY seq LIMIT 1), ?)",
              "i", first_live_name);
}

void xp_traces_expire(xp_db_t *db, int64_t oldest_us, int64_t first_live_name, apr_pool_t *scratch)
{
    int round = 0;

    while (round++ < MAX_ROUNDS &&
           delete_rows(db,
                       xp_db_query(db, "SELECT key, seq FROM traces WHERE key < ? LIMIT ?", "ii",
                                   xp_key_at(oldest_us), TRACES_PER_ROUND),
                       scratch) > 0) {
    }
    delete_dead_names(db, first_live_name);

    /* With room for the next batch, the file need not grow and be compacted at every commit. */
    uint64_t target = xp_db_budget(db) - xp_batch_limit(db);

    /* By arrival, so that a clock that was once wrong cannot make traces immortal. */
    for (round = 0; round < MAX_ROUNDS && xp_db_used_bytes(db) > target; round++) {
        if (delete_rows(db,
                        xp_db_query(db, "SELECT key, seq FROM digests ORDER BY seq LIMIT ?", "i",
                                    TRACES_PER_ROUND),
                        scratch) == 0) {
            break;
        }
        delete_dead_names(db, first_live_name);
    }
    xp_db_shrink(db);
}
