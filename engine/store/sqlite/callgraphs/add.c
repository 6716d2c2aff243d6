/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/callgraphs/db.h"

/* Merging a window costs more than storing a profile, so it waits for a lull or for this many. */
#define MAX_WAITING 64

typedef struct {
    int64_t id;
    int64_t label_set;
    bool is_new;
    xp_graph_summary_t summary;
} window_t;

static window_t find_window(xp_db_t *db, const xp_profile_head_t *head, apr_pool_t *scratch)
{
    int64_t start = xp_window_start(head->time);
    const char *uid = xp_aggregate_id(head->labels, start, scratch);
    sqlite3_stmt *row = xp_db_query(
        db, "SELECT " XP_CGDB_SUMMARY ", id, label_set FROM windows WHERE uid = ?", "t", uid);
    window_t window = {.is_new = true};

    if (xp_db_row(db, row)) {
        window = (window_t){sqlite3_column_int64(row, 7), sqlite3_column_int64(row, 8), false,
                            xp_cgdb_read_summary(row)};
        sqlite3_reset(row);
        return window;
    }
    window.label_set = xp_cgdb_put_label_set(db, head->labels, scratch);
    xp_db_run(db, "INSERT INTO windows (uid, label_set, start, bytes) VALUES (?, ?, ?, 0)", "tii",
              uid, window.label_set, start);
    window.id = xp_db_last_id(db);
    xp_db_run(db, "INSERT INTO placements SELECT scope, ?, ? FROM members WHERE label_set = ?",
              "iii", start, window.id, window.label_set);
    return window;
}

/** @return its window */
static int64_t add_profile(xp_cgdb_t *store, const xp_batch_item_t *item, int64_t now,
                           apr_array_header_t *unused)
{
    xp_db_t *db = store->db;
    const xp_profile_head_t *head = &item->head;
    window_t window = find_window(db, head, unused->pool);
    int64_t bytes;
    int64_t graph = xp_cgdb_put_graph(&bytes, store, &item->packed);

    xp_db_run(db,
              "INSERT INTO profiles (uid, window_id, graph, bytes, time, file, origin, "
              "unmerged, " XP_CGDB_SUMMARY ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
              "tiiiitiiiiiiiii", head->id, window.id, graph, bytes, head->time, head->file,
              (int64_t)head->source, (int64_t)!window.is_new, XP_CGDB_SUMMARY_OF(item->summary));
    xp_graph_summary_add(&window.summary, &item->summary);
    xp_db_run(db,
              "UPDATE windows SET (graph, bytes, uploaded, last_profile, written, " XP_CGDB_SUMMARY
              ") = (ifnull(graph, ?), bytes + ?, uploaded OR ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
              " WHERE id = ?",
              "iiiiiiiiiiiii", graph, bytes, (int64_t)(head->source == XP_GRAPH_FROM_UPLOAD),
              xp_db_last_id(db), now, XP_CGDB_SUMMARY_OF(window.summary), window.id);
    xp_cgdb_invalidate(unused, db, window.label_set, xp_window_start(head->time));
    xp_cgdb_release_graphs(store, unused);
    return window.id;
}

int xp_cgdb_add(xp_cgdb_t *store, const apr_array_header_t *items, int64_t now, apr_pool_t *scratch)
{
    xp_db_t *db = store->db;
    apr_array_header_t *unused = apr_array_make(scratch, 16, sizeof(int64_t));
    xp_cgdb_merger_t merger = xp_cgdb_merger(store, scratch);
    int64_t first_profile = xp_db_number(db, "SELECT max(id) FROM profiles", "") + 1;
    xp_room_for_t purpose = XP_ROOM_FOR_PROBE;
    int count = 0;

    for (int i = 0; i < items->nelts && !xp_db_must_stop(db); i++) {
        const xp_batch_item_t *item = &APR_ARRAY_IDX(items, i, xp_batch_item_t);

        if (xp_db_number(db, "SELECT 1 FROM profiles WHERE uid = ?", "t", item->head.id)) {
            continue;
        }
        int64_t window = add_profile(store, item, now, unused);
        if (xp_db_number(db, "SELECT count(*) FROM " XP_CGDB_WAITING " AND window_id = ?", "i",
                         window) >= MAX_WAITING) {
            xp_cgdb_merge_window(&merger, window);
        }
        purpose = item->head.source == XP_GRAPH_FROM_UPLOAD ? XP_ROOM_FOR_UPLOADS : purpose;
        count++;
    }
    if (count > 0 && !xp_cgdb_make_room(store, purpose, first_profile, scratch)) {
        xp_db_fail(db, XP_CALLGRAPHS_FULL, "XProfRetention leaves no room for a batch");
    }
    return count;
}
