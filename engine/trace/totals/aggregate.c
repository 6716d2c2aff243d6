/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/totals/aggregate.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>
#include <apr_time.h>

#include "engine/base/hash.h"
#include "engine/trace/codec.h"
#include "engine/trace/analysis/group_codec.h"

/* The lists of a stored aggregate. The numbers are stored: add, never change. */
enum {
    STEP_LIST = 1,
    ENDPOINT_LIST = 2,
    GROUP_LIST = 3,
    SAMPLED_LIST = 4, /* It has no elements. It is there if the figures are estimates. */
};

static const xp_member_t EXAMPLE[] = {XP_MEMBER(ID, xp_example_t, id),
                                      XP_MEMBER(U64, xp_example_t, cost_us),
                                      XP_MEMBER(U64, xp_example_t, start_us),
                                      {XP_MEMBER_END, 0}};

xp_aggregate_t *xp_aggregate_create(int64_t step, apr_pool_t *pool)
{
    xp_aggregate_t *aggregate = apr_pcalloc(pool, sizeof *aggregate);

    aggregate->pool = pool;
    aggregate->step = step;
    aggregate->steps = apr_array_make(pool, 4, sizeof(xp_step_sum_t));
    aggregate->endpoints = apr_array_make(pool, 16, sizeof(xp_endpoint_sum_t));
    for (int kind = 0; kind < XP_GROUP_KIND_COUNT; kind++) {
        aggregate->groups[kind] = apr_array_make(pool, 4, sizeof(xp_group_sum_t));
    }
    xp_idmap_init(&aggregate->step_places, pool);
    xp_idmap_init(&aggregate->endpoint_places, pool);
    xp_idmap_init(&aggregate->group_places, pool);
    return aggregate;
}

static xp_stats_t *step_at(xp_aggregate_t *aggregate, int64_t time)
{
    int64_t start = time - time % aggregate->step;
    uint64_t *place = xp_idmap_slot(&aggregate->step_places, (uint64_t)start);

    if (*place == 0) {
        APR_ARRAY_PUSH(aggregate->steps, xp_step_sum_t) = (xp_step_sum_t){.start = start};
        *place = (uint64_t)aggregate->steps->nelts;
    }
    return &XP_AT(aggregate->steps, *place - 1, xp_step_sum_t)->stats;
}

const xp_stats_t *xp_aggregate_step(const xp_aggregate_t *aggregate, int64_t start)
{
    uint64_t place = xp_idmap_get(&aggregate->step_places, (uint64_t)start);

    return place != 0 ? &XP_AT(aggregate->steps, place - 1, xp_step_sum_t)->stats : NULL;
}

static int descending(int64_t a, int64_t b)
{
    return (a < b) - (a > b);
}

static int largest_first(const void *left, const void *right)
{
    return descending(*(const int64_t *)left, *(const int64_t *)right);
}

typedef int64_t cost_fn(const void *row);

/* The cost of the cheapest row that a rollup would hold. */
static int64_t least_stored_cost(const apr_array_header_t *list, cost_fn *cost_of)
{
    int64_t *costs = apr_palloc(list->pool, (size_t)list->nelts * sizeof *costs);

    for (int i = 0; i < list->nelts; i++) {
        costs[i] = cost_of(list->elts + (size_t)i * (size_t)list->elt_size);
    }
    qsort(costs, (size_t)list->nelts, sizeof *costs, largest_first);
    return costs[XP_AGGREGATE_MAX_STORED - 1];
}

/* Past its limit a list takes only rows that rank high, so that the first do not crowd them out. */
static bool has_room(xp_entry_cost_t *entry, const apr_array_header_t *list, int limit,
                     cost_fn *cost_of, int64_t cost)
{
    if (list->nelts < limit || list->nelts >= limit + XP_AGGREGATE_MAX_LATE) {
        return list->nelts < limit;
    }
    if (list->nelts >= entry->row_count + XP_AGGREGATE_MAX_STORED) {
        *entry = (xp_entry_cost_t){least_stored_cost(list, cost_of), list->nelts};
    }
    return cost > entry->cost;
}

static int64_t endpoint_cost(const void *sum)
{
    return ((const xp_endpoint_sum_t *)sum)->stats.total_us;
}

/* @param more_us the time that is about to be added to it */
static xp_endpoint_sum_t *endpoint_named(xp_aggregate_t *aggregate, const char *name,
                                         int64_t more_us)
{
    apr_array_header_t *endpoints = aggregate->endpoints;
    const char *renamed =
        aggregate->renames ? apr_hash_get(aggregate->renames, name, APR_HASH_KEY_STRING) : NULL;

    name = renamed != NULL ? renamed : name;
    if (xp_idmap_get(&aggregate->endpoint_places, xp_hash_text(name, 0)) == 0 &&
        !has_room(&aggregate->endpoint_entry, endpoints, XP_AGGREGATE_MAX_ENDPOINTS, endpoint_cost,
                  more_us)) {
        name = XP_OTHER_ENDPOINTS;
    }
    uint64_t *place = xp_idmap_slot(&aggregate->endpoint_places, xp_hash_text(name, 0));
    if (*place == 0) {
        APR_ARRAY_PUSH(endpoints, xp_endpoint_sum_t) =
            (xp_endpoint_sum_t){.name = apr_pstrdup(aggregate->pool, name), .example.cost_us = -1};
        *place = (uint64_t)endpoints->nelts;
    }
    return XP_AT(endpoints, *place - 1, xp_endpoint_sum_t);
}

static bool improve_example(xp_example_t *example, const xp_example_t *other)
{
    bool is_better = other->cost_us != example->cost_us ? other->cost_us > example->cost_us
                                                        : other->start_us > example->start_us;

    *example = is_better ? *other : *example;
    return is_better;
}

static void keep_text(const char **kept, const char *text, apr_pool_t *pool)
{
    if (strcmp(*kept, text) != 0) {
        *kept = apr_pstrdup(pool, text);
    }
}

static void demote_if_gone(xp_example_t *example, const xp_example_t *best,
                           const xp_aggregate_t *aggregate)
{
    if (aggregate->is_stored != NULL && example->cost_us >= best->cost_us &&
        !aggregate->is_stored(example, aggregate->store)) {
        example->cost_us = example->start_us = 0;
    }
}

/* What ranks a group: errors take no time. */
static int64_t group_cost(const void *sum)
{
    const xp_group_t *group = &((const xp_group_sum_t *)sum)->group;

    return group->kind == XP_GROUP_ERROR ? group->count : group->time_us;
}

/* One label key has many values, and each is worth listing. */
static uint64_t key_of(const xp_group_t *group)
{
    return group->kind == XP_GROUP_LABEL ? xp_hash_text(group->message, group->id) : group->id;
}

static void add_group(xp_aggregate_t *aggregate, xp_group_sum_t *more)
{
    const xp_group_t *group = &more->group;
    apr_array_header_t *list = aggregate->groups[group->kind];
    apr_pool_t *pool = aggregate->pool;
    uint64_t key = key_of(group);
    uint64_t place = xp_idmap_get(&aggregate->group_places, key);

    if (place == 0 && has_room(&aggregate->group_entry[group->kind], list, XP_AGGREGATE_MAX_GROUPS,
                               group_cost, group_cost(more))) {
        xp_group_sum_t *sum = apr_array_push(list);

        *sum = (xp_group_sum_t){.example.cost_us = -1};
        sum->group = xp_group_make(group->kind, apr_pstrdup(pool, group->type),
                                   apr_pstrdup(pool, group->name));
        sum->group.id = group->id;
        *xp_idmap_slot(&aggregate->group_places, key) = place = (uint64_t)list->nelts;
    }
    if (place == 0 || place > (uint64_t)list->nelts) {
        return;
    }
    xp_group_sum_t *sum = XP_AT(list, place - 1, xp_group_sum_t);
    xp_group_add(&sum->group, group);
    xp_accumulate(&sum->traces, more->traces);
    demote_if_gone(&more->example, &sum->example, aggregate);
    if (improve_example(&sum->example, &more->example)) {
        keep_text(&sum->group.message, group->message, pool);
        keep_text(&sum->group.location.function, group->location.function, pool);
        keep_text(&sum->group.location.file, group->location.file, pool);
        keep_text(&sum->group.location.component, group->location.component, pool);
        keep_text(&sum->group.location.stable_file, group->location.stable_file, pool);
        sum->group.location.line = group->location.line;
    }
}

static void weigh_group(xp_group_t *group, int64_t weight)
{
    int64_t *const amounts[] = {&group->count, &group->errors,    &group->time_us, &group->queries,
                                &group->db_us, &group->remote_us, &group->wait_us, &group->cache_us,
                                &group->hits,  &group->misses};

    for (size_t i = 0; i < sizeof amounts / sizeof *amounts; i++) {
        *amounts[i] = xp_weigh(*amounts[i], weight);
    }
}

void xp_aggregate_add(xp_aggregate_t *aggregate, const xp_digest_t *digest, int64_t traces)
{
    const xp_summary_t *summary = &digest->summary;
    int64_t weight = xp_weigh(xp_summary_weight(summary), traces);
    xp_endpoint_sum_t *endpoint =
        endpoint_named(aggregate, summary->endpoint, xp_weigh(summary->duration_us, weight));

    xp_stats_add(step_at(aggregate, apr_time_sec(summary->start_us)), summary, weight,
                 aggregate->pool);
    xp_stats_add(&endpoint->stats, summary, weight, aggregate->pool);
    improve_example(&endpoint->example,
                    &(xp_example_t){summary->id, summary->stream ? 0 : summary->duration_us,
                                    summary->start_us});
    xp_aggregate_add_groups(aggregate, digest, traces);
}

void xp_aggregate_add_step(xp_aggregate_t *aggregate, int64_t time, const xp_stats_t *stats)
{
    xp_stats_merge(step_at(aggregate, time), stats, aggregate->pool);
}

void xp_aggregate_add_endpoint(xp_aggregate_t *aggregate, const char *name, const xp_stats_t *stats,
                               const xp_example_t *example)
{
    xp_endpoint_sum_t *endpoint = endpoint_named(aggregate, name, stats->total_us);

    xp_stats_merge(&endpoint->stats, stats, aggregate->pool);
    improve_example(&endpoint->example, example);
}

void xp_aggregate_add_groups(xp_aggregate_t *aggregate, const xp_digest_t *digest, int64_t traces)
{
    const xp_summary_t *summary = &digest->summary;
    int64_t weight = xp_weigh(xp_summary_weight(summary), traces);

    aggregate->sampled |= weight != 1;
    for (int i = 0; i < digest->groups->nelts; i++) {
        const xp_group_t *group = XP_AT(digest->groups, i, xp_group_t);
        xp_group_sum_t more = {*group, weight, {summary->id, group->time_us, summary->start_us}};

        /* Sampled time is compared with the total, which leaves streams out. */
        if (summary->stream &&
            (group->kind == XP_GROUP_COMPONENT || group->kind == XP_GROUP_HOOK)) {
            more.group.count = more.group.time_us = more.group.wait_us = more.example.cost_us = 0;
        }
        if (group->kind != XP_GROUP_ANNOTATION) {
            weigh_group(&more.group, weight);
            add_group(aggregate, &more);
        }
    }
}

xp_stats_t xp_aggregate_totals(const xp_aggregate_t *aggregate)
{
    xp_stats_t totals = {0};

    for (int i = 0; i < aggregate->steps->nelts; i++) {
        xp_stats_merge(&totals, &XP_AT(aggregate->steps, i, xp_step_sum_t)->stats, aggregate->pool);
    }
    return totals;
}

void xp_aggregate_note_rows(xp_idmap_t *rows, const xp_digest_t *digest)
{
    *xp_idmap_slot(rows, xp_hash_text(digest->summary.endpoint, 0)) = 1;
    for (int i = 0; i < digest->groups->nelts; i++) {
        *xp_idmap_slot(rows, key_of(XP_AT(digest->groups, i, xp_group_t))) = 1;
    }
}

static bool drop_lost_groups(apr_array_header_t *list, xp_aggregate_t *aggregate,
                             const xp_idmap_t *rows)
{
    bool has_changed = false;

    for (int i = list->nelts - 1; i >= 0; i--) {
        xp_group_sum_t *sum = XP_AT(list, i, xp_group_sum_t);
        xp_group_t *group = &sum->group;
        bool is_known = xp_idmap_get(rows, key_of(group)) != 0;
        bool has_own_message = group->kind != XP_GROUP_LABEL && group->message[0] != '\0' &&
                               strcmp(group->message, group->name) != 0;

        if ((is_known && !has_own_message) ||
            aggregate->is_stored(&sum->example, aggregate->store)) {
            continue;
        }
        has_changed = true;
        group->message = group->name;
        if (!is_known) {
            *sum = *(xp_group_sum_t *)apr_array_pop(list);
            aggregate->sampled = true;
        }
    }
    return has_changed;
}

bool xp_aggregate_drop_lost_texts(xp_aggregate_t *aggregate, const xp_idmap_t *rows)
{
    bool has_changed = false;

    for (int i = 0; i < aggregate->endpoints->nelts; i++) {
        xp_endpoint_sum_t *endpoint = XP_AT(aggregate->endpoints, i, xp_endpoint_sum_t);

        if (xp_idmap_get(rows, xp_hash_text(endpoint->name, 0)) == 0 &&
            strcmp(endpoint->name, XP_OTHER_ENDPOINTS) != 0 &&
            !aggregate->is_stored(&endpoint->example, aggregate->store)) {
            endpoint->name = XP_OTHER_ENDPOINTS;
            has_changed = true;
        }
    }
    for (int kind = 0; kind < XP_GROUP_KIND_COUNT; kind++) {
        has_changed |= drop_lost_groups(aggregate->groups[kind], aggregate, rows);
    }
    return has_changed;
}

static int costliest_endpoint_first(const void *left, const void *right)
{
    const xp_endpoint_sum_t *a = left;
    const xp_endpoint_sum_t *b = right;
    int order = descending(a->stats.total_us, b->stats.total_us);

    return order != 0 ? order : strcmp(a->name, b->name);
}

static int costliest_group_first(const void *left, const void *right)
{
    const xp_group_sum_t *a = left;
    const xp_group_sum_t *b = right;
    int order = descending(a->group.time_us, b->group.time_us);

    order = order != 0 ? order : descending(a->group.count, b->group.count);
    order = order != 0 ? order : descending(a->traces, b->traces);
    return order != 0 ? order : (a->group.id > b->group.id) - (a->group.id < b->group.id);
}

void xp_aggregate_rank(xp_aggregate_t *aggregate)
{
    qsort(aggregate->endpoints->elts, (size_t)aggregate->endpoints->nelts,
          sizeof(xp_endpoint_sum_t), costliest_endpoint_first);
    for (int kind = 0; kind < XP_GROUP_KIND_COUNT; kind++) {
        qsort(aggregate->groups[kind]->elts, (size_t)aggregate->groups[kind]->nelts,
              sizeof(xp_group_sum_t), costliest_group_first);
    }
}

static int most_memory_first(const void *left, const void *right)
{
    const xp_endpoint_sum_t *a = left;
    const xp_endpoint_sum_t *b = right;
    int order = descending(a->stats.max_memory, b->stats.max_memory);

    return order != 0 ? order : costliest_endpoint_first(a, b);
}

void xp_aggregate_rank_by_memory(xp_aggregate_t *aggregate)
{
    qsort(aggregate->endpoints->elts, (size_t)aggregate->endpoints->nelts,
          sizeof(xp_endpoint_sum_t), most_memory_first);
}

/* The stored form. */

static int stored_count(const apr_array_header_t *list)
{
    return list->nelts < XP_AGGREGATE_MAX_STORED ? list->nelts : XP_AGGREGATE_MAX_STORED;
}

static void put_endpoint(xp_encoder_t *encoder, const xp_endpoint_sum_t *endpoint)
{
    xp_wire_put_text(encoder->out, endpoint->name);
    xp_stats_put(encoder, &endpoint->stats);
    xp_record_put(encoder, EXAMPLE, &endpoint->example);
}

static void put_endpoints(xp_encoder_t *encoder, const xp_aggregate_t *aggregate)
{
    const apr_array_header_t *endpoints = aggregate->endpoints;
    xp_endpoint_sum_t other = {.name = XP_OTHER_ENDPOINTS};
    int kept = stored_count(endpoints);

    xp_encoder_next_list(encoder, ENDPOINT_LIST, (size_t)kept + (kept < endpoints->nelts));
    for (int i = 0; i < endpoints->nelts; i++) {
        const xp_endpoint_sum_t *endpoint = XP_AT(endpoints, i, xp_endpoint_sum_t);

        if (i < kept) {
            put_endpoint(encoder, endpoint);
        } else {
            xp_stats_merge(&other.stats, &endpoint->stats, aggregate->pool);
            improve_example(&other.example, &endpoint->example);
        }
    }
    if (kept < endpoints->nelts) {
        put_endpoint(encoder, &other);
    }
}

void xp_aggregate_encode(xp_buffer_t *out, xp_aggregate_t *aggregate)
{
    xp_encoder_t encoder = xp_encoder_open(out, NULL);
    uint64_t group_count = 0;

    xp_aggregate_rank(aggregate);
    xp_encoder_next_list(&encoder, STEP_LIST, (size_t)aggregate->steps->nelts);
    for (int i = 0; i < aggregate->steps->nelts; i++) {
        const xp_step_sum_t *step = XP_AT(aggregate->steps, i, xp_step_sum_t);

        xp_buffer_varint(out, (uint64_t)step->start);
        xp_stats_put(&encoder, &step->stats);
    }
    put_endpoints(&encoder, aggregate);

    for (int kind = 0; kind < XP_GROUP_KIND_COUNT; kind++) {
        group_count += (uint64_t)stored_count(aggregate->groups[kind]);
    }
    xp_encoder_next_list(&encoder, GROUP_LIST, group_count);
    for (int kind = 0; kind < XP_GROUP_KIND_COUNT; kind++) {
        for (int i = 0; i < stored_count(aggregate->groups[kind]); i++) {
            const xp_group_sum_t *sum = XP_AT(aggregate->groups[kind], i, xp_group_sum_t);

            xp_group_put(&encoder, &sum->group);
            xp_buffer_varint(out, (uint64_t)sum->traces);
            xp_record_put(&encoder, EXAMPLE, &sum->example);
        }
    }
    if (aggregate->sampled) {
        xp_encoder_next_list(&encoder, SAMPLED_LIST, 0);
    }
    xp_encoder_close(&encoder);
}

static void absorb_step(xp_aggregate_t *aggregate, xp_decoder_t *decoder)
{
    int64_t start = (int64_t)xp_wire_number(&decoder->wire, INT64_MAX);

    xp_stats_absorb(step_at(aggregate, start), decoder, aggregate->pool);
}

static void absorb_endpoint(xp_aggregate_t *aggregate, xp_decoder_t *decoder)
{
    const char *name = xp_wire_text(&decoder->wire);
    xp_endpoint_sum_t *endpoint = endpoint_named(aggregate, name, xp_stats_peek_total(*decoder));
    xp_example_t example;

    xp_stats_absorb(&endpoint->stats, decoder, aggregate->pool);
    xp_record_get(&example, decoder, EXAMPLE);
    demote_if_gone(&example, &endpoint->example, aggregate);
    improve_example(&endpoint->example, &example);
}

static void absorb_group(xp_aggregate_t *aggregate, xp_decoder_t *decoder)
{
    xp_group_sum_t more;
    bool is_known = xp_group_get(&more.group, decoder);

    more.traces = (int64_t)xp_wire_number(&decoder->wire, INT64_MAX);
    xp_record_get(&more.example, decoder, EXAMPLE);
    if (is_known && !decoder->wire.damaged) {
        add_group(aggregate, &more);
    }
}

bool xp_aggregate_absorb(xp_aggregate_t *aggregate, xp_wire_t stored)
{
    enum {
        MAX_STEPS = 24 * 60
    };
    xp_decoder_t decoder = xp_decoder_open(stored, NULL);
    uint64_t list;
    size_t count;

    while ((list = xp_decoder_next_list(&count, &decoder)) != 0) {
        decoder.wire.damaged |= list == STEP_LIST && count > MAX_STEPS;
        aggregate->sampled |= list == SAMPLED_LIST;
        for (; count > 0 && !decoder.wire.damaged; count--) {
            if (list == STEP_LIST) {
                absorb_step(aggregate, &decoder);
            } else if (list == ENDPOINT_LIST) {
                absorb_endpoint(aggregate, &decoder);
            } else if (list == GROUP_LIST) {
                absorb_group(aggregate, &decoder);
            } else {
                break;
            }
        }
    }
    return xp_decoder_close(&decoder);
}
