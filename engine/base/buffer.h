/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_BUFFER_H
#define XP_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <apr_pools.h>

/** The limit that a buffer starts with. */
#define XP_BUFFER_MAX ((size_t)128 << 20)

/**
 * A growing byte string for one thread, freed with its pool. An append that would pass
 * the limit, or that finds no memory, sets `failed`, and all later ones do nothing: a writer
 * checks once, at its end, and in any loop that could run long.
 */
typedef struct {
    char *data;
    size_t length;
    size_t capacity;
    size_t limit; /**< May be changed while the buffer is empty. */
    bool failed;
} xp_buffer_t;

xp_buffer_t *xp_buffer_create(apr_pool_t *pool);

/** Lengthen by `length` bytes for the caller to fill. @return NULL on failure */
char *xp_buffer_extend(xp_buffer_t *buffer, size_t length);

void xp_buffer_append(xp_buffer_t *buffer, const void *data, size_t length);
void xp_buffer_text(xp_buffer_t *buffer, const char *text);
void xp_buffer_char(xp_buffer_t *buffer, char character);
void xp_buffer_decimal(xp_buffer_t *buffer, uint64_t number);
void xp_buffer_printf(xp_buffer_t *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/** Unsigned LEB128, as in protocol buffers. */
void xp_buffer_varint(xp_buffer_t *buffer, uint64_t number);

/** Append all of `part`, and its failure if it had one, and empty it for reuse. */
void xp_buffer_move(xp_buffer_t *buffer, xp_buffer_t *part);

/** Append `plain` as one gzip member. */
void xp_buffer_gzip(xp_buffer_t *buffer, const xp_buffer_t *plain);

#endif
