/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_HASH_H
#define XP_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/**
 * XXH3, which is the same on every machine and in every release, so it may be stored. Safe in a
 * signal handler.
 */
uint64_t xp_hash_bytes(const void *bytes, size_t length, uint64_t seed);
uint64_t xp_hash_text(const char *text, uint64_t seed);

#endif
