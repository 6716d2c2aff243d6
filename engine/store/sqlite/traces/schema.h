/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SQLITE_TRACES_SCHEMA_H
#define XP_STORE_SQLITE_TRACES_SCHEMA_H

#include "engine/store/classes.h"
#include "engine/store/sqlite/database.h"
#include "engine/trace/analysis/digest.h"

/* The tables of traces.db (docs/internals.md), and how a summary maps to a row. */

extern const xp_schema_t xp_traces_schema;

/**
 * A trace has two numbers. Its key orders by start time, and its seq by arrival. A trace that moves
 * to the archive (retention.c) gets a new seq, which is negative.
 */
typedef struct {
    int64_t key;
    int64_t seq;
} xp_row_t;

/** A key is the start time in microseconds, then this many bits that tell equal times apart. */
#define XP_KEY_TIE_BITS 10

static inline int64_t xp_key_at(int64_t time_us)
{
    return time_us << XP_KEY_TIE_BITS;
}

/*
 * A body is cut into parts. SQLite never splits a row that fits a page, so whole bodies of a little
 * over half a page would leave nearly half of each page empty.
 */
#define XP_BODY_PART_BYTES 660
#define XP_PART_BITS 20
#define XP_MAX_SEQ ((int64_t)1 << 42)

static inline int64_t xp_first_part(int64_t seq)
{
    bool is_valid = seq >= -XP_MAX_SEQ && seq < 2 * XP_MAX_SEQ;

    return is_valid ? seq * (1 << XP_PART_BITS) : 0;
}

static inline int64_t xp_last_part(int64_t seq)
{
    return xp_first_part(seq) + ((1 << XP_PART_BITS) - 1);
}

/** The index on duration has four classes to an octave. */
#define XP_DURATION_INDEX_BITS 2

/** What is indexed in place of a URL or an address. Equal hashes prove nothing. */
int64_t xp_index_hash(const char *text);

/** The same for an id. Ids begin with the time, so new entries share the index's last page. */
int64_t xp_index_prefix(const xp_trace_id_t *id);

/** A set of the summary's columns. */
typedef uint64_t xp_columns_t;

#define XP_ALL_COLUMNS UINT64_MAX

/** The column for the member at this offset in xp_summary_t. */
xp_columns_t xp_column_at(size_t offset);

/** "SELECT key, seq, … FROM traces ", then `rest`. */
const char *xp_select_summaries(xp_columns_t columns, const char *rest, apr_pool_t *pool);

/** Read a row of that statement. Strings last until it steps; other members are left alone. */
xp_row_t xp_summary_read(xp_summary_t *summary, sqlite3_stmt *statement, xp_columns_t columns);

const char *xp_summary_insert_sql(apr_pool_t *pool);

/** @param sql from xp_summary_insert_sql() @return the row's key */
int64_t xp_summary_insert(xp_db_t *db, const char *sql, const xp_summary_t *summary, int64_t seq,
                          xp_trace_class_t class);

/** The seq up to which traces are counted in the rollups. */
int64_t xp_rolled_seq(xp_db_t *db);

#endif
