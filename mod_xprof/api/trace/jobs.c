/* SPDX-License-Identifier: Apache-2.0 */
/* GET /api/jobs: the latest runs of each job, and the memory of the workers. */
#include "mod_xprof/api/trace/routes.h"

#include <apr_strings.h>

#include "engine/trace/totals/job_history.h"
#include "mod_xprof/api/trace/render.h"
#include "mod_xprof/api/trace/trace_request.h"
#include "mod_xprof/tracing.h"

/*
 * The store is read in rounds. Each round after the first skips the jobs of which enough runs are
 * known, so that a job that runs every millisecond does not hide one that runs every night.
 */
enum {
    FIRST_ROUND = 5000,
    LATER_ROUND = 1000,
    MAX_ROUNDS = 20,
    ENOUGH_RUNS = 100,
    MAX_SKIPPED_JOBS = 200,

    MIN_JOBS_OF_WORKER = 5,
    MAX_WORKERS = 50,
    MAX_HEAP_POINTS = 250,
};

typedef struct {
    xp_job_history_t *history;
    xp_scan_t scan;
    size_t left_in_round;
    bool is_skipped[XP_JOB_HISTORY_MAX_JOBS];
    int skipped_count;
} reading_t;

static bool add_run(xp_subject_t *subject, void *context)
{
    reading_t *reading = context;

    if (reading->left_in_round == 0) {
        return false;
    }
    reading->left_in_round--;
    xp_job_history_add(reading->history, subject->summary);
    return true;
}

static const char *about(const xp_job_runs_t *job, const char *comparison, apr_pool_t *pool)
{
    return apr_psprintf(pool, "endpoint %s %s", comparison,
                        xp_filter_quote(job->last.endpoint, pool));
}

static void skip_known_jobs(reading_t *reading, const xp_api_request_t *request)
{
    const apr_array_header_t *jobs = reading->history->jobs;
    xp_selection_t *selection = &reading->scan.selection;

    for (int i = 0; i < jobs->nelts && reading->skipped_count < MAX_SKIPPED_JOBS; i++) {
        const xp_job_runs_t *job = APR_ARRAY_IDX(jobs, i, xp_job_runs_t *);
        const xp_filter_t *term;
        xp_problem_t problem;

        if (job->count >= ENOUGH_RUNS && !reading->is_skipped[i] &&
            xp_filter_parse(&term, &problem, about(job, "!=", request->pool),
                            xp_request_secrets(request->r)->rules, request->pool)) {
            selection->filter = xp_filter_and(term, selection->filter, request->pool);
            reading->is_skipped[i] = true;
            reading->skipped_count++;
        }
    }
}

static apr_status_t read_history(reading_t *reading, const xp_trace_request_t *trace_request)
{
    xp_scan_t *scan = &reading->scan;

    *scan =
        (xp_scan_t){.selection = trace_request->selection, .visit = add_run, .context = reading};
    scan->selection.origin = XP_ORIGIN_JOB;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        scan->wanted = reading->left_in_round = round == 0 ? FIRST_ROUND : LATER_ROUND;

        apr_status_t rv = trace_request->store->scan(trace_request->reader, scan);
        if (rv != APR_SUCCESS || !scan->cursor.is_set) {
            return rv;
        }
        skip_known_jobs(reading, trace_request->request);
    }
    return APR_TIMEUP;
}

static json_t *render_job(const xp_trace_request_t *trace_request, const xp_job_runs_t *job)
{
    json_t *runs = json_array();

    for (int i = 0; i < job->runs->nelts; i++) {
        const xp_job_run_t *run = XP_AT(job->runs, i, xp_job_run_t);

        json_array_append_new(runs,
                              json_pack("{so so so sb}", "id", xp_json_trace_id(&run->id), "start",
                                        xp_json_seconds(run->start_us), "duration_ms",
                                        xp_json_ms(run->duration_us), "failed", run->has_failed));
    }
    // clang-format off
    return json_pack("{so so so so so so so}",
        "endpoint", xp_json_text(job->last.endpoint),
        "filter", xp_trace_request_narrow(trace_request, about(job, "=", trace_request->pool)),
        "last", xp_json_summary(&job->last),
        "runs", runs,
        "memory", job->memory > 0 ? json_integer(job->memory) : json_null(),
        "memory_growth", job->grown_runs > 0
            ? json_integer((json_int_t)(job->grown_bytes / job->grown_runs)) : json_null(),
        "finding_kinds", xp_json_finding_kinds(job->finding_kinds));
    // clang-format on
}

/* Oldest first, and evenly thinned. Both ends stay. */
static json_t *render_heap(const apr_array_header_t *heap)
{
    int count = heap->nelts < MAX_HEAP_POINTS ? heap->nelts : MAX_HEAP_POINTS;
    json_t *points = json_array();

    for (int i = count - 1; i >= 0; i--) {
        const xp_heap_point_t *point =
            XP_AT(heap, i * (heap->nelts - 1) / (count - 1), xp_heap_point_t);

        json_array_append_new(
            points, json_pack("[o I]", xp_json_seconds(point->time_us), (json_int_t)point->bytes));
    }
    return points;
}

static json_t *render_workers(const apr_array_header_t *workers)
{
    json_t *rows = json_array();

    for (int i = 0; i < workers->nelts && json_array_size(rows) < MAX_WORKERS; i++) {
        const xp_job_worker_t *worker = APR_ARRAY_IDX(workers, i, xp_job_worker_t *);

        if (worker->heap->nelts >= MIN_JOBS_OF_WORKER) {
            json_array_append_new(
                rows, json_pack("{so sI so so}", "host", xp_json_text(worker->host), "pid",
                                (json_int_t)worker->pid, "last_job", xp_json_text(worker->last_job),
                                "heap", render_heap(worker->heap)));
        }
    }
    return rows;
}

int xp_api_jobs(xp_api_request_t *request)
{
    reading_t reading = {.history = xp_job_history_create(request->pool)};
    const xp_job_history_t *history = reading.history;
    xp_trace_request_t trace_request;

    if (!xp_trace_request_open(&trace_request, request)) {
        return OK;
    }
    apr_status_t rv = read_history(&reading, &trace_request);
    if (rv != APR_TIMEUP && !xp_trace_request_check(&trace_request, rv)) {
        return OK;
    }
    json_t *jobs = json_array();
    for (int i = 0; i < history->jobs->nelts; i++) {
        json_array_append_new(
            jobs, render_job(&trace_request, APR_ARRAY_IDX(history->jobs, i, xp_job_runs_t *)));
    }
    bool is_incomplete = rv == APR_TIMEUP || reading.scan.incomplete || history->has_left_out_jobs;

    return xp_trace_request_reply(
        &trace_request,
        json_pack("{so so sb so}", "jobs", jobs, "workers", render_workers(history->workers),
                  "incomplete", is_incomplete, "range", xp_trace_request_range(&trace_request)));
}
