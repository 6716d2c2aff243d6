/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SQLITE_TRACES_ROWS_H
#define XP_STORE_SQLITE_TRACES_ROWS_H

#include "engine/encoding/zstd.h"
#include "engine/store/sqlite/traces/names.h"
#include "engine/store/sqlite/traces/schema.h"

/* Writes and deletes a trace's rows in `digests` and `bodies`, for the writer and the archive. */

/** A trace in its stored form. The buffers are in the trace's pool. */
typedef struct {
    xp_buffer_t *body;
    xp_buffer_t *groups;
    int64_t first_name;
    int64_t bytes; /* about what it adds to the file, with its summary, indexes and new names */
} xp_packed_trace_t;

/** @return false if memory ran out */
bool xp_rows_pack(xp_packed_trace_t *packed, const xp_trace_t *trace,
                  const apr_array_header_t *groups, xp_name_table_t *names, xp_zstd_t *zstd);

void xp_rows_insert(xp_db_t *db, xp_row_t row, const xp_packed_trace_t *packed);

void xp_rows_delete(xp_db_t *db, int64_t seq);

#endif
