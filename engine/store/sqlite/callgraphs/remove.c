/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/callgraphs/db.h"

/** The summary of a window's profiles that are still kept one by one. */
static xp_graph_summary_t summarize_kept(xp_db_t *db, int64_t window)
{
    sqlite3_stmt *row = xp_db_query(
        db, "SELECT " XP_CGDB_SUMMARY " FROM profiles WHERE window_id = ? AND +graph IS NOT NULL",
        "i", window);
    xp_graph_summary_t sum = {0};

    while (xp_db_row(db, row)) {
        xp_graph_summary_t summary = xp_cgdb_read_summary(row);

        xp_graph_summary_add(&sum, &summary);
    }
    return sum;
}

/** Make a window what it would be had its profiles just arrived: the first, and the rest unmerged.
 */
static void restart_window(apr_array_header_t *unused, xp_db_t *db, int64_t window)
{
    xp_graph_summary_t summary = summarize_kept(db, window);
    int64_t first =
        xp_db_number(db, "SELECT min(id) FROM profiles WHERE window_id = ?", "i", window);

    xp_cgdb_invalidate(unused, db,
                       xp_db_number(db, "SELECT label_set FROM windows WHERE id = ?", "i", window),
                       xp_db_number(db, "SELECT start FROM windows WHERE id = ?", "i", window));
    xp_cgdb_collect(unused, db,
                    xp_db_query(db, "SELECT graph FROM windows WHERE id = ?", "i", window));
    xp_db_run(db, "UPDATE profiles SET unmerged = id != ? WHERE window_id = ?", "ii", first,
              window);
    xp_db_run(db,
              "UPDATE windows SET graph = (SELECT graph FROM profiles WHERE id = ?1),"
              " bytes = (SELECT sum(bytes) FROM profiles WHERE window_id = ?2),"
              " (" XP_CGDB_SUMMARY ") = (?3, ?4, ?5, ?6, ?7, ?8, ?9) WHERE id = ?2",
              "iiiiiiiii", first, window, XP_CGDB_SUMMARY_OF(summary));
}

apr_status_t xp_cgdb_remove(xp_cgdb_t *store, const char *id, apr_pool_t *scratch)
{
    xp_db_t *db = store->db;
    apr_array_header_t *unused = apr_array_make(scratch, 16, sizeof(int64_t));
    int64_t window = xp_db_number(db, "SELECT id FROM windows WHERE uid = ?", "t", id);

    if (window != 0) {
        xp_cgdb_delete_window(store, window, unused);
        return APR_SUCCESS;
    }
    window = xp_db_number(db, "SELECT window_id FROM profiles WHERE uid = ?", "t", id);
    if (window == 0) {
        return APR_ENOENT;
    }
    if (summarize_kept(db, window).profiles !=
        xp_db_number(db, "SELECT profiles FROM windows WHERE id = ?", "i", window)) {
        return XP_CALLGRAPHS_MERGED;
    }
    XP_CGDB_DELETE(unused, db, "graph", "FROM profiles WHERE uid = ?", "t", id);
    if (xp_db_number(db, "SELECT 1 FROM profiles WHERE window_id = ?", "i", window)) {
        restart_window(unused, db, window);
        xp_cgdb_release_graphs(store, unused);
    } else {
        xp_cgdb_delete_window(store, window, unused);
    }
    return APR_SUCCESS;
}
