/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/favourites.h"

#include "engine/monitor/favourites.h"
#include "engine/monitor/query.h"

#define COLLECTOR_TIMEOUT apr_time_from_sec(15)

int xp_api_fav_enabled(xp_api_request_t *request)
{
    return xp_reply_json(request, HTTP_OK, json_pack("{sb}", "enabled", true));
}

int xp_api_fav_get_all(xp_api_request_t *request)
{
    xp_problem_t problem;
    json_t *queries =
        xp_favourites_load(&problem, request->server->settings->state_dir, request->pool);

    if (queries == NULL) {
        return xp_reply_error(request, HTTP_INTERNAL_SERVER_ERROR, "%s", problem.message);
    }
    return xp_reply_json(request, HTTP_OK, queries);
}

static int change(xp_api_request_t *request, const char *command, const char *query)
{
    xp_bytes_t reply = {0};
    apr_status_t rv = xp_collector_call(&reply, command, (xp_bytes_t){query, strlen(query)},
                                        COLLECTOR_TIMEOUT, request->pool);

    if (rv == APR_SUCCESS) {
        return xp_reply_json(request, HTTP_OK, json_loadb(reply.data, reply.length, 0, NULL));
    }
    if (reply.length == 0) {
        return xp_reply_failure(request, rv, "saving the favourites");
    }
    return xp_reply_error(request, rv == APR_ENOSPC ? HTTP_CONFLICT : HTTP_INTERNAL_SERVER_ERROR,
                          "%s", (const char *)reply.data);
}

int xp_api_fav_add(xp_api_request_t *request)
{
    xp_problem_t problem;
    xp_query_t query;
    const char *text;

    if (!xp_api_require(&text, request, "query")) {
        return OK;
    }
    if (!xp_query_parse(&query, &problem, text)) {
        return xp_reply_problem(request, &problem);
    }
    return change(request, XP_FAVOURITES_ADD, text);
}

int xp_api_fav_remove(xp_api_request_t *request)
{
    const char *text;

    return xp_api_require(&text, request, "query") ? change(request, XP_FAVOURITES_REMOVE, text)
                                                   : OK;
}
