/* SPDX-License-Identifier: Apache-2.0 */
/*
 * plant_traces STATE_DIR MAX_BYTES NOW_US [XPROFSTORE]... < lines
 *
 * Writes traces of known content to a store, as the collector would. Each line is the JSON that
 * planted_traces.py makes. NOW_US is the time at which the store's upkeep believes it runs.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <apr_general.h>
#include <apr_time.h>
#include <jansson.h>

#include "engine/store/store.h"

/* Each idle commit sums up at most one past hour. */
#define LAST_COMMITS 30

static const char *text(const json_t *object, const char *name)
{
    const char *value = json_string_value(json_object_get(object, name));

    return value != NULL ? value : "";
}

static int64_t number(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

/* An event's "stack" lists [name, file, line], outermost first. */
static xp_stack_t stack_of(xp_trace_t *trace, const json_t *event)
{
    xp_stack_t stack = XP_STACK_NONE;
    const json_t *frame;
    size_t i;

    json_array_foreach(json_object_get(event, "stack"), i, frame) {
        stack =
            xp_trace_stack(trace, stack,
                           xp_trace_frame(trace, json_string_value(json_array_get(frame, 0)),
                                          json_string_value(json_array_get(frame, 1)),
                                          (uint32_t)json_integer_value(json_array_get(frame, 2))));
    }
    return stack;
}

static void add_pairs(apr_array_header_t *pairs, json_t *object)
{
    const char *name;
    const json_t *value;

    json_object_foreach(object, name, value)
    {
        xp_trace_add_pair(pairs, name, json_string_value(value));
    }
}

static xp_trace_call_t *add_call(xp_trace_t *trace, const json_t *event)
{
    const char *what = text(event, "event");
    xp_trace_call_t *call = xp_trace_add_call(trace, number(event, "kind"));

    if (strcmp(what, "query") == 0) {
        call->kind = XP_CALL_SQL;
        call->subject = text(event, "sql");
        call->system = "mysql";
    } else if (strcmp(what, "remote") == 0) {
        call->kind = XP_CALL_HTTP;
        call->subject = text(event, "url");
        call->operation = "GET";
        call->status = 200;
    } else {
        call->subject = text(event, "name");
        call->system = text(event, "system");
        call->operation = text(event, "operation");
    }
    return call;
}

static void add_event(xp_trace_t *trace, const json_t *event)
{
    const char *kind = text(event, "event");
    int64_t start_us = number(event, "start_us");
    int64_t duration_us = number(event, "duration_us");
    xp_stack_t stack = stack_of(trace, event);

    if (strcmp(kind, "sample") == 0) {
        xp_trace_add_sample(trace, stack, start_us, duration_us);
    } else if (strcmp(kind, "phase") == 0) {
        xp_trace_add_phase(trace, text(event, "name"), start_us, duration_us);
    } else if (strcmp(kind, "annotation") == 0) {
        xp_trace_annotate(trace, text(event, "name"), text(event, "value"), number(event, "type"));
    } else if (strcmp(kind, "error") != 0) {
        xp_trace_call_t *call = add_call(trace, event);

        call->error = text(event, "error");
        call->start_us = start_us;
        call->duration_us = duration_us;
        call->stack = stack;
    } else {
        *xp_trace_add_error(trace) = (xp_trace_error_t){text(event, "type"),
                                                        text(event, "message"),
                                                        text(event, "file"),
                                                        start_us,
                                                        number(event, "line"),
                                                        1,
                                                        stack,
                                                        number(event, "silenced"),
                                                        number(event, "fatal"),
                                                        false,
                                                        ""};
    }
}

static xp_trace_t *trace_of(const json_t *line, apr_pool_t *pool)
{
    xp_trace_t *trace = xp_trace_create(pool);
    const json_t *event;
    size_t i;

    xp_trace_id_parse(&trace->id, text(line, "id"));
    trace->start_us = number(line, "start_us");
    trace->duration_us = number(line, "duration_us");
    trace->response_us = number(line, "response_us");
    trace->status = number(line, "status");
    trace->partial = number(line, "partial");
    trace->weight = number(line, "weight");
    trace->origin = number(line, "origin");
    trace->exit_code = number(line, "exit_code");
    trace->killed = number(line, "killed");
    trace->pid = number(line, "pid");
    trace->heap_before = number(line, "heap_before");
    trace->heap_after = number(line, "heap_after");
    trace->method = text(line, "method");
    trace->url = text(line, "url");
    trace->client_ip = text(line, "client_ip");
    trace->user_agent = text(line, "user_agent");
    trace->user = text(line, "user");
    trace->user_id = text(line, "user_id");
    trace->route = text(line, "route");
    trace->host = text(line, "host");
    trace->vhost = text(line, "vhost");
    trace->endpoint = text(line, "endpoint");
    trace->sapi = text(line, "sapi");
    trace->script = text(line, "script");
    trace->sample_interval_us = 5000;
    trace->cpu_user_us = number(line, "cpu_us");
    trace->memory_peak = number(line, "memory");
    trace->memory_limit = number(line, "memory_limit");
    trace->opcache = number(line, "opcache");
    add_pairs(trace->get, json_object_get(line, "get"));
    add_pairs(trace->post, json_object_get(line, "post"));
    add_pairs(trace->headers, json_object_get(line, "headers"));
    add_pairs(trace->labels, json_object_get(line, "labels"));
    json_array_foreach(json_object_get(line, "events"), i, event) {
        add_event(trace, event);
    }
    return trace;
}

int main(int argc, char **argv)
{
    const xp_store_t *store = argc > 4 ? &xp_opensearch_store : &xp_sqlite_store;
    xp_store_losses_t losses = {0};
    xp_cluster_address_t cluster;
    xp_problem_t problem;
    apr_pool_t *pool;
    apr_pool_t *scratch;
    char *line = NULL;
    size_t size = 0;

    if (argc < 4) {
        return 2;
    }
    apr_initialize();
    apr_pool_create(&pool, NULL);
    apr_pool_create(&scratch, pool);
    if (argc > 4 && !xp_cluster_address_parse(&cluster, &problem, argv + 4, argc - 4, pool)) {
        return 2;
    }

    xp_store_config_t config = {argv[1],      &cluster,         strtoull(argv[2], NULL, 10),
                                XP_NO_END_US, APR_USEC_PER_SEC, NULL};
    int64_t now_us = strtoll(argv[3], NULL, 10);
    xp_store_writer_t *writer = store->open_writer(&config, &losses, pool);

    while (getline(&line, &size, stdin) > 0) {
        json_t *parsed = json_loads(line, 0, NULL);
        xp_trace_t *trace = trace_of(parsed, scratch);

        if (store->add(writer, trace, xp_digest_derive(trace))) {
            store->commit(writer, now_us, scratch);
        }
        apr_pool_clear(scratch);
        json_decref(parsed);
    }
    for (int i = 0; i < LAST_COMMITS; i++) {
        store->commit(writer, now_us, scratch);
    }
    fprintf(stderr, "%s", store->problem(writer));
    free(line);
    apr_terminate();
    return losses.traces > 0;
}
