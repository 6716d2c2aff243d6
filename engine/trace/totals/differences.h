/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_TOTALS_DIFFERENCES_H
#define XP_TRACE_TOTALS_DIFFERENCES_H

#include "engine/encoding/json.h"
#include "engine/profile/profile.h"
#include "engine/trace/analysis/digest.h"

/*
 * Says which code made one set of requests slower or faster than another. Each sample is charged to
 * the function that a finding would name (attribution.h). So time in mysqli_query() goes to the
 * plugin that asked for the query, and not to the database class in between.
 */

/** The time that is charged to one function, for each request. */
typedef struct {
    xp_code_location_t cause; /* Its line is the one whose time changed most. */
    const char *spent_in;     /* The innermost function in which that line's time changed most. */
    int64_t before_us;
    int64_t after_us;
} xp_difference_t;

/**
 * @param compared merged traces with a baseline, from xp_profile_compare(). Without one, each
 *        function's whole time is its change.
 * @return xp_difference_t, largest change first; none if either side has no requests.
 *         They point into the profile.
 */
apr_array_header_t *xp_differences_find(const xp_profile_t *compared, apr_pool_t *pool);

/** A row of /api/differences. */
json_t *xp_json_difference(const xp_difference_t *difference);

#endif
