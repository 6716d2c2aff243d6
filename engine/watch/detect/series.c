/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/detect/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/watch/table.h"

#define MIN_SLICES 6

/* Traces reach the collector in batches, about a second late. */
#define LATENESS_US (2 * XP_SECOND)

/* After this long without a request, nothing can be said to be slow or failing. */
#define SILENCE_US XP_HOUR

/* "Failing" means odds of failure this many times the usual, which are taken as at least 1%. */
#define FAILING_ODDS 8.0
#define MIN_FAILURE_SHARE 0.01
#define REMEMBERED_REQUESTS 5000.0

/*
 * A slowdown has become worse if four requests in five, rather than two, exceed its median by half.
 * The median moves by a fixed factor in each slice, so even a busy endpoint's change stays visible.
 */
#define WORSE_FACTOR 1.5
#define WORSE_SHARE 0.8
#define NOT_WORSE_SHARE 0.4
#define MEDIAN_STEP 1.02

/* The unit in which sums and counts with fractions are stored. */
#define THOUSANDTHS 1000.0

bool xp_series_is_known(const xp_series_t *series)
{
    return series->slices >= MIN_SLICES;
}

static double failure_evidence(const xp_series_t *series, bool has_failed)
{
    double seen = series->usual.failures;
    double share = fmax(MIN_FAILURE_SHARE, (seen + sqrt(seen)) / fmax(series->usual.requests, 1));
    double odds = FAILING_ODDS;

    /* The more had failed, the fewer successes show the recovery. A schedule has few runs to spare.
     */
    if (series->failing.is_raised && share < 1) {
        double during = series->schedule.period_us > 0
                            ? 0.9
                            : fmin(1, series->recent.failures / series->recent.requests) / 3;

        odds = fmax(odds, during / (1 - during) * (1 - share) / share);
    }
    return (has_failed ? log(odds) : 0) - log1p(fmin(share, 1) * (odds - 1));
}

static void learn_failures(xp_series_t *series)
{
    double requests = series->usual.requests + series->recent.requests;
    double fading = fmin(1, REMEMBERED_REQUESTS / fmax(requests, 1));

    series->usual.requests = requests * fading;
    series->usual.failures = (series->usual.failures + series->recent.failures) * fading;
}

/*
 * A quiet endpoint gives chance fewer tries. Its threshold is the one that chance would reach less
 * than once a year, at the rate of the requests that are now in doubt.
 */
static double slowdown_threshold(const xp_series_t *series)
{
    if (series->slower.is_raised || series->slower.since_us == 0) {
        return XP_THRESHOLD;
    }
    double gap_us = fmax(1, (double)(series->last_us - series->slower.since_us)) /
                    fmax(xp_durations_recent_count(&series->durations), 1);

    return fmax(XP_THRESHOLD_OF_QUIET, fmin(XP_THRESHOLD, log(365.0 * XP_DAY / gap_us)));
}

static void add_to_slowdown(xp_series_t *series, const xp_summary_t *summary)
{
    double duration_us = (double)summary->duration_us;
    double ratio = duration_us > WORSE_FACTOR * series->worse.median_us
                       ? WORSE_SHARE / NOT_WORSE_SHARE
                       : (1 - WORSE_SHARE) / (1 - NOT_WORSE_SHARE);

    if (series->worse.median_us > 0) {
        xp_cusum_add(&series->worse.cusum, log(ratio), summary->start_us);
        series->worse.balance += duration_us > series->worse.median_us ? 1 : -1;
    }
}

static void end_slice_of_slowdown(xp_series_t *series)
{
    bool is_normal = xp_cusum_end_slice(&series->worse.cusum, XP_THRESHOLD) == XP_SLICE_NORMAL;

    if (!series->slower.is_raised) {
        memset(&series->worse, 0, sizeof series->worse);
    } else if (series->worse.median_us == 0) {
        series->worse.median_us = (double)xp_durations_recent_us(&series->durations);
    } else if (is_normal || series->worse.cusum.is_raised) {
        series->worse.median_us *=
            pow(MEDIAN_STEP, fmax(-1, fmin(1, (double)series->worse.balance)));
    }
    series->worse.balance = 0;
}

static void end_slice(xp_series_t *series)
{
    double threshold = series->schedule.period_us > 0 ? XP_THRESHOLD_OF_SCHEDULED : XP_THRESHOLD;
    xp_slice_result_t slower =
        xp_cusum_end_slice(&series->slower, fmin(threshold, slowdown_threshold(series)));
    xp_slice_result_t failing = xp_cusum_end_slice(&series->failing, threshold);

    end_slice_of_slowdown(series);
    if (slower == XP_SLICE_NORMAL) {
        xp_durations_learn(&series->durations, series->last_us - series->learned_us);
        series->learned_us = series->last_us;
    } else if (slower == XP_SLICE_RECOVERED) {
        xp_durations_forget_recent(&series->durations);
    }
    if (failing == XP_SLICE_NORMAL) {
        learn_failures(series);
    }
    if (failing != XP_SLICE_UNDECIDED) {
        series->recent.requests = series->recent.failures = 0;
    }
    series->slices++;
    series->slice_has_requests = false;
}

/* A late trace joins the open slice, unless it is so much earlier that the clock was set back. */
static void enter_slice(xp_series_t *series, int64_t time_us)
{
    int64_t slice = time_us / XP_SLICE_US;

    if (slice > series->slice || slice < series->slice - MIN_SLICES) {
        if (series->slice_has_requests) {
            end_slice(series);
        }
        series->slice = slice;
    }
}

/*
 * With XProfTrace below 100%, every slow or failed request is traced, but only some others. Take
 * each trace in proportion to its weight, which leaves a fair sample of the requests.
 */
static bool is_in_even_sample(xp_series_t *series, int64_t weight)
{
    series->stride = xp_most(series->stride, weight);
    series->credit += weight;
    if (series->credit < series->stride) {
        return false;
    }
    series->credit -= series->stride;
    return true;
}

void xp_series_add(xp_series_t *series, const xp_summary_t *summary, bool is_timed, int64_t end_us)
{
    bool has_failed = xp_summary_failed(summary);

    enter_slice(series, end_us);
    series->last_us = end_us;
    if (summary->origin == XP_ORIGIN_JOB && series->endpoint[0] != '\0') {
        xp_schedule_note_run(&series->schedule, summary->start_us, summary->duration_us);
    }
    if (!is_in_even_sample(series, xp_summary_weight(summary))) {
        return;
    }
    double is_judged = xp_series_is_known(series);

    series->requests++;
    series->slice_has_requests = true;
    series->recent.requests++;
    series->recent.failures += has_failed;
    xp_cusum_add(&series->failing, is_judged * failure_evidence(series, has_failed),
                 summary->start_us);
    if (is_timed) {
        xp_cusum_add(&series->slower,
                     is_judged * xp_durations_add(&series->durations, summary->duration_us),
                     summary->start_us);
        add_to_slowdown(series, summary);
    }
}

static bool is_accepted(const xp_cusum_t *cusum, int64_t now_us)
{
    return cusum->is_raised && now_us - cusum->since_us > XP_ACCEPTED_AFTER_US;
}

void xp_series_advance(xp_series_t *series, int64_t now_us)
{
    bool is_silent = now_us - series->last_us > SILENCE_US + 2 * series->schedule.period_us;

    enter_slice(series, now_us - LATENESS_US);

    /* A job on a schedule has too few runs in a day for its trouble to be called normal. */
    if (series->schedule.period_us < XP_HOUR && is_accepted(&series->slower, now_us)) {
        series->slower = (xp_cusum_t){0};
        memset(series->durations.usual, 0, sizeof series->durations.usual);
        xp_durations_learn(&series->durations, 0);
    }
    if (series->schedule.period_us < XP_HOUR && is_accepted(&series->failing, now_us)) {
        series->failing = (xp_cusum_t){0};
        series->usual.requests = series->usual.failures = 0;
        learn_failures(series);
    }
    if (is_silent && series->slower.is_raised) {
        series->slower = (xp_cusum_t){0};
        xp_durations_forget_recent(&series->durations);
    }
    if (is_silent && series->failing.is_raised) {
        series->failing = (xp_cusum_t){0};
        series->recent.requests = series->recent.failures = 0;
    }
    if (xp_schedule_is_missed(&series->schedule, now_us - XP_ACCEPTED_AFTER_US)) {
        series->schedule.period_us = 0;
    }
}

static void add_signal(apr_array_header_t *signals, const xp_series_t *series, xp_signal_t signal)
{
    signal.key = series->key + signal.kind;
    signal.vhost = apr_pstrdup(signals->pool, series->vhost);
    signal.endpoint = apr_pstrdup(signals->pool, series->endpoint);
    signal.origin = series->origin;
    APR_ARRAY_PUSH(signals, xp_signal_t) = signal;
}

void xp_series_signals(apr_array_header_t *signals, const xp_series_t *series, int64_t now_us)
{
    const xp_cusum_t *worse = &series->worse.cusum;

    if (series->slower.is_raised) {
        add_signal(signals, series,
                   (xp_signal_t){.kind = XP_SIGNAL_SLOWER,
                                 .since_us = series->slower.since_us,
                                 .worse_since_us = worse->is_raised ? worse->since_us : 0,
                                 .before = (double)xp_durations_usual_us(&series->durations),
                                 .after = (double)xp_durations_recent_us(&series->durations)});
    }
    if (series->failing.is_raised) {
        add_signal(
            signals, series,
            (xp_signal_t){.kind = XP_SIGNAL_FAILING,
                          .since_us = series->failing.since_us,
                          .before = series->usual.failures / fmax(series->usual.requests, 1),
                          .after = series->recent.failures / fmax(series->recent.requests, 1)});
    }
    if (xp_schedule_is_missed(&series->schedule, now_us)) {
        add_signal(
            signals, series,
            (xp_signal_t){.kind = XP_SIGNAL_JOB_MISSED,
                          .since_us = series->schedule.last_start_us + series->schedule.period_us,
                          .before = (double)series->schedule.period_us});
    }
}

/* The stored form. An endpoint's name can hold a visitor's text, so only a schedule's is kept. */

typedef struct {
    xp_series_t series;
    const char *vhost;
    const char *endpoint;
    int64_t fractions[6];
} stored_t;

#define M(type, member) XP_MEMBER(type, stored_t, member)
// clang-format off
static const xp_member_t STORED[] = {
    M(TEXT, vhost), M(TEXT, endpoint), M(U64, series.origin), M(U64, series.last_us),
    M(U64, series.requests), M(U64, series.slices), M(U64, series.learned_us),
    M(U64, series.slower.since_us), M(BOOL, series.slower.is_raised),
    M(U64, series.failing.since_us), M(BOOL, series.failing.is_raised),
    M(U64, fractions[0]), M(U64, fractions[1]), M(U64, fractions[2]), M(U64, fractions[3]),
    M(U64, fractions[4]), M(U64, fractions[5]),
    M(U64, series.schedule.last_start_us), M(U64, series.schedule.last_duration_us),
    M(U64, series.schedule.period_us), M(U64, series.schedule.longest_pause_us),
    M(U64, series.schedule.second_pause_us), M(U64, series.schedule.gaps_us[0]),
    M(U64, series.schedule.gaps_us[1]), M(U64, series.schedule.gaps_us[2]),
    M(U64, series.schedule.gaps_us[3]), M(U64, series.schedule.gaps_us[4]),
    M(U64, series.schedule.unseen_us),
    {XP_MEMBER_END, 0}};
// clang-format on

static double *fraction(xp_series_t *series, size_t index)
{
    double *all[] = {&series->slower.sum,     &series->failing.sum,     &series->usual.requests,
                     &series->usual.failures, &series->recent.requests, &series->recent.failures};

    return all[index];
}

void xp_series_put(xp_encoder_t *encoder, const xp_series_t *series)
{
    bool is_named = series->schedule.period_us > 0 && series->endpoint != NULL;
    stored_t stored = {
        *series, is_named ? series->vhost : "", is_named ? series->endpoint : "", {0}};

    for (size_t i = 0; i < sizeof stored.fractions / sizeof *stored.fractions; i++) {
        stored.fractions[i] = llround(*fraction(&stored.series, i) * THOUSANDTHS);
    }
    xp_record_put(encoder, STORED, &stored);
    xp_durations_put(encoder->out, &series->durations);
}

void xp_series_get(xp_series_t *series, xp_decoder_t *decoder)
{
    stored_t stored = {.series.key = series->key};

    xp_record_get_bounded(&stored, decoder, STORED);
    *series = stored.series;
    for (size_t i = 0; i < sizeof stored.fractions / sizeof *stored.fractions; i++) {
        *fraction(series, i) = (double)stored.fractions[i] / THOUSANDTHS;
    }
    if (stored.endpoint[0] != '\0') {
        series->vhost = strdup(stored.vhost);
        series->endpoint = series->vhost != NULL ? strdup(stored.endpoint) : NULL;
    }
    xp_durations_get(&series->durations, &decoder->wire);
}
