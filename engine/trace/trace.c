/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/trace.h"

#include <stdlib.h>
#include <string.h>

#include <apr_escape.h>

#include "engine/base/hash.h"
#include "engine/base/idmap.h"
#include "engine/base/settings.h"

struct xp_trace_lookup_t {
    xp_idmap_t frames; /* by a hash of name, file and line */
    xp_idmap_t nodes;  /* by parent and frame */
};

xp_trace_t *xp_trace_create(apr_pool_t *pool)
{
    xp_trace_t *trace = apr_pcalloc(pool, sizeof(*trace));

    trace->pool = pool;
    trace->weight = 1;
    trace->method = trace->url = trace->protocol = trace->client_ip = trace->user_agent = "";
    trace->user = trace->host = trace->vhost = trace->endpoint = "";
    trace->command = trace->job_problem = "";
    trace->traceparent = trace->parent_id = "";
    trace->sapi = trace->php_version = trace->script = trace->sampling_problem = "";
    trace->route = trace->route_method = trace->user_id = "";

    trace->get = apr_array_make(pool, 2, sizeof(xp_trace_pair_t));
    trace->post = apr_array_make(pool, 1, sizeof(xp_trace_pair_t));
    trace->cookie = apr_array_make(pool, 2, sizeof(xp_trace_pair_t));
    trace->server = apr_array_make(pool, 32, sizeof(xp_trace_pair_t));
    trace->headers = apr_array_make(pool, 8, sizeof(xp_trace_pair_t));
    trace->labels = apr_array_make(pool, 1, sizeof(xp_trace_pair_t));
    trace->annotations = apr_array_make(pool, 1, sizeof(xp_trace_annotation_t));
    trace->phases = apr_array_make(pool, 8, sizeof(xp_trace_phase_t));
    trace->samples = apr_array_make(pool, 4, sizeof(xp_trace_sample_t));
    trace->calls = apr_array_make(pool, 1, sizeof(xp_trace_call_t));
    trace->errors = apr_array_make(pool, 1, sizeof(xp_trace_error_t));
    trace->cuts = apr_array_make(pool, 1, sizeof(xp_trace_cut_t));
    trace->links = apr_array_make(pool, 0, sizeof(xp_trace_pair_t));
    trace->frames = apr_array_make(pool, 8, sizeof(xp_trace_frame_t));
    trace->nodes = apr_array_make(pool, 8, sizeof(xp_trace_node_t));
    APR_ARRAY_PUSH(trace->nodes, xp_trace_node_t) = (xp_trace_node_t){0};

    trace->lookup = apr_palloc(pool, sizeof(*trace->lookup));
    xp_idmap_init(&trace->lookup->frames, pool);
    xp_idmap_init(&trace->lookup->nodes, pool);
    return trace;
}

xp_trace_call_t *xp_trace_add_call(xp_trace_t *trace, xp_call_kind_t kind)
{
    xp_trace_call_t *call = apr_array_push(trace->calls);

    *call = (xp_trace_call_t){
        .kind = kind, .subject = "", .system = "", .operation = "", .detail = "", .error = ""};
    return call;
}

xp_trace_error_t *xp_trace_add_error(xp_trace_t *trace)
{
    xp_trace_error_t *error = apr_array_push(trace->errors);

    *error = (xp_trace_error_t){.type = "", .message = "", .file = "", .class = ""};
    return error;
}

void xp_trace_add_pair(apr_array_header_t *pairs, const char *name, const char *value)
{
    APR_ARRAY_PUSH(pairs, xp_trace_pair_t) = (xp_trace_pair_t){name, value};
}

void xp_trace_add_phase(xp_trace_t *trace, const char *name, int64_t start_us, int64_t duration_us)
{
    APR_ARRAY_PUSH(trace->phases, xp_trace_phase_t) =
        (xp_trace_phase_t){name, start_us, duration_us};
}

void xp_trace_add_sample(xp_trace_t *trace, xp_stack_t stack, int64_t start_us, int64_t duration_us)
{
    APR_ARRAY_PUSH(trace->samples, xp_trace_sample_t) =
        (xp_trace_sample_t){start_us, duration_us, stack};
}

void xp_trace_annotate(xp_trace_t *trace, const char *name, const char *value,
                       xp_annotation_type_t type)
{
    xp_trace_annotation_t annotation = {name, value, type};

    for (int i = 0; i < trace->annotations->nelts; i++) {
        xp_trace_annotation_t *earlier = XP_AT(trace->annotations, i, xp_trace_annotation_t);

        if (strcmp(earlier->name, name) == 0) {
            *earlier = annotation;
            return;
        }
    }
    APR_ARRAY_PUSH(trace->annotations, xp_trace_annotation_t) = annotation;
}

void xp_trace_note_cut(xp_trace_t *trace, const char *what, uint64_t count)
{
    if (count == 0) {
        return;
    }
    for (int i = 0; i < trace->cuts->nelts; i++) {
        xp_trace_cut_t *cut = XP_AT(trace->cuts, i, xp_trace_cut_t);

        if (strcmp(cut->what, what) == 0) {
            cut->count += count;
            return;
        }
    }
    APR_ARRAY_PUSH(trace->cuts, xp_trace_cut_t) = (xp_trace_cut_t){what, count};
}

uint64_t xp_trace_frame_hash(const char *name, const char *file, uint32_t line)
{
    return xp_hash_text(file, xp_hash_text(name, line));
}

uint32_t xp_trace_add_frame(xp_trace_t *trace, const xp_trace_frame_t *frame)
{
    uint64_t *slot = xp_idmap_slot(&trace->lookup->frames, frame->hash);

    if (*slot == 0) {
        APR_ARRAY_PUSH(trace->frames, xp_trace_frame_t) = *frame;
        *slot = (uint64_t)trace->frames->nelts;
    }
    return (uint32_t)(*slot - 1);
}

uint32_t xp_trace_frame(xp_trace_t *trace, const char *name, const char *file, uint32_t line)
{
    return xp_trace_add_frame(
        trace, &(xp_trace_frame_t){name, file, line, xp_trace_frame_hash(name, file, line)});
}

xp_stack_t xp_trace_stack(xp_trace_t *trace, xp_stack_t parent, uint32_t frame)
{
    uint64_t *slot;

    if (parent >= (uint32_t)trace->nodes->nelts) {
        return XP_STACK_NONE;
    }
    if (frame >= (uint32_t)trace->frames->nelts) {
        return parent;
    }
    slot = xp_idmap_slot(&trace->lookup->nodes, (uint64_t)parent << 32 | frame);
    if (*slot == 0) {
        *slot = (uint64_t)trace->nodes->nelts;
        APR_ARRAY_PUSH(trace->nodes, xp_trace_node_t) = (xp_trace_node_t){parent, frame};
    }
    return (xp_stack_t)*slot;
}

const xp_trace_frame_t *xp_trace_stack_frame(const xp_trace_t *trace, xp_stack_t stack)
{
    return XP_AT(trace->frames, XP_AT(trace->nodes, stack, xp_trace_node_t)->frame,
                 xp_trace_frame_t);
}

xp_stack_t xp_trace_stack_parent(const xp_trace_t *trace, xp_stack_t stack)
{
    return XP_AT(trace->nodes, stack, xp_trace_node_t)->parent;
}

static void sanitize_stack(xp_stack_t *stack, const xp_trace_t *trace)
{
    *stack = *stack < (xp_stack_t)trace->nodes->nelts ? *stack : XP_STACK_NONE;
}

static void sanitize_times(int64_t *start_us, int64_t *duration_us)
{
    *start_us = xp_clamp(*start_us, XP_TRACE_MAX);
    *duration_us = xp_clamp(*duration_us, XP_TRACE_MAX);
}

static void sanitize_calls(xp_trace_t *trace)
{
    for (int kind = 0; kind < XP_CALL_KIND_COUNT; kind++) {
        trace->totals[kind].count = xp_clamp(trace->totals[kind].count, XP_TRACE_MAX);
        trace->totals[kind].time_us = xp_clamp(trace->totals[kind].time_us, XP_TRACE_MAX);
    }
    for (int i = 0; i < trace->calls->nelts; i++) {
        xp_trace_call_t *call = XP_AT(trace->calls, i, xp_trace_call_t);

        call->kind = xp_call_kind_of(call->kind);
        call->failures = (uint32_t)xp_clamp(call->failures, call->summed);
        call->repeats = (uint32_t)xp_clamp(call->repeats, xp_call_count(call) - !call->compared);
        sanitize_times(&call->start_us, &call->duration_us);
        sanitize_stack(&call->stack, trace);
    }
}

void xp_trace_sanitize(xp_trace_t *trace)
{
    trace->start_us = xp_clamp(trace->start_us, XP_TRACE_MAX_START_US);
    trace->weight = trace->weight > 0 ? xp_clamp(trace->weight, XP_TRACE_MAX) : 1;
    trace->sample_interval_us = xp_clamp(trace->sample_interval_us, XP_TRACE_MAX);
    sanitize_times(&trace->response_us, &trace->duration_us);
    sanitize_stack(&trace->memory_stack, trace);
    sanitize_calls(trace);
    for (int i = 0; i < trace->samples->nelts; i++) {
        xp_trace_sample_t *sample = XP_AT(trace->samples, i, xp_trace_sample_t);

        sanitize_times(&sample->start_us, &sample->duration_us);
        sanitize_stack(&sample->stack, trace);
    }
    for (int i = 0; i < trace->phases->nelts; i++) {
        xp_trace_phase_t *phase = XP_AT(trace->phases, i, xp_trace_phase_t);

        sanitize_times(&phase->start_us, &phase->duration_us);
    }
    for (int i = 0; i < trace->errors->nelts; i++) {
        xp_trace_error_t *error = XP_AT(trace->errors, i, xp_trace_error_t);

        error->start_us = xp_clamp(error->start_us, XP_TRACE_MAX);
        sanitize_stack(&error->stack, trace);
    }
}

static int earliest_first(const void *left, const void *right)
{
    int64_t a = ((const xp_trace_call_t *)left)->start_us;
    int64_t b = ((const xp_trace_call_t *)right)->start_us;

    return (a > b) - (a < b);
}

apr_array_header_t *xp_trace_listed_calls(const xp_trace_t *trace, xp_call_kind_t kind)
{
    apr_array_header_t *calls = apr_array_make(trace->pool, 0, sizeof(xp_trace_call_t));

    for (int i = 0; i < trace->calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(trace->calls, i, xp_trace_call_t);

        if (call->kind == kind && call->summed == 0) {
            APR_ARRAY_PUSH(calls, xp_trace_call_t) = *call;
        }
    }
    qsort(calls->elts, (size_t)calls->nelts, sizeof(xp_trace_call_t), earliest_first);
    return calls;
}

const char *xp_origin_name(int64_t origin)
{
    return origin == XP_ORIGIN_HTTP ? "http" : origin == XP_ORIGIN_JOB ? "job" : "other";
}

const char *xp_trace_pair_get(const apr_array_header_t *pairs, const char *name)
{
    for (int i = 0; i < pairs->nelts; i++) {
        const xp_trace_pair_t *pair = XP_AT(pairs, i, xp_trace_pair_t);

        if (strcmp(pair->name, name) == 0) {
            return pair->value;
        }
    }
    return NULL;
}

bool xp_trace_id_is_in_share(const xp_trace_id_t *id, uint32_t share)
{
    uint32_t random;

    memcpy(&random, id->bytes + sizeof random, sizeof random);
    return random % XP_SHARE_ALL < share;
}

bool xp_trace_id_parse(xp_trace_id_t *id, const char *text)
{
    const apr_size_t digits = XP_TRACE_ID_TEXT_SIZE - 1;

    return strlen(text) == digits && strspn(text, "0123456789abcdefABCDEF") == digits &&
           apr_unescape_hex(id->bytes, text, (apr_ssize_t)digits, 0, NULL) == APR_SUCCESS;
}

void xp_trace_id_format(char text[XP_TRACE_ID_TEXT_SIZE], const xp_trace_id_t *id)
{
    apr_escape_hex(text, id->bytes, sizeof(id->bytes), 0, NULL);
}
