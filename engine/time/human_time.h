/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TIME_HUMAN_TIME_H
#define XP_TIME_HUMAN_TIME_H

#include "engine/time/zone.h"

#define XP_HUMAN_TIME_MAX_BYTES 128

/**
 * Read a time as people write it (docs/search.md): "30 minutes ago", "yesterday 14:00", ISO 8601,
 * a line of an access log, Unix time. Both times are Unix microseconds.
 * @param zone for text that names none
 */
bool xp_human_time_parse(int64_t *time_us, xp_problem_t *problem, const char *text, int64_t now_us,
                         const xp_zone_t *zone);

#endif
