/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/explain/period.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/trace/totals/merge.h"
#include "engine/watch/periods.h"

/* One read may not use up the whole deadline. A scan that is cut short has the newest traces. */
#define READ_LIMIT_NS (1500 * XP_NS_PER_MS)

/* A median has moved only if it did so by both of these. */
#define MIN_RATIO 1.2
#define MIN_CHANGE_US 3000

/* As is_timed() below. A job has no status. */
#define TIMED_FILTER "php AND !failed AND !stream AND !error"

const char *xp_filter_of(const char *vhost, const char *endpoint, apr_pool_t *pool)
{
    const char *site = vhost[0] != '\0'
                           ? apr_pstrcat(pool, "vhost = ", xp_filter_quote(vhost, pool), NULL)
                           : "!vhost";

    return endpoint[0] != '\0'
               ? apr_pstrcat(pool, site, " AND endpoint = ", xp_filter_quote(endpoint, pool), NULL)
               : site;
}

static bool open_reader(xp_store_reader_t **reader, const xp_source_t *source, apr_pool_t *pool)
{
    uint64_t limit_ns = xp_clock_now() + READ_LIMIT_NS;

    return xp_clock_now() < source->deadline_ns &&
           source->store->open_reader(reader, &source->config,
                                      limit_ns < source->deadline_ns ? limit_ns
                                                                     : source->deadline_ns,
                                      pool) == APR_SUCCESS;
}

static void note_result(const xp_source_t *source, bool is_read)
{
    if (!is_read && source->has_failed != NULL) {
        *source->has_failed = true;
    }
}

/* Our filters name no value that redaction could have changed, so they need no rules. */
static bool select_scope(xp_selection_t *selection, xp_scope_t scope, apr_pool_t *pool)
{
    xp_problem_t problem;

    *selection = (xp_selection_t){NULL, xp_clamp(scope.after_us, XP_NO_END_US),
                                  xp_clamp(scope.before_us, XP_NO_END_US), scope.origin};
    return xp_filter_parse(&selection->filter, &problem, scope.filter, NULL, pool);
}

static uint64_t key_of(const char *vhost, const char *endpoint)
{
    return xp_hash_text(endpoint, xp_hash_text(vhost, 0));
}

const xp_tally_t *xp_period_tally(const xp_period_t *period, const xp_tally_t *like)
{
    uint64_t place = xp_idmap_get(&period->places, key_of(like->vhost, like->endpoint));

    return place > 0 ? APR_ARRAY_IDX(period->tallies, place - 1, xp_tally_t *) : NULL;
}

/* Mann and Whitney's U as a standard score: positive if `after` tends to take longer. */
static double rank_z(const xp_tally_t *before, const xp_tally_t *after)
{
    const xp_stats_t *a = &before->timed;
    const xp_stats_t *b = &after->timed;
    double below = 0;
    double wins = 0;
    size_t i = 0;

    for (size_t j = 0; j < b->bucket_count; j++) {
        for (; i < a->bucket_count && a->first_bucket + i < b->first_bucket + j; i++) {
            below += (double)a->buckets[i];
        }
        bool is_tied = i < a->bucket_count && a->first_bucket + i == b->first_bucket + j;

        wins += (double)b->buckets[j] * (below + (is_tied ? (double)a->buckets[i] / 2 : 0));
    }
    /* Weights make the share true. Only the traces themselves make it certain. */
    double n = (double)before->timed_traces;
    double m = (double)after->timed_traces;

    return (wins / (double)a->count / (double)b->count - 0.5) / sqrt((n + m + 1) / (12 * n * m));
}

int xp_tally_trend(const xp_tally_t *before, const xp_tally_t *after)
{
    double from_us = (double)xp_stats_percentile(&before->timed, 50);
    double to_us = (double)xp_stats_percentile(&after->timed, 50);
    int sign = to_us > from_us ? 1 : -1;
    bool is_clear = before->timed_traces > 0 && after->timed_traces > 0 &&
                    fabs(to_us - from_us) >= MIN_CHANGE_US &&
                    fmax(to_us, from_us) >= MIN_RATIO * fmin(to_us, from_us) &&
                    rank_z(before, after) * sign >= XP_MIN_Z;

    return is_clear ? sign : 0;
}

static xp_tally_t *tally_of(xp_period_t *period, const xp_summary_t *summary)
{
    uint64_t *place = xp_idmap_slot(&period->places, key_of(summary->vhost, summary->endpoint));
    apr_pool_t *pool = period->tallies->pool;

    if (*place == 0) {
        xp_tally_t *tally = apr_pcalloc(pool, sizeof *tally);

        tally->vhost = apr_pstrdup(pool, summary->vhost);
        tally->endpoint = apr_pstrdup(pool, summary->endpoint);
        APR_ARRAY_PUSH(period->tallies, xp_tally_t *) = tally;
        *place = (uint64_t)period->tallies->nelts;
    }
    return APR_ARRAY_IDX(period->tallies, *place - 1, xp_tally_t *);
}

static bool is_timed(const xp_summary_t *summary)
{
    return summary->has_php && !xp_summary_failed(summary) && !summary->stream &&
           summary->status < 400;
}

static void count(xp_tally_t *tally, const xp_summary_t *summary, apr_pool_t *pool)
{
    int64_t weight = xp_summary_weight(summary);

    tally->traces++;
    xp_accumulate(&tally->requests, weight);
    if (xp_summary_failed(summary)) {
        tally->failed_traces++;
        xp_accumulate(&tally->failures, weight);
    }
    if (is_timed(summary)) {
        tally->timed_traces++;
        xp_stats_add(&tally->timed, summary, weight, pool);
        xp_accumulate(&tally->queries, xp_weigh(summary->query_count, weight));
    }
}

typedef struct {
    xp_period_t *period;
    int limit;
    xp_groups_wanted_t groups;
    int64_t oldest_us;
} reading_t;

static bool visit(xp_subject_t *subject, void *context)
{
    reading_t *reading = context;
    xp_period_t *period = reading->period;
    const xp_summary_t *summary = subject->summary;

    if (period->runs->nelts == reading->limit) {
        return false;
    }
    reading->oldest_us = summary->start_us;
    if (!summary->has_php && !xp_summary_failed(summary)) {
        return true;
    }
    xp_tally_t *tally = tally_of(period, summary);

    count(tally, summary, period->runs->pool);
    count(&period->total, summary, period->runs->pool);
    APR_ARRAY_PUSH(period->runs, xp_run_entry_t) =
        (xp_run_entry_t){summary->id,       summary->duration_us,       summary->status,
                         is_timed(summary), xp_summary_failed(summary), tally};
    if (reading->groups == XP_GROUPS_OF_ALL || summary->error_count > 0 ||
        summary->finding_kinds != 0) {
        xp_digest_t digest = {*summary, (apr_array_header_t *)subject->groups(subject)};

        if (digest.groups != NULL) {
            xp_aggregate_add_groups(period->sums, &digest, 1);
        }
    }
    return true;
}

xp_period_t *xp_period_read(const xp_source_t *source, xp_scope_t scope, int limit,
                            xp_groups_wanted_t groups)
{
    xp_period_t *period = apr_palloc(source->pool, sizeof *period);
    reading_t reading = {period, limit, groups, scope.before_us};
    xp_scan_t scan = {.wanted = (size_t)limit, .visit = visit, .context = &reading};
    xp_store_reader_t *reader;
    apr_pool_t *pool;

    *period = (xp_period_t){.scope = scope,
                            .tallies = apr_array_make(source->pool, 16, sizeof(xp_tally_t *)),
                            .runs = apr_array_make(source->pool, 256, sizeof(xp_run_entry_t)),
                            .sums = xp_aggregate_create(XP_ROLLUP_STEP, source->pool)};
    xp_idmap_init(&period->places, source->pool);
    apr_pool_create(&pool, source->pool);

    apr_status_t rv =
        select_scope(&scan.selection, scope, pool) && open_reader(&reader, source, pool)
            ? source->store->scan(reader, &scan)
            : APR_EGENERAL;
    period->is_incomplete = rv != APR_SUCCESS && (rv != APR_TIMEUP || period->runs->nelts == 0);
    note_result(source, !period->is_incomplete);
    if (rv == APR_TIMEUP || period->runs->nelts == limit) {
        period->scope.after_us = reading.oldest_us;
    }
    apr_pool_destroy(pool);
    return period;
}

xp_group_sum_t xp_period_group(const xp_period_t *period, const xp_group_t *like)
{
    const apr_array_header_t *groups = period->sums->groups[like->kind];
    xp_group_sum_t sum = {.traces = 0};

    for (int i = 0; i < groups->nelts; i++) {
        const xp_group_sum_t *other = XP_AT(groups, i, xp_group_sum_t);

        if (xp_group_lasting_id(&other->group) == xp_group_lasting_id(like)) {
            xp_group_add(&sum.group, &other->group);
            xp_accumulate(&sum.traces, other->traces);
        }
    }
    return sum;
}

static int fastest_first(const void *left, const void *right)
{
    int64_t a = (*(const xp_run_entry_t *const *)left)->duration_us;
    int64_t b = (*(const xp_run_entry_t *const *)right)->duration_us;

    return (a > b) - (a < b);
}

const xp_run_entry_t *xp_period_run(const xp_period_t *period, int percent, apr_pool_t *scratch)
{
    apr_array_header_t *timed = apr_array_make(scratch, 256, sizeof(xp_run_entry_t *));

    for (int i = 0; i < period->runs->nelts; i++) {
        if (XP_AT(period->runs, i, xp_run_entry_t)->is_timed) {
            APR_ARRAY_PUSH(timed, xp_run_entry_t *) = XP_AT(period->runs, i, xp_run_entry_t);
        }
    }
    qsort(timed->elts, (size_t)timed->nelts, sizeof(xp_run_entry_t *), fastest_first);
    return timed->nelts > 0
               ? APR_ARRAY_IDX(timed, (timed->nelts - 1) * percent / 100, xp_run_entry_t *)
               : NULL;
}

xp_profile_t *xp_period_profile(const xp_period_t *period, const xp_source_t *source)
{
    xp_profile_t *profile = xp_merge_create(source->pool);
    xp_scope_t scope = period->scope;
    xp_selection_t selection;
    xp_store_reader_t *reader;
    apr_pool_t *pool;

    apr_pool_create(&pool, source->pool);
    scope.filter = apr_pstrcat(pool, scope.filter, " AND " TIMED_FILTER, NULL);

    bool is_read = select_scope(&selection, scope, pool) && open_reader(&reader, source, pool) &&
                   source->store->merge(profile, reader, &selection) == APR_SUCCESS;
    apr_pool_destroy(pool);
    note_result(source, is_read);
    return is_read ? profile : xp_merge_create(source->pool);
}

xp_trace_t *xp_source_load(const xp_source_t *source, const xp_trace_id_t *id)
{
    xp_store_reader_t *reader;
    xp_trace_t *trace;

    return open_reader(&reader, source, source->pool) &&
                   source->store->load(&trace, reader, id) == APR_SUCCESS
               ? trace
               : NULL;
}
