/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/callgraphs/db.h"

#include <xxhash.h>

/*
 * A period that fewer graphs cover gets no rollup: it would take more room than it saves time. A
 * query reads every day of its interval, but shorter periods only at the two ends.
 */
#define MIN_PIECES_IN_A_DAY 4
#define MIN_PIECES 16
#define DAY_SECONDS 86400
#define PERIODS_AT_ONCE 256
#define FULLEST_PERCENT 98

typedef struct {
    int64_t scope;
    int64_t span;
    int64_t start;
} period_t;

static void add_windows(apr_array_header_t *graphs, xp_db_t *db, int64_t scope, int64_t from,
                        int64_t to)
{
    if (from >= to) {
        return;
    }
    sqlite3_stmt *rows = xp_db_query(db,
                                     "SELECT window_id FROM placements"
                                     " WHERE scope = ? AND start >= ? AND start < ?"
                                     " ORDER BY start, window_id",
                                     "iii", scope, from, to);
    while (xp_db_row(db, rows)) {
        xp_cgdb_window_pieces(graphs, db, sqlite3_column_int64(rows, 0));
    }
}

void xp_cgdb_cover(apr_array_header_t *graphs, xp_db_t *db, int64_t scope, int64_t from, int64_t to)
{
    while (from < to && !xp_db_must_stop(db)) {
        sqlite3_stmt *next = xp_db_query(db,
                                         "SELECT start, start + span, graph FROM rollups"
                                         " WHERE scope = ?1 AND start >= ?2 AND start < ?3"
                                         " AND span > 0 AND start + span <= ?3"
                                         " ORDER BY start, span DESC LIMIT 1",
                                         "iii", scope, from, to);

        if (!xp_db_row(db, next)) {
            break;
        }
        add_windows(graphs, db, scope, from, sqlite3_column_int64(next, 0));
        from = sqlite3_column_int64(next, 1);
        APR_ARRAY_PUSH(graphs, int64_t) = sqlite3_column_int64(next, 2);
        sqlite3_reset(next);
    }
    add_windows(graphs, db, scope, from, to);
}

/* The periods that hold label set ?1's window at ?2. The window is its own one-minute rollup. */
#define PERIODS_OF_WINDOW                                                                          \
    "SELECT scope, span, ?2 - ?2 % span FROM members, " XP_CGDB_SPANS                              \
    " WHERE label_set = ?1 AND (scope != ?1 OR span > 60)"

void xp_cgdb_invalidate(apr_array_header_t *unused, xp_db_t *db, int64_t label_set, int64_t start)
{
    /* A stale period has no rollup, and in a busy window all of them are stale already. */
    if (xp_db_run(db, "INSERT OR IGNORE INTO stale " PERIODS_OF_WINDOW, "ii", label_set, start)) {
        XP_CGDB_DELETE(unused, db, "graph",
                       "FROM rollups WHERE (scope, span, start) IN"
                       " (" PERIODS_OF_WINDOW ")",
                       "ii", label_set, start);
    }
}

/** Graphs that share few edges are no quicker to read as one. */
static bool is_worth_keeping(const xp_sum_t *sum)
{
    return 2 * (uint64_t)xp_sum_graph(sum)->edge_count <= xp_sum_edges_added(sum);
}

static bool has_room(xp_db_t *db)
{
    return xp_db_used_bytes(db) < xp_db_budget(db) / 100 * FULLEST_PERCENT;
}

/** @return whether the store grew */
static bool build(xp_cgdb_merger_t *merger, period_t period)
{
    xp_db_t *db = merger->store->db;
    apr_array_header_t *pieces = merger->pieces;

    xp_db_run(db, "DELETE FROM stale WHERE scope = ? AND span = ? AND start = ?", "iii",
              period.scope, period.span, period.start);
    apr_array_clear(pieces);
    xp_cgdb_cover(pieces, db, period.scope, period.start, period.start + period.span);
    if (pieces->nelts < (period.span == DAY_SECONDS ? MIN_PIECES_IN_A_DAY : MIN_PIECES)) {
        return false;
    }
    XXH128_hash_t source = XXH3_128bits(pieces->elts, (size_t)pieces->nelts * sizeof(int64_t));
    int64_t graph =
        xp_db_number(db, "SELECT graph FROM rollups WHERE source = ?", "b", &source, sizeof source);
    if (graph == 0 && xp_cgdb_sum_pieces(merger) && is_worth_keeping(merger->sum)) {
        int64_t bytes;

        graph = xp_cgdb_put_sum(&bytes, merger);
    }
    if (graph != 0) {
        xp_db_run(db, "INSERT INTO rollups VALUES (?, ?, ?, ?, ?)", "iiiib", period.scope,
                  period.start, period.span, graph, &source, sizeof source);
    }
    return graph != 0;
}

/* Short spans come first, so that long ones are summed from them. */
#define DUE_PERIODS(scopes)                                                                        \
    "SELECT scope, span, start FROM stale WHERE " scopes " AND " XP_CGDB_IS_DUE                    \
    " AND span BETWEEN 1 AND 86400 AND start BETWEEN 0 AND 1 << 40"                                \
    " ORDER BY scope, span, start LIMIT ?2"

static int fetch_periods(period_t *periods, xp_db_t *db, const char *sql, int64_t now)
{
    sqlite3_stmt *rows = xp_db_query(db, sql, "ii", now, (int64_t)PERIODS_AT_ONCE);
    int count = 0;

    while (xp_db_row(db, rows)) {
        periods[count++] = (period_t){sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
                                      sqlite3_column_int64(rows, 2)};
    }
    return count;
}

/** Single label sets come last: their rollups save least, and room may run out. */
static int find_due(period_t *periods, xp_db_t *db, int64_t now)
{
    int count = fetch_periods(
        periods, db,
        DUE_PERIODS("scope IN (SELECT id FROM scopes WHERE kind > " XP_SCOPE_EXACT ")"), now);

    return count > 0 ? count : fetch_periods(periods, db, DUE_PERIODS("1"), now);
}

bool xp_cgdb_roll_up(xp_cgdb_t *store, int64_t now, uint64_t deadline, apr_pool_t *scratch)
{
    xp_cgdb_merger_t merger = xp_cgdb_merger(store, scratch);
    period_t periods[PERIODS_AT_ONCE];

    for (int count; has_room(store->db) && (count = find_due(periods, store->db, now)) > 0;) {
        for (int i = 0; i < count; i++) {
            if (build(&merger, periods[i]) && !has_room(store->db)) {
                return false;
            }
            if (xp_clock_now() > deadline) {
                return true;
            }
        }
    }
    return false;
}
