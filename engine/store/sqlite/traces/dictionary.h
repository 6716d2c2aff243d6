/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SQLITE_TRACES_DICTIONARY_H
#define XP_STORE_SQLITE_TRACES_DICTIONARY_H

#include "engine/encoding/zstd.h"
#include "engine/store/sqlite/traces/names.h"
#include "engine/trace/trace.h"

/*
 * Compresses a trace against earlier ones. A site's traces have nearly the same stacks, calls and
 * groups, so little more than their times is left.
 *
 * A dictionary is the blobs of a few traces, one after another. It is itself a name (names.h), and
 * so goes when its generation does. It holds the ids of texts and never a text, so erasing a trace
 * need not touch it. A writer makes a new one now and then, since traffic changes.
 *
 * A blob that uses one is stored as the byte 0, the dictionary's id as a number, and a zstd frame.
 * No other stored blob starts with 0.
 */

/** Append the blob in that form. @return false, and append nothing, if there is no dictionary yet
 */
bool xp_dictionary_pack(xp_buffer_t *out, const xp_buffer_t *plain, xp_name_table_t *names,
                        xp_zstd_t *zstd);

/** Tell of a trace that was packed into so many bytes. It may go into the next dictionary. */
void xp_dictionary_learn(xp_name_table_t *names, const xp_trace_t *trace,
                         const apr_array_header_t *groups, size_t packed_bytes, xp_zstd_t *zstd);

static inline bool xp_dictionary_is_used_by(xp_wire_t stored)
{
    return stored.at < stored.end && *stored.at == 0;
}

/** Open a blob that uses a dictionary. Its content is placed in the pool. */
xp_wire_t xp_dictionary_unpack(xp_wire_t stored, xp_name_table_t *names, xp_zstd_t *zstd,
                               apr_pool_t *pool);

#endif
