/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_FILE_H
#define XP_BASE_FILE_H

#include <stdint.h>

#include <apr_pools.h>

/* Whole files in the state directory, which the site's code can also write to. */

/**
 * Write a private file under the name `draft`, then rename it, so that no reader sees a part. A
 * draft left by a crash is replaced, so each draft name must have one writer.
 */
apr_status_t xp_file_replace(const char *path, const char *draft, const void *bytes, size_t length,
                             apr_pool_t *scratch);

typedef struct {
    const void *data;
    size_t length;
    uint64_t file_size;
} xp_file_content_t;

/** Read at most `most` bytes. Anything but a regular file, such as a link, is APR_ENOENT. */
apr_status_t xp_file_read(xp_file_content_t *content, const char *path, size_t most,
                          apr_pool_t *pool);

/**
 * Give a lasting descriptor a number that a script is unlikely to expect for a file of its own, as
 * it does after closing its standard streams. @return the descriptor to use from now on
 */
int xp_descriptor_move_up(int descriptor);

#endif
