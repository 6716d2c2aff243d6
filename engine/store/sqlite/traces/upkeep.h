/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SQLITE_TRACES_UPKEEP_H
#define XP_STORE_SQLITE_TRACES_UPKEEP_H

#include "engine/store/sqlite/traces/reader.h"

/* The writer's work besides adding traces. Each call runs inside the writer's transaction. */

/** The bytes at which a batch is committed. */
static inline uint64_t xp_batch_limit(const xp_db_t *db)
{
    return xp_db_budget(db) / 64;
}

/** Rollups are extended once this many traces wait; until then, readers add those themselves. */
#define XP_ROLLUP_BATCH 1000

/* rollups.c */

/** Count every trace that has arrived in the rollups of its minute and, if there is one, hour. */
void xp_rollups_extend(xp_db_t *db, apr_pool_t *scratch);

/** Sum up one past hour from its minutes. @return whether there was one to do */
bool xp_rollups_close_hour(xp_db_t *db, int64_t oldest_us, int64_t now_us, apr_pool_t *scratch);

/** Delete the rollups that are too old, then the oldest beyond their part of the budget. */
void xp_rollups_expire(xp_db_t *db, int64_t oldest_us);

/**
 * Take erased traces out of a rollup, by making it anew if it counts more than is stored. Where
 * traces were thinned, the rollup alone has the true figures, so it keeps those and loses only
 * texts.
 * @param used_rows of all stored traces, from xp_aggregate_note_rows()
 */
void xp_rollups_mend(xp_reader_t *reader, xp_rollup_key_t key, const xp_idmap_t *used_rows);

/* retention.c */

/** What retention remembers between commits. */
typedef struct xp_archive_t xp_archive_t;

xp_archive_t *xp_archive_create(xp_db_t *db, int64_t max_age_us, apr_pool_t *pool);

/** Forget what is cached of the file. Call it after a rollback, or if the file was replaced. */
void xp_archive_start_afresh(xp_archive_t *archive);

/** End the archive's generation of names. @return an id above all of its names so far */
int64_t xp_archive_close_names(xp_archive_t *archive);

typedef struct {
    int64_t now_us;
    int64_t oldest_us;       /* Traces that began earlier are too old. */
    int64_t first_live_name; /* of the writer's generation, which must stay; INT64_MAX for none */
    int64_t arrivals;        /* traces in this batch */
} xp_expiry_t;

/**
 * Delete the traces that are too old, then thin the others until another batch would fit. One call
 * does a bounded amount.
 */
void xp_traces_expire(xp_archive_t *archive, const xp_expiry_t *expiry, apr_pool_t *scratch);

/** Delete every trace with this id. No other trace comes to stand for it. */
void xp_traces_erase(xp_db_t *db, const xp_trace_id_t *id, apr_pool_t *scratch);

/* purge.c */

/** A purge in progress. It is void after a rollback, and after another trace is erased. */
typedef struct xp_purge_t xp_purge_t;

/** From now on, the writer and the archive must use no name below their first one given here. */
xp_purge_t *xp_purge_begin(xp_db_t *db, int64_t first_recent_name, int64_t first_archive_name,
                           apr_pool_t *pool);

/** Work for a fraction of a second. @return whether no row has a deleted trace's text any more */
bool xp_purge_step(xp_purge_t *purge, apr_pool_t *scratch);

#endif
