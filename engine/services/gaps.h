/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SERVICES_GAPS_H
#define XP_SERVICES_GAPS_H

#include <apr_tables.h>

#include "engine/shm/segment.h"

/*
 * When this server lost traces. The segment's counters say only how many. The collector notes when
 * they rise, in a file of the state directory, so that an overview of that time can say that it is
 * incomplete, with either store and after a restart.
 */

typedef struct {
    int64_t start_us;
    int64_t end_us;
    int64_t dropped;  /* traces lost to a full buffer */
    int64_t unstored; /* traces that the store could not write */
} xp_gap_t;

/** Only the collector's work thread calls this. If the file cannot be written, it tries later. */
void xp_gaps_update(xp_segment_t *segment, const char *state_dir, apr_pool_t *scratch);

/** @return xp_gap_t, oldest first, with any loss that the collector has not noted yet */
apr_array_header_t *xp_gaps_read(const xp_segment_t *segment, const char *state_dir,
                                 apr_pool_t *pool);

#endif
