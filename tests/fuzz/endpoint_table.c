/* SPDX-License-Identifier: Apache-2.0 */

/* The input is tried as a stored table, and then each of its lines as a request's URL. */

#include <string.h>

#include <apr_strings.h>

#include "engine/trace/analysis/endpoint.h"
#include "engine/trace/analysis/endpoint_table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint32_t statuses[] = {200, 302, 403};
    apr_pool_t *pool = xp_fuzz_pool();
    xp_endpoint_table_t *table = xp_endpoint_table_create(xp_wire_open(data, size), pool);
    xp_buffer_t *stored = xp_buffer_create(pool);
    xp_trace_t *trace = xp_trace_create(pool);
    char *rest;

    xp_endpoint_renames(xp_wire_open(data, size), pool);
    trace->method = "GET";
    for (char *url = apr_strtok(xp_fuzz_string(data, size), "\n", &rest); url != NULL;
         url = apr_strtok(NULL, "\n", &rest)) {
        trace->url = url;
        trace->status = statuses[strlen(url) % 3];
        XP_FUZZ_CHECK(strlen(xp_endpoint_table_name(table, trace)) < XP_ENDPOINT_SIZE);
    }
    xp_endpoint_table_encode(stored, table, pool);
    xp_endpoint_table_create(xp_wire_open(stored->data, stored->length), pool);
    return 0;
}
