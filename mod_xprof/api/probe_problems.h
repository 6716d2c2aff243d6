/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_PROBE_PROBLEMS_H
#define XP_MOD_XPROF_API_PROBE_PROBLEMS_H

#include <jansson.h>

#include "engine/shm/segment.h"

/** Append to an array a message for each PHP that serves requests and does not record them. */
void xp_api_add_probe_problems(json_t *problems, const xp_segment_t *segment, apr_pool_t *pool);

#endif
