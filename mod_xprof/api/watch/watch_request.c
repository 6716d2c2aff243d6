/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/watch/watch_request.h"

#include "engine/collector/collector.h"
#include "engine/services/watching.h"
#include "engine/watch/records/files.h"

#define CLUSTER_PATIENCE_NS (3 * XP_NS_PER_SECOND)
#define COLLECTOR_PATIENCE apr_time_from_sec(15)
#define DEFAULT_ROWS 100
#define MAX_ROWS 2000

static apr_status_t read_all(json_t **all, const xp_api_request_t *request)
{
    return xp_watch_records_read(all, request->server->settings->state_dir, request->pool);
}

static bool is_visible(const xp_api_request_t *request, const json_t *record)
{
    return xp_sites_include(request->sites, xp_json_string_at(record, "vhost"));
}

apr_status_t xp_watch_list(json_t **list, const xp_api_request_t *request, const char *type)
{
    json_t *all;
    apr_status_t rv = read_all(&all, request);

    *list = xp_view_list(all, type, xp_clock_wall_us(), request->pool);
    for (size_t i = json_array_size(*list); i-- > 0;) {
        if (!is_visible(request, json_array_get(*list, i))) {
            json_array_remove(*list, i);
        }
    }
    return rv;
}

json_t *xp_watch_public(const xp_api_request_t *request, const json_t *record)
{
    json_t *shown = xp_view_public(record);

    if (request->sites != NULL) {
        json_object_update_existing(shown, json_object_get(record, "of_site"));
    }
    return shown;
}

/* What concerns the whole server concerns each site too. */
static bool is_chosen(const json_t *record, const xp_selection_t *window, const char *vhost)
{
    bool is_deploy = xp_record_has(record, "type", "deploy");
    int64_t start_us = xp_record_time(record, is_deploy ? "time" : "start");
    int64_t end_us = is_deploy ? start_us : xp_record_time(record, "end");

    return start_us < window->before_us && (end_us == 0 || end_us >= window->after_us) &&
           (vhost == NULL || vhost[0] == '\0' || xp_record_has(record, "vhost", "") ||
            strcasecmp(xp_json_string_at(record, "vhost"), vhost) == 0);
}

int xp_watch_reply_list(xp_api_request_t *request, const char *type, const char *member)
{
    xp_trace_request_t times = {.request = request, .now_us = xp_clock_wall_us()};
    xp_selection_t window = {.before_us = XP_NO_END_US};
    int64_t limit = DEFAULT_ROWS;
    const json_t *record;
    json_t *list;
    size_t i;

    if (!xp_trace_request_select(&window, &times, "") ||
        !xp_api_integer(&limit, request, "limit", 1, MAX_ROWS)) {
        return OK;
    }
    apr_status_t rv = xp_watch_list(&list, request, type);
    if (rv != APR_SUCCESS) {
        return xp_reply_failure(request, rv, "reading deploys and incidents");
    }
    json_t *rows = json_array();
    json_array_foreach(list, i, record) {
        if (json_array_size(rows) < (size_t)limit &&
            is_chosen(record, &window, xp_api_param(request, "vhost"))) {
            json_array_append_new(rows, xp_watch_public(request, record));
        }
    }
    return xp_reply_json(request, HTTP_OK, json_pack("{so}", member, rows));
}

/* A deploy that the list leaves out, as another server's twin, is found too. */
bool xp_watch_find(json_t **record, xp_api_request_t *request, const char *type)
{
    json_t *all;
    apr_status_t rv = read_all(&all, request);

    if (rv != APR_SUCCESS) {
        xp_reply_failure(request, rv, "reading deploys and incidents");
        return false;
    }
    *record = xp_record_find(strcmp(type, "deploy") == 0
                                 ? all
                                 : xp_view_list(all, type, xp_clock_wall_us(), request->pool),
                             xp_api_param(request, "id"));
    if (!xp_record_has(*record, "type", type) || !is_visible(request, *record)) {
        xp_reply_error(request, HTTP_NOT_FOUND, "There is no such %s. It may have expired.", type);
        return false;
    }
    return true;
}

apr_status_t xp_watch_details(json_t **details, const xp_api_request_t *request,
                              const json_t *record)
{
    const xp_server_t *server = request->server;
    xp_cluster_t *cluster =
        server->cluster ? xp_cluster_create(server->cluster, request->pool) : NULL;

    if (cluster != NULL) {
        cluster->deadline_ns = xp_clock_now() + CLUSTER_PATIENCE_NS;
    }
    apr_status_t rv =
        xp_watch_details_read(details, server->settings->state_dir, cluster, record, request->pool);
    return rv == APR_ENOENT ? APR_SUCCESS : rv;
}

static apr_status_t call(json_t **reply, const xp_api_request_t *request, const char *command,
                         const json_t *input, apr_interval_time_t patience)
{
    const char *text = xp_json_dump(input, request->pool);
    xp_bytes_t bytes;
    apr_status_t rv = xp_collector_call(&bytes, command, (xp_bytes_t){text, strlen(text)}, patience,
                                        request->pool);

    if (reply != NULL) {
        *reply =
            xp_json_keep(rv == APR_SUCCESS ? json_loadb(bytes.data, bytes.length, 0, NULL) : NULL,
                         request->pool);
    }
    return rv;
}

apr_status_t xp_watch_call(json_t **reply, const xp_api_request_t *request, const char *command,
                           const json_t *input)
{
    return call(reply, request, command, input, COLLECTOR_PATIENCE);
}

json_t *xp_watch_status(const xp_api_request_t *request)
{
    json_t *status = NULL;

    if (xp_collector_busy_ns(request->server->segment) < XP_NS_PER_SECOND) {
        (void)call(&status, request, XP_WATCH_STATUS_COMMAND, NULL, apr_time_from_sec(1));
    }
    return status;
}
