/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_INCIDENTS_INQUIRY_H
#define XP_WATCH_INCIDENTS_INQUIRY_H

#include "engine/watch/detect/saturation.h"
#include "engine/watch/incidents/onset.h"

/* Turns one signal into the incident that it would be, by looking for its cause. */

typedef struct {
    xp_source_t source;
    xp_segment_t *segment;
    xp_inflight_lister_t *list_inflight;
    int64_t now_us;
} xp_inquiry_t;

/**
 * @param evidence set to the incident's details, without traces
 * @return a record without an id, which the source's pool frees. NULL if the store shows that
 *         nothing is wrong: another server has run the missed job.
 */
json_t *xp_inquire(json_t **evidence, const xp_inquiry_t *inquiry, const xp_signal_t *signal,
                   const xp_onset_t *onset);

#endif
