/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/callgraphs/db.h"

/* Percentages of the budget. Uploads stop short of it, so the probe never needs their room. */
#define UPLOAD_LIMIT 90
#define EVICTION_STEP 5 /* Each eviction costs the oldest rollups, so do many at once. */
#define SINGLE_PROFILES_SHARE 25
#define PROBE_SHARE 20

#define RECENT_PROFILES 100
#define REMEMBERED_IDS 65536

typedef struct {
    int64_t id; /* 0 if there is none. */
    int64_t bytes;
    int64_t written;
} window_t;

static window_t oldest_window(xp_db_t *db, bool uploaded, int64_t keep_from)
{
    sqlite3_stmt *row = xp_db_query(db,
                                    "SELECT id, bytes, written FROM windows"
                                    " WHERE uploaded = ? AND last_profile < ?"
                                    " ORDER BY last_profile LIMIT 1",
                                    "ii", (int64_t)uploaded, keep_from);
    window_t window = {0};

    if (xp_db_row(db, row)) {
        window = (window_t){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                            sqlite3_column_int64(row, 2)};
        sqlite3_reset(row);
    }
    return window;
}

void xp_cgdb_delete_window(xp_cgdb_t *store, int64_t window, apr_array_header_t *unused)
{
    xp_db_t *db = store->db;
    int64_t label_set = xp_db_number(db, "SELECT label_set FROM windows WHERE id = ?", "i", window);
    int64_t start = xp_db_number(db, "SELECT start FROM windows WHERE id = ?", "i", window);

    xp_cgdb_invalidate(unused, db, label_set, start);
    XP_CGDB_DELETE(unused, db, "graph", "FROM profiles WHERE window_id = ?", "i", window);
    XP_CGDB_DELETE(unused, db, "graph", "FROM windows WHERE id = ?", "i", window);
    xp_db_run(db,
              "DELETE FROM placements WHERE start = ? AND window_id = ?"
              " AND scope IN (SELECT scope FROM members WHERE label_set = ?)",
              "iii", start, window, label_set);
    xp_cgdb_release_graphs(store, unused);
    xp_cgdb_release_label_set(db, label_set, unused->pool);
}

void xp_cgdb_expire(xp_cgdb_t *store, int64_t written_before, apr_pool_t *scratch)
{
    apr_array_header_t *unused = apr_array_make(scratch, 64, sizeof(int64_t));

    for (int uploaded = 0; uploaded <= 1; uploaded++) {
        window_t window;

        while ((window = oldest_window(store->db, uploaded, INT64_MAX)).id != 0 &&
               window.written < written_before) {
            xp_cgdb_delete_window(store, window.id, unused);
        }
    }
}

static bool is_over(xp_db_t *db, int percent)
{
    return xp_db_used_bytes(db) > xp_db_budget(db) / 100 * (uint64_t)percent;
}

/* Profiles that are kept on their own as well as in their window's sum; uploads only if ?1. */
#define SINGLE_PROFILES                                                                            \
    "profiles p JOIN windows w ON w.id = window_id"                                                \
    " WHERE p.graph != w.graph AND NOT unmerged AND (?1 OR origin)"

static void drop_single_profiles(xp_cgdb_t *store, xp_room_for_t purpose, int target,
                                 apr_array_header_t *unused)
{
    xp_db_t *db = store->db;
    int64_t uploads_too = purpose == XP_ROOM_FOR_UPLOADS;
    int64_t allowance = (int64_t)(xp_db_budget(db) / 100 * SINGLE_PROFILES_SHARE);
    int64_t last = xp_db_number(db, "SELECT max(id) FROM profiles", "");
    int64_t bytes =
        xp_db_number(db, "SELECT total(p.bytes) FROM " SINGLE_PROFILES, "i", uploads_too);

    for (int64_t id = 0; bytes > allowance && is_over(db, target);) {
        sqlite3_stmt *row = xp_db_query(db,
                                        "SELECT p.id, p.graph, p.bytes FROM " SINGLE_PROFILES
                                        " AND p.id > ?2 AND p.id <= ?3 ORDER BY p.id LIMIT 1",
                                        "iii", uploads_too, id, last - RECENT_PROFILES);

        if (!xp_db_row(db, row)) {
            break;
        }
        id = sqlite3_column_int64(row, 0);
        APR_ARRAY_PUSH(unused, int64_t) = sqlite3_column_int64(row, 1);
        bytes = xp_saturating_subtract(bytes, sqlite3_column_int64(row, 2));
        sqlite3_reset(row);
        xp_db_run(db, "UPDATE profiles SET graph = NULL WHERE id = ?", "i", id);
        xp_cgdb_release_graphs(store, unused);
    }
    xp_db_run(db, "DELETE FROM profiles WHERE graph IS NULL AND id <= ?", "i",
              last - REMEMBERED_IDS);
}

static void evict_windows(xp_cgdb_t *store, xp_room_for_t purpose, int target, int64_t keep_from,
                          apr_array_header_t *unused)
{
    xp_db_t *db = store->db;
    int64_t probe_allowance =
        purpose == XP_ROOM_FOR_UPLOADS ? (int64_t)(xp_db_budget(db) / 100 * PROBE_SHARE) : 0;
    int64_t probe_bytes =
        xp_db_number(db, "SELECT total(bytes) FROM windows WHERE uploaded = 0", "");

    while (is_over(db, target)) {
        window_t probed = oldest_window(db, false, keep_from);
        window_t uploaded = {0};

        if (purpose != XP_ROOM_FOR_PROBE && (probed.id == 0 || probe_bytes <= probe_allowance)) {
            uploaded = oldest_window(db, true, keep_from);
        }
        if (uploaded.id != 0) {
            xp_cgdb_delete_window(store, uploaded.id, unused);
        } else if (probed.id != 0) {
            xp_cgdb_delete_window(store, probed.id, unused);
            probe_bytes = xp_saturating_subtract(probe_bytes, probed.bytes);
        } else {
            return;
        }
    }
}

bool xp_cgdb_make_room(xp_cgdb_t *store, xp_room_for_t purpose, int64_t keep_from,
                       apr_pool_t *scratch)
{
    int limit = purpose == XP_ROOM_FOR_UPLOADS ? UPLOAD_LIMIT : 100;
    int target = limit - EVICTION_STEP;

    if (!is_over(store->db, limit)) {
        return true;
    }
    apr_array_header_t *unused = apr_array_make(scratch, 64, sizeof(int64_t));
    drop_single_profiles(store, purpose, target, unused);
    evict_windows(store, purpose, target, keep_from, unused);
    return !is_over(store->db, limit);
}
