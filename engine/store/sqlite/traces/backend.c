/* SPDX-License-Identifier: Apache-2.0 */
#include <string.h>

#include <apr_strings.h>

#include "engine/store/sqlite/traces/reader.h"
#include "engine/store/sqlite/traces/writer.h"

static apr_status_t open_reader(xp_store_reader_t **handle, const xp_store_config_t *config,
                                uint64_t deadline_ns, apr_pool_t *pool)
{
    xp_db_t *db;
    apr_status_t rv = xp_db_reader(&db, &xp_traces_schema, config->state_dir, deadline_ns, pool);
    xp_reader_t *reader = xp_reader_create(rv == APR_SUCCESS ? db : NULL, pool);

    reader->sites = config->sites;
    *handle = (xp_store_reader_t *)reader;
    return rv == APR_ENOENT ? APR_SUCCESS : rv;
}

static bool visit_for_scan(xp_subject_t *subject, xp_row_t row, void *context)
{
    const xp_scan_t *scan = context;

    (void)row;
    return scan->visit(subject, scan->context);
}

static apr_status_t scan_traces(xp_store_reader_t *handle, xp_scan_t *scan)
{
    xp_reader_t *reader = (xp_reader_t *)handle;
    xp_columns_t brief = xp_column_at(offsetof(xp_summary_t, id)) |
                         xp_column_at(offsetof(xp_summary_t, duration_us)) |
                         xp_column_at(offsetof(xp_summary_t, status));

    if (scan->selection.origin != XP_ORIGIN_HTTP) {
        brief |= xp_column_at(offsetof(xp_summary_t, origin)) |
                 xp_column_at(offsetof(xp_summary_t, exit_code)) |
                 xp_column_at(offsetof(xp_summary_t, killed));
    }
    xp_search_t search = {.filter =
                              xp_filter_and(reader->sites, scan->selection.filter, reader->pool),
                          .origin = scan->selection.origin,
                          .first_key = xp_key_at(scan->selection.after_us),
                          .end_key = xp_key_at(scan->selection.before_us),
                          .columns = scan->is_brief ? brief : XP_ALL_COLUMNS,
                          .visit = visit_for_scan,
                          .context = scan};
    xp_cursor_t *cursor = &scan->cursor;

    *cursor = cursor->is_set ? *cursor : (xp_cursor_t){INT64_MAX, INT64_MAX, false};
    if (reader->db == NULL) {
        cursor->is_set = false;
        return APR_SUCCESS;
    }
    if (scan->by_duration) {
        cursor->is_set = !xp_reader_search_longest(cursor, reader, &search, (int)scan->wanted + 1);
    } else {
        search.end_key = cursor->value < search.end_key ? cursor->value : search.end_key;
        bool has_more = !xp_reader_search(reader, &search);
        *cursor = (xp_cursor_t){search.end_key, 0, has_more};
    }
    return xp_db_status(reader->db);
}

static apr_status_t load(xp_trace_t **trace, xp_store_reader_t *handle, const xp_trace_id_t *id)
{
    xp_reader_t *reader = (xp_reader_t *)handle;
    xp_db_t *db = reader->db;

    if (db == NULL) {
        return APR_ENOENT;
    }
    /* Should an id have two traces, a whole one is better than a partial one. */
    sqlite3_stmt *select =
        xp_db_query(db,
                    "SELECT key, seq FROM traces INDEXED BY by_id WHERE id_prefix = ? AND id = ? "
                    "ORDER BY partial, seq DESC LIMIT 1",
                    "ib", xp_index_prefix(id), id, sizeof *id);
    if (!xp_db_row(db, select)) {
        return xp_db_status(db) != APR_SUCCESS ? xp_db_status(db) : APR_ENOENT;
    }
    xp_row_t row = {sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1)};
    xp_summary_t summary;

    if (!xp_reader_summary(&summary, reader, row) ||
        !xp_filter_matches(reader->sites, &(xp_subject_t){.summary = &summary})) {
        return xp_db_status(db) != APR_SUCCESS ? xp_db_status(db) : APR_ENOENT;
    }
    /* A reader of its own, which never moves on, keeps the trace for as long as the pool. */
    *trace = xp_reader_trace(xp_reader_create(db, reader->pool), row, XP_DECODE_ALL);
    return xp_db_status(db) != APR_SUCCESS ? xp_db_status(db)
           : *trace != NULL                ? APR_SUCCESS
                                           : XP_DB_DAMAGED;
}

static apr_status_t add_selection(xp_aggregate_t *aggregate, xp_profile_t *profile,
                                  xp_reader_t *reader, const xp_selection_t *selection)
{
    xp_selection_t visible = *selection;

    if (reader->db == NULL) {
        return APR_SUCCESS;
    }
    visible.filter = xp_filter_and(reader->sites, selection->filter, reader->pool);
    xp_reader_add_selection(aggregate, profile, reader, &visible);
    return xp_db_status(reader->db);
}

static apr_status_t aggregate_traces(xp_aggregate_t *aggregate, xp_store_reader_t *handle,
                                     const xp_selection_t *selection)
{
    return add_selection(aggregate, NULL, (xp_reader_t *)handle, selection);
}

static apr_status_t merge_traces(xp_profile_t *profile, xp_store_reader_t *handle,
                                 const xp_selection_t *selection)
{
    return add_selection(NULL, profile, (xp_reader_t *)handle, selection);
}

static apr_status_t read_reach(xp_reach_t reach[XP_CLASS_COUNT], xp_store_reader_t *handle)
{
    xp_db_t *db = ((xp_reader_t *)handle)->db;

    memset(reach, 0, XP_CLASS_COUNT * sizeof *reach);
    for (int64_t class = 0; db != NULL && class < XP_CLASS_COUNT; class ++) {
        reach[class].oldest_us =
            xp_db_number(db, "SELECT min(key) FROM traces INDEXED BY by_class WHERE class = ?", "i",
                         class) >>
            XP_KEY_TIE_BITS;
        reach[class].thinned_us =
            xp_db_number(db, "SELECT max(last_thinned_us) FROM hours WHERE class = ?", "i", class);
    }
    return db != NULL ? xp_db_status(db) : APR_SUCCESS;
}

static uint64_t disk_bytes(const xp_store_config_t *config, apr_pool_t *scratch)
{
    return xp_db_disk_bytes(&xp_traces_schema, config->state_dir, scratch);
}

const xp_store_t xp_sqlite_store = {
    .name = "sqlite",
    .open_writer = xp_sqlite_open_writer,
    .add = xp_sqlite_add,
    .commit = xp_sqlite_commit,
    .check = xp_sqlite_check,
    .problem = xp_sqlite_problem,
    .open_reader = open_reader,
    .scan = scan_traces,
    .load = load,
    .aggregate = aggregate_traces,
    .merge = merge_traces,
    .reach = read_reach,
    .erase = xp_sqlite_erase,
    .purge = xp_sqlite_purge,
    .disk_bytes = disk_bytes,
};
