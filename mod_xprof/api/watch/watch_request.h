/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_WATCH_WATCH_REQUEST_H
#define XP_MOD_XPROF_API_WATCH_WATCH_REQUEST_H

#include "engine/watch/records/view.h"
#include "mod_xprof/api/trace/trace_request.h"

/*
 * What the routes of deploys and incidents share. A function that returns false has sent the error
 * reply. The request's pool frees all JSON here.
 */

/** The records of a type that the section may see, newest first. */
apr_status_t xp_watch_list(json_t **list, const xp_api_request_t *request, const char *type);

/** Reply with those that the parameters vhost, after, before and limit choose. */
int xp_watch_reply_list(xp_api_request_t *request, const char *type, const char *member);

/** The record that the route's :id names. */
bool xp_watch_find(json_t **record, xp_api_request_t *request, const char *type);

/** @param details NULL if the record has none, which is no failure */
apr_status_t xp_watch_details(json_t **details, const xp_api_request_t *request,
                              const json_t *record);

/** A new reference to the record as the section may see it. */
json_t *xp_watch_public(const xp_api_request_t *request, const json_t *record);

/** Run one of the commands of engine/services/watching.h. @param reply may be NULL */
apr_status_t xp_watch_call(json_t **reply, const xp_api_request_t *request, const char *command,
                           const json_t *input);

/** The watcher's status, or NULL if the collector does not answer at once. */
json_t *xp_watch_status(const xp_api_request_t *request);

#endif
