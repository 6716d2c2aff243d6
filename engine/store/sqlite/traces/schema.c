/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/traces/schema.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/trace/totals/stats.h"

static const char *const MIGRATIONS[] = {
    "CREATE TABLE traces (key INTEGER PRIMARY KEY, seq INTEGER NOT NULL,"
    "  duration_us, status, url, client_ip, vhost, endpoint, method, has_php, id, response_us,"
    "  partial, fatal, error_count, query_count, remote_count, cpu_us, memory, finding_kinds,"
    "  php_us, db_us, remote_us, wait_us, httpd_us, user_agent, user, host,"
    "  id_prefix, url_hash, client_hash, duration_class);"
    "CREATE INDEX by_id ON traces (id_prefix);"
    "CREATE INDEX by_url ON traces (url_hash);"
    "CREATE INDEX by_client ON traces (client_hash);"
    "CREATE INDEX by_status ON traces (status);"
    "CREATE INDEX by_duration ON traces (duration_class);"
    "CREATE TABLE digests (seq INTEGER PRIMARY KEY, key INTEGER NOT NULL,"
    "  first_name INTEGER NOT NULL, groups BLOB NOT NULL);"
    "CREATE TABLE bodies (part INTEGER PRIMARY KEY, bytes BLOB NOT NULL);"
    "CREATE TABLE names (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL);"
    "CREATE TABLE rollups (start INTEGER NOT NULL, period INTEGER NOT NULL, size INTEGER NOT NULL,"
    "  aggregate BLOB NOT NULL, profile BLOB NOT NULL);"
    "CREATE UNIQUE INDEX by_start ON rollups (start, period DESC);"
    "CREATE TABLE progress (rolled_seq INTEGER NOT NULL);"
    "INSERT INTO progress VALUES (0);",

    "ALTER TABLE traces ADD weight DEFAULT 1;"
    "ALTER TABLE traces ADD origin DEFAULT 0;"
    "ALTER TABLE traces ADD stream DEFAULT 0;"
    "ALTER TABLE traces ADD cache_us DEFAULT 0;"
    "ALTER TABLE rollups ADD origin INTEGER NOT NULL DEFAULT 0;"
    "DROP INDEX by_start;"
    "CREATE UNIQUE INDEX by_start ON rollups (origin, start, period DESC);",

    /* Older traces are classed by XProfSlow's default. */
    "ALTER TABLE traces ADD class DEFAULT 0;"
    "ALTER TABLE traces ADD archived_bytes DEFAULT 0;"
    "ALTER TABLE traces ADD archived_at DEFAULT 0;"
    "UPDATE traces SET class = 1 WHERE status >= 400;"
    "UPDATE traces SET class = 2 WHERE status >= 500 OR fatal"
    "  OR (duration_us >= 1000000 AND NOT stream AND (has_php OR status < 400));"
    "CREATE INDEX by_class ON traces (class);"
    "CREATE TABLE hours (start INTEGER NOT NULL, class INTEGER NOT NULL, requests DEFAULT 0,"
    "  traces DEFAULT 0, bytes DEFAULT 0, first_thinned_us, last_thinned_us, lost DEFAULT 0,"
    "  PRIMARY KEY (start, class)) WITHOUT ROWID;"
    /* Where rollups are older than every trace, the traces were evicted and none stands for them.
     */
    "WITH first (us) AS (SELECT coalesce(min(key) >> 10, 1 << 62) FROM traces)"
    "INSERT INTO hours (start, class, first_thinned_us, last_thinned_us, lost)"
    "  SELECT start / 3600 * 3600, 0, min(start) * 1000000, max(start + period) * 1000000 - 1, 1"
    "  FROM rollups, first WHERE (start + period) * 1000000 <= us GROUP BY 1;",

    "ALTER TABLE traces ADD exit_code DEFAULT 0;"
    "ALTER TABLE traces ADD killed DEFAULT 0;"
    "ALTER TABLE traces ADD worker DEFAULT 0;"
    "ALTER TABLE traces ADD heap_before DEFAULT 0;"
    "ALTER TABLE traces ADD heap_after DEFAULT 0;",

    "ALTER TABLE traces ADD user_id DEFAULT '';",

    "ALTER TABLE traces ADD traceparent DEFAULT '';"
    "ALTER TABLE traces ADD parent_id DEFAULT '';",
    NULL,
};

/* Even a small batch of traces changes pages all over the indexes. */
const xp_schema_t xp_traces_schema = {
    .file = "traces.db", .migrations = MIGRATIONS, .transaction_bytes = 1 << 20};

#define FIELD(type, name) #name,
#define LAYER(name, layer) #name,

/* Column N holds xp_summary_members[N]. */
static const char *const COLUMNS[] = {XP_SUMMARY_FIELDS(FIELD, LAYER)};

#define COLUMN_COUNT (sizeof COLUMNS / sizeof *COLUMNS)
#define FIRST_COLUMN_PARAMETER 8
#define ID_PREFIX_BYTES 6

int64_t xp_index_hash(const char *text)
{
    return (int64_t)(xp_hash_text(text, 0) & INT32_MAX);
}

int64_t xp_index_prefix(const xp_trace_id_t *id)
{
    int64_t prefix = 0;

    for (int i = 0; i < ID_PREFIX_BYTES; i++) {
        prefix = prefix << 8 | id->bytes[i];
    }
    return prefix;
}

/* The start time has no column: it is part of the key. */
static bool has_column(xp_columns_t columns, size_t i)
{
    return (columns >> i & 1) != 0 &&
           xp_summary_members[i].offset != offsetof(xp_summary_t, start_us);
}

xp_columns_t xp_column_at(size_t offset)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (xp_summary_members[i].offset == offset) {
            return (xp_columns_t)1 << i;
        }
    }
    return 0;
}

/* ", NAME" for each of the columns, or else ", ?". */
static const char *list_columns(xp_columns_t columns, bool as_parameters, apr_pool_t *pool)
{
    apr_array_header_t *parts = apr_array_make(pool, COLUMN_COUNT + 1, sizeof(const char *));

    APR_ARRAY_PUSH(parts, const char *) = "";
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (has_column(columns, i)) {
            APR_ARRAY_PUSH(parts, const char *) = as_parameters ? "?" : COLUMNS[i];
        }
    }
    return apr_array_pstrcat(pool, parts, ',');
}

const char *xp_select_summaries(xp_columns_t columns, const char *rest, apr_pool_t *pool)
{
    return apr_pstrcat(pool, "SELECT key, seq", list_columns(columns, false, pool), " FROM traces ",
                       rest, NULL);
}

const char *xp_summary_insert_sql(apr_pool_t *pool)
{
    return apr_psprintf(pool,
                        "INSERT OR IGNORE INTO traces (key, seq, id_prefix, url_hash, client_hash, "
                        "duration_class, class%s) VALUES (?, ?, ?, ?, ?, ?, ?%s)",
                        list_columns(XP_ALL_COLUMNS, false, pool),
                        list_columns(XP_ALL_COLUMNS, true, pool));
}

xp_row_t xp_summary_read(xp_summary_t *summary, sqlite3_stmt *statement, xp_columns_t columns)
{
    xp_row_t row = {sqlite3_column_int64(statement, 0), sqlite3_column_int64(statement, 1)};
    int position = 2;

    summary->start_us = row.key >> XP_KEY_TIE_BITS;
    for (size_t i = 0; i < COLUMN_COUNT && columns >> i != 0; i++) {
        void *member = (char *)summary + xp_summary_members[i].offset;

        if (!has_column(columns, i)) {
            continue;
        }
        if (xp_summary_members[i].type == XP_MEMBER_U64) {
            *(int64_t *)member = xp_clamp(sqlite3_column_int64(statement, position), INT64_MAX);
        } else if (xp_summary_members[i].type == XP_MEMBER_TEXT) {
            const char *text = (const char *)sqlite3_column_text(statement, position);

            *(const char **)member = text != NULL ? text : "";
        } else if (sqlite3_column_bytes(statement, position) == XP_TRACE_ID_BYTES) {
            memcpy(member, sqlite3_column_blob(statement, position), XP_TRACE_ID_BYTES);
        }
        position++;
    }
    return row;
}

static void bind_columns(sqlite3_stmt *statement, const xp_summary_t *summary)
{
    int parameter = FIRST_COLUMN_PARAMETER;

    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        const void *member = (const char *)summary + xp_summary_members[i].offset;

        if (!has_column(XP_ALL_COLUMNS, i)) {
            continue;
        }
        if (xp_summary_members[i].type == XP_MEMBER_U64) {
            sqlite3_bind_int64(statement, parameter, *(const int64_t *)member);
        } else if (xp_summary_members[i].type == XP_MEMBER_TEXT) {
            sqlite3_bind_text(statement, parameter, *(const char *const *)member, -1,
                              SQLITE_STATIC);
        } else {
            sqlite3_bind_blob(statement, parameter, member, XP_TRACE_ID_BYTES, SQLITE_STATIC);
        }
        parameter++;
    }
}

int64_t xp_summary_insert(xp_db_t *db, const char *sql, const xp_summary_t *summary, int64_t seq,
                          xp_trace_class_t class)
{
    /* If another trace has this key, try the next. The start time may then read a little late. */
    for (int64_t key = xp_key_at(summary->start_us);; key++) {
        sqlite3_stmt *insert =
            xp_db_query(db, sql, "iiiiiii", key, seq, xp_index_prefix(&summary->id),
                        xp_index_hash(summary->url), xp_index_hash(summary->client_ip),
                        (int64_t)xp_duration_class(summary->duration_us, XP_DURATION_INDEX_BITS),
                        (int64_t) class);

        if (insert != NULL) {
            bind_columns(insert, summary);
            xp_db_row(db, insert);
        }
        if (xp_db_status(db) != APR_SUCCESS || sqlite3_changes(sqlite3_db_handle(insert)) > 0) {
            return key;
        }
    }
}

int64_t xp_rolled_seq(xp_db_t *db)
{
    return xp_clamp(xp_db_number(db, "SELECT rolled_seq FROM progress", ""), XP_MAX_SEQ);
}
