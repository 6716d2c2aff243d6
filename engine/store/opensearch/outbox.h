/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_OUTBOX_H
#define XP_STORE_OPENSEARCH_OUTBOX_H

#include <apr_tables.h>

#include "engine/base/buffer.h"

/*
 * A directory of bulk files that wait for the cluster. A bulk file holds a request for _bulk,
 * compressed and checksummed, and is named TIME-RECORDS.bulk1. One thread adds files and another
 * takes them. The threads share nothing but the directory, so either may die at any point.
 */

typedef struct {
    const char *path;
    int64_t written_us;
    uint64_t records;
    uint64_t bytes;
} xp_bulk_file_t;

const char *xp_outbox_path(const char *state_dir, const char *name, apr_pool_t *pool);

/** The file is on disk when this returns. @param bulk not empty */
apr_status_t xp_outbox_put(const char *outbox, const xp_buffer_t *bulk, uint64_t records,
                           apr_pool_t *scratch);

/** An array of xp_bulk_file_t, oldest first. */
apr_array_header_t *xp_outbox_list(const char *outbox, apr_pool_t *pool);

uint64_t xp_outbox_bytes(const apr_array_header_t *bulk_files);

/** @return APR_EINVAL if it is damaged, APR_ENOENT if it is gone */
apr_status_t xp_outbox_read(const char **bulk, const xp_bulk_file_t *bulk_file, apr_pool_t *pool);

/** Leave a note that the cluster is out of reach, or with "", remove it. */
void xp_outbox_note_outage(const char *outbox, const char *cause, apr_pool_t *scratch);

/** The note, or NULL. While there is one, readers fail at once and hold no worker of httpd. */
const char *xp_outbox_outage(const char *outbox, apr_pool_t *pool);

#endif
