/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SQLITE_TRACES_READER_H
#define XP_STORE_SQLITE_TRACES_READER_H

#include "engine/trace/codec.h"
#include "engine/store/sqlite/traces/names.h"
#include "engine/store/sqlite/traces/schema.h"
#include "engine/store/store.h"
#include "engine/encoding/zstd.h"

/*
 * Reading traces.db: for API handlers, and for the collector when it makes rollups. Failures are
 * left in the connection. A blob that does not decode is passed over, as if its trace were gone.
 */
typedef struct {
    xp_db_t *db; /* NULL if nothing has been stored yet */
    apr_pool_t *pool;
    apr_pool_t *scratch; /* for one trace */
    xp_name_table_t *names;
    xp_zstd_t *zstd;
    const char *select_one;
    const xp_filter_t *sites; /* See xp_store_config_t. backend.c applies it. */
} xp_reader_t;

xp_reader_t *xp_reader_create(xp_db_t *db, apr_pool_t *pool);

/* One trace at a time (reader.c). What is read lasts until the next xp_reader_move_on(). */

void xp_reader_move_on(xp_reader_t *reader);
bool xp_reader_summary(xp_summary_t *summary, xp_reader_t *reader, xp_row_t row);
apr_array_header_t *xp_reader_groups(xp_reader_t *reader, xp_row_t row);
xp_trace_t *xp_reader_trace(xp_reader_t *reader, xp_row_t row, xp_decode_t how_much);

#define XP_OWN_WEIGHT 0

/**
 * Add one trace to an aggregate, a profile or both. Either may be NULL.
 * @param weight how many requests it stands for here, or XP_OWN_WEIGHT
 */
void xp_reader_add_trace(xp_aggregate_t *aggregate, xp_profile_t *profile, xp_reader_t *reader,
                         xp_row_t row, int64_t weight);

/** A rollup sums up the traces of one origin that began in one minute or hour. */
typedef struct {
    int64_t origin;
    int64_t start;  /* Unix seconds */
    int64_t period; /* seconds */
} xp_rollup_key_t;

/** The same for a rollup. @return whether it exists */
bool xp_reader_add_rollup(xp_aggregate_t *aggregate, xp_profile_t *profile, xp_reader_t *reader,
                          xp_rollup_key_t key);

/* Finding traces (search.c). */

typedef struct {
    const xp_filter_t *filter;
    int64_t origin; /* or XP_ANY_ORIGIN */
    int64_t first_key;
    int64_t end_key;               /* exclusive; it falls as traces are passed */
    const int64_t *duration_class; /* If set, only this class of the index on duration is read. */
    xp_columns_t columns;          /* what the visitor reads of the summary */

    /** @return false to stop before this trace */
    bool (*visit)(xp_subject_t *subject, xp_row_t row, void *context);
    void *context;
} xp_search_t;

/** Visit what matches, newest first. @return whether the search reached its end */
bool xp_reader_search(xp_reader_t *reader, xp_search_t *search);

/** Whether the filter names an id, a URL or an address, so that an index finds few candidates. */
bool xp_search_is_narrow(const xp_search_t *search);

/**
 * Visit at most `count` matches, longest first (longest.c).
 * @param place only traces after it are visited; it moves on with each
 * @return whether there are no more
 */
bool xp_reader_search_longest(xp_cursor_t *place, xp_reader_t *reader, const xp_search_t *search,
                              int count);

/* Many traces (totals.c). */

/** Add the selection to either or both, from rollups where they serve. */
void xp_reader_add_selection(xp_aggregate_t *aggregate, xp_profile_t *profile, xp_reader_t *reader,
                             const xp_selection_t *selection);

/** @return 0 if retention left the window's traces alone, 1 if it thinned them, 2 if it lost some
 */
int64_t xp_thinning_in(xp_db_t *db, int64_t after_us, int64_t before_us);

/** For an aggregate's `is_stored`. */
bool xp_example_is_stored(const xp_example_t *example, void *db);

#endif
