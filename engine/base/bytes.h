/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_BYTES_H
#define XP_BASE_BYTES_H

#include <stddef.h>

/** A view of bytes that belong to someone else. */
typedef struct {
    const void *data;
    size_t length;
} xp_bytes_t;

#endif
