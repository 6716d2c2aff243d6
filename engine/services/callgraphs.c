/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/services/callgraphs.h"

#include <string.h>

#include <apr_escape.h>
#include <apr_general.h>
#include <apr_strings.h>

#include "engine/callgraph/labels.h"
#include "engine/callgraph/measure/collect_request.h"
#include "engine/callgraph/name.h"
#include "engine/store/callgraphs.h"
#include "engine/services/stores.h"

/* Static, because another service calls xp_callgraph_keep(). A process runs one collector. */
static const xp_collector_t *collector;
static xp_callgraph_writer_t *writer;

static apr_status_t start(void **state, const xp_collector_t *starting)
{
    (void)state;
    collector = starting;
    writer = xp_callgraph_writer_make(collector);
    return APR_SUCCESS;
}

static void work(void *state, apr_pool_t *scratch)
{
    (void)state;
    writer->maintain(writer, scratch);
}

static apr_status_t store_batch(int *stored, xp_bytes_t batch, apr_pool_t *pool)
{
    apr_array_header_t *items;
    apr_status_t rv = xp_batch_parse(&items, batch, pool);

    return rv == APR_SUCCESS ? writer->add(writer, stored, items, pool) : rv;
}

static apr_status_t run_add(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    int *stored = apr_pcalloc(pool, sizeof *stored);

    (void)state;
    *reply = (xp_bytes_t){stored, sizeof *stored};
    return store_batch(stored, request, pool);
}

static apr_status_t run_delete(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    (void)reply;
    (void)state;
    return writer->replace(writer, request.data, NULL, pool);
}

static apr_status_t run_replace(xp_bytes_t *reply, void *state, xp_bytes_t request,
                                apr_pool_t *pool)
{
    apr_array_header_t *items;

    (void)reply;
    (void)state;
    if (xp_batch_parse(&items, request, pool) != APR_SUCCESS || items->nelts != 1) {
        return XP_GRAPH_DAMAGED;
    }
    const xp_batch_item_t *item = &APR_ARRAY_IDX(items, 0, xp_batch_item_t);
    return writer->replace(writer, item->head.id, item, pool);
}

static apr_status_t run_prepare(xp_bytes_t *reply, void *state, xp_bytes_t request,
                                apr_pool_t *pool)
{
    (void)reply;
    (void)state;
    if (!xp_labels_are_valid(request.data, pool)) {
        return APR_EINVAL;
    }
    writer->prepare(writer, request.data, pool);
    return APR_SUCCESS;
}

static apr_status_t run_check(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    (void)reply;
    (void)state;
    (void)request;
    writer->check(writer, pool);
    return APR_SUCCESS;
}

static void put_label(const char **labels, const char *key, const char *value, apr_pool_t *pool)
{
    if (value && *value) {
        (void)xp_labels_put(labels, xp_name_shorten(key, strlen(key), XP_LABEL_MAX_KEY, pool),
                            xp_name_shorten(value, strlen(value), XP_LABEL_MAX_VALUE, pool), pool);
    }
}

static void put_site_labels(const char **labels, const char *encoded, apr_pool_t *pool)
{
    char *rest;

    for (char *key = apr_strtok(apr_pstrdup(pool, encoded), "&", &rest); key;
         key = apr_strtok(NULL, "&", &rest)) {
        char *sign = strchr(key, '=');

        if (sign && sign > key) {
            *sign = '\0';
            put_label(labels, key, apr_punescape_url(pool, sign + 1, NULL, NULL, true), pool);
        }
    }
}

static const char *label_request(const xp_callgraph_request_t *request, apr_pool_t *pool)
{
    const xp_settings_t *settings = collector->settings;
    const char *labels = "";

    for (uint32_t i = 0; i < settings->label_count; i++) {
        put_label(&labels, settings->labels[i].key, settings->labels[i].value, pool);
    }
    put_site_labels(&labels, request->site_labels ? request->site_labels : "", pool);
    put_label(&labels, "host", collector->cluster ? settings->host : NULL, pool);
    put_label(&labels, "endpoint", request->endpoint, pool);
    put_label(&labels, "method", request->method, pool);
    put_label(&labels, XP_COLLECT_REQUEST_LABEL, request->collection, pool);
    return labels;
}

static const char *identify_request(const xp_callgraph_request_t *request, apr_pool_t *pool)
{
    const char *trace_id = request->trace_id;
    uint64_t random[] = {xp_clock_now(), (uint64_t)xp_clock_wall_us()};

    if (trace_id) {
        return xp_name_shorten(trace_id, strlen(trace_id), XP_CALLGRAPH_MAX_ID, pool);
    }
    /* If there is no randomness, the clocks have to do. */
    (void)apr_generate_random_bytes((unsigned char *)random, sizeof random);
    return apr_pescape_hex(pool, random, sizeof random, 0);
}

apr_status_t xp_callgraph_keep(const xp_graph_t *graph, const xp_callgraph_request_t *request,
                               apr_pool_t *pool)
{
    apr_pool_t *scratch;
    int stored;

    apr_pool_create(&scratch, pool);
    xp_batch_t *batch = xp_batch_make(scratch);
    xp_profile_head_t head = {
        .id = identify_request(request, scratch),
        .labels = label_request(request, scratch),
        .file = "",
        .time = request->time,
        .source = request->trace_id ? XP_GRAPH_FROM_TRACED_PROBE : XP_GRAPH_FROM_PROBE,
    };
    apr_status_t rv = xp_batch_add(batch, &head, graph);
    if (rv == APR_SUCCESS) {
        rv = store_batch(&stored, xp_batch_bytes(batch), scratch);
    }
    if (rv != APR_SUCCESS) {
        xp_count(collector->segment, XP_COUNTER_UNSTORED_CALL_GRAPHS, 1);
    }
    apr_pool_destroy(scratch);
    return rv;
}

apr_status_t xp_callgraph_erase(const xp_trace_id_t *ids, size_t count, apr_pool_t *scratch)
{
    apr_array_header_t *texts = apr_array_make(scratch, (int)count, sizeof(char *));

    for (size_t i = 0; i < count; i++) {
        char *text = apr_palloc(scratch, XP_TRACE_ID_TEXT_SIZE);

        xp_trace_id_format(text, &ids[i]);
        APR_ARRAY_PUSH(texts, char *) = text;
    }
    return writer->erase(writer, texts, scratch);
}

apr_status_t xp_callgraph_purge(apr_pool_t *scratch)
{
    return writer->purge(writer, scratch);
}

static const xp_command_t commands[] = {
    {XP_CALLGRAPH_ADD, run_add},         {XP_CALLGRAPH_DELETE, run_delete},
    {XP_CALLGRAPH_REPLACE, run_replace}, {XP_CALLGRAPH_PREPARE, run_prepare},
    {XP_CALLGRAPH_CHECK, run_check},     {NULL, NULL},
};

const xp_service_t xp_callgraph_service = {
    .name = "call graph",
    .start = start,
    .work = work,
    .commands = commands,
};
