/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/hash.h"

#include <string.h>

/* Inlined, so that the probe needs no further library. */
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t xp_hash_bytes(const void *bytes, size_t length, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, length, seed);
}

uint64_t xp_hash_text(const char *text, uint64_t seed)
{
    return xp_hash_bytes(text, strlen(text), seed);
}
