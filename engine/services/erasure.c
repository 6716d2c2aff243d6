/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/services/erasure.h"

#include "engine/services/callgraphs.h"
#include "engine/services/endpoints.h"
#include "engine/services/ingest.h"

static apr_status_t erase(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    const xp_trace_id_t *ids = request.data;
    size_t count = request.length / sizeof *ids;

    (void)reply;
    (void)state;
    if (request.length % sizeof *ids != 0 || count > XP_ERASE_MAX_IDS) {
        return APR_BADARG;
    }
    /* The traces go last: if this is cut short, they still lead to what is left. */
    apr_status_t rv = xp_callgraph_erase(ids, count, pool);
    return rv == APR_SUCCESS ? xp_ingest_erase(ids, count) : rv;
}

static apr_status_t forget(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    (void)reply;
    (void)state;
    return xp_endpoints_forget(request.data, request.length / sizeof(uint64_t), pool);
}

static apr_status_t purge(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    apr_status_t rv = xp_ingest_purge();

    (void)reply;
    (void)state;
    (void)request;
    return rv == APR_SUCCESS ? xp_callgraph_purge(pool) : rv;
}

static const xp_command_t commands[] = {
    {XP_ERASE_COMMAND, erase},
    {XP_FORGET_COMMAND, forget},
    {XP_PURGE_COMMAND, purge},
    {NULL, NULL},
};

const xp_service_t xp_erasure_service = {.name = "erasure", .commands = commands};
