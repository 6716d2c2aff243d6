/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_INCIDENTS_ONSET_H
#define XP_WATCH_INCIDENTS_ONSET_H

#include "engine/watch/explain/reason.h"
#include "engine/watch/signal.h"

/*
 * When a trouble began, and so which deploy is blamed and which traces are compared.
 *
 * A slowdown can begin more than once: an endpoint that is slow already may get a second cause. A
 * moment at which that may have happened, a deploy or a worsening, is called a step.
 */

typedef struct {
    int64_t since_us;
    int64_t blamed_us[2]; /* The newest deploy between these times is blamed. */
    const json_t *deploy; /* Or NULL. */
    xp_scope_t before;
    xp_scope_t during;
} xp_onset_t;

typedef struct {
    const json_t *deploys; /* Newest first. */
    int64_t saturated_us;  /* When the server last was. */
    int64_t now_us;
} xp_history_t;

/** A site's newest deploy between two times, or NULL. */
const json_t *xp_history_deploy(const xp_history_t *history, const char *vhost, int64_t earliest_us,
                                int64_t latest_us);

xp_onset_t xp_onset_find(const xp_history_t *history, const xp_signal_t *signal, apr_pool_t *pool);

/** A slowdown's latest deploy that is a minute old, or its latest worsening; 0 if it has none. */
int64_t xp_onset_latest_step(const xp_history_t *history, const xp_signal_t *signal);

typedef enum {
    XP_STEP_UNDECIDED, /* Too few requests have come since, or the store cannot be read. */
    XP_STEP_HARMLESS,
    XP_STEP_HARMFUL,
} xp_step_result_t;

/**
 * @param onset set to that of the new trouble, if the step is harmful
 * @param previous_us the last step that was judged, or else the slowdown's start
 */
xp_step_result_t xp_onset_judge_step(xp_onset_t *onset, const xp_source_t *source,
                                     const xp_history_t *history, const xp_signal_t *signal,
                                     int64_t previous_us, int64_t step_us);

#endif
