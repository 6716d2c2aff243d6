/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TIME_ZONE_H
#define XP_TIME_ZONE_H

#include <stdint.h>

#include <apr_pools.h>

#include "engine/base/problem.h"

/**
 * A time zone, immutable once loaded. The C library has only one zone for a whole process, which
 * the site's threads share, so this reads the system's zone files (RFC 8536) itself.
 */
typedef struct xp_zone_t xp_zone_t;

#define XP_DAY_SECONDS 86400

/** @param name such as Europe/Paris, UTC or +02:00; "" is UTC */
bool xp_zone_load(const xp_zone_t **zone, xp_problem_t *problem, const char *name,
                  apr_pool_t *pool);

/** From a zone file's bytes, which must outlive the zone. @return NULL if they are not one */
const xp_zone_t *xp_zone_decode(const unsigned char *bytes, size_t length, apr_pool_t *pool);

/** Seconds east of UTC at that Unix time. */
int64_t xp_zone_offset(const xp_zone_t *zone, int64_t time);

/**
 * The Unix time at which the zone's clocks show `local`, counted as if it were UTC. Of a time that
 * occurs twice, the first; a time that is skipped moves forward by the gap.
 */
int64_t xp_zone_to_utc(const xp_zone_t *zone, int64_t local);

/** Days from 1970-01-01. The month counts from 1, and it and the day may overflow. */
int64_t xp_days_from_date(int year, int month, int day);

int xp_days_in_month(int year, int month);

#endif
