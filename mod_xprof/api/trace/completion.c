/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/trace/routes.h"

#include <stdlib.h>

#include <apr_hash.h>
#include <apr_strings.h>

#include "engine/base/hash.h"
#include "mod_xprof/api/trace/trace_request.h"

enum {
    RECENT_TRACES = 1000,
    MAX_VALUES = 50,
    MAX_SUMMED_VALUES = 500,
    MAX_OWN_KEYS = 200,
    MAX_DISTINCT_VALUES = 20000,
};

typedef struct {
    json_t *fields;
    apr_hash_t *listed;
    int traces_left;
    apr_pool_t *pool;
} listing_t;

static json_t *describe_key(const char *name, const char *type, const char *help,
                            const char *example)
{
    return json_pack("{so so ss so}", "name", xp_json_text(name), "type", xp_json_text(type),
                     "help", help, "example", xp_json_text(example));
}

static void list_own_key(listing_t *listing, const xp_group_t *tag)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    apr_pool_t *pool = listing->pool;
    const char *family = tag->kind == XP_GROUP_LABEL ? "label" : "annotation";
    const char *name = apr_psprintf(
        pool, tag->name[strspn(tag->name, plain)] == '\0' ? "%s.%s" : "%s[%s]", family, tag->name);
    const char *value =
        strcmp(tag->type, "string") == 0 ? xp_filter_quote(tag->message, pool) : tag->message;

    json_array_append_new(listing->fields,
                          describe_key(name, tag->type,
                                       tag->kind == XP_GROUP_LABEL ? "A label" : "An annotation",
                                       apr_pstrcat(pool, name, " = ", value, NULL)));
}

static bool list_own_keys(xp_subject_t *subject, void *context)
{
    listing_t *listing = context;
    const apr_array_header_t *groups = subject->groups(subject);

    for (int i = 0; groups != NULL && i < groups->nelts; i++) {
        const xp_group_t *group = XP_AT(groups, i, xp_group_t);

        if ((group->kind == XP_GROUP_LABEL || group->kind == XP_GROUP_ANNOTATION) &&
            apr_hash_count(listing->listed) < MAX_OWN_KEYS &&
            apr_hash_get(listing->listed, &group->id, sizeof group->id) == NULL) {
            apr_hash_set(listing->listed, apr_pmemdup(listing->pool, &group->id, sizeof group->id),
                         sizeof group->id, "");
            list_own_key(listing, group);
        }
    }
    return --listing->traces_left > 0;
}

int xp_api_trace_fields(xp_api_request_t *request)
{
    xp_trace_request_t trace_request;

    if (!xp_trace_request_open(&trace_request, request)) {
        return OK;
    }
    listing_t listing = {json_array(), apr_hash_make(trace_request.pool), RECENT_TRACES,
                         trace_request.pool};
    for (const xp_key_t *key = xp_keys; key->name != NULL; key++) {
        json_array_append_new(
            listing.fields,
            describe_key(key->name,
                         xp_key_type_name(key->type == XP_KEY_ANY ? XP_KEY_STRING : key->type),
                         key->help, key->example));
    }
    /* Help must work whatever state the store is in. */
    (void)trace_request.store->scan(trace_request.reader,
                                    &(xp_scan_t){.selection = trace_request.selection,
                                                 .is_brief = true,
                                                 .visit = list_own_keys,
                                                 .context = &listing});
    return xp_trace_request_reply(&trace_request, json_pack("{so}", "fields", listing.fields));
}

typedef struct {
    const char *text;
    int64_t traces;
    int counted_at; /* value_counts_t's traces_left, so that one trace counts once */
} tally_t;

typedef struct {
    const xp_key_t *key;
    const char *suffix;
    const char *prefix;
    int traces_left;
    apr_array_header_t *tallies;
    xp_idmap_t places;
} value_counts_t;

static void count_text(value_counts_t *counts, const char *text, int64_t traces)
{
    apr_array_header_t *tallies = counts->tallies;

    if (text[0] == '\0' || strncasecmp(text, counts->prefix, strlen(counts->prefix)) != 0 ||
        tallies->nelts >= MAX_DISTINCT_VALUES) {
        return;
    }
    uint64_t *place = xp_idmap_slot(&counts->places, xp_hash_text(text, 0));
    if (*place == 0) {
        APR_ARRAY_PUSH(tallies, tally_t) = (tally_t){apr_pstrdup(tallies->pool, text), 0, -1};
        *place = (uint64_t)tallies->nelts;
    }
    tally_t *tally = XP_AT(tallies, *place - 1, tally_t);
    tally->traces += tally->counted_at != counts->traces_left ? traces : 0;
    tally->counted_at = counts->traces_left;
}

static bool count_value(const xp_key_value_t *value, void *counts)
{
    count_text(counts, value->text, 1);
    return false;
}

static bool count_trace(xp_subject_t *subject, void *context)
{
    value_counts_t *counts = context;

    counts->key->visit(counts->key, counts->suffix, subject, count_value, counts);
    return --counts->traces_left > 0;
}

/*
 * Sites and labels are summed over the whole window. The newest traces alone would miss a quiet
 * site beside a busy one, and the release before a deploy.
 */
static bool is_summed(const xp_key_t *key)
{
    return strcmp(key->name, "vhost") == 0 || strcmp(key->name, "label.") == 0;
}

static apr_status_t count_sums(value_counts_t *counts, const xp_trace_request_t *trace_request)
{
    xp_aggregate_t *aggregate = xp_aggregate_create((int64_t)24 * 3600, trace_request->pool);
    apr_status_t rv = trace_request->store->aggregate(aggregate, trace_request->reader,
                                                      &trace_request->selection);
    bool is_label = *counts->suffix != '\0';
    const apr_array_header_t *groups =
        aggregate->groups[is_label ? XP_GROUP_LABEL : XP_GROUP_VHOST];

    for (int i = 0; i < groups->nelts; i++) {
        const xp_group_sum_t *sum = XP_AT(groups, i, xp_group_sum_t);

        if (!is_label || strcmp(sum->group.name, counts->suffix) == 0) {
            count_text(counts, is_label ? sum->group.message : sum->group.name, sum->traces);
        }
    }
    return rv;
}

static int commonest_first(const void *left, const void *right)
{
    const tally_t *a = left;
    const tally_t *b = right;

    return a->traces != b->traces ? (a->traces < b->traces ? 1 : -1) : strcmp(a->text, b->text);
}

int xp_api_trace_values(xp_api_request_t *request)
{
    const char *prefix = xp_api_param(request, "prefix");
    value_counts_t counts = {.prefix = prefix != NULL ? prefix : "", .traces_left = RECENT_TRACES};
    xp_trace_request_t trace_request;
    const char *name;

    if (!xp_api_require(&name, request, "key") || !xp_trace_request_open(&trace_request, request)) {
        return OK;
    }
    counts.key = xp_key_find(&counts.suffix, name);
    if (counts.key == NULL || counts.key->type < XP_KEY_STRING) {
        return xp_reply_error(request, HTTP_BAD_REQUEST,
                              "Bad key. Give one whose type is string in /api/traces/fields.");
    }
    counts.tallies = apr_array_make(trace_request.pool, 64, sizeof(tally_t));
    xp_idmap_init(&counts.places, trace_request.pool);

    bool is_whole = is_summed(counts.key);
    apr_status_t rv =
        is_whole ? count_sums(&counts, &trace_request)
                 : trace_request.store->scan(trace_request.reader,
                                             &(xp_scan_t){.selection = trace_request.selection,
                                                          .visit = count_trace,
                                                          .context = &counts});
    if (rv != APR_TIMEUP && !xp_trace_request_check(&trace_request, rv)) {
        return OK;
    }
    json_t *values = json_array();
    qsort(counts.tallies->elts, (size_t)counts.tallies->nelts, sizeof(tally_t), commonest_first);
    for (int i = 0; i < counts.tallies->nelts && i < (is_whole ? MAX_SUMMED_VALUES : MAX_VALUES);
         i++) {
        const tally_t *tally = XP_AT(counts.tallies, i, tally_t);

        json_array_append_new(values, json_pack("{so sI}", "value", xp_json_text(tally->text),
                                                "count", (json_int_t)tally->traces));
    }
    return xp_trace_request_reply(&trace_request, json_pack("{so}", "values", values));
}
