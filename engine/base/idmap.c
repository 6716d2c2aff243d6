/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/idmap.h"

#define FIRST_CAPACITY 16

void xp_idmap_init(xp_idmap_t *map, apr_pool_t *pool)
{
    *map = (xp_idmap_t){.pool = pool};
}

/* Fibonacci hashing spreads keys that are small, consecutive numbers. */
static size_t home_of(const xp_idmap_t *map, uint64_t key)
{
    return (size_t)((key ^ key >> 29) * 0x9E3779B97F4A7C15U >> 32) & (map->capacity - 1);
}

static xp_idmap_entry_t *find(const xp_idmap_t *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = home_of(map, key);

    while (map->entries[at].value != 0 && map->entries[at].key != key) {
        at = (at + 1) & mask;
    }
    return &map->entries[at];
}

static void grow(xp_idmap_t *map)
{
    xp_idmap_t old = *map;

    map->capacity = old.capacity == 0 ? FIRST_CAPACITY : old.capacity * 4;
    map->entries = apr_pcalloc(map->pool, map->capacity * sizeof(*map->entries));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.entries[i].value != 0) {
            *find(map, old.entries[i].key) = old.entries[i];
        }
    }
}

uint64_t xp_idmap_get(const xp_idmap_t *map, uint64_t key)
{
    return map->capacity == 0 ? 0 : find(map, key)->value;
}

void xp_idmap_prefetch(const xp_idmap_t *map, uint64_t key)
{
    if (map->capacity > 0) {
        __builtin_prefetch(&map->entries[home_of(map, key)]);
    }
}

uint64_t *xp_idmap_slot(xp_idmap_t *map, uint64_t key)
{
    xp_idmap_entry_t *entry;

    if (map->count * 3 >= map->capacity * 2) {
        grow(map);
    }
    entry = find(map, key);
    if (entry->value == 0) {
        entry->key = key;
        map->count++;
    }
    return &entry->value;
}
