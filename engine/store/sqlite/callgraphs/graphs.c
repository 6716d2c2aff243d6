/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/callgraphs/db.h"

#include <string.h>

/* About what a graph's rows in the other tables and indexes take. */
#define ROW_OVERHEAD 500

void xp_cgdb_init(xp_cgdb_t *store, xp_db_t *db, apr_pool_t *pool)
{
    *store = (xp_cgdb_t){db, xp_zstd_create(pool), xp_buffer_create(pool), NULL};
    apr_pool_create(&store->blob_pool, pool);
}

void xp_cgdb_collect(apr_array_header_t *numbers, xp_db_t *db, sqlite3_stmt *rows)
{
    while (xp_db_row(db, rows)) {
        if (sqlite3_column_type(rows, 0) != SQLITE_NULL) {
            APR_ARRAY_PUSH(numbers, int64_t) = sqlite3_column_int64(rows, 0);
        }
    }
}

static const xp_buffer_t *compress(xp_cgdb_t *store, xp_bytes_t plain)
{
    store->compressed->length = 0;
    store->compressed->failed = false;
    xp_zstd_pack(store->compressed, store->zstd,
                 &(xp_buffer_t){.data = (char *)plain.data, .length = plain.length});
    if (store->compressed->failed) {
        xp_db_fail(store->db, APR_ENOMEM, "a call graph could not be compressed");
    }
    return store->compressed;
}

int64_t xp_cgdb_put_graph(int64_t *bytes, xp_cgdb_t *store, const xp_packed_t *packed)
{
    xp_db_t *db = store->db;
    const xp_shape_key_t *key = &packed->key;
    int64_t shape = xp_db_number(db, "SELECT id FROM shapes WHERE key = ?", "b", key, sizeof *key);
    const xp_buffer_t *body;

    *bytes = ROW_OVERHEAD;
    if (shape == 0) {
        body = compress(store, packed->shape);
        xp_db_run(db, "INSERT INTO shapes (key, body) VALUES (?, ?)", "bb", key, sizeof *key,
                  body->data, body->length);
        shape = xp_db_last_id(db);
        *bytes += (int64_t)body->length;
    }
    body = compress(store, packed->values);
    xp_db_run(db, "INSERT INTO graphs (shape, body) VALUES (?, ?)", "ib", shape, body->data,
              body->length);
    *bytes += (int64_t)body->length;
    return xp_db_last_id(db);
}

/** The first column of the current row. Empty if damaged, as no packed graph is. */
static xp_bytes_t decompress(xp_cgdb_t *store, sqlite3_stmt *row)
{
    const void *blob = sqlite3_column_blob(row, 0);
    xp_wire_t plain =
        xp_zstd_unpack(store->zstd, blob, (size_t)sqlite3_column_bytes(row, 0), store->blob_pool);

    return (xp_bytes_t){plain.at, (size_t)(plain.end - plain.at)};
}

static void load_graph(xp_packed_t *packed, xp_cgdb_t *store, const xp_sum_t *sum, int64_t graph)
{
    xp_db_t *db = store->db;
    sqlite3_stmt *row = xp_db_query(db,
                                    "SELECT graphs.body, key, shape FROM graphs"
                                    " JOIN shapes ON shapes.id = shape WHERE graphs.id = ?",
                                    "i", graph);

    *packed = (xp_packed_t){.shape = {"", 0}, .values = {"", 0}};
    if (!xp_db_row(db, row)) {
        return;
    }
    packed->values = decompress(store, row);
    if (sqlite3_column_bytes(row, 1) == sizeof packed->key) {
        memcpy(&packed->key, sqlite3_column_blob(row, 1), sizeof packed->key);
    }
    int64_t shape = sqlite3_column_int64(row, 2);
    sqlite3_reset(row);

    if (!xp_sum_knows(sum, &packed->key)) {
        row = xp_db_query(db, "SELECT body FROM shapes WHERE id = ?", "i", shape);
        if (xp_db_row(db, row)) {
            packed->shape = decompress(store, row);
            sqlite3_reset(row);
        }
    }
}

bool xp_cgdb_sum_graph(xp_cgdb_t *store, xp_sum_t *sum, int64_t graph)
{
    xp_packed_t packed;

    load_graph(&packed, store, sum, graph);
    apr_status_t rv = xp_sum_add(sum, &packed);
    apr_pool_clear(store->blob_pool);
    if (rv == XP_GRAPH_DAMAGED) {
        xp_db_fail(store->db, XP_DB_DAMAGED, "a call graph is missing or does not decode");
    }
    return !xp_db_must_stop(store->db) && rv == APR_SUCCESS;
}

void xp_cgdb_release_graphs(xp_cgdb_t *store, apr_array_header_t *graphs)
{
    xp_db_t *db = store->db;

    for (int i = 0; i < graphs->nelts; i++) {
        int64_t graph = APR_ARRAY_IDX(graphs, i, int64_t);
        int64_t shape = xp_db_number(db,
                                     "SELECT shape FROM graphs WHERE id = ?1"
                                     " AND NOT EXISTS (SELECT 1 FROM windows WHERE graph = ?1)"
                                     " AND NOT EXISTS (SELECT 1 FROM profiles WHERE graph = ?1)"
                                     " AND NOT EXISTS (SELECT 1 FROM rollups WHERE graph = ?1)",
                                     "i", graph);

        if (shape != 0) {
            xp_db_run(db, "DELETE FROM graphs WHERE id = ?", "i", graph);
            xp_db_run(db,
                      "DELETE FROM shapes WHERE id = ?1"
                      " AND NOT EXISTS (SELECT 1 FROM graphs WHERE shape = ?1)",
                      "i", shape);
        }
    }
    apr_array_clear(graphs);
}

void xp_cgdb_verify_graphs(xp_cgdb_t *store)
{
    sqlite3_stmt *rows =
        xp_db_query(store->db, "SELECT body FROM shapes UNION ALL SELECT body FROM graphs", "");

    while (xp_db_row(store->db, rows)) {
        if (decompress(store, rows).length == 0) {
            xp_db_fail(store->db, XP_DB_DAMAGED, "a call graph fails its checksum");
        }
        apr_pool_clear(store->blob_pool);
    }
}
