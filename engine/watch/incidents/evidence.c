/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/incidents/evidence.h"

#include "engine/profile/archive.h"
#include "engine/trace/codec.h"
#include "engine/trace/totals/merge.h"

#define MAX_NODES 3000
#define MAX_TRACE_BYTES ((size_t)512 << 10)

static json_t *pack_profile(const xp_profile_t *profile, apr_pool_t *pool)
{
    xp_profile_t *pruned = xp_merge_create(pool);
    xp_buffer_t *packed = xp_buffer_create(pool);

    xp_merge_profile(pruned, profile, MAX_NODES, pool);
    xp_profile_pack(packed, pruned, pool);
    return xp_json_base64(packed->data, packed->length);
}

json_t *xp_evidence_make(const xp_reason_t *reason, json_t *workers, apr_pool_t *pool)
{
    json_t *profiles = reason->profiles[0] == NULL
                           ? json_null()
                           : json_pack("[oo]", pack_profile(reason->profiles[0], pool),
                                       pack_profile(reason->profiles[1], pool));

    return xp_json_pack(pool, "{sO sO? so? s{}}", "differences", reason->differences, "workers",
                        workers, "profiles", profiles, "traces");
}

bool xp_evidence_keep_traces(json_t *evidence, const json_t *examples, const xp_source_t *source)
{
    json_t *traces = json_object_get(evidence, "traces");
    size_t known = json_object_size(traces);

    for (size_t i = 0; i < json_array_size(examples); i++) {
        const char *text = xp_json_string_at(json_array_get(examples, i), "");
        xp_buffer_t *encoded = xp_buffer_create(source->pool);
        const xp_trace_t *trace;
        xp_trace_id_t id;

        encoded->limit = MAX_TRACE_BYTES;
        if (json_object_get(traces, text) != NULL || !xp_trace_id_parse(&id, text) ||
            (trace = xp_source_load(source, &id)) == NULL) {
            continue;
        }
        xp_trace_encode(encoded, trace, NULL);
        if (!encoded->failed) {
            json_object_set_new(traces, text, xp_json_base64(encoded->data, encoded->length));
        }
    }
    return json_object_size(traces) > known;
}

xp_trace_t *xp_evidence_trace(const json_t *evidence, const char *id, apr_pool_t *pool)
{
    size_t length;
    const char *bytes =
        xp_json_unbase64(&length, json_object_get(json_object_get(evidence, "traces"), id), pool);

    return length > 0 ? xp_trace_decode(xp_wire_open(bytes, length), XP_DECODE_ALL, NULL, pool)
                      : NULL;
}

xp_profile_t *xp_evidence_profile(const json_t *evidence, apr_pool_t *pool)
{
    xp_profile_t *profiles[2];

    for (size_t side = 0; side < 2; side++) {
        size_t length;
        const char *bytes = xp_json_unbase64(
            &length, json_array_get(json_object_get(evidence, "profiles"), side), pool);

        if (xp_profile_unpack(&profiles[side], bytes, length, pool) != APR_SUCCESS) {
            return NULL;
        }
    }
    xp_profile_compare(profiles[1], profiles[0], pool);
    return profiles[1];
}
