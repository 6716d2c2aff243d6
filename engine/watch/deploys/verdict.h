/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DEPLOYS_VERDICT_H
#define XP_WATCH_DEPLOYS_VERDICT_H

#include "engine/encoding/json.h"
#include "engine/watch/explain/period.h"

/**
 * Compare the time after a deploy with the time before it.
 *
 * The result has `changes`, `judged`, `unjudged`, `requests`, `base_requests`, `verdict` and
 * `message`, as /api/deploys/:id gives them. `of_site` has all but the first again, without the
 * jobs that belong to no site. `is_final` says that more time will not change the result, and
 * `incomplete` that the store could not be read.
 *
 * @param deploys all of them, since the neighbours bound what is compared
 * @return an object that the source's pool frees
 */
json_t *xp_verdict_make(const xp_source_t *source, const json_t *deploy, const json_t *deploys,
                        int64_t now_us);

#endif
