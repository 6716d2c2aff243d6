/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_KEY_PATTERNS_H
#define XP_PHP_TRACING_KEY_PATTERNS_H

#include <stddef.h>

/** Add a cache key's pattern to the journal's open event. */
void xp_key_pattern_write(const char *key, size_t length);

#endif
