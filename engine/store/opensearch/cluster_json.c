/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/cluster_json.h"

json_t *xp_query_term(const char *field, const char *text, apr_pool_t *pool)
{
    return xp_json_pack(pool, "{s{so}}", "term", field, xp_json_text(text));
}

json_t *xp_query_or_missing(json_t *query, const char *field, apr_pool_t *pool)
{
    return xp_json_pack(pool, "{s{s[O {s{s{s{ss}}}}]}}", "bool", "should", query, "bool",
                        "must_not", "exists", "field", field);
}

json_t *xp_query_range(const char *field, int64_t from, int64_t below, apr_pool_t *pool)
{
    return xp_json_pack(pool, "{s{s{sI sI}}}", "range", field, "gte", (json_int_t)from, "lt",
                        (json_int_t)below);
}

const char *xp_hit_bytes(size_t *length, const json_t *hit, const char *field, apr_pool_t *pool)
{
    return xp_json_unbase64(
        length, json_array_get(json_object_get(xp_json_at(hit, "fields"), field), 0), pool);
}
