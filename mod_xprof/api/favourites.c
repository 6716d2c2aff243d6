/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/favourites.h"

#include "engine/monitor/favourites.h"
#include "engine/monitor/query.h"

#define COLLECTOR_TIMEOUT apr_time_from_sec(15)

int xp_api_fav_enabled(xp_call_t *call)
{
    return xp_reply_json(call, HTTP_OK, json_pack("{sb}", "enabled", true));
}

int xp_api_fav_get_all(xp_call_t *call)
{
    xp_problem_t problem;
    json_t *queries = xp_favourites_load(&problem, call->server->settings->state_dir, call->pool);

    if (queries == NULL) {
        return xp_reply_error(call, HTTP_INTERNAL_SERVER_ERROR, "%s", problem.message);
    }
    return xp_reply_json(call, HTTP_OK, queries);
}

static int change(xp_call_t *call, const char *command, const char *query)
{
    xp_bytes_t reply = {0};
    apr_status_t rv = xp_collector_call(&reply, command, (xp_bytes_t){query, strlen(query)},
                                        COLLECTOR_TIMEOUT, call->pool);

    if (rv == APR_SUCCESS) {
        return xp_reply_json(call, HTTP_OK, json_loadb(reply.data, reply.length, 0, NULL));
    }
    if (reply.length == 0) {
        return xp_reply_failure(call, rv, "saving the favourites");
    }
    return xp_reply_error(call, rv == APR_ENOSPC ? HTTP_CONFLICT : HTTP_INTERNAL_SERVER_ERROR, "%s",
                          (const char *)reply.data);
}

int xp_api_fav_add(xp_call_t *call)
{
    xp_problem_t problem;
    xp_query_t query;
    const char *text;

    if (!xp_call_require(&text, call, "query")) {
        return OK;
    }
    if (!xp_query_parse(&query, &problem, text)) {
        return xp_reply_problem(call, &problem);
    }
    return change(call, XP_FAVOURITES_ADD, text);
}

int xp_api_fav_remove(xp_call_t *call)
{
    const char *text;

    return xp_call_require(&text, call, "query") ? change(call, XP_FAVOURITES_REMOVE, text) : OK;
}
