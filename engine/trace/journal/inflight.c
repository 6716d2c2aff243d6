/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/journal/inflight.h"

#include <stdlib.h>
#include <string.h>

#include <apr_hash.h>
#include <apr_strings.h>

#include "engine/trace/analysis/attribution.h"
#include "engine/trace/analysis/endpoint.h"
#include "engine/trace/journal/decode.h"
#include "engine/trace/journal/slots.h"

typedef struct {
    xp_trace_id_t id;
    xp_chunk_t *chunks;
    uint64_t start_us;
    uint32_t phase; /* XP_PHASE_COUNT once httpd is done */
    uint32_t php_runs;
    uint64_t stack_us;
} request_t;

struct xp_inflight_t {
    apr_pool_t *pool;
    apr_array_header_t *requests; /* request_t * */
    uint64_t now_us;
};

static void add_chunk(request_t *request, const xp_chunk_header_t *header, const void *events,
                      size_t length, apr_pool_t *pool)
{
    xp_chunk_t *chunk = apr_palloc(pool, sizeof *chunk + length);

    *chunk = (xp_chunk_t){.length = length, .header = *header};
    memcpy(chunk->events, events, length);
    xp_chunk_insert(&request->chunks, chunk);
    request->start_us = header->start_us < request->start_us ? header->start_us : request->start_us;
}

xp_inflight_t *xp_inflight_read(xp_segment_t *segment, apr_pool_t *pool)
{
    xp_inflight_t *inflight = apr_palloc(pool, sizeof *inflight);
    unsigned char *events = apr_palloc(pool, XP_PHP_SLOT_SIZE);
    apr_hash_t *by_id = apr_hash_make(pool);
    uint64_t self = xp_slot_owner_self();

    inflight->pool = pool;
    inflight->requests = apr_array_make(pool, 16, sizeof(request_t *));
    for (size_t i = 0; (i = xp_slot_next_taken(segment, i)) < XP_SLOT_COUNT; i++) {
        xp_slot_view_t view;

        if (xp_slot_read(&view, events, segment, i) != XP_SLOT_IN_USE ||
            xp_slot_owner_is_dead(view.owner, self)) {
            continue;
        }
        request_t *request = apr_hash_get(by_id, &view.header.id, sizeof view.header.id);
        if (!request) {
            request = apr_palloc(pool, sizeof *request);
            *request =
                (request_t){.id = view.header.id, .start_us = UINT64_MAX, .phase = XP_PHASE_COUNT};
            apr_hash_set(by_id, &request->id, sizeof request->id, request);
            APR_ARRAY_PUSH(inflight->requests, request_t *) = request;
        }
        if (view.header.run == XP_RUN_HTTPD) {
            request->phase = view.phase;
            request->php_runs = view.header.php_runs;
        } else {
            request->stack_us = view.stack_us;
        }
        view.header.flags = XP_CHUNK_LIVE | (view.header.flags & XP_CHUNK_JOB);
        add_chunk(request, &view.header, events, view.length, pool);
    }
    inflight->now_us = xp_clock_now() / XP_NS_PER_US;
    return inflight;
}

/* Was the chunk sent after its slot, which is the last of its run in the list, was copied? */
static bool is_later(const request_t *request, const xp_chunk_t *chunk)
{
    const xp_chunk_t *last = NULL;

    for (const xp_chunk_t *copy = request->chunks; copy; copy = copy->next) {
        last = copy->header.run == chunk->header.run ? copy : last;
    }
    return last && (last->header.flags & ~XP_CHUNK_JOB) == XP_CHUNK_LIVE &&
           chunk->header.sequence >= last->header.sequence;
}

void xp_inflight_complete(xp_inflight_t *inflight, const xp_assembler_t *assembler)
{
    for (int i = 0; i < inflight->requests->nelts; i++) {
        request_t *request = APR_ARRAY_IDX(inflight->requests, i, request_t *);

        for (const xp_chunk_t *chunk = xp_assembler_peek(assembler, &request->id); chunk;
             chunk = chunk->next) {
            if (!is_later(request, chunk)) {
                add_chunk(request, &chunk->header, chunk->events, chunk->length, inflight->pool);
            }
        }
    }
}

/* The unfinished call that began last, or null. */
static json_t *activity_to_json(const xp_trace_t *trace)
{
    const xp_trace_call_t *latest = NULL;

    for (int i = 0; i < trace->calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(trace->calls, i, xp_trace_call_t);

        if (call->unfinished && (!latest || call->start_us >= latest->start_us)) {
            latest = call;
        }
    }
    if (!latest) {
        return json_null();
    }
    bool has_group = xp_call_kinds[latest->kind].grouping != XP_BY_NOTHING;

    return json_pack("{ss ss? ss so}", "kind", xp_call_kinds[latest->kind].activity, "group",
                     has_group ? xp_call_group(latest, trace->pool).name : NULL, "detail",
                     latest->subject[0] != '\0' ? latest->subject : latest->operation, "elapsed_ms",
                     xp_json_ms(latest->duration_us));
}

static json_t *cause_to_json(const xp_trace_t *trace, xp_stack_t stack)
{
    if (stack == XP_STACK_NONE) {
        return json_null();
    }
    xp_code_location_t cause = xp_attribution_location(xp_attribution_create(trace), stack);

    return xp_json_add_location(json_object(), &cause);
}

/* Adds the stack, outermost first, and the innermost place that is in a file. */
static void add_stack(json_t *object, const xp_trace_t *trace, xp_stack_t stack)
{
    const xp_trace_frame_t *place = NULL;
    json_t *names = json_array();
    json_t *frames = json_array();

    for (; stack != XP_STACK_NONE; stack = xp_trace_stack_parent(trace, stack)) {
        const xp_trace_frame_t *frame = xp_trace_stack_frame(trace, stack);

        json_array_insert_new(names, 0, json_string(frame->name));
        json_array_insert_new(frames, 0, json_pack("[sI]", frame->file, (json_int_t)frame->line));
        place = !place && frame->file[0] != '\0' ? frame : place;
    }
    json_object_set_new(object, "stack", names);
    json_object_set_new(object, "frames", frames);
    json_object_set_new(object, "file", place ? json_string(place->file) : json_null());
    json_object_set_new(object, "line", place ? json_integer(place->line) : json_null());
}

static bool lacks_chunks(const xp_trace_t *trace)
{
    for (int i = 0; i < trace->cuts->nelts; i++) {
        if (strcmp(XP_AT(trace->cuts, i, xp_trace_cut_t)->what, "records") == 0) {
            return true;
        }
    }
    return false;
}

static const char *phase_of(const request_t *request, const xp_decoded_t *decoded)
{
    const char *name = xp_phase_name(request->phase);

    if (decoded->in_php) {
        return XP_PHASE_PHP;
    }
    if (decoded->awaits_fpm && request->phase == XP_IN_HANDLER && request->php_runs == 0) {
        return XP_PHASE_FPM_WAIT;
    }
    return name ? name : XP_PHASE_SENDING;
}

static json_t *request_to_json(const request_t *request, uint64_t now_us, apr_pool_t *pool)
{
    xp_decoded_t decoded = xp_record_decode(request->chunks, now_us, pool);
    xp_trace_t *trace = decoded.trace;
    uint64_t elapsed_us = now_us > request->start_us ? now_us - request->start_us : 0;
    xp_stack_t stack = lacks_chunks(trace) ? XP_STACK_NONE : decoded.stack;
    uint64_t stack_age_us = now_us > request->stack_us ? now_us - request->stack_us : 0;
    char id[XP_TRACE_ID_TEXT_SIZE];

    xp_trace_sanitize(trace); /* It adds up the calls. */
    xp_trace_id_format(id, &request->id);

    json_t *object = json_pack(
        "{ss ss ss ss ss sI so ss so}", "id", id, "method", trace->method, "url", trace->url,
        "clientip", trace->client_ip, "vhost", trace->vhost, "pid", (json_int_t)trace->pid,
        "elapsed_ms", xp_json_ms((int64_t)elapsed_us), "phase", phase_of(request, &decoded),
        "activity", decoded.in_php ? activity_to_json(trace) : json_null());
    json_object_update_new(
        object, json_pack("{ss sI sI}", "origin", xp_origin_name(trace->origin), "db_count",
                          (json_int_t)trace->totals[XP_CALL_SQL].count, "remote_count",
                          (json_int_t)trace->totals[XP_CALL_HTTP].count));
    json_object_set_new(object, "endpoint", xp_json_text(xp_endpoint_name(trace)));
    add_stack(object, trace, stack);
    json_object_set_new(object, "cause", cause_to_json(trace, stack));
    json_object_set_new(object, "stack_age_ms",
                        stack != XP_STACK_NONE ? xp_json_ms((int64_t)stack_age_us) : json_null());
    return object;
}

static int compare_age(const void *a, const void *b)
{
    uint64_t first = (*(request_t *const *)a)->start_us;
    uint64_t second = (*(request_t *const *)b)->start_us;

    return (first > second) - (first < second);
}

json_t *xp_inflight_to_json(const xp_inflight_t *inflight)
{
    const apr_array_header_t *requests = inflight->requests;
    json_t *list = json_array();
    apr_pool_t *scratch;

    qsort(requests->elts, (size_t)requests->nelts, sizeof(request_t *), compare_age);
    if (apr_pool_create(&scratch, inflight->pool) == APR_SUCCESS) {
        for (int i = 0; i < requests->nelts; i++) {
            const request_t *request = APR_ARRAY_IDX(requests, i, request_t *);

            json_array_append_new(list, request_to_json(request, inflight->now_us, scratch));
            apr_pool_clear(scratch);
        }
    }
    return json_pack("{so}", "requests", list);
}
