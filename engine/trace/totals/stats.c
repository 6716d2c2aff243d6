/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/totals/stats.h"

#include <string.h>

enum {
    BUCKET_BITS = XP_STATS_CLASS_BITS,
    BUCKET_LIMIT = 40 << BUCKET_BITS,
    SPARE_BUCKETS = 16,
};

#define M(member) XP_MEMBER(U64, xp_stats_t, member)
static const xp_member_t STATS[] = {
    M(count),       M(errors),      M(total_us),       M(max_us),      M(layer_us[0]),
    M(layer_us[1]), M(layer_us[2]), M(layer_us[3]),    M(layer_us[4]), M(streams),
    M(layer_us[5]), M(max_memory),  {XP_MEMBER_END, 0}};

size_t xp_duration_class(int64_t duration_us, unsigned bits)
{
    uint64_t value = (uint64_t)xp_clamp(duration_us, XP_TRACE_MAX);

    if (value >> bits == 0) {
        return value;
    }
    unsigned shift = 63 - (unsigned)__builtin_clzll(value) - bits;
    return ((size_t)shift << bits) + (value >> shift);
}

static int64_t middle_of(size_t bucket)
{
    size_t shift = bucket >> BUCKET_BITS > 0 ? (bucket >> BUCKET_BITS) - 1 : 0;
    int64_t least = (int64_t)(bucket - (shift << BUCKET_BITS)) << shift;

    return least + ((int64_t)1 << shift) / 2;
}

/* Widening by the present width bounds what outgrown copies waste in the pool. */
static void widen(xp_stats_t *stats, size_t bucket, apr_pool_t *pool)
{
    size_t spare = stats->bucket_count + SPARE_BUCKETS;
    size_t first = stats->bucket_count > 0 ? stats->first_bucket : bucket;
    size_t end = first + stats->bucket_count;

    if (bucket < first) {
        first = bucket > spare ? bucket - spare : 0;
    } else {
        end = bucket + spare < BUCKET_LIMIT ? bucket + spare : BUCKET_LIMIT;
    }
    int64_t *buckets = apr_pcalloc(pool, (end - first) * sizeof *buckets);
    if (stats->bucket_count > 0) {
        memcpy(buckets + (stats->first_bucket - first), stats->buckets,
               stats->bucket_count * sizeof *buckets);
    }
    stats->buckets = buckets;
    stats->first_bucket = first;
    stats->bucket_count = end - first;
}

static void add_to_bucket(xp_stats_t *stats, size_t bucket, int64_t count, apr_pool_t *pool)
{
    if (bucket < stats->first_bucket || bucket >= stats->first_bucket + stats->bucket_count) {
        widen(stats, bucket, pool);
    }
    xp_accumulate(&stats->buckets[bucket - stats->first_bucket], count);
}

void xp_stats_add_class(xp_stats_t *stats, size_t class, int64_t count, apr_pool_t *pool)
{
    add_to_bucket(stats, class < BUCKET_LIMIT ? class : BUCKET_LIMIT - 1, count, pool);
}

void xp_stats_add(xp_stats_t *stats, const xp_summary_t *summary, int64_t weight, apr_pool_t *pool)
{
    xp_accumulate(&stats->count, weight);
    xp_accumulate(&stats->errors, xp_summary_failed(summary) ? weight : 0);
    stats->max_memory = summary->memory > stats->max_memory ? summary->memory : stats->max_memory;
    if (summary->stream) {
        xp_accumulate(&stats->streams, weight);
        return;
    }
    xp_accumulate(&stats->total_us, xp_weigh(summary->duration_us, weight));
    stats->max_us = summary->duration_us > stats->max_us ? summary->duration_us : stats->max_us;
    for (int layer = 0; layer < XP_LAYER_COUNT; layer++) {
        xp_accumulate(&stats->layer_us[layer], xp_weigh(summary->layer_us[layer], weight));
    }
    add_to_bucket(stats, xp_duration_class(summary->duration_us, BUCKET_BITS), weight, pool);
}

void xp_stats_merge(xp_stats_t *stats, const xp_stats_t *other, apr_pool_t *pool)
{
    xp_accumulate(&stats->count, other->count);
    xp_accumulate(&stats->errors, other->errors);
    xp_accumulate(&stats->streams, other->streams);
    xp_accumulate(&stats->total_us, other->total_us);
    stats->max_us = other->max_us > stats->max_us ? other->max_us : stats->max_us;
    stats->max_memory =
        other->max_memory > stats->max_memory ? other->max_memory : stats->max_memory;
    for (int layer = 0; layer < XP_LAYER_COUNT; layer++) {
        xp_accumulate(&stats->layer_us[layer], other->layer_us[layer]);
    }
    for (size_t i = 0; i < other->bucket_count; i++) {
        if (other->buckets[i] != 0) {
            add_to_bucket(stats, other->first_bucket + i, other->buckets[i], pool);
        }
    }
}

static int64_t timed_count(const xp_stats_t *stats)
{
    return xp_clamp(stats->count - stats->streams, INT64_MAX);
}

int64_t xp_stats_mean(const xp_stats_t *stats)
{
    return timed_count(stats) > 0 ? stats->total_us / timed_count(stats) : 0;
}

int64_t xp_stats_percentile(const xp_stats_t *stats, int percent)
{
    int64_t count = timed_count(stats);
    int64_t rank = count / 100 * percent + (count % 100 * percent + 99) / 100;
    int64_t seen = 0;

    for (size_t i = 0; i < stats->bucket_count && rank < count; i++) {
        xp_accumulate(&seen, stats->buckets[i]);
        if (seen >= rank) {
            return xp_clamp(middle_of(stats->first_bucket + i), stats->max_us);
        }
    }
    return stats->max_us;
}

/* Each bucket in use is written as its distance from the one before, then its count. 0 ends. */
void xp_stats_put(xp_encoder_t *encoder, const xp_stats_t *stats)
{
    size_t next = 0;

    xp_record_put(encoder, STATS, stats);
    for (size_t i = 0; i < stats->bucket_count; i++) {
        if (stats->buckets[i] != 0) {
            xp_buffer_varint(encoder->out, stats->first_bucket + i + 1 - next);
            xp_buffer_varint(encoder->out, (uint64_t)stats->buckets[i]);
            next = stats->first_bucket + i + 1;
        }
    }
    xp_buffer_varint(encoder->out, 0);
}

int64_t xp_stats_peek_total(xp_decoder_t decoder)
{
    xp_stats_t sums = {0};

    xp_record_get(&sums, &decoder, STATS);
    return sums.total_us;
}

void xp_stats_absorb(xp_stats_t *stats, xp_decoder_t *decoder, apr_pool_t *pool)
{
    xp_stats_t sums = {0};
    size_t next = 0;
    size_t distance;

    xp_record_get(&sums, decoder, STATS);
    xp_stats_merge(stats, &sums, pool);
    while ((distance = xp_wire_number(&decoder->wire, BUCKET_LIMIT - next)) != 0) {
        next += distance;
        add_to_bucket(stats, next - 1, (int64_t)xp_wire_number(&decoder->wire, INT64_MAX), pool);
    }
}
