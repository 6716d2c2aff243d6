/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/totals/job_history.h"

#include <apr_strings.h>

#define WORKER_NAME_SIZE 320

typedef struct {
    double bytes;
    double weight;
} growth_t;

xp_job_history_t *xp_job_history_create(apr_pool_t *pool)
{
    xp_job_history_t history = {
        .pool = pool,
        .jobs = apr_array_make(pool, 16, sizeof(xp_job_runs_t *)),
        .workers = apr_array_make(pool, 16, sizeof(xp_job_worker_t *)),
        .jobs_by_name = apr_hash_make(pool),
        .workers_by_name = apr_hash_make(pool),
    };

    return apr_pmemdup(pool, &history, sizeof history);
}

static xp_summary_t copy_of(const xp_summary_t *summary, apr_pool_t *pool)
{
    xp_summary_t copy = *summary;

#define COPY_ID(name)
#define COPY_U64(name)
#define COPY_TEXT(name) copy.name = apr_pstrdup(pool, summary->name);
#define COPY(type, name) COPY_##type(name)
    XP_SUMMARY_FIELDS(COPY, XP_SUMMARY_SKIP)
    return copy;
}

static xp_job_runs_t *job_of(xp_job_history_t *history, const xp_summary_t *summary)
{
    xp_job_runs_t *job =
        apr_hash_get(history->jobs_by_name, summary->endpoint, APR_HASH_KEY_STRING);

    if (job == NULL && history->jobs->nelts < XP_JOB_HISTORY_MAX_JOBS) {
        job = apr_pcalloc(history->pool, sizeof *job);
        job->last = copy_of(summary, history->pool);
        job->runs = apr_array_make(history->pool, XP_JOB_HISTORY_LISTED_RUNS, sizeof(xp_job_run_t));
        apr_hash_set(history->jobs_by_name, job->last.endpoint, APR_HASH_KEY_STRING, job);
        APR_ARRAY_PUSH(history->jobs, xp_job_runs_t *) = job;
    }
    return job;
}

static xp_job_worker_t *worker_of(xp_job_history_t *history, const xp_summary_t *summary,
                                  const char *job_name)
{
    apr_pool_t *pool = history->pool;
    char name[WORKER_NAME_SIZE];

    apr_snprintf(name, sizeof name, "%" APR_INT64_T_FMT " %s", summary->worker, summary->host);

    xp_job_worker_t *worker = apr_hash_get(history->workers_by_name, name, APR_HASH_KEY_STRING);
    if (worker == NULL) {
        worker = apr_palloc(pool, sizeof *worker);
        *worker = (xp_job_worker_t){apr_pstrdup(pool, summary->host), summary->worker, job_name,
                                    apr_array_make(pool, 4, sizeof(xp_heap_point_t)),
                                    apr_hash_make(pool)};
        apr_hash_set(history->workers_by_name, apr_pstrdup(pool, name), APR_HASH_KEY_STRING,
                     worker);
        APR_ARRAY_PUSH(history->workers, xp_job_worker_t *) = worker;
    }
    return worker;
}

/* A run's growth counts once an older run shows that it was not the worker's first of that job. */
static void add_growth(xp_job_history_t *history, xp_job_runs_t *job, const xp_summary_t *summary)
{
    const char *name = job->last.endpoint;
    xp_job_worker_t *worker = worker_of(history, summary, name);
    growth_t *oldest = apr_hash_get(worker->oldest_runs, name, APR_HASH_KEY_STRING);

    if (oldest == NULL) {
        oldest = apr_pcalloc(history->pool, sizeof *oldest);
        apr_hash_set(worker->oldest_runs, name, APR_HASH_KEY_STRING, oldest);
    }
    job->grown_bytes += oldest->bytes * oldest->weight;
    job->grown_runs += oldest->weight;
    *oldest = (growth_t){(double)summary->heap_after - (double)summary->heap_before,
                         (double)xp_summary_weight(summary)};
    APR_ARRAY_PUSH(worker->heap, xp_heap_point_t) =
        (xp_heap_point_t){summary->start_us + summary->duration_us, summary->heap_after};
}

void xp_job_history_add(xp_job_history_t *history, const xp_summary_t *summary)
{
    xp_job_runs_t *job = job_of(history, summary);

    if (job == NULL) {
        history->has_left_out_jobs = true;
        return;
    }
    if (job->count++ < XP_JOB_HISTORY_LISTED_RUNS) {
        APR_ARRAY_PUSH(job->runs, xp_job_run_t) = (xp_job_run_t){
            summary->id, summary->start_us, summary->duration_us, xp_summary_failed(summary)};
    }
    job->memory = summary->memory > job->memory ? summary->memory : job->memory;
    job->finding_kinds |= summary->finding_kinds;

    /* A job that has a site ran inside a request, whose end frees all of its memory. */
    if (summary->heap_after > 0 && summary->vhost[0] == '\0') {
        add_growth(history, job, summary);
    }
}
