/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/callgraphs/db.h"

#include <apr_strings.h>

#include "engine/callgraph/import/numeral.h"

/* A selection of several scopes that needs more graphs than this is worth a scope of its own. */
#define MANY_GRAPHS 32

typedef struct {
    xp_callgraph_reader_t interface;
    xp_cgdb_t store;
    const char *state_dir;
    apr_pool_t *pool;
} reader_t;

static void find_by_id(apr_array_header_t *graphs, xp_db_t *db, const char *id)
{
    int64_t window = xp_db_number(db, "SELECT id FROM windows WHERE uid = ?", "t", id);

    if (window != 0) {
        xp_cgdb_window_pieces(graphs, db, window);
    } else {
        xp_cgdb_collect(graphs, db,
                        xp_db_query(db, "SELECT graph FROM profiles WHERE uid = ?", "t", id));
    }
}

static void find_by_labels(apr_array_header_t *graphs, reader_t *reader,
                           const xp_graph_selector_t *selector)
{
    xp_db_t *db = reader->store.db;
    apr_array_header_t *scopes = apr_array_make(reader->pool, 8, sizeof(int64_t));
    int64_t end =
        selector->end > 0 && selector->end < XP_END_OF_TIME ? selector->end : XP_END_OF_TIME;

    if (end < selector->start) {
        return;
    }
    xp_cgdb_find_scopes(scopes, db, selector->labels);
    for (int i = 0; i < scopes->nelts; i++) {
        xp_cgdb_cover(graphs, db, APR_ARRAY_IDX(scopes, i, int64_t),
                      xp_window_start(selector->start),
                      xp_window_start(end + XP_WINDOW_SECONDS - 1));
    }
    if (scopes->nelts > 1 && graphs->nelts > MANY_GRAPHS) {
        reader->interface.unprepared = selector->labels;
    }
}

static apr_status_t select_graphs(xp_callgraph_reader_t *interface, xp_sum_t *sum,
                                  const xp_graph_selector_t *selector)
{
    reader_t *reader = (reader_t *)interface;
    xp_db_t *db = reader->store.db;
    apr_array_header_t *graphs = apr_array_make(reader->pool, 64, sizeof(int64_t));
    apr_status_t rv = APR_ENOENT;

    if (selector->id) {
        find_by_id(graphs, db, selector->id);
    } else {
        find_by_labels(graphs, reader, selector);
    }
    for (int i = 0; i < graphs->nelts && rv != XP_GRAPH_TOO_LARGE; i++) {
        bool added = xp_cgdb_sum_graph(&reader->store, sum, APR_ARRAY_IDX(graphs, i, int64_t));

        rv = added ? APR_SUCCESS : XP_GRAPH_TOO_LARGE;
    }
    return xp_db_status(db) != APR_SUCCESS ? xp_db_status(db) : rv;
}

static const char *copy_text(sqlite3_stmt *row, int column, apr_pool_t *pool)
{
    const char *text = (const char *)sqlite3_column_text(row, column);

    return apr_pstrdup(pool, text ? text : "");
}

/** @param row gives a summary, then a head */
static xp_graph_listing_t read_listing(sqlite3_stmt *row, apr_pool_t *pool)
{
    return (xp_graph_listing_t){
        .summary = xp_cgdb_read_summary(row),
        .head = {copy_text(row, 7, pool), copy_text(row, 8, pool), copy_text(row, 9, pool),
                 sqlite3_column_int64(row, 10) % XP_END_OF_TIME,
                 (xp_graph_source_t)sqlite3_column_int(row, 11)},
    };
}

static apr_status_t list(apr_array_header_t *listings, xp_db_t *db, sqlite3_stmt *row)
{
    while (xp_db_row(db, row)) {
        APR_ARRAY_PUSH(listings, xp_graph_listing_t) = read_listing(row, listings->pool);
    }
    return xp_db_status(db);
}

// clang-format off
#define LAST_WINDOWS(uploaded) \
    "SELECT * FROM (SELECT * FROM windows WHERE uploaded = " uploaded \
    " ORDER BY last_profile DESC LIMIT ?1)"
#define LIST_AGGREGATES(windows) \
    "SELECT " XP_CGDB_SUMMARY ", uid, labels, '', start, NOT uploaded FROM (" windows ")" \
    " JOIN scopes ON scopes.id = label_set ORDER BY start DESC, last_profile DESC"
#define LIST_PROFILES \
    "SELECT " XP_CGDB_SUMMARY ", uid, (SELECT labels FROM windows JOIN scopes" \
    "  ON scopes.id = label_set WHERE windows.id = window_id), file, time, origin" \
    " FROM profiles WHERE +graph IS NOT NULL"

static const char aggregate_by_id[] = LIST_AGGREGATES("SELECT * FROM windows WHERE uid = ?");
static const char last_aggregates[] = LIST_AGGREGATES(
    LAST_WINDOWS("0") " UNION ALL " LAST_WINDOWS("1") " ORDER BY last_profile DESC LIMIT ?1");
// clang-format on

/** Only the sum tells how many edges a window has whose profiles are yet to be merged. */
static void count_edges(xp_graph_listing_t *listing, xp_cgdb_merger_t *merger)
{
    xp_db_t *db = merger->store->db;
    int64_t window = xp_db_number(db,
                                  "SELECT window_id FROM " XP_CGDB_WAITING
                                  " AND window_id = (SELECT id FROM windows WHERE uid = ?)",
                                  "t", listing->head.id);

    if (window != 0) {
        apr_array_clear(merger->pieces);
        xp_cgdb_window_pieces(merger->pieces, db, window);
        if (xp_cgdb_sum_pieces(merger)) {
            listing->summary.edges = xp_sum_graph(merger->sum)->edge_count;
        }
    }
}

/** The probe always records CPU time, so only a window with uploads can lack some. */
static void count_without_cpu(xp_graph_listing_t *listing, xp_db_t *db)
{
    if (listing->head.source == XP_GRAPH_FROM_UPLOAD) {
        listing->without_cpu =
            xp_db_number(db,
                         "SELECT total(profiles) FROM profiles WHERE NOT metrics & ?"
                         " AND window_id = (SELECT id FROM windows WHERE uid = ?)",
                         "it", (int64_t)XP_METRIC_BIT(XP_METRIC_CPU), listing->head.id);
    }
}

static apr_status_t list_aggregates(xp_callgraph_reader_t *interface, apr_array_header_t *listings,
                                    const char *id, int limit)
{
    reader_t *reader = (reader_t *)interface;
    xp_db_t *db = reader->store.db;
    xp_cgdb_merger_t merger = xp_cgdb_merger(&reader->store, reader->pool);

    list(listings, db,
         id ? xp_db_query(db, aggregate_by_id, "t", id)
            : xp_db_query(db, last_aggregates, "i", (int64_t)limit));
    for (int i = 0; i < listings->nelts; i++) {
        count_edges(&APR_ARRAY_IDX(listings, i, xp_graph_listing_t), &merger);
        count_without_cpu(&APR_ARRAY_IDX(listings, i, xp_graph_listing_t), db);
    }
    return xp_db_status(db);
}

static apr_status_t list_profiles(xp_callgraph_reader_t *interface, apr_array_header_t *listings,
                                  const char *id, int limit)
{
    xp_db_t *db = ((reader_t *)interface)->store.db;

    return list(
        listings, db,
        id ? xp_db_query(db, LIST_PROFILES " AND uid = ?", "t", id)
           : xp_db_query(db, LIST_PROFILES " ORDER BY id DESC LIMIT ?", "i", (int64_t)limit));
}

static apr_status_t list_uploads(xp_callgraph_reader_t *interface, apr_array_header_t *listings,
                                 const char *text, int limit)
{
    reader_t *reader = (reader_t *)interface;
    xp_db_t *db = reader->store.db;
    sqlite3_stmt *row = xp_db_query(db, LIST_PROFILES " AND origin = ? ORDER BY id DESC", "i",
                                    (int64_t)XP_GRAPH_FROM_UPLOAD);
    apr_pool_t *each;

    apr_pool_create(&each, reader->pool);
    for (; listings->nelts < limit && xp_db_row(db, row); apr_pool_clear(each)) {
        xp_profile_head_t head = read_listing(row, each).head;

        if (xp_profile_head_contains(&head, text, each)) {
            APR_ARRAY_PUSH(listings, xp_graph_listing_t) = read_listing(row, listings->pool);
        }
    }
    sqlite3_reset(row);
    return xp_db_status(db);
}

static apr_status_t list_labels(xp_callgraph_reader_t *interface, apr_array_header_t *labels,
                                int limit)
{
    xp_db_t *db = ((reader_t *)interface)->store.db;
    sqlite3_stmt *row = xp_db_query(db,
                                    "SELECT labels FROM scopes WHERE kind = " XP_SCOPE_LABEL
                                    " AND labels != '' ORDER BY"
                                    " (SELECT count(*) FROM members WHERE scope = id) DESC, labels"
                                    " LIMIT ?",
                                    "i", (int64_t)limit);

    while (xp_db_row(db, row)) {
        APR_ARRAY_PUSH(labels, const char *) = copy_text(row, 0, labels->pool);
    }
    return xp_db_status(db);
}

static apr_status_t measure(xp_callgraph_reader_t *interface, xp_callgraph_usage_t *usage)
{
    reader_t *reader = (reader_t *)interface;
    xp_db_t *db = reader->store.db;

    usage->bytes = xp_db_disk_bytes(&xp_cgdb_schema, reader->state_dir, reader->pool);
    usage->aggregates = xp_db_number(db, "SELECT count(*) FROM windows", "");
    usage->rollups_due =
        xp_db_number(db, "SELECT count(DISTINCT window_id) FROM " XP_CGDB_WAITING, "") +
        xp_db_number(db, "SELECT count(*) FROM stale WHERE " XP_CGDB_IS_DUE, "i",
                     (int64_t)apr_time_sec(xp_clock_wall_us()));
    return xp_db_status(db);
}

apr_status_t xp_cgdb_open_reader(xp_callgraph_reader_t **opened, const char *state_dir,
                                 uint64_t deadline, apr_pool_t *pool)
{
    reader_t *reader = apr_palloc(pool, sizeof *reader);
    xp_db_t *db;
    apr_status_t rv = xp_db_reader(&db, &xp_cgdb_schema, state_dir, deadline, pool);

    *reader = (reader_t){
        .interface = {.select = select_graphs,
                      .list_aggregates = list_aggregates,
                      .list_profiles = list_profiles,
                      .list_uploads = list_uploads,
                      .list_labels = list_labels,
                      .measure = measure},
        .state_dir = state_dir,
        .pool = pool,
    };
    xp_cgdb_init(&reader->store, db, pool);
    *opened = &reader->interface;
    return rv;
}
