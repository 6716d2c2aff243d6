/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_IMPORT_MULTIPART_H
#define XP_CALLGRAPH_IMPORT_MULTIPART_H

#include "engine/base/problem.h"
#include <apr_pools.h>

#include "engine/base/bytes.h"

/* Reads multipart/form-data (RFC 7578) as it arrives, holding one part at a time. */

typedef struct {
    const char *name;
    const char *filename; /* NULL for a plain field. */
    xp_bytes_t content;
} xp_form_part_t;

/**
 * @param part valid during the call
 * @return false to stop reading
 */
typedef bool xp_form_consumer_t(void *context, const xp_form_part_t *part);

typedef struct xp_multipart_t xp_multipart_t;

bool xp_multipart_is_type(const char *content_type);

/**
 * @param limit of one part's size
 * @return NULL and a problem if the type names no boundary
 */
xp_multipart_t *xp_multipart_make(xp_problem_t *problem, const char *content_type, size_t limit,
                                  xp_form_consumer_t *consume, void *context, apr_pool_t *pool);

/** @return false with a problem, or leaving it as it is if the consumer stopped */
bool xp_multipart_feed(xp_problem_t *problem, xp_multipart_t *form, xp_bytes_t bytes);

/** @return false with a problem if the body lacked its closing boundary */
bool xp_multipart_finish(xp_problem_t *problem, xp_multipart_t *form);

#endif
