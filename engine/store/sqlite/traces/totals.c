/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Without a filter, a window is tiled with the longest rollups that fit. Single traces make up the
 * rest: the gaps between the tiles, and what arrived after the rollups were last extended.
 */
#include "engine/store/sqlite/traces/reader.h"

#include <apr_time.h>

#include "engine/base/hash.h"
#include "engine/trace/totals/merge.h"

enum {
    MAX_DIGESTS = 20000,
    MAX_PROFILES = 5000,
};

/* An even sample of unknown many rows: those whose hash has `level` leading zero bits. */
typedef struct {
    apr_array_header_t *rows;
    int most;
    unsigned level;
    int64_t offered;
} sample_t;

static bool is_chosen(xp_row_t row, unsigned level)
{
    return level == 0 || xp_hash_bytes(&row.seq, sizeof row.seq, 0) >> (64 - level) == 0;
}

static bool offer(xp_subject_t *subject, xp_row_t row, void *context)
{
    sample_t *sample = context;
    xp_row_t *rows;

    (void)subject;
    sample->offered++;
    if (is_chosen(row, sample->level)) {
        APR_ARRAY_PUSH(sample->rows, xp_row_t) = row;
    }
    if (sample->rows->nelts > sample->most && sample->level < 63) {
        int kept = 0;

        rows = (xp_row_t *)sample->rows->elts;
        sample->level++;
        for (int i = 0; i < sample->rows->nelts; i++) {
            rows[kept] = rows[i];
            kept += is_chosen(rows[i], sample->level);
        }
        sample->rows->nelts = kept;
    }
    return true;
}

static void offer_window(sample_t *sample, xp_reader_t *reader, const xp_selection_t *selection,
                         int64_t after_us, int64_t before_us)
{
    if (after_us < before_us) {
        xp_reader_search(reader, &(xp_search_t){.filter = selection->filter,
                                                .origin = selection->origin,
                                                .first_key = xp_key_at(after_us),
                                                .end_key = xp_key_at(before_us),
                                                .visit = offer,
                                                .context = sample});
    }
}

typedef struct {
    int64_t first_key;
    int64_t end_key;
} tile_t;

static bool is_tiled(const apr_array_header_t *tiles, int64_t key)
{
    for (int i = tiles->nelts - 1; i >= 0; i--) {
        const tile_t *tile = XP_AT(tiles, i, tile_t);

        if (key >= tile->first_key) {
            return key < tile->end_key;
        }
    }
    return false;
}

static void offer_unrolled(sample_t *sample, xp_reader_t *reader, const apr_array_header_t *tiles,
                           int64_t origin)
{
    sqlite3_stmt *select =
        xp_db_query(reader->db,
                    "SELECT key, d.seq FROM digests AS d CROSS JOIN traces USING (key) "
                    "WHERE origin = ? AND d.seq > ?",
                    "ii", origin, xp_rolled_seq(reader->db));

    while (xp_db_row(reader->db, select)) {
        xp_row_t row = {sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1)};

        if (is_tiled(tiles, row.key)) {
            offer(NULL, row, sample);
        }
    }
}

static void add_rollups(xp_aggregate_t *aggregate, xp_profile_t *profile, sample_t *sample,
                        xp_reader_t *reader, const xp_selection_t *selection)
{
    apr_array_header_t *tiles = apr_array_make(reader->pool, 64, sizeof(tile_t));
    int64_t done_us = selection->after_us;
    sqlite3_stmt *select =
        xp_db_query(reader->db,
                    "SELECT start, period FROM rollups WHERE origin = ?3 AND "
                    "start >= ?1 AND "
                    "start < ?2 AND period BETWEEN 1 AND ?2 - start "
                    "ORDER BY start, period DESC",
                    "iii", (int64_t)apr_time_sec(selection->after_us),
                    (int64_t)apr_time_sec(selection->before_us), selection->origin);

    while (!xp_db_must_stop(reader->db) && xp_db_row(reader->db, select)) {
        int64_t start = sqlite3_column_int64(select, 0);
        int64_t period = sqlite3_column_int64(select, 1);

        if (apr_time_from_sec(start) >= done_us &&
            xp_reader_add_rollup(aggregate, profile, reader,
                                 (xp_rollup_key_t){selection->origin, start, period})) {
            offer_window(sample, reader, selection, done_us, apr_time_from_sec(start));
            done_us = apr_time_from_sec(start + period);
            APR_ARRAY_PUSH(tiles, tile_t) =
                (tile_t){xp_key_at(apr_time_from_sec(start)), xp_key_at(done_us)};
        }
    }
    offer_window(sample, reader, selection, done_us, selection->before_us);
    offer_unrolled(sample, reader, tiles, selection->origin);
}

void xp_reader_add_selection(xp_aggregate_t *aggregate, xp_profile_t *profile, xp_reader_t *reader,
                             const xp_selection_t *selection)
{
    sample_t sample = {.rows = apr_array_make(reader->pool, 1024, sizeof(xp_row_t)),
                       .most = profile != NULL ? MAX_PROFILES : MAX_DIGESTS};

    if (selection->filter == NULL && (aggregate == NULL || aggregate->step % XP_ROLLUP_STEP == 0)) {
        xp_selection_t part = *selection;

        for (part.origin = 0; part.origin < XP_ORIGIN_COUNT; part.origin++) {
            if (selection->origin == XP_ANY_ORIGIN || selection->origin == part.origin) {
                add_rollups(aggregate, profile, &sample, reader, &part);
            }
        }
    } else {
        offer_window(&sample, reader, selection, selection->after_us, selection->before_us);
    }

    /* Whole weights that add up to the exact number of traces. */
    int64_t count = sample.rows->nelts;
    for (int64_t i = 0; i < count && !xp_db_must_stop(reader->db); i++) {
        xp_reader_add_trace(aggregate, profile, reader, *XP_AT(sample.rows, i, xp_row_t),
                            (i + 1) * sample.offered / count - i * sample.offered / count);
    }
    if (profile != NULL) {
        xp_merge_note_sample(profile, count, sample.offered, reader->pool);
    }
}
