/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/services/watching.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/base/text.h"
#include "engine/services/recording.h"
#include "engine/services/stores.h"
#include "engine/watch/watcher.h"

/* A collector has one. NULL if it could not start. */
static xp_watcher_t *watcher;

xp_digest_t *xp_watch_trace(xp_trace_t *trace)
{
    if (watcher != NULL) {
        xp_watcher_label(watcher, trace);
    }
    xp_digest_t *digest = xp_digest_derive(trace);

    if (watcher != NULL) {
        xp_watcher_add(watcher, digest);
    }
    return digest;
}

static apr_status_t start(void **state, const xp_collector_t *collector)
{
    xp_watcher_config_t config = {collector->segment, collector->settings, collector->receivers,
                                  .list_inflight = xp_recording_inflight};

    *state = NULL;
    config.source.store =
        xp_store_choose(&config.source.config, collector->settings, collector->cluster);
    return xp_watcher_start(&watcher, &config);
}

static void stop(void *state)
{
    (void)state;
    xp_watcher_stop(watcher);
}

static json_t *parse(xp_bytes_t request, apr_pool_t *pool)
{
    return xp_json_keep(json_loadb(request.data, request.length, 0, NULL), pool);
}

static void reply_with(xp_bytes_t *reply, json_t *value, apr_pool_t *pool)
{
    const char *text = xp_json_dump(xp_json_keep(value, pool), pool);

    *reply = (xp_bytes_t){text, strlen(text)};
}

static apr_status_t give_status(xp_bytes_t *reply, void *state, xp_bytes_t request,
                                apr_pool_t *pool)
{
    (void)state;
    (void)request;
    reply_with(reply, xp_watcher_status(watcher), pool);
    return APR_SUCCESS;
}

static const char *brief_member(const json_t *given, const char *name, apr_pool_t *pool)
{
    const char *text = xp_json_string_at(given, name);
    char *brief = apr_palloc(pool, XP_DEPLOY_NAME_SIZE);

    xp_text_copy(brief, XP_DEPLOY_NAME_SIZE, text, strlen(text));
    return brief;
}

static apr_status_t add_deploy(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    const json_t *given = parse(request, pool);
    const char *name = brief_member(given, "name", pool);
    json_t *deploy =
        xp_deploy_make("api", name, apr_psprintf(pool, "%s was deployed", name),
                       brief_member(given, "vhost", pool), xp_record_time(given, "time"));

    (void)state;
    xp_watcher_add_deploy(watcher, deploy);
    reply_with(reply, deploy, pool);
    return xp_records_save(xp_watcher_records(watcher), pool);
}

static apr_status_t mute(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    const json_t *given = parse(request, pool);
    int64_t now_us = xp_clock_wall_us();

    (void)reply;
    (void)state;
    xp_records_put(xp_watcher_records(watcher),
                   xp_json_pack(pool, "{ss ss sb so}", "type", "mute", "key",
                                brief_member(given, "key", pool), "muted",
                                json_is_true(json_object_get(given, "muted")), "expires",
                                xp_json_seconds(now_us + XP_MUTED_FOR_DAYS * XP_DAY)),
                   now_us);
    return xp_records_save(xp_watcher_records(watcher), pool);
}

static apr_status_t test(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    (void)reply;
    (void)state;
    (void)request;
    (void)pool;
    return xp_announcer_test(xp_watcher_announcer(watcher)) ? APR_SUCCESS : APR_EAGAIN;
}

static apr_status_t erase(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    xp_records_t *records = xp_watcher_records(watcher);
    const json_t *given = parse(request, pool);
    const json_t *record =
        xp_record_find(xp_records_all(records, pool), xp_json_string_at(given, "id"));
    const json_t *details = json_object_get(given, "details");
    apr_status_t rv = APR_SUCCESS;

    (void)reply;
    (void)state;
    if (record != NULL && json_is_object(details)) {
        rv = xp_records_put_details(records, record, details, pool);
    } else if (record != NULL) {
        xp_records_erase(records, record, xp_clock_wall_us(), pool);
    }
    return rv == APR_SUCCESS ? xp_records_save(records, pool) : rv;
}

static const xp_command_t commands[] = {
    {XP_WATCH_STATUS_COMMAND, give_status}, {XP_WATCH_DEPLOY_COMMAND, add_deploy},
    {XP_WATCH_MUTE_COMMAND, mute},          {XP_WATCH_TEST_COMMAND, test},
    {XP_WATCH_ERASE_COMMAND, erase},        {NULL, NULL},
};

const xp_service_t xp_watch_service = {
    .name = "watching", .start = start, .stop = stop, .commands = commands};
