/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/traces/rows.h"

#include "engine/store/sqlite/traces/dictionary.h"
#include "engine/trace/analysis/group_codec.h"
#include "engine/trace/codec.h"

#define SUMMARY_AND_INDEX_BYTES 512

/* Compressing fewer bytes takes time and saves none. */
#define MIN_PACKED_GROUPS 64

bool xp_rows_pack(xp_packed_trace_t *packed, const xp_trace_t *trace,
                  const apr_array_header_t *groups, xp_name_table_t *names, xp_zstd_t *zstd)
{
    xp_buffer_t *plain = xp_buffer_create(trace->pool);
    uint64_t name_bytes = names->bytes;

    packed->body = xp_buffer_create(trace->pool);
    packed->groups = xp_buffer_create(trace->pool);
    xp_trace_encode(plain, trace, &names->names);
    if (!xp_dictionary_pack(packed->body, plain, names, zstd)) {
        xp_zstd_pack(packed->body, zstd, plain);
    }
    plain->length = 0;
    xp_groups_encode(plain, groups, &names->names);
    if (plain->length < MIN_PACKED_GROUPS ||
        !xp_dictionary_pack(packed->groups, plain, names, zstd)) {
        xp_buffer_move(packed->groups, plain);
    }
    if (packed->body->failed || packed->groups->failed) {
        return false;
    }
    size_t length = packed->body->length + packed->groups->length;

    xp_dictionary_learn(names, trace, groups, length, zstd);
    packed->first_name = (int64_t)names->names.first_id;
    packed->bytes = (int64_t)(length + (names->bytes - name_bytes) + SUMMARY_AND_INDEX_BYTES);
    return true;
}

void xp_rows_insert(xp_db_t *db, xp_row_t row, const xp_packed_trace_t *packed)
{
    const xp_buffer_t *body = packed->body;
    int64_t part = xp_first_part(row.seq);

    xp_db_run(db, "INSERT INTO digests VALUES (?, ?, ?, ?)", "iiib", row.seq, row.key,
              packed->first_name, packed->groups->data, packed->groups->length);
    for (size_t done = 0; done < body->length; done += XP_BODY_PART_BYTES) {
        size_t left = body->length - done;

        xp_db_run(db, "INSERT INTO bodies VALUES (?, ?)", "ib", part++, body->data + done,
                  left < XP_BODY_PART_BYTES ? left : (size_t)XP_BODY_PART_BYTES);
    }
}

void xp_rows_delete(xp_db_t *db, int64_t seq)
{
    xp_db_run(db, "DELETE FROM digests WHERE seq = ?", "i", seq);
    xp_db_run(db, "DELETE FROM bodies WHERE part BETWEEN ? AND ?", "ii", xp_first_part(seq),
              xp_last_part(seq));
}
