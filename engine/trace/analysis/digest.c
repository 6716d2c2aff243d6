/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/digest.h"

#include <stdlib.h>
#include <string.h>

#include <apr_cstr.h>
#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/base/text.h"
#include "engine/protocol/url.h"
#include "engine/trace/analysis/endpoint.h"
#include "engine/trace/analysis/findings.h"
#include "engine/trace/analysis/fingerprint.h"
#include "engine/trace/analysis/hooks.h"
#include "engine/base/idmap.h"
#include "engine/trace/paths.h"

enum {
    MAX_CALL_GROUPS = 500, /* in one trace, since every filter and overview reads them */
    MAX_MESSAGE = 400,
};

xp_group_t xp_group_make(xp_group_kind_t kind, const char *type, const char *name)
{
    return (xp_group_t){
        .kind = kind, .type = type, .name = name, .message = "", .location = XP_LOCATION_UNKNOWN};
}

void xp_group_identify(xp_group_t *group)
{
    uint64_t id = xp_hash_text(group->name, xp_hash_text(group->type, group->kind));

    if (group->kind == XP_GROUP_ERROR || group->kind == XP_GROUP_FINDING) {
        const xp_code_location_t *location = &group->location;
        const char *file =
            location->stable_file[0] != '\0' ? location->stable_file : location->file;

        id = xp_hash_text(location->function, xp_hash_text(file, id));
    }
    /* A hook has a group for each of its callbacks. */
    if (group->kind == XP_GROUP_HOOK) {
        id = xp_hash_text(group->location.function, xp_hash_text(group->location.component, id));
    }
    /* A finding's line is left out: the hottest line of a function varies from trace to trace. */
    if (group->kind == XP_GROUP_ERROR) {
        id += (uint64_t)group->location.line;
    }
    group->id = id;
}

uint64_t xp_group_lasting_id(const xp_group_t *group)
{
    return group->kind == XP_GROUP_ERROR ? group->id - (uint64_t)group->location.line : group->id;
}

void xp_group_id_format(char text[XP_GROUP_ID_TEXT_SIZE], const xp_group_t *group)
{
    for (int i = 0; i < XP_GROUP_ID_TEXT_SIZE - 1; i++) {
        text[i] = "0123456789abcdef"[group->id >> (60 - 4 * i) & 15];
    }
    text[XP_GROUP_ID_TEXT_SIZE - 1] = '\0';
}

void xp_group_add(xp_group_t *group, const xp_group_t *other)
{
    xp_accumulate(&group->count, other->count);
    xp_accumulate(&group->errors, other->errors);
    xp_accumulate(&group->time_us, other->time_us);
    xp_accumulate(&group->queries, other->queries);
    xp_accumulate(&group->db_us, other->db_us);
    xp_accumulate(&group->remote_us, other->remote_us);
    xp_accumulate(&group->wait_us, other->wait_us);
    xp_accumulate(&group->cache_us, other->cache_us);
    xp_accumulate(&group->hits, other->hits);
    xp_accumulate(&group->misses, other->misses);
}

static int64_t bounded(int64_t value)
{
    return xp_clamp(value, XP_TRACE_MAX);
}

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* The summary. */

/* The time by which calls of this kind ran side by side, and which must not count twice. */
static int64_t overlap_time(const xp_trace_t *trace, xp_call_kind_t kind)
{
    const apr_array_header_t *calls = xp_trace_listed_calls(trace, kind);
    int64_t overlap_us = 0;
    int64_t covered_until = 0;

    for (int i = 0; i < calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(calls, i, xp_trace_call_t);

        overlap_us += xp_clamp(covered_until - call->start_us, call->duration_us);
        covered_until = larger(covered_until, call->start_us + call->duration_us);
    }
    return overlap_us;
}

/* A worker that died sent no totals, and totals leave out the time of unfinished calls. */
static void raise_totals_to_list(xp_trace_t *trace)
{
    xp_call_total_t listed[XP_CALL_KIND_COUNT] = {{0}};

    for (int i = 0; i < trace->calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(trace->calls, i, xp_trace_call_t);

        listed[call->kind].count += xp_call_count(call);
        listed[call->kind].time_us += call->duration_us;
    }
    for (int kind = 0; kind < XP_CALL_KIND_COUNT; kind++) {
        xp_call_total_t *total = &trace->totals[kind];

        total->count = bounded(larger(total->count, listed[kind].count));
        total->time_us = bounded(larger(total->time_us, listed[kind].time_us));
    }
}

static int64_t phase_time(const xp_trace_t *trace, const char *name)
{
    int64_t time_us = 0;

    for (int i = 0; i < trace->phases->nelts; i++) {
        const xp_trace_phase_t *phase = XP_AT(trace->phases, i, xp_trace_phase_t);

        time_us += strcmp(phase->name, name) == 0 ? phase->duration_us : 0;
    }
    return time_us;
}

static int64_t take(int64_t *remaining_us, int64_t wanted_us)
{
    int64_t taken_us = xp_clamp(wanted_us, *remaining_us);

    *remaining_us -= taken_us;
    return taken_us;
}

static void split_into_layers(xp_summary_t *summary, const xp_trace_t *trace)
{
    int64_t *layer_us = summary->layer_us;
    int64_t remaining_us = summary->duration_us;
    int64_t queue_us = phase_time(trace, XP_PHASE_FPM_WAIT);
    int64_t php_us = phase_time(trace, XP_PHASE_PHP);
    int64_t call_us[XP_LAYER_COUNT] = {0};

    for (xp_call_kind_t kind = 0; kind < XP_CALL_KIND_COUNT; kind++) {
        const xp_call_kind_info_t *info = &xp_call_kinds[kind];

        if (info->layer != XP_LAYER_PHP && trace->totals[kind].count > 0) {
            call_us[info->layer] +=
                trace->totals[kind].time_us - (info->overlaps ? overlap_time(trace, kind) : 0);
        }
    }
    if (php_us == 0 && summary->has_php) {
        php_us = summary->duration_us - queue_us;
    }
    for (int layer = 0; layer < XP_LAYER_COUNT; layer++) {
        layer_us[layer] = take(&remaining_us, call_us[layer]);
        php_us -= layer_us[layer];
    }
    layer_us[XP_LAYER_WAIT] += take(&remaining_us, queue_us);
    layer_us[XP_LAYER_PHP] = take(&remaining_us, php_us);
    layer_us[XP_LAYER_HTTPD] = remaining_us;
}

static bool is_event_stream(const xp_trace_t *trace)
{
    static const char type[] = "text/event-stream";

    for (int i = 0; i < trace->headers->nelts; i++) {
        const xp_trace_pair_t *header = XP_AT(trace->headers, i, xp_trace_pair_t);

        if (apr_cstr_casecmp(header->name, "Content-Type") == 0) {
            return apr_cstr_casecmpn(header->value, type, sizeof type - 1) == 0;
        }
    }
    return false;
}

static void summarize(xp_summary_t *summary, const xp_trace_t *trace)
{
    *summary = (xp_summary_t){
        .id = trace->id,
        .start_us = trace->start_us,
        .duration_us = trace->duration_us,
        .response_us = trace->response_us > 0 ? trace->response_us : trace->duration_us,
        .status = trace->status,
        .partial = trace->partial,
        .has_php = trace->sapi[0] != '\0',
        .error_count = bounded((int64_t)trace->unlisted_errors),
        .query_count = trace->totals[XP_CALL_SQL].count,
        .remote_count = trace->totals[XP_CALL_HTTP].count,
        .cpu_us = bounded(trace->cpu_user_us) + bounded(trace->cpu_system_us),
        .memory = bounded((int64_t)trace->memory_peak),
        .method = trace->method,
        .url = trace->url,
        .client_ip = trace->client_ip,
        .user_agent = trace->user_agent,
        .user = trace->user,
        .user_id = trace->user_id,
        .host = trace->host,
        .vhost = trace->vhost,
        .endpoint = xp_endpoint_name(trace),
        .traceparent = trace->traceparent,
        .parent_id = trace->parent_id,
        .weight = trace->weight,
        .origin = trace->origin,
        .exit_code = trace->exit_code,
        .killed = trace->killed,
        .worker = trace->origin == XP_ORIGIN_JOB ? trace->pid : 0,
        .heap_before = bounded((int64_t)trace->heap_before),
        .heap_after = bounded((int64_t)trace->heap_after),
        .stream = is_event_stream(trace),
    };
    summary->response_us = xp_clamp(summary->response_us, summary->duration_us);
    for (int i = 0; i < trace->errors->nelts; i++) {
        const xp_trace_error_t *error = XP_AT(trace->errors, i, xp_trace_error_t);

        summary->fatal |= error->fatal;
        summary->error_count += error->silenced && !error->fatal ? 0 : larger(error->count, 1);
    }
    split_into_layers(summary, trace);
}

/* The groups. */

typedef struct {
    const xp_trace_t *trace;
    xp_attribution_t *attribution;
    apr_array_header_t *groups;
    xp_idmap_t by_id;
} tally_t;

static void count_group(tally_t *tally, xp_group_t group)
{
    xp_group_identify(&group);

    uint64_t place = xp_idmap_get(&tally->by_id, group.id);
    if (place != 0) {
        xp_group_t *known = XP_AT(tally->groups, place - 1, xp_group_t);

        if (group.time_us * known->count > known->time_us) {
            known->location = group.location;
        }
        xp_group_add(known, &group);
    } else {
        APR_ARRAY_PUSH(tally->groups, xp_group_t) = group;
        *xp_idmap_slot(&tally->by_id, group.id) = (uint64_t)tally->groups->nelts;
    }
}

static void charge(tally_t *tally, const xp_component_t *component, xp_group_t amounts)
{
    if (component != NULL) {
        xp_group_t group = xp_group_make(XP_GROUP_COMPONENT, component->kind, component->name);

        xp_group_add(&group, &amounts);
        count_group(tally, group);
    }
}

static void count_errors(tally_t *tally)
{
    const xp_trace_t *trace = tally->trace;

    for (int i = 0; i < trace->errors->nelts; i++) {
        const xp_trace_error_t *error = XP_AT(trace->errors, i, xp_trace_error_t);

        if (error->silenced && !error->fatal) {
            continue;
        }
        xp_group_t group = xp_group_make(
            XP_GROUP_ERROR, error->type,
            xp_fingerprint_message(xp_stable_paths(trace, error->message), trace->pool));
        char *message = apr_palloc(trace->pool, MAX_MESSAGE);

        xp_text_copy(message, MAX_MESSAGE, error->message, strcspn(error->message, "\n"));
        group.message = message;
        group.count = group.errors = larger(error->count, 1);
        charge(tally, xp_attribution_error(&group.location, tally->attribution, error),
               (xp_group_t){.errors = group.errors});
        count_group(tally, group);
    }
}

/* Such as "redis GET user:*". */
static const char *name_by_subject(const xp_trace_call_t *call, apr_pool_t *pool)
{
    const char *parts[] = {call->system, call->operation, call->subject};
    const char *name = "";

    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (parts[i][0] != '\0') {
            name = name[0] != '\0' ? apr_pstrcat(pool, name, " ", parts[i], NULL) : parts[i];
        }
    }
    return name;
}

xp_group_t xp_call_group(const xp_trace_call_t *call, apr_pool_t *pool)
{
    switch (xp_call_kinds[call->kind].grouping) {
    case XP_BY_FINGERPRINT:
        return xp_group_make(XP_GROUP_STATEMENT, "", xp_fingerprint_sql(call, pool));
    case XP_BY_HOST:
        return xp_group_make(XP_GROUP_REMOTE, "", xp_url_host(call->subject, pool));
    default:
        return xp_group_make(XP_GROUP_CALL, xp_call_kinds[call->kind].name,
                             name_by_subject(call, pool));
    }
}

static void charge_call(tally_t *tally, const xp_trace_call_t *call)
{
    xp_layer_t layer = xp_call_kinds[call->kind].layer;

    charge(tally, xp_attribution_component(tally->attribution, call->stack),
           (xp_group_t){
               .queries = call->kind == XP_CALL_SQL ? xp_call_count(call) : 0,
               .db_us = layer == XP_LAYER_DB ? call->duration_us : 0,
               .remote_us = layer == XP_LAYER_REMOTE ? call->duration_us : 0,
               .wait_us = layer == XP_LAYER_WAIT ? call->duration_us : 0,
               .cache_us = layer == XP_LAYER_CACHE ? call->duration_us : 0,
           });
}

static bool is_described_alike(const xp_trace_call_t *a, const xp_trace_call_t *b)
{
    return a->kind == b->kind && strcmp(a->subject, b->subject) == 0 &&
           strcmp(a->operation, b->operation) == 0 && strcmp(a->system, b->system) == 0 &&
           strcmp(a->detail, b->detail) == 0;
}

/* @return the name of each call's group, in the order of the calls */
static const char *const *count_calls(tally_t *tally)
{
    const xp_trace_t *trace = tally->trace;
    const char **names = apr_palloc(trace->pool, (size_t)trace->calls->nelts * sizeof *names);
    xp_group_t group;

    for (int i = 0; i < trace->calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(trace->calls, i, xp_trace_call_t);

        /* A loop makes the same call many times, and its group is named once. */
        if (i == 0 || !is_described_alike(call, call - 1)) {
            group = xp_call_group(call, trace->pool);
        }
        names[i] = group.name;
        if (xp_call_kinds[call->kind].grouping != XP_BY_NOTHING) {
            group.location = xp_attribution_location(tally->attribution, call->stack);
            group.count = xp_call_count(call);
            group.errors = xp_call_failures(call);
            group.hits = call->hits;
            group.misses = call->misses;
            group.time_us = call->duration_us;
            count_group(tally, group);
        }
        if (xp_call_is_wait(call)) {
            charge_call(tally, call);
        }
    }
    return names;
}

/* A library answers for the time that it computes, and its caller for the time that it waits. */
static void count_time(tally_t *tally)
{
    const xp_trace_t *trace = tally->trace;
    bool *waits = apr_pcalloc(trace->pool, (size_t)trace->nodes->nelts * sizeof *waits);

    for (int i = 0; i < trace->calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(trace->calls, i, xp_trace_call_t);

        waits[call->stack] |= xp_call_is_wait(call);
    }
    for (int i = 0; i < trace->samples->nelts; i++) {
        const xp_trace_sample_t *sample = XP_AT(trace->samples, i, xp_trace_sample_t);

        charge(tally,
               waits[sample->stack] ? xp_attribution_component(tally->attribution, sample->stack)
                                    : xp_attribution_runner(tally->attribution, sample->stack),
               (xp_group_t){.count = 1, .time_us = sample->duration_us});
    }
}

static void count_hooks(tally_t *tally)
{
    const apr_array_header_t *groups = xp_hook_groups(tally->trace, tally->attribution);

    for (int i = 0; i < groups->nelts; i++) {
        count_group(tally, *XP_AT(groups, i, xp_group_t));
    }
}

static bool is_call_group(const xp_group_t *group)
{
    return group->kind != XP_GROUP_ERROR && group->kind != XP_GROUP_COMPONENT;
}

static int most_worth_keeping_first(const void *left, const void *right)
{
    const xp_group_t *a = left;
    const xp_group_t *b = right;

    if (is_call_group(a) != is_call_group(b)) {
        return is_call_group(a) ? 1 : -1;
    }
    return a->time_us != b->time_us ? (a->time_us < b->time_us ? 1 : -1)
                                    : (a->id > b->id) - (a->id < b->id);
}

/* This moves the groups, so nothing can be counted afterwards. */
static void drop_cheapest_calls(apr_array_header_t *groups)
{
    int excess = -MAX_CALL_GROUPS;

    for (int i = 0; i < groups->nelts; i++) {
        excess += is_call_group(XP_AT(groups, i, xp_group_t));
    }
    if (excess > 0) {
        qsort(groups->elts, (size_t)groups->nelts, sizeof(xp_group_t), most_worth_keeping_first);
        groups->nelts -= excess;
    }
}

static void add_tag(apr_array_header_t *groups, xp_group_t group, const char *value)
{
    group.message = value;
    xp_group_identify(&group);
    APR_ARRAY_PUSH(groups, xp_group_t) = group;
}

static void add_tags(apr_array_header_t *groups, const xp_trace_t *trace)
{
    add_tag(groups, xp_group_make(XP_GROUP_VHOST, "", trace->vhost), "");
    for (int i = 0; i < trace->labels->nelts; i++) {
        const xp_trace_pair_t *label = XP_AT(trace->labels, i, xp_trace_pair_t);

        add_tag(groups, xp_group_make(XP_GROUP_LABEL, "string", label->name), label->value);
    }
    for (int i = 0; i < trace->annotations->nelts; i++) {
        const xp_trace_annotation_t *note = XP_AT(trace->annotations, i, xp_trace_annotation_t);
        const char *type = note->type == XP_ANNOTATION_NUMBER    ? "number"
                           : note->type == XP_ANNOTATION_BOOLEAN ? "boolean"
                                                                 : "string";

        add_tag(groups, xp_group_make(XP_GROUP_ANNOTATION, type, note->name), note->value);
    }
}

xp_digest_t *xp_digest_derive(xp_trace_t *trace)
{
    xp_digest_t *digest = apr_palloc(trace->pool, sizeof *digest);

    xp_trace_sanitize(trace);
    raise_totals_to_list(trace);
    summarize(&digest->summary, trace);
    digest->groups =
        apr_array_make(trace->pool, trace->calls->nelts < 32 ? 8 : 48, sizeof(xp_group_t));

    tally_t tally = {
        .trace = trace, .attribution = xp_attribution_create(trace), .groups = digest->groups};
    xp_idmap_init(&tally.by_id, trace->pool);
    count_errors(&tally);
    const char *const *names = count_calls(&tally);
    count_time(&tally);
    count_hooks(&tally);
    drop_cheapest_calls(digest->groups);
    xp_findings_add(digest, trace, tally.attribution, names);
    add_tags(digest->groups, trace);
    return digest;
}
