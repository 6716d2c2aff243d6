/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_IMPORT_READER_H
#define XP_CALLGRAPH_IMPORT_READER_H

#include "engine/callgraph/batch.h"

/* Reads the files of one request into a batch, telling their shapes apart by content. */

#define XP_READ_MAX_PROFILE_MIB 32
#define XP_READ_MAX_REQUEST_MIB 256 /* Of all files together, also after decompression. */

typedef struct {
    const char *labels; /* Added to every profile. */
    int64_t now;        /* For profiles that bring no time. */
    bool needs_id;      /* Otherwise a missing id is a hash of the file's name and the record. */
} xp_read_options_t;

/** Why a file was refused. */
typedef struct {
    bool is_too_large;
    const char *file; /* A clean name, or NULL. */
    size_t offset;
    const char *message; /* Names the file, the records at fault, their offsets and the causes. */
} xp_refusal_t;

typedef struct xp_xhprof_reader_t xp_xhprof_reader_t;

xp_xhprof_reader_t *xp_xhprof_reader_make(xp_batch_t *batch, const xp_read_options_t *options,
                                          apr_pool_t *pool);

/**
 * Add every profile of a file to the batch. After a refusal the batch must be thrown away.
 * @param name any bytes, or NULL for a request's body
 */
bool xp_xhprof_reader_read(xp_refusal_t *refusal, xp_xhprof_reader_t *reader, const char *name,
                           xp_bytes_t bytes);

#endif
