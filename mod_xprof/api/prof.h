/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_PROF_H
#define XP_MOD_XPROF_API_PROF_H

#include "mod_xprof/api/request.h"

/*
 * The routes of whole-server profiles. /prof and a result's URL follow HBase's ProfileServlet,
 * whose replies and errors are plain text. The two lists are JSON.
 */

/** GET /prof: start a session, or redirect to the last result. */
int xp_api_prof(xp_api_request_t *request);
int xp_api_prof_stop(xp_api_request_t *request);

/** GET /prof/events */
int xp_api_prof_events(xp_api_request_t *request);

/** GET /prof/results */
int xp_api_prof_results(xp_api_request_t *request);

/** GET /prof/results/:file */
int xp_api_prof_result(xp_api_request_t *request);

#endif
