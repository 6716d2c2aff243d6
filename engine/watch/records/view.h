/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_RECORDS_VIEW_H
#define XP_WATCH_RECORDS_VIEW_H

#include "engine/encoding/json.h"
#include "engine/watch/periods.h"

/*
 * A record is a JSON object. Each has `type`, `id`, `vhost`, `host`, `updated` and `expires`, and
 * only the server that made it changes it. Times are Unix seconds.
 *
 *   deploy, incident  What the routes give. The member `own` is for the collector alone.
 *   mute              Says whether incidents of one `key` are muted. The latest counts.
 *   erasure           Says that the incident `of` was erased. Its server then deletes it.
 */

/** An open incident is updated every minute. If that stops, its server is gone. */
#define XP_ABANDONED_AFTER_US (10 * XP_MINUTE)

/**
 * The deploys or incidents as users see them, newest first: a deploy that several servers noticed
 * stands once, and an incident says whether it is `muted`.
 * @param records of all servers
 * @return shallow copies, which the pool frees
 */
json_t *xp_view_list(const json_t *records, const char *type, int64_t now_us, apr_pool_t *pool);

bool xp_view_is_muted(const json_t *records, const char *key, int64_t now_us);

/** Whether the records hold the erasure of the incident with this id. */
bool xp_view_is_erased(const json_t *records, const char *id);

/** The element of an array of records that has this id, or NULL. */
json_t *xp_record_find(const json_t *records, const char *id);

/** Whether a string member has this value. An absent or null member has the value "". */
bool xp_record_has(const json_t *record, const char *path, const char *value);

/** A member that holds Unix seconds, in microseconds; 0 if there is none. */
int64_t xp_record_time(const json_t *record, const char *path);

/** A 64-bit key as a JSON string. */
json_t *xp_json_key(uint64_t key);

/** A string, or null for "". */
json_t *xp_json_text_or_null(const char *text);

/** A new shallow copy of a record, without the members that only the servers need. */
json_t *xp_view_public(const json_t *record);

#endif
