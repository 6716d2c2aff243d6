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
    NULL,
};

const xp_schema_t xp_traces_schema = {.file = "traces.db", .migrations = MIGRATIONS};

typedef enum {
    NUMBER,
    TEXT,
    ID
} column_type_t;

/* In the table's order, which puts first what filters read most. */
// clang-format off
#define SUMMARY_COLUMNS(X) \
    X(duration_us, NUMBER, duration_us) X(status, NUMBER, status) X(url, TEXT, url) \
    X(client_ip, TEXT, client_ip) X(vhost, TEXT, vhost) X(endpoint, TEXT, endpoint) \
    X(method, TEXT, method) X(has_php, NUMBER, has_php) X(id, ID, id) \
    X(response_us, NUMBER, response_us) X(partial, NUMBER, partial) X(fatal, NUMBER, fatal) \
    X(error_count, NUMBER, error_count) X(query_count, NUMBER, query_count) \
    X(remote_count, NUMBER, remote_count) X(cpu_us, NUMBER, cpu_us) X(memory, NUMBER, memory) \
    X(finding_kinds, NUMBER, finding_kinds) X(php_us, NUMBER, layer_us[XP_LAYER_PHP]) \
    X(db_us, NUMBER, layer_us[XP_LAYER_DB]) X(remote_us, NUMBER, layer_us[XP_LAYER_REMOTE]) \
    X(wait_us, NUMBER, layer_us[XP_LAYER_WAIT]) X(httpd_us, NUMBER, layer_us[XP_LAYER_HTTPD]) \
    X(user_agent, TEXT, user_agent) X(user, TEXT, user) X(host, TEXT, host)

#define DESCRIBE(name, type, member) {", " #name, type, offsetof(xp_summary_t, member)},
#define NAME(name, type, member) ", " #name
#define PLACEHOLDER(name, type, member) ", ?"

static const struct {
    const char *listed_name;
    column_type_t type;
    size_t offset;
} COLUMNS[] = {SUMMARY_COLUMNS(DESCRIBE)};

static const char INSERT[] =
    "INSERT OR IGNORE INTO traces (key, seq, id_prefix, url_hash, client_hash, duration_class"
    SUMMARY_COLUMNS(NAME) ") VALUES (?, ?, ?, ?, ?, ?" SUMMARY_COLUMNS(PLACEHOLDER) ")";
// clang-format on

#define COLUMN_COUNT (sizeof COLUMNS / sizeof *COLUMNS)
#define FIRST_COLUMN_PARAMETER 7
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

xp_columns_t xp_column_at(size_t offset)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (COLUMNS[i].offset == offset) {
            return (xp_columns_t)1 << i;
        }
    }
    return 0;
}

const char *xp_select_summaries(xp_columns_t columns, const char *rest, apr_pool_t *pool)
{
    apr_array_header_t *parts = apr_array_make(pool, COLUMN_COUNT + 3, sizeof(const char *));

    APR_ARRAY_PUSH(parts, const char *) = "SELECT key, seq";
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if ((columns >> i & 1) != 0) {
            APR_ARRAY_PUSH(parts, const char *) = COLUMNS[i].listed_name;
        }
    }
    APR_ARRAY_PUSH(parts, const char *) = " FROM traces ";
    APR_ARRAY_PUSH(parts, const char *) = rest;
    return apr_array_pstrcat(pool, parts, '\0');
}

xp_row_t xp_summary_read(xp_summary_t *summary, sqlite3_stmt *statement, xp_columns_t columns)
{
    xp_row_t row = {sqlite3_column_int64(statement, 0), sqlite3_column_int64(statement, 1)};
    int position = 2;

    summary->start_us = row.key >> XP_KEY_TIE_BITS;
    for (size_t i = 0; columns != 0 && i < COLUMN_COUNT; i++, columns >>= 1) {
        void *member = (char *)summary + COLUMNS[i].offset;

        if ((columns & 1) == 0) {
            continue;
        }
        if (COLUMNS[i].type == NUMBER) {
            *(int64_t *)member = xp_clamp(sqlite3_column_int64(statement, position), INT64_MAX);
        } else if (COLUMNS[i].type == TEXT) {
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
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        const void *member = (const char *)summary + COLUMNS[i].offset;
        int parameter = FIRST_COLUMN_PARAMETER + (int)i;

        if (COLUMNS[i].type == NUMBER) {
            sqlite3_bind_int64(statement, parameter, *(const int64_t *)member);
        } else if (COLUMNS[i].type == TEXT) {
            sqlite3_bind_text(statement, parameter, *(const char *const *)member, -1,
                              SQLITE_STATIC);
        } else {
            sqlite3_bind_blob(statement, parameter, member, XP_TRACE_ID_BYTES, SQLITE_STATIC);
        }
    }
}

int64_t xp_summary_insert(xp_db_t *db, const xp_summary_t *summary, int64_t seq)
{
    /* A key that is taken gives way to the next, even if that is a microsecond late. */
    for (int64_t key = xp_key_at(summary->start_us);; key++) {
        sqlite3_stmt *insert =
            xp_db_query(db, INSERT, "iiiiii", key, seq, xp_index_prefix(&summary->id),
                        xp_index_hash(summary->url), xp_index_hash(summary->client_ip),
                        (int64_t)xp_duration_class(summary->duration_us, XP_DURATION_INDEX_BITS));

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
