/* SPDX-License-Identifier: Apache-2.0 */

/* The input is tried as each of the store's blobs, once decompressed, and then put to use. */

#include "engine/trace/totals/aggregate.h"
#include "engine/trace/codec.h"
#include "engine/trace/totals/merge.h"
#include "engine/trace/analysis/group_codec.h"
#include "tests/fuzz/fuzz.h"

static void use_trace(xp_trace_t *trace, xp_aggregate_t *aggregate)
{
    xp_buffer_t *again = xp_buffer_create(trace->pool);
    const xp_digest_t *digest = xp_digest_derive(trace);
    int64_t layers_us = 0;

    for (int layer = 0; layer < XP_LAYER_COUNT; layer++) {
        layers_us += digest->summary.layer_us[layer];
    }
    XP_FUZZ_CHECK(layers_us == trace->duration_us);
    xp_aggregate_add(aggregate, digest, 3);
    xp_merge_timeline(trace, trace->pool);
    xp_trace_encode(again, trace, NULL);
    XP_FUZZ_CHECK(xp_trace_decode(xp_wire_open(again->data, again->length), XP_DECODE_ALL, NULL,
                                  trace->pool) != NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    apr_pool_t *pool = xp_fuzz_pool();
    xp_wire_t wire = xp_wire_open(data, size);
    xp_aggregate_t *aggregate = xp_aggregate_create(XP_ROLLUP_STEP, pool);
    xp_trace_t *trace = xp_trace_decode(wire, XP_DECODE_ALL, NULL, pool);
    xp_digest_t digest = {.summary.endpoint = "", .groups = xp_groups_decode(wire, NULL, pool)};

    if (trace != NULL) {
        use_trace(trace, aggregate);
    }
    if (digest.groups != NULL) {
        xp_aggregate_add(aggregate, &digest, 2);
    }
    xp_aggregate_absorb(aggregate, wire);

    xp_stats_t totals = xp_aggregate_totals(aggregate);
    XP_FUZZ_CHECK(xp_stats_percentile(&totals, 95) <= totals.max_us);
    xp_aggregate_encode(xp_buffer_create(pool), aggregate);
    return 0;
}
