/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_UNWRAP_H
#define XP_CALLGRAPH_UNWRAP_H

#include "engine/callgraph/tokenizer.h"
#include "engine/collector/service.h"

typedef struct {
    xp_tokenize_status_t status;
    xp_bytes_t text;
    size_t offset;       /* Of a failure. */
    const char *cause;   /* Of a failure other than the limit. */
    bool is_transformed; /* If so, offsets in the text are not those in the file. */
} xp_unwrapped_t;

/**
 * Undo gzip or zlib compression and UTF-16, as the content shows them.
 * @param limit of the text's length
 * @return the file itself or a text in the pool
 */
xp_unwrapped_t xp_unwrap(xp_bytes_t file, size_t limit, apr_pool_t *pool);

#endif
