/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/callgraphs.h"

#include <string.h>

#include <apr_escape.h>
#include <apr_strings.h>
#include <xxhash.h>

#include "engine/base/ascii.h"

const char *xp_aggregate_id(const char *labels, int64_t start, apr_pool_t *pool)
{
    const char *text = apr_psprintf(pool, "%" APR_INT64_T_FMT "\n%s", start, labels);
    XXH128_canonical_t hash;

    XXH128_canonicalFromHash(&hash, XXH3_128bits(text, strlen(text)));
    return apr_pescape_hex(pool, hash.digest, sizeof hash.digest, 0);
}

/** In lower case, and with "=" for the tab inside each label. */
static const char *as_typed(char *text)
{
    for (char *at = text; *at; at++) {
        *at = (char)(*at == '\t' ? '=' : xp_lower(*at));
    }
    return text;
}

bool xp_profile_head_contains(const xp_profile_head_t *head, const char *text, apr_pool_t *scratch)
{
    char *all = apr_pstrcat(scratch, head->id, "\n", head->file, "\n", head->labels, NULL);

    return strstr(as_typed(all), as_typed(apr_pstrdup(scratch, text))) != NULL;
}
