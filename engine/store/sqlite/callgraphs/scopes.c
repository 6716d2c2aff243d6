/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/callgraphs/db.h"

#include "engine/callgraph/labels.h"

#define MAX_PREPARED_SCOPES 32

static apr_array_header_t *make_ids(apr_pool_t *pool)
{
    return apr_array_make(pool, 8, sizeof(int64_t));
}

static const char *text_of(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);

    return text ? text : "";
}

static int64_t find_label_scope(xp_db_t *db, const char *label)
{
    return xp_db_number(db, "SELECT id FROM scopes WHERE kind = " XP_SCOPE_LABEL " AND labels = ?",
                        "t", label);
}

static int64_t find_prepared_scope(xp_db_t *db, const char *labels)
{
    return xp_db_number(
        db, "SELECT id FROM scopes WHERE kind = " XP_SCOPE_PREPARED " AND labels = ?", "t", labels);
}

static int64_t put_label_scope(xp_db_t *db, const char *label)
{
    xp_db_run(db, "INSERT OR IGNORE INTO scopes (kind, labels) VALUES (" XP_SCOPE_LABEL ", ?)", "t",
              label);
    return find_label_scope(db, label);
}

static void join(xp_db_t *db, int64_t label_set, int64_t scope)
{
    xp_db_run(db, "INSERT OR IGNORE INTO members VALUES (?, ?)", "ii", label_set, scope);
}

int64_t xp_cgdb_put_label_set(xp_db_t *db, const char *labels, apr_pool_t *scratch)
{
    int64_t label_set = xp_db_number(
        db, "SELECT id FROM scopes WHERE kind = " XP_SCOPE_EXACT " AND labels = ?", "t", labels);
    xp_graph_label_t label;

    if (label_set != 0) {
        return label_set;
    }
    /* Rollups are made in the order of scopes, and those of everything matter most. */
    int64_t everything = put_label_scope(db, "");
    xp_db_run(db, "INSERT INTO scopes (kind, labels) VALUES (" XP_SCOPE_EXACT ", ?)", "t", labels);
    label_set = xp_db_last_id(db);
    join(db, label_set, label_set);
    join(db, label_set, everything);
    for (const char *rest = labels; xp_labels_next(&label, &rest, scratch);) {
        join(db, label_set, put_label_scope(db, label.line));
    }
    sqlite3_stmt *prepared =
        xp_db_query(db, "SELECT id, labels FROM scopes WHERE kind = " XP_SCOPE_PREPARED, "");
    while (xp_db_row(db, prepared)) {
        if (xp_labels_contain(labels, text_of(prepared, 1))) {
            join(db, label_set, sqlite3_column_int64(prepared, 0));
        }
    }
    return label_set;
}

void xp_cgdb_release_label_set(xp_db_t *db, int64_t label_set, apr_pool_t *scratch)
{
    if (xp_db_number(db, "SELECT 1 FROM placements WHERE scope = ?", "i", label_set)) {
        return;
    }
    apr_array_header_t *scopes = make_ids(scratch);
    XP_CGDB_DELETE(scopes, db, "scope", "FROM members WHERE label_set = ?", "i", label_set);
    for (int i = 0; i < scopes->nelts; i++) {
        int64_t scope = APR_ARRAY_IDX(scopes, i, int64_t);

        if (!xp_db_number(db, "SELECT 1 FROM members WHERE scope = ?", "i", scope)) {
            xp_db_run(db, "DELETE FROM scopes WHERE id = ?", "i", scope);
            xp_db_run(db, "DELETE FROM stale WHERE scope = ?", "i", scope);
        }
    }
}

static int64_t count_members(xp_db_t *db, int64_t scope)
{
    return xp_db_number(db, "SELECT count(*) FROM members WHERE scope = ?", "i", scope);
}

/** The smallest of the labels' own scopes, or 0 if a label is in no set. */
static int64_t narrowest_scope(xp_db_t *db, const char *labels, apr_pool_t *pool)
{
    int64_t narrowest = 0;
    int64_t fewest = INT64_MAX;
    xp_graph_label_t label;

    while (xp_labels_next(&label, &labels, pool)) {
        int64_t scope = find_label_scope(db, label.line);
        int64_t members = count_members(db, scope);

        if (members < fewest) {
            narrowest = scope;
            fewest = members;
        }
    }
    return narrowest;
}

/** Append the members of a scope that have these labels. @return whether all of them do */
static bool filter_members(apr_array_header_t *label_sets, xp_db_t *db, int64_t scope,
                           const char *labels)
{
    sqlite3_stmt *rows = xp_db_query(
        db, "SELECT id, labels FROM members JOIN scopes ON id = label_set WHERE scope = ?", "i",
        scope);
    bool all = true;

    while (xp_db_row(db, rows)) {
        if (xp_labels_contain(text_of(rows, 1), labels)) {
            APR_ARRAY_PUSH(label_sets, int64_t) = sqlite3_column_int64(rows, 0);
        } else {
            all = false;
        }
    }
    return all;
}

void xp_cgdb_find_scopes(apr_array_header_t *scopes, xp_db_t *db, const char *labels)
{
    apr_array_header_t *label_sets = make_ids(scopes->pool);
    int64_t scope = find_label_scope(db, labels);

    if (scope == 0) {
        scope = find_prepared_scope(db, labels);
    }
    if (scope == 0) {
        scope = narrowest_scope(db, labels, scopes->pool);
        if (!filter_members(label_sets, db, scope, labels)) {
            apr_array_cat(scopes, label_sets);
            return;
        }
    }
    APR_ARRAY_PUSH(scopes, int64_t) = scope;
}

static void drop_oldest_prepared_scope(xp_cgdb_t *store, apr_pool_t *scratch)
{
    xp_db_t *db = store->db;
    apr_array_header_t *unused = make_ids(scratch);
    int64_t scope = xp_db_number(db,
                                 "SELECT id FROM scopes WHERE kind = " XP_SCOPE_PREPARED
                                 " ORDER BY id DESC LIMIT 1 OFFSET ?",
                                 "i", (int64_t)MAX_PREPARED_SCOPES);

    XP_CGDB_DELETE(unused, db, "graph", "FROM rollups WHERE scope = ?", "i", scope);
    xp_cgdb_release_graphs(store, unused);
    xp_db_run(db, "DELETE FROM stale WHERE scope = ?", "i", scope);
    xp_db_run(db, "DELETE FROM placements WHERE scope = ?", "i", scope);
    xp_db_run(db, "DELETE FROM members WHERE scope = ?", "i", scope);
    xp_db_run(db, "DELETE FROM scopes WHERE id = ?", "i", scope);
}

void xp_cgdb_prepare_scope(xp_cgdb_t *store, const char *labels, apr_pool_t *scratch)
{
    xp_db_t *db = store->db;
    apr_array_header_t *label_sets = make_ids(scratch);

    xp_cgdb_find_scopes(label_sets, db, labels);
    if (label_sets->nelts < 2) {
        return;
    }
    xp_db_run(db, "INSERT INTO scopes (kind, labels) VALUES (" XP_SCOPE_PREPARED ", ?)", "t",
              labels);
    int64_t scope = xp_db_last_id(db);
    for (int i = 0; i < label_sets->nelts; i++) {
        int64_t label_set = APR_ARRAY_IDX(label_sets, i, int64_t);

        join(db, label_set, scope);
        xp_db_run(db,
                  "INSERT INTO placements SELECT ?, start, window_id FROM placements"
                  " WHERE scope = ?",
                  "ii", scope, label_set);
    }
    xp_db_run(db,
              "INSERT OR IGNORE INTO stale SELECT scope, span, start - start % span"
              " FROM placements, " XP_CGDB_SPANS " WHERE scope = ?",
              "i", scope);
    drop_oldest_prepared_scope(store, scratch);
}
