/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps traces.db within its age and size.
 *
 * Traces are in one of two queues. A new trace joins the recent queue, where seqs are positive.
 * When room is short, traces leave that queue in order of arrival. Most are deleted, and those that
 * thinning.h chooses are written again at the end of the archive, where seqs are negative. When the
 * archive is too large, its first traces are thinned and moved to its end in the same way.
 *
 * Survivors are rewritten, and not left in place, for two reasons. A few scattered rows would leave
 * their pages mostly empty. And each would hold on to a whole generation of names (names.h). Each
 * queue has its own generations, and frees one when its last trace leaves.
 */
#include "engine/store/sqlite/traces/upkeep.h"

#include <apr_time.h>

#include "engine/base/hash.h"
#include "engine/store/sqlite/traces/rows.h"
#include "engine/store/sqlite/traces/thinning.h"

enum {
    /*
     * In percent of the budget. The archive is thinned toward its goal once it passes its limit.
     * The distance between the two is what one pass over the archive frees.
     */
    ARCHIVE_GOAL_PERCENT = 45,
    ARCHIVE_LIMIT_PERCENT = 52,
    /* Moving a trace frees nothing, so the archive must be filled before the store is full. */
    EARLY_START_PERCENT = 75,
    MOVES_PER_ARRIVAL = 3,

    /* Traces are handled in chunks of about a hundredth of the budget, within these bounds. */
    MIN_CHUNK = 16,
    MAX_CHUNK = 256,
    BUDGET_PER_CHUNK_TRACE = 100 * 1500,
    MAX_TRACES_PER_CALL = 8000,

    /*
     * An expired trace's texts stay while their generation is written to, and then until its other
     * traces are rewritten. Each takes at most this part of the age.
     */
    REWRITES_PER_AGE = 8,
};

struct xp_archive_t {
    xp_db_t *db;
    int64_t max_age_us;
    xp_thinner_t *thinner;
    xp_name_table_t *names;
    xp_zstd_t *zstd;
    int64_t generation_us;  /* when the generation of names in use began; 0 if there is none */
    int64_t generation_seq; /* its first trace */

    /*
     * The goal counts estimated bytes. If a whole pass frees nothing and the file is still too
     * large, the estimate was wrong, and the goal is lowered by a quarter for each such pass.
     */
    int64_t fruitless_moves;
    int fruitless_passes;
};

/* One call of xp_traces_expire(). */
typedef struct {
    xp_archive_t *archive;
    xp_db_t *db;
    const xp_expiry_t *expiry;
    apr_pool_t *scratch;
    xp_reader_t *reader; /* made on first use */
    int64_t chunk;
    int64_t handled;
} job_t;

xp_archive_t *xp_archive_create(xp_db_t *db, int64_t max_age_us, apr_pool_t *pool)
{
    xp_archive_t *archive = apr_pcalloc(pool, sizeof *archive);

    archive->db = db;
    archive->max_age_us = max_age_us;
    archive->thinner = xp_thinner_create(db, pool);
    archive->names = xp_name_table_create(db, pool);
    archive->zstd = xp_zstd_create(pool);
    return archive;
}

void xp_archive_start_afresh(xp_archive_t *archive)
{
    archive->generation_us = 0;
    archive->fruitless_passes = 0;
}

int64_t xp_archive_close_names(xp_archive_t *archive)
{
    xp_name_table_begin(archive->names, XP_ARCHIVE_NAMES);
    archive->generation_us = 0;
    return (int64_t)archive->names->names.first_id;
}

static int64_t part_of_budget(const job_t *job, int percent)
{
    return (int64_t)(xp_db_budget(job->db) / 100) * percent;
}

static int64_t archive_bytes(const job_t *job)
{
    return xp_db_number(job->db, "SELECT total(bytes) FROM hours", "");
}

#define CANDIDATES                                                                                 \
    "SELECT key, seq, class, weight, archived_bytes, origin, status, vhost, endpoint FROM traces "

static apr_array_header_t *read_candidates(job_t *job, sqlite3_stmt *select)
{
    apr_array_header_t *candidates = apr_array_make(job->scratch, 1, sizeof(xp_candidate_t));
    int64_t last_seq = 0;

    while (xp_db_row(job->db, select)) {
        xp_candidate_t *candidate = apr_array_push(candidates);
        int64_t weight = xp_clamp(sqlite3_column_int64(select, 3), XP_TRACE_MAX);

        *candidate = (xp_candidate_t){
            .row = {sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1)},
            .class = sqlite3_column_int64(select, 2),
            .weight = weight > 0 ? weight : 1,
            .archived_bytes = xp_clamp(sqlite3_column_int64(select, 4), INT32_MAX)};
        for (int column = 5; column < sqlite3_column_count(select); column++) {
            const char *text = (const char *)sqlite3_column_text(select, column);

            candidate->stratum = xp_hash_text(text != NULL ? text : "", candidate->stratum);
        }
        last_seq = candidate->row.seq > last_seq ? candidate->row.seq : last_seq;
    }
    /* Rollups outlive traces, so a trace must be counted in them before it goes. */
    if (last_seq > 0 && last_seq > xp_rolled_seq(job->db)) {
        xp_rollups_extend(job->db, job->scratch);
    }
    job->handled += candidates->nelts;
    return candidates;
}

static void add_to_hour(xp_db_t *db, const xp_candidate_t *candidate, int64_t traces, int64_t bytes)
{
    xp_db_run(
        db, "UPDATE hours SET traces = traces + ?, bytes = bytes + ? WHERE start = ? AND class = ?",
        "iiii", traces, bytes, xp_hour_of(candidate->row), candidate->class);
}

static void leave_queue(xp_db_t *db, const xp_candidate_t *candidate)
{
    xp_rows_delete(db, candidate->row.seq);
    if (candidate->row.seq < 0) {
        add_to_hour(db, candidate, -1, -candidate->archived_bytes);
    }
}

static void delete_trace(xp_db_t *db, const xp_candidate_t *candidate)
{
    leave_queue(db, candidate);
    xp_db_run(db, "DELETE FROM traces WHERE key = ?", "i", candidate->row.key);
}

void xp_traces_erase(xp_db_t *db, const xp_trace_id_t *id, apr_pool_t *scratch)
{
    job_t job = {.db = db, .scratch = scratch};
    const apr_array_header_t *found = read_candidates(
        &job, xp_db_query(db, CANDIDATES "INDEXED BY by_id WHERE id_prefix = ? AND id = ?", "ib",
                          xp_index_prefix(id), id, sizeof *id));

    for (int i = 0; i < found->nelts; i++) {
        delete_trace(db, XP_AT(found, i, xp_candidate_t));
    }
}

/* @param is_lost whether no other trace stands for this one */
static void give_up(xp_db_t *db, const xp_candidate_t *candidate, bool is_lost)
{
    delete_trace(db, candidate);
    xp_db_run(db,
              "UPDATE hours SET first_thinned_us = min(coalesce(first_thinned_us, ?1), ?1), "
              "last_thinned_us = max(coalesce(last_thinned_us, ?1), ?1), lost = lost OR ?2 "
              "WHERE start = ?3 AND class = ?4",
              "iiii", candidate->row.key >> XP_KEY_TIE_BITS, (int64_t)is_lost,
              xp_hour_of(candidate->row), candidate->class);
}

/* @return false if the trace cannot be read */
static bool move_to_archive(job_t *job, const xp_candidate_t *candidate, int64_t weight)
{
    xp_archive_t *archive = job->archive;
    xp_db_t *db = job->db;
    xp_packed_trace_t packed;

    job->reader = job->reader != NULL ? job->reader : xp_reader_create(db, job->scratch);
    xp_reader_move_on(job->reader);

    xp_trace_t *trace = xp_reader_trace(job->reader, candidate->row, XP_DECODE_ALL);
    const apr_array_header_t *groups = xp_reader_groups(job->reader, candidate->row);
    if (trace == NULL || groups == NULL) {
        return false;
    }
    int64_t last_seq = xp_db_number(db, "SELECT max(seq) FROM digests WHERE seq < 0", "");
    xp_row_t row = {candidate->row.key, last_seq < 0 ? last_seq + 1 : -XP_MAX_SEQ};
    /* A generation that met the same trace twice would take all of its texts for shared ones. */
    bool has_come_round = candidate->row.seq < 0 && candidate->row.seq >= archive->generation_seq;

    if (archive->generation_us == 0 || has_come_round || xp_name_table_is_full(archive->names)) {
        xp_name_table_begin(archive->names, XP_ARCHIVE_NAMES);
        archive->generation_us = job->expiry->now_us;
        archive->generation_seq = row.seq;
    }
    trace->weight = weight;
    if (!xp_rows_pack(&packed, trace, groups, archive->names, archive->zstd)) {
        return false;
    }
    leave_queue(db, candidate);
    xp_rows_insert(db, row, &packed);
    xp_db_run(db,
              "UPDATE traces SET seq = ?, weight = ?, archived_bytes = ?, archived_at = ? "
              "WHERE key = ?",
              "iiiii", row.seq, weight, packed.bytes, (int64_t)apr_time_sec(job->expiry->now_us),
              row.key);
    add_to_hour(db, candidate, 1, packed.bytes);
    return true;
}

static void delete_dead_names(const job_t *job)
{
    const xp_archive_t *archive = job->archive;
    static const char sql[] =
        "DELETE FROM names WHERE id >= ?1 AND id < coalesce((SELECT first_name FROM digests "
        "WHERE seq BETWEEN ?2 AND ?3 ORDER BY seq LIMIT 1), ?4)";

    xp_db_run(job->db, sql, "iiii", XP_RECENT_NAMES, (int64_t)0, INT64_MAX,
              xp_clamp(job->expiry->first_live_name, XP_ARCHIVE_NAMES));
    xp_db_run(job->db, sql, "iiii", XP_ARCHIVE_NAMES, INT64_MIN, (int64_t)-1,
              archive->generation_us != 0 ? (int64_t)archive->names->names.first_id : INT64_MAX);
}

typedef enum {
    RECENT,
    ARCHIVE
} queue_t;

#define KEEP_ALL INT64_MAX

/*
 * Thin the first chunk of a queue. The chunk is sorted by duration within each hour, so that the
 * survivors cover the range of durations, and no rhythm in the traffic can favour some of them.
 * @return false if the queue is empty
 */
static bool thin_chunk(job_t *job, queue_t queue, int64_t goal)
{
    xp_archive_t *archive = job->archive;
    xp_db_t *db = job->db;
    const apr_array_header_t *candidates = read_candidates(
        job,
        xp_db_query(db,
                    CANDIDATES "WHERE key IN (SELECT key FROM digests WHERE seq BETWEEN ? AND ? "
                               "ORDER BY seq LIMIT ?) ORDER BY key / ?, duration_us",
                    "iiii", queue == RECENT ? 0 : INT64_MIN, queue == RECENT ? INT64_MAX : -1,
                    job->chunk, xp_key_at(apr_time_from_sec(3600))));
    int64_t quota = xp_thinner_quota(archive->thinner, goal, job->scratch);

    for (int i = 0; queue == RECENT && i < candidates->nelts; i++) {
        const xp_candidate_t *candidate = XP_AT(candidates, i, xp_candidate_t);

        xp_db_run(db,
                  "INSERT INTO hours (start, class, requests) VALUES (?, ?, ?3) "
                  "ON CONFLICT (start, class) DO UPDATE SET requests = requests + ?3",
                  "iii", xp_hour_of(candidate->row), candidate->class, candidate->weight);
    }
    for (int i = 0; i < candidates->nelts; i++) {
        const xp_candidate_t *candidate = XP_AT(candidates, i, xp_candidate_t);
        int64_t weight = xp_thinner_decide(archive->thinner, candidate, quota);
        bool is_kept = weight > 0 && move_to_archive(job, candidate, weight);

        if (!is_kept) {
            give_up(db, candidate, weight > 0 || quota == 0);
        }
        if (queue == ARCHIVE && goal != KEEP_ALL) {
            archive->fruitless_moves = is_kept ? archive->fruitless_moves + 1 : 0;
        }
    }
    if (archive->fruitless_moves > xp_db_number(db, "SELECT total(traces) FROM hours", "")) {
        archive->fruitless_moves = 0;
        archive->fruitless_passes++;
    }
    delete_dead_names(job);
    return candidates->nelts > 0;
}

static void expire_by_age(job_t *job)
{
    xp_archive_t *archive = job->archive;
    xp_db_t *db = job->db;
    int64_t now_us = job->expiry->now_us;
    int64_t rewrite_us = archive->max_age_us / REWRITES_PER_AGE;
    const apr_array_header_t *expired = read_candidates(
        job, xp_db_query(db, CANDIDATES "WHERE key < ? LIMIT ?", "ii",
                         xp_key_at(job->expiry->oldest_us), (int64_t)MAX_TRACES_PER_CALL));

    for (int i = 0; i < expired->nelts; i++) {
        delete_trace(db, XP_AT(expired, i, xp_candidate_t));
    }
    xp_db_run(db, "DELETE FROM hours WHERE start <= ? AND traces <= 0", "i",
              (int64_t)apr_time_sec(job->expiry->oldest_us) - 3600);
    if (archive->generation_us != 0 &&
        (now_us < archive->generation_us || now_us - archive->generation_us > rewrite_us)) {
        xp_archive_start_afresh(archive);
    }
    delete_dead_names(job);
    if (xp_db_number(db,
                     "SELECT archived_at NOT BETWEEN ? AND ? FROM traces WHERE key = "
                     "(SELECT key FROM digests WHERE seq < 0 ORDER BY seq LIMIT 1)",
                     "ii", (int64_t)apr_time_sec(now_us - rewrite_us),
                     (int64_t)apr_time_sec(now_us + rewrite_us))) {
        thin_chunk(job, ARCHIVE, KEEP_ALL);
    }
}

static int64_t goal_bytes(const job_t *job)
{
    int64_t bytes = part_of_budget(job, ARCHIVE_GOAL_PERCENT);

    for (int i = 0; i < job->archive->fruitless_passes && bytes > 0; i++) {
        bytes = bytes / 4 * 3;
    }
    return bytes;
}

/* Work that is spread over many commits, in step with the traffic. @return false if none is due */
static bool prepare_room(job_t *job)
{
    if ((int64_t)xp_db_used_bytes(job->db) < part_of_budget(job, EARLY_START_PERCENT)) {
        return false;
    }
    int64_t bytes = archive_bytes(job);
    int64_t goal = goal_bytes(job);

    if (bytes > goal / ARCHIVE_GOAL_PERCENT * ARCHIVE_LIMIT_PERCENT) {
        return thin_chunk(job, ARCHIVE, goal);
    }
    return bytes < goal && thin_chunk(job, RECENT, goal);
}

/*
 * The newest traces stay while the archive has much to give, so that a request can be looked up
 * right after it ends. @return false if there is no trace left to delete
 */
static bool make_room(job_t *job)
{
    bool is_recent_short = !xp_db_number(
        job->db, "SELECT 1 FROM digests WHERE seq > 0 LIMIT 1 OFFSET ?", "i", 2 * job->chunk);
    queue_t first =
        is_recent_short && archive_bytes(job) > part_of_budget(job, ARCHIVE_GOAL_PERCENT) / 2
            ? ARCHIVE
            : RECENT;

    return thin_chunk(job, first, goal_bytes(job)) ||
           thin_chunk(job, first == RECENT ? ARCHIVE : RECENT, goal_bytes(job));
}

void xp_traces_expire(xp_archive_t *archive, const xp_expiry_t *expiry, apr_pool_t *scratch)
{
    xp_db_t *db = archive->db;
    job_t job = {.archive = archive, .db = db, .expiry = expiry, .scratch = scratch};
    /* With room for the next batch, the file need not grow and be compacted at every commit. */
    uint64_t target = xp_db_budget(db) - xp_batch_limit(db);

    job.chunk = MIN_CHUNK + xp_clamp((int64_t)(xp_db_budget(db) / BUDGET_PER_CHUNK_TRACE),
                                     MAX_CHUNK - MIN_CHUNK);
    expire_by_age(&job);
    job.handled = 0;
    while (job.handled < MOVES_PER_ARRIVAL * expiry->arrivals && prepare_room(&job)) {
    }
    while (job.handled < MAX_TRACES_PER_CALL && xp_db_used_bytes(db) > target && make_room(&job)) {
    }
    xp_db_shrink(db);
}
