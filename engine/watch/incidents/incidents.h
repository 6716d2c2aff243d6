/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_INCIDENTS_INCIDENTS_H
#define XP_WATCH_INCIDENTS_INCIDENTS_H

#include "engine/watch/incidents/inquiry.h"
#include "engine/watch/records/records.h"

/*
 * Opens an incident for each cause behind the signals, and ends it when they have all gone. It
 * belongs to one thread, which it may hold up with reads of the store.
 *
 * An incident's `own` has these members:
 *
 *   opened   When it was noticed.
 *   signals  For each signal's key, when it would come to count as normal; null once it has gone.
 *   steps    For each signal's key, the last step that was judged (onset.h).
 *   blamed   The two times between which a deploy is blamed for it.
 *   alerts   What each receiver was told.
 *
 * Whoever changes an incident sets `own.changed`, and xp_incidents_save() then records it.
 */
typedef struct xp_incidents_t xp_incidents_t;

/** Further signals, other than a saturation, wait until one of these ends. */
#define XP_MAX_OPEN_INCIDENTS 50

xp_incidents_t *xp_incidents_open(xp_records_t *records, apr_pool_t *pool);

/**
 * @param inquiry all but its source's pool and deadline
 * @return whether some signals still wait for their inquiry
 */
bool xp_incidents_update(xp_incidents_t *incidents, const apr_array_header_t *signals,
                         xp_inquiry_t inquiry, apr_pool_t *scratch);

/** This server's incidents that are open, or ended so lately that their alerts may be due. */
json_t *xp_incidents_current(const xp_incidents_t *incidents);

/** @return whether any had changed */
bool xp_incidents_save(xp_incidents_t *incidents, int64_t now_us);

static inline void xp_incident_mark_changed(json_t *incident)
{
    json_object_set_new(json_object_get(incident, "own"), "changed", json_true());
}

static inline bool xp_incident_is_open(const json_t *incident)
{
    return xp_record_time(incident, "end") == 0;
}

/** An alert that has not gone this long after its event is given up. */
#define XP_ALERT_PATIENCE_US XP_HOUR

#endif
