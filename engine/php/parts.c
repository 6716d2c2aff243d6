/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/core/probe.h"

extern const xp_part_t xp_call_graph_part;
extern const xp_part_t xp_cataloguer_part;
extern const xp_part_t xp_jobs_part;
extern const xp_part_t xp_sampling_part;
extern const xp_part_t xp_monitors_part;
extern const xp_part_t xp_secrets_part;
extern const xp_part_t xp_tracing_part;
extern const xp_part_t xp_worker_failure_part;

const xp_part_t *const xp_parts[] = {
    &xp_sampling_part, &xp_secrets_part,
    /* Before tracing, so that a trace has begun when tracing hears of an idle worker's error. */
    &xp_worker_failure_part,
    /* Must follow xp_secrets_part, which clears the previous request's secrets. */
    &xp_tracing_part, &xp_cataloguer_part,
    &xp_call_graph_part, /* After tracing, so that it ends while the trace is open. */
    &xp_jobs_part,       /* After those two, so that a job ends before its request does. */
    &xp_monitors_part,   /* Last, so that its hooks are the outermost and the first undone. */
};
