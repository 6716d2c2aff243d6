/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DETECT_SERIES_H
#define XP_WATCH_DETECT_SERIES_H

#include <apr_tables.h>

#include "engine/trace/analysis/summary.h"
#include "engine/watch/detect/cusum.h"
#include "engine/watch/detect/durations.h"
#include "engine/watch/detect/schedule.h"
#include "engine/watch/signal.h"

/** What is known of one endpoint or job. A site as a whole has one too, for its failures. */
typedef struct {
    uint64_t key;
    char *vhost; /* From malloc. NULL until a request names them. */
    char *endpoint;
    int64_t origin;
    int64_t last_us; /* When its last request ended. */
    int64_t requests;

    int64_t slice; /* The one that takes requests now, counted from 1970. */
    bool slice_has_requests;
    int64_t slices; /* That had requests. */

    /* For thinning traces of mixed weights to an even sample. */
    int64_t stride;
    int64_t credit;

    xp_cusum_t slower;
    xp_durations_t durations;
    int64_t learned_us;

    /* While it is slower: the same test for becoming slower still. It is not stored. */
    struct {
        xp_cusum_t cusum;
        double median_us; /* It follows the durations slowly. 0 until a slice has ended. */
        int64_t balance;  /* The slice's requests above that, less those below. */
    } worse;

    xp_cusum_t failing;
    struct {
        double requests;
        double failures;
    } usual, recent;

    xp_schedule_t schedule;
} xp_series_t;

/** @param is_timed whether the duration is comparable with the series' others */
void xp_series_add(xp_series_t *series, const xp_summary_t *summary, bool is_timed, int64_t end_us);

/** Judge a slice that has ended, and give up on what has been wrong or silent for too long. */
void xp_series_advance(xp_series_t *series, int64_t now_us);

/** Whether it has enough history to be judged. */
bool xp_series_is_known(const xp_series_t *series);

/** Append its xp_signal_t, with copies of its names in the array's pool. */
void xp_series_signals(apr_array_header_t *signals, const xp_series_t *series, int64_t now_us);

void xp_series_put(xp_encoder_t *encoder, const xp_series_t *series);
void xp_series_get(xp_series_t *series, xp_decoder_t *decoder);

#endif
