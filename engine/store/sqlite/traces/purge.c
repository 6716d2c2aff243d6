/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Removes the texts that deleted traces left in `names` and `rollups`.
 *
 * A purge does not know which traces were erased. It reads all that remain, and removes every text
 * that none of them has. So it also finds the texts of a client whose traces had been thinned away,
 * and one that was cut short can simply begin again.
 *
 * New traces arrive between its steps. They use new generations of names, which it leaves alone.
 */
#include "engine/store/sqlite/traces/upkeep.h"

#include <apr_time.h>

#include "engine/base/clock.h"

#define STEP_NS (200 * XP_NS_PER_MS)

enum {
    NAME_RANGES = 2,
    NAMES_PER_QUERY = 1000,
};

typedef enum {
    READING_TRACES,
    CLEARING_NAMES,
    MENDING_MINUTES,
    MENDING_HOURS, /* They are made from the minutes. */
    DONE
} stage_t;

struct xp_purge_t {
    xp_db_t *db;
    stage_t stage;
    int64_t next; /* Where the stage goes on: a trace's key, a name's id or a rollup's start. */
    int64_t first_new_names[NAME_RANGES];
    xp_idmap_t used_names;
    xp_idmap_t used_rows; /* from xp_aggregate_note_rows() */
};

xp_purge_t *xp_purge_begin(xp_db_t *db, int64_t first_recent_name, int64_t first_archive_name,
                           apr_pool_t *pool)
{
    xp_purge_t *purge = apr_palloc(pool, sizeof *purge);

    *purge = (xp_purge_t){.db = db, .first_new_names = {first_recent_name, first_archive_name}};
    xp_idmap_init(&purge->used_names, pool);
    xp_idmap_init(&purge->used_rows, pool);
    return purge;
}

static bool read_next_trace(xp_purge_t *purge, xp_reader_t *reader)
{
    sqlite3_stmt *select =
        xp_db_query(purge->db, "SELECT key, seq FROM traces WHERE key >= ? ORDER BY key LIMIT 1",
                    "i", purge->next);
    xp_digest_t digest;

    if (!xp_db_row(purge->db, select)) {
        return false;
    }
    xp_row_t row = {sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1)};

    xp_reader_move_on(reader);
    (void)xp_reader_trace(reader, row, XP_DECODE_ALL);
    if (xp_reader_summary(&digest.summary, reader, row) &&
        (digest.groups = xp_reader_groups(reader, row)) != NULL) {
        xp_aggregate_note_rows(&purge->used_rows, &digest);
    }
    return !__builtin_add_overflow(row.key, 1, &purge->next);
}

/* The rows stay, empty, because a new generation takes its first id from the last of them. */
static bool clear_next_names(xp_purge_t *purge)
{
    sqlite3_stmt *select =
        xp_db_query(purge->db, "SELECT id FROM names WHERE id >= ? AND id < ? ORDER BY id LIMIT ?",
                    "iii", purge->next, purge->first_new_names[1], (int64_t)NAMES_PER_QUERY);
    int64_t ids[NAMES_PER_QUERY];
    int count = 0;

    while (xp_db_row(purge->db, select)) {
        ids[count++] = sqlite3_column_int64(select, 0);
    }
    for (int i = 0; i < count; i++) {
        if (ids[i] < purge->first_new_names[ids[i] >= XP_ARCHIVE_NAMES] &&
            xp_idmap_get(&purge->used_names, (uint64_t)ids[i]) == 0) {
            xp_db_run(purge->db, "UPDATE names SET bytes = x'' WHERE id = ? AND bytes != x''", "i",
                      ids[i]);
        }
        purge->next = ids[i] + 1;
    }
    return count > 0;
}

static bool mend_next_period(xp_purge_t *purge, xp_reader_t *reader, int64_t period)
{
    int64_t start = purge->next;

    for (int64_t origin = 0, after = start; origin < XP_ORIGIN_COUNT; origin++) {
        int64_t first = xp_db_number(purge->db,
                                     "SELECT coalesce((SELECT start FROM rollups WHERE origin = ? "
                                     "AND start >= ? AND period = ? ORDER BY start LIMIT 1), ?)",
                                     "iiii", origin, after, period, INT64_MAX);

        start = origin == 0 || first < start ? first : start;
    }
    if (start > apr_time_sec(XP_TRACE_MAX_START_US)) {
        return false;
    }
    for (int64_t origin = 0; origin < XP_ORIGIN_COUNT; origin++) {
        xp_rollups_mend(reader, (xp_rollup_key_t){origin, start, period}, &purge->used_rows);
    }
    purge->next = start + 1;
    return true;
}

/* Do a little. @return false at the end of the stage */
static bool work_on_stage(xp_purge_t *purge, xp_reader_t *reader)
{
    switch (purge->stage) {
    case READING_TRACES:
        return read_next_trace(purge, reader);
    case CLEARING_NAMES:
        return clear_next_names(purge);
    default:
        return mend_next_period(purge, reader,
                                purge->stage == MENDING_MINUTES ? XP_ROLLUP_STEP : 3600);
    }
}

bool xp_purge_step(xp_purge_t *purge, apr_pool_t *scratch)
{
    xp_reader_t *reader = xp_reader_create(purge->db, scratch);

    reader->names->used = &purge->used_names;
    /* A rollup is compared with the traces of its period, so it must count them all. */
    xp_rollups_extend(purge->db, scratch);

    uint64_t deadline_ns = xp_clock_now() + STEP_NS;
    while (purge->stage != DONE && xp_clock_now() < deadline_ns && !xp_db_must_stop(purge->db)) {
        if (!work_on_stage(purge, reader)) {
            purge->stage++;
            purge->next = 0;
        }
    }
    return purge->stage == DONE;
}
