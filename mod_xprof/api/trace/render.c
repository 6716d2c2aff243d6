/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/trace/render.h"

#include <apr_strings.h>

#include "engine/trace/analysis/findings.h"
#include "engine/trace/totals/differences.h"

const xp_group_list_t xp_group_lists[] = {
    {"findings", XP_GROUP_FINDING},    {"statements", XP_GROUP_STATEMENT},
    {"remote_hosts", XP_GROUP_REMOTE}, {"calls", XP_GROUP_CALL},
    {"errors", XP_GROUP_ERROR},        {"components", XP_GROUP_COMPONENT},
    {"hooks", XP_GROUP_HOOK},          {NULL, 0},
};

json_t *xp_json_trace_id(const xp_trace_id_t *id)
{
    char text[XP_TRACE_ID_TEXT_SIZE];

    xp_trace_id_format(text, id);
    return json_string(text);
}

json_t *xp_json_finding_kinds(int64_t bits)
{
    json_t *names = json_array();

    for (xp_finding_kind_t kind = 0; kind < XP_FINDING_KIND_COUNT; kind++) {
        if ((bits >> kind & 1) != 0) {
            json_array_append_new(names, json_string(xp_finding_name(kind)));
        }
    }
    return names;
}

json_t *xp_json_summary(const xp_summary_t *summary)
{
    // clang-format off
    json_t *object = json_pack("{so so so so so sI so sb so so so sI so sI so so so so so sI sb so ss sI sb so}",
        "id", xp_json_trace_id(&summary->id),
        "start", xp_json_seconds(summary->start_us),
        "duration_ms", xp_json_ms(summary->duration_us),
        "method", xp_json_text(summary->method),
        "url", xp_json_text(summary->url),
        "status", (json_int_t)summary->status,
        "clientip", xp_json_text(summary->client_ip),
        "partial", summary->partial != 0,
        "host", xp_json_text(summary->host),
        "vhost", xp_json_text(summary->vhost),
        "endpoint", xp_json_text(summary->endpoint),
        "db_count", (json_int_t)summary->query_count,
        "db_ms", xp_json_ms(summary->layer_us[XP_LAYER_DB]),
        "remote_count", (json_int_t)summary->remote_count,
        "remote_ms", xp_json_ms(summary->layer_us[XP_LAYER_REMOTE]),
        "wait_ms", xp_json_ms(summary->layer_us[XP_LAYER_WAIT]),
        "cache_ms", xp_json_ms(summary->layer_us[XP_LAYER_CACHE]),
        "cpu_ms", xp_summary_has_usage(summary) ? xp_json_ms(summary->cpu_us) : json_null(),
        "memory", xp_summary_has_usage(summary) ? json_integer(summary->memory) : json_null(),
        "error_count", (json_int_t)summary->error_count,
        "fatal", summary->fatal != 0,
        "finding_kinds", xp_json_finding_kinds(summary->finding_kinds),
        "origin", xp_origin_name(summary->origin),
        "weight", (json_int_t)xp_summary_weight(summary),
        "stream", summary->stream != 0,
        "user_id", xp_json_text(summary->user_id));
    // clang-format on

    json_object_set_new(object, "exit_code",
                        xp_summary_has_exit_code(summary) ? json_integer(summary->exit_code)
                                                          : json_null());
    json_object_set_new(object, "killed", json_boolean(summary->killed));
    return object;
}

json_t *xp_json_memory_growth(const xp_summary_t *summary)
{
    return summary->heap_after > 0 ? json_integer(summary->heap_after - summary->heap_before)
                                   : json_null();
}

json_t *xp_json_add_layers(json_t *object, const int64_t layer_us[XP_LAYER_COUNT])
{
    static const char *const names[XP_LAYER_COUNT] = {"php_ms",  "db_ms",    "remote_ms",
                                                      "wait_ms", "httpd_ms", "cache_ms"};

    for (int layer = 0; layer < XP_LAYER_COUNT; layer++) {
        json_object_set_new(object, names[layer], xp_json_ms(layer_us[layer]));
    }
    return object;
}

static json_t *identity_of(const xp_group_t *group)
{
    char id[XP_GROUP_ID_TEXT_SIZE];

    switch (group->kind) {
    case XP_GROUP_STATEMENT:
        return json_pack("{so}", "fingerprint", xp_json_text(group->name));
    case XP_GROUP_REMOTE:
        return json_pack("{so}", "host", xp_json_text(group->name));
    case XP_GROUP_CALL:
        return json_pack("{so so sI sI}", "kind", xp_json_text(group->type), "name",
                         xp_json_text(group->name), "hits", (json_int_t)group->hits, "misses",
                         (json_int_t)group->misses);
    case XP_GROUP_HOOK:
        return json_pack("{so so}", "kind", xp_json_text(group->type), "name",
                         xp_json_text(group->name));
    case XP_GROUP_ERROR:
        return json_pack("{so so so}", "type", xp_json_text(group->type), "message",
                         xp_json_text(group->message), "fingerprint", xp_json_text(group->name));
    case XP_GROUP_FINDING:
        xp_group_id_format(id, group);
        return json_pack("{ss so so so so}", "id", id, "kind", xp_json_text(group->type), "message",
                         xp_json_text(group->message), "subject", xp_json_text(group->name),
                         "cost_ms", xp_json_ms(group->time_us));
    default:
        return json_pack("{so so sI so so so so}", "name", xp_json_text(group->name), "kind",
                         xp_json_text(group->type), "queries", (json_int_t)group->queries, "db_ms",
                         xp_json_ms(group->db_us), "remote_ms", xp_json_ms(group->remote_us),
                         "wait_ms", xp_json_ms(group->wait_us), "cache_ms",
                         xp_json_ms(group->cache_us));
    }
}

json_t *xp_json_group(const xp_group_t *group)
{
    json_t *object = identity_of(group);

    json_object_set_new(object, "count", json_integer(group->count));
    json_object_set_new(object, "errors", json_integer(group->errors));
    json_object_set_new(object, "time_ms", xp_json_ms(group->time_us));
    return group->kind == XP_GROUP_COMPONENT ? object
                                             : xp_json_add_location(object, &group->location);
}

json_t *xp_json_groups(const xp_digest_t *digest, xp_group_kind_t kind, apr_pool_t *pool)
{
    json_t *array = json_array();
    apr_array_header_t *times = apr_array_make(pool, 8, sizeof(int64_t));

    for (int i = 0; i < digest->groups->nelts; i++) {
        const xp_group_t *group = XP_AT(digest->groups, i, xp_group_t);
        size_t costlier = 0;

        if (group->kind != kind) {
            continue;
        }
        for (int j = 0; j < times->nelts; j++) {
            costlier += APR_ARRAY_IDX(times, j, int64_t) >= group->time_us;
        }
        APR_ARRAY_PUSH(times, int64_t) = group->time_us;

        json_t *object = xp_json_group(group);
        json_object_set_new(object, "filter", xp_json_text(xp_group_condition(group, pool)));
        json_array_insert_new(array, costlier, object);
    }
    return array;
}

json_t *xp_json_hot_functions(const xp_profile_t *merged, int64_t limit, apr_pool_t *pool)
{
    const apr_array_header_t *functions = xp_differences_find(merged, pool);
    json_t *rows = json_array();

    for (int i = 0; i < functions->nelts && i < limit; i++) {
        const xp_difference_t *function = XP_AT(functions, i, xp_difference_t);
        json_t *row = json_pack("{so so}", "spent_in", xp_json_text(function->spent_in), "time_ms",
                                xp_json_ms(function->after_us));

        json_array_append_new(rows, xp_json_add_location(row, &function->cause));
    }
    return rows;
}
