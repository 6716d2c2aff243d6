/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/inflight.h"

#include "engine/collector/collector.h"
#include "engine/trace/journal/inflight.h"

#define COLLECTOR_PATIENCE apr_time_from_sec(1)

/* A healthy work thread finishes a step at least every 200 ms. */
#define HELD_UP_NS XP_NS_PER_SECOND

/* Takes over the list, which is NULL if the collector's text was no JSON. */
static int reply_with_own_sites(xp_api_request_t *request, json_t *list)
{
    const json_t *all = json_object_get(list, "requests");
    json_t *own = json_array();

    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *one = json_array_get(all, i);

        if (xp_sites_include(request->sites, json_string_value(json_object_get(one, "vhost")))) {
            json_array_append(own, one);
        }
    }
    json_decref(list);
    return xp_reply_json(request, HTTP_OK, json_pack("{so}", "requests", own));
}

int xp_api_inflight(xp_api_request_t *request)
{
    xp_bytes_t reply;

    if (xp_collector_busy_ns(request->server->segment) < HELD_UP_NS &&
        xp_collector_call(&reply, XP_INFLIGHT_COMMAND, (xp_bytes_t){"", 0}, COLLECTOR_PATIENCE,
                          request->pool) == APR_SUCCESS) {
        return request->sites
                   ? reply_with_own_sites(request, json_loadb(reply.data, reply.length, 0, NULL))
                   : xp_reply_bytes(request, HTTP_OK, "application/json", reply.data, reply.length);
    }
    /* A busy or dead collector is when this list matters most. The slots alone tell most of it. */
    return reply_with_own_sites(
        request, xp_inflight_to_json(xp_inflight_read(request->server->segment, request->pool)));
}
