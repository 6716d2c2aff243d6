/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/callgraph/params.h"

#include <math.h>

#include <apr_strings.h>

#include "engine/callgraph/labels.h"
#include "engine/callgraph/name.h"
#include "engine/callgraph/import/numeral.h"
#include "engine/time/human_time.h"

#define MILLION 1000000

json_t *xp_aggregator_error(int status, const char *message)
{
    static const struct {
        int status;
        const char *name;
    } names[] = {
        {HTTP_BAD_REQUEST, "INVALID_ARGUMENT"},
        {HTTP_NOT_FOUND, "NOT_FOUND"},
        {HTTP_REQUEST_TIME_OUT, "DEADLINE_EXCEEDED"},
        {HTTP_CONFLICT, "ALREADY_EXISTS"},
        {HTTP_REQUEST_ENTITY_TOO_LARGE, "RESOURCE_EXHAUSTED"},
        {HTTP_UNPROCESSABLE_ENTITY, "RESOURCE_EXHAUSTED"},
        {HTTP_INSUFFICIENT_STORAGE, "RESOURCE_EXHAUSTED"},
        {HTTP_SERVICE_UNAVAILABLE, "UNAVAILABLE"},
        {0, "INTERNAL"},
    };
    int i = 0;

    while (names[i].status != 0 && names[i].status != status) {
        i++;
    }
    return json_pack("{ss so}", "status", names[i].name, "error", xp_json_text(message));
}

static const char *clean(const char *text, apr_pool_t *pool)
{
    return xp_name_clean(text, strlen(text), pool);
}

const char *xp_param_name(const xp_api_request_t *request, const char *name)
{
    const char *text = xp_api_param(request, name);

    return text ? clean(text, request->pool) : "";
}

static bool refuse(xp_api_request_t *request, const char *name, const char *rule)
{
    xp_reply_error(request, HTTP_BAD_REQUEST, "In the parameter \"%s\", %s.", name, rule);
    return false;
}

static bool put_label(const char **labels, xp_api_request_t *request, const char *name,
                      const char *key, const char *value)
{
    return xp_labels_put(labels, clean(key, request->pool), clean(value, request->pool),
                         request->pool) ||
           refuse(request, name, xp_labels_limits);
}

/** PHP's json_encode() writes an empty map as []. */
static bool is_nothing(const json_t *value)
{
    return !value || json_is_null(value) || (json_is_array(value) && json_array_size(value) == 0);
}

static bool read_json_labels(const char **labels, xp_api_request_t *request, const char *name,
                             json_t *map)
{
    if (!json_is_object(map)) {
        return is_nothing(map) || refuse(request, name, "labels must map names to strings");
    }
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at)) {
        const char *value = json_string_value(json_object_iter_value(at));

        if (!value) {
            return refuse(request, name, "labels must map names to strings");
        }
        if (!put_label(labels, request, name, json_object_iter_key(at), value)) {
            return false;
        }
    }
    return true;
}

/** Every parameter called name[KEY]. */
static bool read_bracket_labels(const char **labels, xp_api_request_t *request, const char *name)
{
    const apr_array_header_t *params = apr_table_elts(request->params);
    size_t prefix = strlen(name);

    for (int i = 0; i < params->nelts; i++) {
        const apr_table_entry_t *param = &APR_ARRAY_IDX(params, i, apr_table_entry_t);
        size_t length = strlen(param->key);

        if (strncmp(param->key, name, prefix) == 0 && param->key[prefix] == '[' &&
            param->key[length - 1] == ']') {
            const char *key =
                apr_pstrmemdup(request->pool, param->key + prefix + 1, length - prefix - 2);

            if (!put_label(labels, request, name, key, param->val)) {
                return false;
            }
        }
    }
    return true;
}

static apr_status_t release_json(void *value)
{
    json_decref(value);
    return APR_SUCCESS;
}

/** @param object lasts as long as the call; NULL if the parameter is absent */
static bool parse_object(json_t **object, xp_api_request_t *request, const char *name)
{
    const char *text = xp_api_param(request, name);
    json_error_t error;

    *object = NULL;
    if (!text || !*text) {
        return true;
    }
    *object = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &error);
    if (!*object) {
        return refuse(request, name,
                      apr_psprintf(request->pool, "the JSON is invalid at offset %d: %s",
                                   error.position, error.text));
    }
    apr_pool_cleanup_register(request->pool, *object, release_json, apr_pool_cleanup_null);
    return json_is_object(*object) || is_nothing(*object) ||
           refuse(request, name, "a JSON object is expected");
}

bool xp_param_labels(const char **labels, xp_api_request_t *request)
{
    json_t *map;

    *labels = "";
    return parse_object(&map, request, "labels") &&
           read_json_labels(labels, request, "labels", map) &&
           read_bracket_labels(labels, request, "labels");
}

static const char *bracket_name(const xp_api_request_t *request, const char *name,
                                const char *field)
{
    return apr_pstrcat(request->pool, name, "[", field, "]", NULL);
}

/** A number, or a time as people write it, in the zone that `tz` names. */
static bool parse_time(double *seconds, xp_api_request_t *request, const char *name,
                       const char *text)
{
    const char *zone_name = xp_api_param(request, "tz");
    const xp_zone_t *zone;
    xp_problem_t problem;
    int64_t us = 0;

    if (*text && !xp_numeral_parse(&us, text, strlen(text), 6) &&
        (!xp_zone_load(&zone, &problem, zone_name ? zone_name : "", request->pool) ||
         !xp_human_time_parse(&us, &problem, text, request->r->request_time, zone))) {
        xp_reply_error(request, HTTP_BAD_REQUEST, "A time in the parameter \"%s\" is invalid. %s",
                       name, problem.message);
        return false;
    }
    *seconds = (double)us / MILLION;
    return true;
}

/** @param to_second floor or ceil, so that the interval only grows */
static bool read_time(int64_t *time, xp_api_request_t *request, const char *name,
                      const json_t *object, const char *field, double (*to_second)(double))
{
    const json_t *value = json_object_get(object, field);
    const char *text = xp_api_param(request, bracket_name(request, name, field));
    double seconds = is_nothing(value) ? 0 : json_is_number(value) ? json_number_value(value) : -1;

    text = text ? text : json_string_value(value);
    if (text && !parse_time(&seconds, request, name, text)) {
        return false;
    }
    *time = (int64_t)fmin(to_second(fmax(seconds, 0)), (double)XP_END_OF_TIME);
    return seconds >= 0 || refuse(request, name, "start and end must be Unix times in seconds");
}

bool xp_param_selector(xp_graph_selector_t *selector, xp_api_request_t *request, const char *name)
{
    const char *id = xp_api_param(request, bracket_name(request, name, "id"));
    json_t *object;

    *selector = (xp_graph_selector_t){.labels = ""};
    if (!parse_object(&object, request, name)) {
        return false;
    }
    const json_t *json_id = json_object_get(object, "id");
    if (!json_is_string(json_id) && !is_nothing(json_id)) {
        return refuse(request, name, "id must be a string");
    }
    id = id ? id : json_string_value(json_id);
    if (id && *id) {
        selector->id = clean(id, request->pool);
        return true;
    }
    return read_json_labels(&selector->labels, request, name, json_object_get(object, "labels")) &&
           read_bracket_labels(&selector->labels, request, bracket_name(request, name, "labels")) &&
           read_time(&selector->start, request, name, object, "start", floor) &&
           read_time(&selector->end, request, name, object, "end", ceil);
}

bool xp_parse_count(int64_t *count, xp_api_request_t *request, const char *name, const char *text,
                    int64_t most)
{
    int64_t number;
    int64_t millionths = 0;

    if (!text || !*text) {
        return true;
    }
    /* A number too large to parse at the finer scale is taken to have no fraction. */
    if (!xp_numeral_parse(&number, text, strlen(text), 0) || number < 0 ||
        (xp_numeral_parse(&millionths, text, strlen(text), 6) && millionths % MILLION != 0)) {
        xp_reply_error(request, HTTP_BAD_REQUEST,
                       "The parameter \"%s\" must be a whole number of 0 or more, not \"%.64s\".",
                       name, text);
        return false;
    }
    if (number > 0) {
        *count = number < most ? number : most;
    }
    return true;
}

bool xp_param_count(int64_t *count, xp_api_request_t *request, const char *name, int64_t most)
{
    return xp_parse_count(count, request, name, xp_api_param(request, name), most);
}

static bool read_metric(xp_metric_t *metric, xp_api_request_t *request, const char *name, int first,
                        int last)
{
    const char *text = xp_api_param(request, name);
    const char *choices = xp_metric_names[first];

    *metric = XP_METRIC_WT;
    if (!text || !*text) {
        return true;
    }
    for (int i = first; i <= last; i++) {
        if (strcmp(text, xp_metric_names[i]) == 0) {
            *metric = (xp_metric_t)i;
            return true;
        }
        if (i > first) {
            choices = apr_pstrcat(request->pool, choices, i < last ? ", " : " or ",
                                  xp_metric_names[i], NULL);
        }
    }
    xp_reply_error(request, HTTP_BAD_REQUEST, "The parameter \"%s\" must be %s, not \"%.64s\".",
                   name, choices, text);
    return false;
}

bool xp_param_resource(xp_metric_t *resource, xp_api_request_t *request, const char *name)
{
    return read_metric(resource, request, name, XP_METRIC_WT, XP_METRIC_IO);
}

bool xp_param_metric(xp_metric_t *metric, xp_api_request_t *request, const char *name)
{
    return read_metric(metric, request, name, 0, XP_METRIC_COUNT - 1);
}

bool xp_param_choice(bool *is_second, xp_api_request_t *request, const char *name,
                     const char *first, const char *second)
{
    const char *text = xp_param_name(request, name);

    *is_second = strcmp(text, second) == 0;
    if (*is_second || !*text || strcmp(text, first) == 0) {
        return true;
    }
    xp_reply_error(request, HTTP_BAD_REQUEST,
                   "The parameter \"%s\" must be %s or %s, not \"%.64s\".", name, first, second,
                   text);
    return false;
}
