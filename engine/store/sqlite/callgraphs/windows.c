/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/callgraphs/db.h"

xp_cgdb_merger_t xp_cgdb_merger(xp_cgdb_t *store, apr_pool_t *pool)
{
    return (xp_cgdb_merger_t){.store = store, .pieces = apr_array_make(pool, 64, sizeof(int64_t))};
}

bool xp_cgdb_sum_pieces(xp_cgdb_merger_t *merger)
{
    const apr_array_header_t *pieces = merger->pieces;

    if (!merger->sum) {
        merger->sum = xp_sum_make(pieces->pool);
    }
    xp_sum_clear(merger->sum);
    for (int i = 0; i < pieces->nelts; i++) {
        if (!xp_cgdb_sum_graph(merger->store, merger->sum, APR_ARRAY_IDX(pieces, i, int64_t))) {
            return false;
        }
    }
    return true;
}

int64_t xp_cgdb_put_sum(int64_t *bytes, xp_cgdb_merger_t *merger)
{
    xp_packed_t packed;

    if (!merger->packer) {
        merger->packer = xp_packer_make(merger->pieces->pool);
    }
    if (xp_pack(&packed, merger->packer, xp_sum_graph(merger->sum)) != APR_SUCCESS) {
        return 0;
    }
    return xp_cgdb_put_graph(bytes, merger->store, &packed);
}

void xp_cgdb_window_pieces(apr_array_header_t *graphs, xp_db_t *db, int64_t window)
{
    xp_cgdb_collect(graphs, db,
                    xp_db_query(db,
                                "SELECT graph FROM windows WHERE id = ?1 UNION ALL"
                                " SELECT graph FROM " XP_CGDB_UNMERGED " AND window_id = ?1",
                                "i", window));
}

void xp_cgdb_merge_window(xp_cgdb_merger_t *merger, int64_t window)
{
    xp_db_t *db = merger->store->db;
    int64_t bytes = 0;

    apr_array_clear(merger->pieces);
    xp_cgdb_window_pieces(merger->pieces, db, window);
    int64_t graph = xp_cgdb_sum_pieces(merger) ? xp_cgdb_put_sum(&bytes, merger) : 0;

    xp_db_run(db,
              "UPDATE profiles INDEXED BY unmerged_profiles SET unmerged = ?"
              " WHERE unmerged AND window_id = ?",
              "ii", (int64_t)(graph != 0 ? 0 : 2), window);
    if (graph != 0) {
        xp_db_run(db, "UPDATE windows SET graph = ?, bytes = ?, edges = ? WHERE id = ?", "iiii",
                  graph, bytes, (int64_t)xp_sum_graph(merger->sum)->edge_count, window);
        xp_cgdb_release_graphs(merger->store, merger->pieces);
    }
}

bool xp_cgdb_merge_windows(xp_cgdb_t *store, uint64_t deadline, apr_pool_t *scratch)
{
    xp_cgdb_merger_t merger = xp_cgdb_merger(store, scratch);
    int64_t window;

    while ((window = xp_db_number(store->db, "SELECT window_id FROM " XP_CGDB_WAITING, "")) != 0) {
        if (xp_clock_now() > deadline) {
            return true;
        }
        xp_cgdb_merge_window(&merger, window);
    }
    return false;
}

xp_graph_summary_t xp_cgdb_read_summary(sqlite3_stmt *row)
{
    return (xp_graph_summary_t){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
                                sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5),
                                sqlite3_column_int64(row, 6)};
}
