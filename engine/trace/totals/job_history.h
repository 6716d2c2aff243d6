/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_TOTALS_JOB_HISTORY_H
#define XP_TRACE_TOTALS_JOB_HISTORY_H

#include <apr_hash.h>

#include "engine/trace/analysis/summary.h"

/* The latest runs of each job, and the memory of each worker after each of its jobs. */

enum {
    XP_JOB_HISTORY_MAX_JOBS = 500,
    XP_JOB_HISTORY_LISTED_RUNS = 30,
};

typedef struct {
    xp_trace_id_t id;
    int64_t start_us;
    int64_t duration_us;
    bool has_failed;
} xp_job_run_t;

typedef struct {
    xp_summary_t last;
    int64_t count;            /* of the traces that were added */
    apr_array_header_t *runs; /* xp_job_run_t, newest first */
    int64_t memory;           /* the highest peak */
    int64_t finding_kinds;

    /* A job's first run in each worker is left out of these, since that run loads its classes. */
    double grown_bytes;
    double grown_runs;
} xp_job_runs_t;

typedef struct {
    int64_t time_us;
    int64_t bytes;
} xp_heap_point_t;

typedef struct {
    const char *host;
    int64_t pid;
    const char *last_job;
    apr_array_header_t *heap; /* xp_heap_point_t, newest first */
    apr_hash_t *oldest_runs;  /* by the job's name */
} xp_job_worker_t;

/** For one thread. It copies what it keeps into its pool. */
typedef struct {
    apr_pool_t *pool;
    apr_array_header_t *jobs;    /* xp_job_runs_t *, the latest to run first */
    apr_array_header_t *workers; /* xp_job_worker_t *, likewise */
    bool has_left_out_jobs;
    apr_hash_t *jobs_by_name;
    apr_hash_t *workers_by_name;
} xp_job_history_t;

xp_job_history_t *xp_job_history_create(apr_pool_t *pool);

/** Add traces newest first. The caller limits their number. */
void xp_job_history_add(xp_job_history_t *history, const xp_summary_t *summary);

#endif
