/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DETECT_SATURATION_H
#define XP_WATCH_DETECT_SATURATION_H

#include "engine/encoding/json.h"
#include "engine/shm/segment.h"
#include "engine/watch/signal.h"

/* Notices that httpd or PHP-FPM has no worker left. */

/** The reply of /api/inflight, which the pool frees. It costs more than a look at the slots. */
typedef json_t *xp_inflight_lister_t(apr_pool_t *pool);

typedef struct {
    int level; /* It rises with each saturated second, and falls with each other. */
    bool is_raised;
    int64_t since_us;
} xp_saturation_t;

#define XP_SATURATION_KEY UINT64_C(1)

/** The state for a server whose incident of saturation is open. */
xp_saturation_t xp_saturation_resume(int64_t since_us);

/** Call it once a second. */
void xp_saturation_look(xp_saturation_t *saturation, xp_segment_t *segment,
                        xp_inflight_lister_t *list, int64_t now_us, apr_pool_t *scratch);

/** Whether a request of that list has waited for a worker of PHP-FPM for too long. */
bool xp_is_queued(const json_t *request);

#endif
