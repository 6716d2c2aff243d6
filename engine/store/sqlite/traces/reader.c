/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/traces/reader.h"

#include "engine/profile/archive.h"
#include "engine/store/sqlite/traces/dictionary.h"
#include "engine/trace/totals/merge.h"
#include "engine/trace/analysis/group_codec.h"

xp_reader_t *xp_reader_create(xp_db_t *db, apr_pool_t *pool)
{
    xp_reader_t *reader = apr_pcalloc(pool, sizeof *reader);

    reader->db = db;
    reader->pool = pool;
    apr_pool_create(&reader->scratch, pool);
    reader->names = xp_name_table_create(db, pool);
    reader->zstd = xp_zstd_create(pool);
    reader->select_one = xp_select_summaries(XP_ALL_COLUMNS, "WHERE key = ?", pool);
    return reader;
}

void xp_reader_move_on(xp_reader_t *reader)
{
    apr_pool_clear(reader->scratch);
    xp_name_table_trim(reader->names);
}

static xp_wire_t first_column(sqlite3_stmt *statement)
{
    const void *bytes = sqlite3_column_blob(statement, 0);

    return xp_wire_open(bytes, bytes != NULL ? (size_t)sqlite3_column_bytes(statement, 0) : 0);
}

static xp_wire_t unpack(xp_reader_t *reader, xp_wire_t packed)
{
    if (xp_dictionary_is_used_by(packed)) {
        return xp_dictionary_unpack(packed, reader->names, reader->zstd, reader->scratch);
    }
    return xp_zstd_unpack(reader->zstd, packed.at, (size_t)(packed.end - packed.at),
                          reader->scratch);
}

bool xp_reader_summary(xp_summary_t *summary, xp_reader_t *reader, xp_row_t row)
{
    sqlite3_stmt *select = xp_db_query(reader->db, reader->select_one, "i", row.key);

    if (!xp_db_row(reader->db, select)) {
        return false;
    }
    *summary = (xp_summary_t){0};
    xp_summary_read(summary, select, XP_ALL_COLUMNS);
    return true;
}

apr_array_header_t *xp_reader_groups(xp_reader_t *reader, xp_row_t row)
{
    sqlite3_stmt *select =
        xp_db_query(reader->db, "SELECT groups FROM digests WHERE seq = ?", "i", row.seq);

    if (!xp_db_row(reader->db, select)) {
        return NULL;
    }
    xp_wire_t stored = first_column(select);

    return xp_groups_decode(xp_dictionary_is_used_by(stored) ? unpack(reader, stored) : stored,
                            &reader->names->names, reader->scratch);
}

xp_trace_t *xp_reader_trace(xp_reader_t *reader, xp_row_t row, xp_decode_t how_much)
{
    xp_buffer_t *body = xp_buffer_create(reader->scratch);
    sqlite3_stmt *select =
        xp_db_query(reader->db, "SELECT bytes FROM bodies WHERE part BETWEEN ? AND ? ORDER BY part",
                    "ii", xp_first_part(row.seq), xp_last_part(row.seq));

    while (xp_db_row(reader->db, select)) {
        xp_wire_t part = first_column(select);

        xp_buffer_append(body, part.at, (size_t)(part.end - part.at));
    }
    return xp_trace_decode(unpack(reader, xp_wire_open(body->data, body->length)), how_much,
                           &reader->names->names, reader->scratch);
}

void xp_reader_add_trace(xp_aggregate_t *aggregate, xp_profile_t *profile, xp_reader_t *reader,
                         xp_row_t row, int64_t weight)
{
    xp_digest_t digest;
    xp_trace_t *trace;

    xp_reader_move_on(reader);
    if (aggregate != NULL && xp_reader_summary(&digest.summary, reader, row) &&
        (digest.groups = xp_reader_groups(reader, row)) != NULL) {
        digest.summary.weight = weight > 0 ? weight : digest.summary.weight;
        xp_aggregate_add(aggregate, &digest, 1);
    }
    if (profile != NULL && (trace = xp_reader_trace(reader, row, XP_DECODE_SAMPLES)) != NULL) {
        trace->weight = weight > 0 ? weight : trace->weight;
        xp_merge_trace(profile, trace, 1);
    }
}

static bool add_stored_aggregate(xp_aggregate_t *aggregate, xp_reader_t *reader,
                                 xp_rollup_key_t key)
{
    sqlite3_stmt *select = xp_db_query(
        reader->db, "SELECT aggregate FROM rollups WHERE origin = ? AND start = ? AND period = ?",
        "iii", key.origin, key.start, key.period);

    return xp_db_row(reader->db, select) &&
           xp_aggregate_absorb(aggregate, unpack(reader, first_column(select)));
}

static bool add_stored_profile(xp_profile_t *profile, xp_reader_t *reader, xp_rollup_key_t key)
{
    sqlite3_stmt *select = xp_db_query(
        reader->db, "SELECT profile FROM rollups WHERE origin = ? AND start = ? AND period = ?",
        "iii", key.origin, key.start, key.period);
    xp_profile_t *stored;

    if (!xp_db_row(reader->db, select)) {
        return false;
    }
    xp_wire_t packed = first_column(select);
    if (xp_profile_unpack(&stored, packed.at, (size_t)(packed.end - packed.at), reader->scratch) !=
        APR_SUCCESS) {
        return false;
    }
    xp_merge_profile(profile, stored, SIZE_MAX, reader->scratch);
    return true;
}

bool xp_reader_add_rollup(xp_aggregate_t *aggregate, xp_profile_t *profile, xp_reader_t *reader,
                          xp_rollup_key_t key)
{
    xp_reader_move_on(reader);
    return (aggregate == NULL || add_stored_aggregate(aggregate, reader, key)) &&
           (profile == NULL || add_stored_profile(profile, reader, key));
}
