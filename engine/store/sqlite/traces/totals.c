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

typedef struct {
    xp_row_t row;
    int64_t weight;
} pick_t;

/*
 * A sample of traces whose number is not known beforehand. A trace that weighs `threshold` or more
 * is always in it. A lighter one is in it with the chance weight / threshold. The threshold doubles
 * whenever the sample grows too large.
 */
typedef struct {
    apr_array_header_t *picks; /* pick_t */
    int64_t threshold;
    int64_t requests; /* the weights of all that were offered */
} sample_t;

/* One call of xp_reader_add_selection(). */
typedef struct {
    xp_reader_t *reader;
    xp_aggregate_t *aggregate;
    xp_profile_t *profile;
    sample_t samples[2]; /* Failed traces are sampled apart, at index 1, so their count is exact. */
    int most;            /* traces in each sample */
    int64_t offered;
    bool is_thinned; /* Retention has thinned some of the single traces that were wanted, */
    bool has_loss;   /* or has deleted them and left none to stand for them. */
} sum_t;

static bool is_chosen(const pick_t *pick, int64_t threshold)
{
    uint64_t random = xp_hash_bytes(&pick->row.key, sizeof pick->row.key, 0);

    return (double)random * 0x1p-64 * (double)threshold <= (double)pick->weight;
}

static void offer(sum_t *sum, xp_row_t row, const xp_summary_t *summary)
{
    sample_t *sample = &sum->samples[xp_summary_failed(summary)];
    pick_t pick = {row, xp_clamp(xp_summary_weight(summary), XP_TRACE_MAX)};

    sum->offered++;
    xp_accumulate(&sample->requests, pick.weight);
    if (is_chosen(&pick, sample->threshold)) {
        APR_ARRAY_PUSH(sample->picks, pick_t) = pick;
    }
    if (sample->picks->nelts > sum->most && sample->threshold < INT64_MAX / 2) {
        pick_t *picks = (pick_t *)sample->picks->elts;
        int kept = 0;

        sample->threshold *= 2;
        for (int i = 0; i < sample->picks->nelts; i++) {
            picks[kept] = picks[i];
            kept += is_chosen(&picks[i], sample->threshold);
        }
        sample->picks->nelts = kept;
    }
}

static bool offer_match(xp_subject_t *subject, xp_row_t row, void *sum)
{
    offer(sum, row, subject->summary);
    return true;
}

static xp_columns_t offered_columns(void)
{
    return xp_column_at(offsetof(xp_summary_t, weight)) |
           xp_column_at(offsetof(xp_summary_t, status)) |
           xp_column_at(offsetof(xp_summary_t, fatal)) |
           xp_column_at(offsetof(xp_summary_t, exit_code)) |
           xp_column_at(offsetof(xp_summary_t, killed));
}

static void offer_window(sum_t *sum, const xp_selection_t *selection, int64_t after_us,
                         int64_t before_us)
{
    xp_reader_search(sum->reader, &(xp_search_t){.filter = selection->filter,
                                                 .origin = selection->origin,
                                                 .first_key = xp_key_at(after_us),
                                                 .end_key = xp_key_at(before_us),
                                                 .columns = offered_columns(),
                                                 .visit = offer_match,
                                                 .context = sum});
}

/* The light traces share what the heavy ones leave of the requests, so the count stays exact. */
static void add_sample(sum_t *sum, const sample_t *sample)
{
    const pick_t *picks = (const pick_t *)sample->picks->elts;
    int64_t requests_left = sample->requests;
    int64_t light_left = 0;

    for (int i = 0; i < sample->picks->nelts; i++) {
        bool is_light = picks[i].weight < sample->threshold;

        light_left += is_light;
        requests_left -= is_light ? 0 : picks[i].weight;
    }
    for (int i = 0; i < sample->picks->nelts && !xp_db_must_stop(sum->reader->db); i++) {
        int64_t weight = picks[i].weight;

        if (weight < sample->threshold) {
            weight = requests_left / light_left--;
            requests_left -= weight;
        }
        xp_reader_add_trace(sum->aggregate, sum->profile, sum->reader, picks[i].row, weight);
    }
}

int64_t xp_thinning_in(xp_db_t *db, int64_t after_us, int64_t before_us)
{
    return xp_db_number(db,
                        "SELECT 1 + max(lost) FROM hours WHERE start > ?1 / 1000000 - 3600 AND "
                        "start <= ?2 / 1000000 AND last_thinned_us >= ?1 AND first_thinned_us < ?2",
                        "ii", after_us, before_us);
}

/* The weights of the matches do not tell of thinning: it may have left no match at all. */
static void note_thinning(sum_t *sum, int64_t after_us, int64_t before_us)
{
    int64_t thinning = xp_thinning_in(sum->reader->db, after_us, before_us);

    sum->is_thinned |= thinning > 0;
    sum->has_loss |= thinning > 1;
}

/* Offer the traces between two tiles. Thinning matters only if a rollup shows that there were any.
 */
static void offer_untiled(sum_t *sum, const xp_selection_t *selection, int64_t after_us,
                          int64_t before_us)
{
    if (after_us >= before_us) {
        return;
    }
    offer_window(sum, selection, after_us, before_us);
    if (xp_db_number(sum->reader->db,
                     "SELECT 1 FROM rollups WHERE origin = ?3 AND start > ?1 / 1000000 - 3600 AND "
                     "start <= (?2 - 1) / 1000000 AND start + period > ?1 / 1000000",
                     "iii", after_us, before_us, selection->origin)) {
        note_thinning(sum, after_us, before_us);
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

static void offer_unrolled(sum_t *sum, const apr_array_header_t *tiles, int64_t origin)
{
    xp_db_t *db = sum->reader->db;
    const char *sql = xp_select_summaries(
        offered_columns(), "WHERE origin = ? AND key IN (SELECT key FROM digests WHERE seq > ?)",
        sum->reader->pool);
    sqlite3_stmt *select = xp_db_query(db, sql, "ii", origin, xp_rolled_seq(db));

    while (xp_db_row(db, select)) {
        xp_summary_t summary = {0};
        xp_row_t row = xp_summary_read(&summary, select, offered_columns());

        if (is_tiled(tiles, row.key)) {
            offer(sum, row, &summary);
        }
    }
}

static void add_rollups(sum_t *sum, const xp_selection_t *selection)
{
    xp_reader_t *reader = sum->reader;
    apr_array_header_t *tiles = apr_array_make(reader->pool, 64, sizeof(tile_t));
    int64_t done_us = selection->after_us;
    sqlite3_stmt *select =
        xp_db_query(reader->db,
                    "SELECT start, period FROM rollups WHERE origin = ?3 AND start >= ?1 AND "
                    "start < ?2 AND period BETWEEN 1 AND ?2 - start ORDER BY start, period DESC",
                    "iii", (int64_t)apr_time_sec(selection->after_us),
                    (int64_t)apr_time_sec(selection->before_us), selection->origin);

    while (!xp_db_must_stop(reader->db) && xp_db_row(reader->db, select)) {
        int64_t start = sqlite3_column_int64(select, 0);
        int64_t period = sqlite3_column_int64(select, 1);

        if (apr_time_from_sec(start) >= done_us &&
            xp_reader_add_rollup(sum->aggregate, sum->profile, reader,
                                 (xp_rollup_key_t){selection->origin, start, period})) {
            offer_untiled(sum, selection, done_us, apr_time_from_sec(start));
            done_us = apr_time_from_sec(start + period);
            APR_ARRAY_PUSH(tiles, tile_t) =
                (tile_t){xp_key_at(apr_time_from_sec(start)), xp_key_at(done_us)};
        }
    }
    offer_untiled(sum, selection, done_us, selection->before_us);
    offer_unrolled(sum, tiles, selection->origin);
}

bool xp_example_is_stored(const xp_example_t *example, void *db)
{
    int64_t key = xp_key_at(xp_clamp(example->start_us, XP_TRACE_MAX_START_US));

    return xp_db_number(db, "SELECT 1 FROM traces WHERE key BETWEEN ?1 AND ?1 + ?2 AND id = ?3",
                        "iib", key, xp_key_at(1), &example->id, sizeof example->id);
}

static void add_from_rollups(sum_t *sum, const xp_selection_t *selection)
{
    xp_db_t *db = sum->reader->db;
    xp_selection_t part = *selection;

    /* The oldest rollups may have been evicted too. Single traces then serve for their time. */
    int64_t rolled_us =
        xp_db_number(db, "SELECT min(coalesce(min(start) * 1000000, ?1), ?1) FROM rollups", "i",
                     selection->before_us);
    if (selection->after_us < rolled_us) {
        note_thinning(sum, selection->after_us, rolled_us);
    }
    if (sum->aggregate != NULL &&
        xp_thinning_in(db, selection->after_us, selection->before_us) > 0) {
        sum->aggregate->is_stored = xp_example_is_stored;
        sum->aggregate->store = db;
    }
    for (part.origin = 0; part.origin < XP_ORIGIN_COUNT; part.origin++) {
        if (selection->origin == XP_ANY_ORIGIN || selection->origin == part.origin) {
            add_rollups(sum, &part);
        }
    }
}

void xp_reader_add_selection(xp_aggregate_t *aggregate, xp_profile_t *profile, xp_reader_t *reader,
                             const xp_selection_t *selection)
{
    sum_t sum = {.reader = reader,
                 .aggregate = aggregate,
                 .profile = profile,
                 .most = profile != NULL ? MAX_PROFILES : MAX_DIGESTS};
    int64_t read = 0;

    for (int i = 0; i < 2; i++) {
        sum.samples[i] = (sample_t){apr_array_make(reader->pool, 1024, sizeof(pick_t)), 1, 0};
    }
    if (selection->filter == NULL && (aggregate == NULL || aggregate->step % XP_ROLLUP_STEP == 0)) {
        add_from_rollups(&sum, selection);
    } else if (selection->after_us < selection->before_us) {
        offer_window(&sum, selection, selection->after_us, selection->before_us);
        note_thinning(&sum, selection->after_us, selection->before_us);
    }
    for (int i = 0; i < 2; i++) {
        add_sample(&sum, &sum.samples[i]);
        read += sum.samples[i].picks->nelts;
    }
    if (aggregate != NULL) {
        aggregate->sampled |= sum.is_thinned;
        aggregate->incomplete |= sum.has_loss;
    }
    if (profile != NULL) {
        xp_merge_note_sample(profile, read, sum.offered, reader->pool);
        xp_merge_note_gaps(profile, sum.is_thinned, sum.has_loss);
    }
}
