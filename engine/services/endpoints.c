/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/services/endpoints.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/trace/analysis/endpoint.h"
#include "engine/trace/analysis/endpoint_table.h"

#define FILE_NAME "/endpoints"
#define MAX_FILE_BYTES ((size_t)8 << 20)
#define SAVE_INTERVAL_NS (60 * XP_NS_PER_SECOND)

static struct {
    const char *path;
    apr_pool_t *pool; /* the table's */
    xp_endpoint_table_t *table;
    uint64_t next_save_ns;
    bool has_failed; /* to save */
} endpoints;

static xp_wire_t read_file(const char *path, apr_pool_t *pool)
{
    xp_file_content_t content;

    return xp_file_read(&content, path, MAX_FILE_BYTES, pool) == APR_SUCCESS
               ? xp_wire_open(content.data, content.length)
               : xp_wire_open("", 0);
}

void xp_endpoints_open(const char *state_dir, apr_pool_t *pool)
{
    apr_pool_t *scratch;

    apr_pool_create(&scratch, pool);
    apr_pool_create(&endpoints.pool, pool);
    endpoints.path = apr_pstrcat(pool, state_dir, FILE_NAME, NULL);
    endpoints.table = xp_endpoint_table_create(read_file(endpoints.path, scratch), endpoints.pool);
    apr_pool_destroy(scratch);
}

void xp_endpoints_name(xp_trace_t *trace)
{
    const char *name = xp_endpoint_table_name(endpoints.table, trace);

    /* The trace need not store a name that follows from its other fields. */
    if (strcmp(name, xp_endpoint_name(trace)) != 0) {
        trace->endpoint = name;
    }
}

void xp_endpoints_save(bool is_urgent, apr_pool_t *scratch)
{
    xp_endpoint_news_t news = xp_endpoint_table_news(endpoints.table);
    bool is_due = is_urgent || xp_clock_now() >= endpoints.next_save_ns;

    if (news < XP_ENDPOINTS_REGROUPED &&
        !(is_due && (news == XP_ENDPOINTS_GROWN || endpoints.has_failed))) {
        return;
    }
    xp_buffer_t *out = xp_buffer_create(scratch);

    xp_endpoint_table_encode(out, endpoints.table, scratch);
    endpoints.next_save_ns = xp_clock_now() + SAVE_INTERVAL_NS;
    endpoints.has_failed =
        out->failed ||
        xp_file_replace(endpoints.path, apr_pstrcat(scratch, endpoints.path, ".new", NULL),
                        out->data, out->length, scratch) != APR_SUCCESS;
    if (news == XP_ENDPOINTS_FULL) {
        apr_pool_clear(endpoints.pool);
        endpoints.table =
            xp_endpoint_table_create(xp_wire_open(out->data, out->length), endpoints.pool);
    }
}

apr_status_t xp_endpoints_forget(const uint64_t *names, size_t count, apr_pool_t *scratch)
{
    xp_endpoint_table_forget(endpoints.table, names, count, scratch);
    xp_endpoints_save(true, scratch);
    return endpoints.has_failed ? APR_EGENERAL : APR_SUCCESS;
}

apr_hash_t *xp_endpoints_read_renames(const char *state_dir, apr_pool_t *pool)
{
    return xp_endpoint_renames(read_file(apr_pstrcat(pool, state_dir, FILE_NAME, NULL), pool),
                               pool);
}
