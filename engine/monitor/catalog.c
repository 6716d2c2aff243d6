/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/catalog.h"

#include <string.h>

#define FILE_BUCKETS 4096
#define FILE_WAYS 8
#define SLOT_COUNT 131072
#define PROBES_MAX 256
#define HEAP_WORDS                                                                                 \
    ((XP_CATALOG_SIZE / sizeof(uint32_t)) - (size_t)FILE_BUCKETS * FILE_WAYS - SLOT_COUNT - 1)

/* A declaration is an entry too. Its bytes are the links, and its owner the flags. */
#define KIND_DECLARATION 0x7F

struct xp_catalog_t {
    _Atomic uint32_t files[FILE_BUCKETS][FILE_WAYS];
    _Atomic uint32_t slots[SLOT_COUNT]; /* An open-addressed set of entries. */
    _Atomic uint32_t used;
    uint32_t heap[HEAP_WORDS]; /* An entry is known by 1 + the index of its first word. */
};

_Static_assert(sizeof(struct xp_catalog_t) <= XP_CATALOG_SIZE, "the catalog must fit its region");

typedef struct {
    _Atomic uint32_t declaration;
    uint32_t owner;
    uint16_t kind;
    uint16_t length;
    char bytes[];
} entry_t;

/* An entry's fields, each read once. */
typedef struct {
    uint32_t kind;
    uint32_t owner;
    const char *bytes;
    size_t length;
} content_t;

static size_t words_for(size_t length)
{
    return (sizeof(entry_t) + length + sizeof(uint32_t) - 1) / sizeof(uint32_t);
}

static entry_t *entry_at(const xp_catalog_t *catalog, uint32_t reference)
{
    return (entry_t *)&catalog->heap[reference - 1];
}

static bool read_content(content_t *content, const xp_catalog_t *catalog, uint32_t reference)
{
    const volatile entry_t *entry;

    if (reference == 0 || reference - 1 > HEAP_WORDS - words_for(0)) {
        return false;
    }
    entry = entry_at(catalog, reference);
    *content = (content_t){entry->kind, entry->owner, (const char *)entry->bytes, entry->length};
    return reference - 1 + words_for(content->length) <= HEAP_WORDS;
}

static unsigned char folded(const content_t *content, size_t position)
{
    unsigned char byte = (unsigned char)content->bytes[position];

    return content->kind != KIND_DECLARATION && byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
}

static uint32_t hash_of(const content_t *content)
{
    uint64_t hash = ((uint64_t)content->owner << 8) | content->kind;

    for (size_t i = 0; i < content->length; i++) {
        hash = (hash * 0x100000001B3ULL) ^ folded(content, i);
    }
    return (uint32_t)((hash * 0x9E3779B97F4A7C15ULL) >> 32);
}

static bool holds(const xp_catalog_t *catalog, uint32_t reference, const content_t *wanted)
{
    content_t found;

    if (!read_content(&found, catalog, reference) || found.kind != wanted->kind ||
        found.owner != wanted->owner || found.length != wanted->length) {
        return false;
    }
    for (size_t i = 0; i < found.length; i++) {
        if (folded(&found, i) != folded(wanted, i)) {
            return false;
        }
    }
    return true;
}

static uint32_t append(xp_catalog_t *catalog, const content_t *content)
{
    uint32_t words = (uint32_t)words_for(content->length);
    uint32_t start = atomic_load_explicit(&catalog->used, memory_order_relaxed);
    entry_t *entry;

    do {
        if (start > HEAP_WORDS - words) {
            return 0;
        }
    } while (!atomic_compare_exchange_weak(&catalog->used, &start, start + words));

    entry = entry_at(catalog, start + 1);
    atomic_store_explicit(&entry->declaration, 0, memory_order_relaxed);
    entry->owner = content->owner;
    entry->kind = (uint16_t)content->kind;
    entry->length = (uint16_t)content->length;
    memcpy(entry->bytes, content->bytes, content->length);
    return start + 1;
}

/* @param writable the same catalog, to add the entry if it is missing; NULL only looks */
static uint32_t look_up(const xp_catalog_t *catalog, xp_catalog_t *writable,
                        const content_t *content)
{
    uint32_t hash = hash_of(content);
    uint32_t added = 0;

    for (uint32_t probe = 0; probe < PROBES_MAX; probe++) {
        uint32_t slot = (hash + probe) % SLOT_COUNT;
        uint32_t found = atomic_load_explicit(&catalog->slots[slot], memory_order_acquire);

        if (found == 0) {
            if (added == 0 && (writable == NULL || (added = append(writable, content)) == 0)) {
                return 0;
            }
            if (atomic_compare_exchange_strong(&writable->slots[slot], &found, added)) {
                return added;
            }
        }
        if (holds(catalog, found, content)) {
            return found;
        }
    }
    return 0;
}

xp_symbol_t xp_catalog_intern(xp_catalog_t *catalog, xp_symbol_kind_t kind, xp_symbol_t owner,
                              const char *name, size_t length)
{
    content_t content = {kind, owner, name, length};

    return length <= XP_CATALOG_NAME_MAX ? look_up(catalog, catalog, &content) : 0;
}

xp_symbol_t xp_catalog_find(const xp_catalog_t *catalog, xp_symbol_kind_t kind, xp_symbol_t owner,
                            const char *name, size_t length)
{
    content_t content = {kind, owner, name, length};

    return look_up(catalog, NULL, &content);
}

xp_symbol_t xp_catalog_declare(xp_catalog_t *catalog, const xp_symbol_info_t *info)
{
    size_t count =
        info->link_count < XP_CATALOG_LINKS_MAX ? info->link_count : XP_CATALOG_LINKS_MAX;
    content_t content = {KIND_DECLARATION, info->flags | XP_SYMBOL_DECLARED,
                         count > 0 ? (const char *)info->links : "", count * sizeof *info->links};
    xp_symbol_t symbol =
        xp_catalog_intern(catalog, info->kind, info->owner, info->name, info->length);
    uint32_t declaration = symbol != 0 ? look_up(catalog, catalog, &content) : 0;
    entry_t *entry;

    if (declaration == 0) {
        return 0;
    }
    /* A caller may have spelled the name first, in another case. */
    entry = entry_at(catalog, symbol);
    if (memcmp(entry->bytes, info->name, info->length) != 0) {
        memcpy(entry->bytes, info->name, info->length);
    }
    atomic_store_explicit(&entry->declaration, declaration, memory_order_release);
    return symbol;
}

bool xp_catalog_read(xp_symbol_info_t *info, const xp_catalog_t *catalog, xp_symbol_t symbol)
{
    content_t name;
    content_t links;

    *info = (xp_symbol_info_t){.name = ""};
    if (!read_content(&name, catalog, symbol) || name.kind < XP_SYMBOL_FUNCTION ||
        name.kind > XP_SYMBOL_METHOD || name.length > XP_CATALOG_NAME_MAX) {
        return false;
    }
    *info = (xp_symbol_info_t){
        .kind = name.kind, .owner = name.owner, .name = name.bytes, .length = name.length};
    if (read_content(&links, catalog, atomic_load(&entry_at(catalog, symbol)->declaration)) &&
        links.kind == KIND_DECLARATION &&
        links.length <= XP_CATALOG_LINKS_MAX * sizeof(xp_symbol_t)) {
        info->flags = links.owner;
        info->links = (const void *)links.bytes;
        info->link_count = links.length / sizeof(xp_symbol_t);
    }
    return true;
}

xp_symbol_t xp_catalog_next(xp_symbol_info_t *info, uint32_t *cursor, const xp_catalog_t *catalog)
{
    while (*cursor < SLOT_COUNT) {
        xp_symbol_t symbol =
            atomic_load_explicit(&catalog->slots[(*cursor)++], memory_order_acquire);

        if (symbol != 0 && xp_catalog_read(info, catalog, symbol) &&
            (info->flags & XP_SYMBOL_DECLARED)) {
            return symbol;
        }
    }
    return 0;
}

static uint32_t file_tag(uint64_t key)
{
    return (uint32_t)(key >> 32) | 1;
}

bool xp_catalog_has_file(const xp_catalog_t *catalog, uint64_t key)
{
    const _Atomic uint32_t *bucket = catalog->files[key % FILE_BUCKETS];

    for (int way = 0; way < FILE_WAYS; way++) {
        if (atomic_load_explicit(&bucket[way], memory_order_relaxed) == file_tag(key)) {
            return true;
        }
    }
    return false;
}

/*
 * The newest key goes first and the oldest falls out. A race only makes a file be published again.
 */
void xp_catalog_add_file(xp_catalog_t *catalog, uint64_t key)
{
    _Atomic uint32_t *bucket = catalog->files[key % FILE_BUCKETS];
    uint32_t tag = file_tag(key);

    if (xp_catalog_has_file(catalog, key)) {
        return;
    }
    for (int way = 0; way < FILE_WAYS && tag != 0; way++) {
        tag = atomic_exchange_explicit(&bucket[way], tag, memory_order_relaxed);
    }
}
