/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SQLITE_CALLGRAPHS_DB_H
#define XP_STORE_SQLITE_CALLGRAPHS_DB_H

#include "engine/store/callgraphs.h"
#include "engine/store/sqlite/database.h"
#include "engine/encoding/zstd.h"

/*
 * The SQLite back end for call graphs; schema.c describes its tables. Failures are left in the
 * connection, as database.h describes.
 */

extern const xp_schema_t xp_cgdb_schema;

/* A scope is a group of label sets that has rollups. These values are stored. */
#define XP_SCOPE_EXACT "0"    /* One label set. */
#define XP_SCOPE_LABEL "1"    /* Every set with one label; or with none, every set. */
#define XP_SCOPE_PREPARED "2" /* Every set with several labels, because a query asked. */

/* The spans of rollups in seconds, as a table. Each divides the next. */
#define XP_CGDB_SPANS "(SELECT column1 AS span FROM (VALUES (60), (600), (3600), (14400), (86400)))"

/* Whether a stale period can be rolled up at time ?1: not while profiles still arrive in it. */
#define XP_CGDB_IS_DUE "(start + span <= ?1 OR start > ?1)"

/* Profiles that are not in their window's graph, and those of them that can still be. */
#define XP_CGDB_UNMERGED "profiles INDEXED BY unmerged_profiles WHERE unmerged"
#define XP_CGDB_WAITING XP_CGDB_UNMERGED " AND unmerged = 1"

#define XP_CGDB_SUMMARY "edges, metrics, profiles, wt, cpu, io, peak_memory"
#define XP_CGDB_SUMMARY_OF(s)                                                                      \
    (s).edges, (s).metrics, (s).profiles, (s).wt, (s).cpu, (s).io, (s).peak_memory

typedef struct {
    xp_db_t *db;
    xp_zstd_t *zstd;
    xp_buffer_t *compressed;
    apr_pool_t *blob_pool; /* Cleared after each graph. */
} xp_cgdb_t;

typedef struct {
    xp_callgraph_writer_t interface;
    xp_cgdb_t store;
    const xp_collector_t *collector;
    bool is_connected;

    /* On xp_clock_now(). */
    uint64_t last_write;
    uint64_t last_expiry;
    uint64_t last_rollup;
    uint64_t last_check;
    bool has_new_writes; /* Since rolling up last began. */
    bool is_rolling_up;

    int64_t boot_time;    /* The wall clock less the time since boot; it moves when that is set. */
    int64_t pending_jump; /* How far this transaction has moved the times of writes. */
} xp_cgdb_writer_t;

apr_status_t xp_cgdb_open_reader(xp_callgraph_reader_t **opened, const char *state_dir,
                                 uint64_t deadline, apr_pool_t *pool);
xp_callgraph_writer_t *xp_cgdb_make_writer(const xp_collector_t *collector);

/* graphs.c: packed graphs. Rows are never changed, and ids never reused. */

void xp_cgdb_init(xp_cgdb_t *store, xp_db_t *db, apr_pool_t *pool);

/**
 * @param bytes about how much the file grew
 * @return the graph's id
 */
int64_t xp_cgdb_put_graph(int64_t *bytes, xp_cgdb_t *store, const xp_packed_t *packed);

/** @return false on failure, or if the sum grew too large, which is not the connection's */
bool xp_cgdb_sum_graph(xp_cgdb_t *store, xp_sum_t *sum, int64_t graph);

/** Delete each of these graphs (int64_t) that nothing refers to, and empty the array. */
void xp_cgdb_release_graphs(xp_cgdb_t *store, apr_array_header_t *graphs);

/** Unpack everything, to find damage that SQLite cannot see. */
void xp_cgdb_verify_graphs(xp_cgdb_t *store);

/** Append the first column (int64_t) of every row, but for NULL. */
void xp_cgdb_collect(apr_array_header_t *numbers, xp_db_t *db, sqlite3_stmt *rows);

/** Delete rows, and add one column of each to `ids`. RETURNING would need SQLite 3.35. */
#define XP_CGDB_DELETE(ids, db, column, from, ...)                                                 \
    (xp_cgdb_collect(ids, db, xp_db_query(db, "SELECT " column " " from, __VA_ARGS__)),            \
     (void)xp_db_run(db, "DELETE " from, __VA_ARGS__))

/* scopes.c */

/** The label set's exact scope, made if need be. */
int64_t xp_cgdb_put_label_set(xp_db_t *db, const char *labels, apr_pool_t *scratch);

/** Forget the label set if it has no windows, and then the scopes that have no members. */
void xp_cgdb_release_label_set(xp_db_t *db, int64_t label_set, apr_pool_t *scratch);

/** Append the fewest scopes (int64_t) that together hold just the sets with these labels. */
void xp_cgdb_find_scopes(apr_array_header_t *scopes, xp_db_t *db, const char *labels);

void xp_cgdb_prepare_scope(xp_cgdb_t *store, const char *labels, apr_pool_t *scratch);

/* windows.c */

/** What summing needs. Each is made when it is first wanted, in the pool of `pieces`. */
typedef struct {
    xp_cgdb_t *store;
    apr_array_header_t *pieces; /* Graphs, as int64_t. */
    xp_sum_t *sum;
    xp_packer_t *packer;
} xp_cgdb_merger_t;

xp_cgdb_merger_t xp_cgdb_merger(xp_cgdb_t *store, apr_pool_t *pool);

/** Put the sum of the pieces in `sum`. @return false on failure, or if it is too large */
bool xp_cgdb_sum_pieces(xp_cgdb_merger_t *merger);

/** Store that sum. @return the new graph, or 0 if memory is short */
int64_t xp_cgdb_put_sum(int64_t *bytes, xp_cgdb_merger_t *merger);

/** Append the graphs (int64_t) whose sum is the window. */
void xp_cgdb_window_pieces(apr_array_header_t *graphs, xp_db_t *db, int64_t window);

/** Make a window one graph. Its sum, and so every rollup, stays the same. */
void xp_cgdb_merge_window(xp_cgdb_merger_t *merger, int64_t window);

/** @return whether more were left when the deadline came */
bool xp_cgdb_merge_windows(xp_cgdb_t *store, uint64_t deadline, apr_pool_t *scratch);

/** The summary in the first columns of a row. */
xp_graph_summary_t xp_cgdb_read_summary(sqlite3_stmt *row);

/* rollups.c: a rollup that exists is exact. */

/** Append the graphs (int64_t) whose sum is the scope's windows that start in [from, to). */
void xp_cgdb_cover(apr_array_header_t *graphs, xp_db_t *db, int64_t scope, int64_t from,
                   int64_t to);

/** A window changed: drop the rollups that hold it, adding their graphs to `unused`. */
void xp_cgdb_invalidate(apr_array_header_t *unused, xp_db_t *db, int64_t label_set, int64_t start);

/** Rollups take only room that is free. @return whether more were due when the deadline came */
bool xp_cgdb_roll_up(xp_cgdb_t *store, int64_t now, uint64_t deadline, apr_pool_t *scratch);

/* retention.c */

/** Delete a window with its profiles. Their ids are forgotten, so they can be uploaded again. */
void xp_cgdb_delete_window(xp_cgdb_t *store, int64_t window, apr_array_header_t *unused);

void xp_cgdb_expire(xp_cgdb_t *store, int64_t written_before, apr_pool_t *scratch);

typedef enum {
    XP_ROOM_FOR_UPLOADS,
    XP_ROOM_FOR_PROBE,
    XP_ROOM_FOR_UPKEEP, /* After merging, or a restart with a lower bound. */
} xp_room_for_t;

/**
 * Evict until the store is within its bound.
 * @param keep_from windows written with this profile or a later one stay
 * @return false if that was not enough
 */
bool xp_cgdb_make_room(xp_cgdb_t *store, xp_room_for_t purpose, int64_t keep_from,
                       apr_pool_t *scratch);

/* add.c */

/** Inside a transaction. @return the number stored */
int xp_cgdb_add(xp_cgdb_t *store, const apr_array_header_t *items, int64_t now,
                apr_pool_t *scratch);

/* remove.c */

/**
 * Inside a transaction: delete the profile or the aggregate with this id.
 * @return APR_ENOENT or XP_CALLGRAPHS_MERGED, with nothing changed
 */
apr_status_t xp_cgdb_remove(xp_cgdb_t *store, const char *id, apr_pool_t *scratch);

#endif
