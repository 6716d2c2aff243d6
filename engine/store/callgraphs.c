/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/callgraphs.h"

#include <apr_escape.h>
#include <apr_strings.h>
#include <xxhash.h>

const char *xp_aggregate_id(const char *labels, int64_t start, apr_pool_t *pool)
{
    const char *text = apr_psprintf(pool, "%" APR_INT64_T_FMT "\n%s", start, labels);
    XXH128_canonical_t hash;

    XXH128_canonicalFromHash(&hash, XXH3_128bits(text, strlen(text)));
    return apr_pescape_hex(pool, hash.digest, sizeof hash.digest, 0);
}
