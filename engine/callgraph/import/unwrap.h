/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_IMPORT_UNWRAP_H
#define XP_CALLGRAPH_IMPORT_UNWRAP_H

#include "engine/callgraph/import/tokenizer.h"
#include "engine/base/bytes.h"

/** A file's text, with gzip or zlib compression and UTF-16 undone as the content shows them. */
typedef struct {
    xp_bytes_t text;     /* As much as was asked for. */
    bool is_transformed; /* If so, offsets in the text are not those in the file. */

    xp_tokenize_status_t status;
    size_t offset;     /* Of a failure, in the file. */
    const char *cause; /* Of a failure other than the limit. */

    size_t limit;
    struct xp_inflater_t *inflater; /* While there is more to decompress. */
} xp_unwrapped_t;

/** @param limit of the text's length */
xp_unwrapped_t xp_unwrap(xp_bytes_t file, size_t limit, apr_pool_t *pool);

/**
 * Make the text this long, unless it ends first; it may move. Decompressing no further than is
 * read keeps a small file that inflates enormously from costing much.
 */
bool xp_unwrap_more(xp_unwrapped_t *content, size_t length);

#endif
