/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_FAVOURITES_H
#define XP_MONITOR_FAVOURITES_H

#include <jansson.h>

#include "engine/base/problem.h"
#include "engine/collector/service.h"

/* The queries that users have starred. Only the collector writes their file; anyone may read it. */

#define XP_FAVOURITES_MAX 500

/*
 * Each takes a query's text, and replies with the whole new array as JSON. On failure the reply is
 * a message, and the status APR_EINVAL for a bad query, APR_ENOSPC at the limit, or APR_EGENERAL.
 */
#define XP_FAVOURITES_ADD "favourites.add"
#define XP_FAVOURITES_REMOVE "favourites.remove"

extern const xp_service_t xp_favourites_service;

/** @return a sorted array of strings, empty if there is no file; NULL if it cannot be read */
json_t *xp_favourites_load(xp_problem_t *problem, const char *state_dir, apr_pool_t *pool);

#endif
