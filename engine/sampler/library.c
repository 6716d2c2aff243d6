/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/library.h"

#include <elf.h>
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "engine/base/hash.h"
#include "engine/sampler/objects.h"

#define MAX_SEGMENTS 64
#define MAX_NOTES 16
#define KNOWN_SIZE 512
#define INDEX_MASK UINT64_C(0xffff)

/* A cache of the shared table. Each word has an object's hash above INDEX_MASK, and its index. */
static _Atomic uint64_t known[KNOWN_SIZE];

static struct {
    char path[sizeof(((xp_library_t *)NULL)->path)];
    uintptr_t segments;
    size_t segment_count;
} executable;

static uint64_t key_of(const xp_library_t *library)
{
    return xp_hash_bytes(library, sizeof(*library), 0) | 1;
}

void xp_library_table_clear(xp_library_table_t *table)
{
    for (size_t i = 0; i < XP_MAX_LIBRARIES; i++) {
        atomic_store_explicit(&table->keys[i], 0, memory_order_relaxed);
    }
}

bool xp_library_table_read(xp_library_t *library, xp_library_table_t *table, unsigned index)
{
    if (index >= XP_MAX_LIBRARIES) {
        return false;
    }
    memcpy(library, &table->entries[index], sizeof(*library));
    return key_of(library) == atomic_load(&table->keys[index]) &&
           library->build_id.length <= XP_BUILD_ID_SIZE &&
           library->path[sizeof(library->path) - 1] == '\0';
}

/* Write the entry even if its key is there, since the process that added the key may have died. */
static uint16_t enter(xp_library_table_t *table, const xp_library_t *library)
{
    uint64_t key = key_of(library);

    for (size_t step = 0; step < XP_MAX_LIBRARIES; step++) {
        size_t index = ((key >> 1) + step) % XP_MAX_LIBRARIES;
        uint64_t holder = 0;

        if (atomic_compare_exchange_strong(&table->keys[index], &holder, key) || holder == key) {
            memcpy(&table->entries[index], library, sizeof(*library));
            return (uint16_t)index;
        }
    }
    return XP_NO_LIBRARY;
}

/* The loader has no name for the executable. */
static void find_executable(void)
{
    static const char deleted[] = " (deleted)";
    char *path = executable.path;
    ssize_t length = readlink("/proc/self/exe", path, sizeof(executable.path) - 1);
    const char *as_started = xp_pointer(getauxval(AT_EXECFN));

    if (length <= 0 && as_started) {
        strncpy(path, as_started, sizeof(executable.path) - 1);
    }
    char *suffix = strstr(path, deleted);

    if (suffix) {
        memset(suffix, 0, strlen(suffix));
    }
    executable.segments = getauxval(AT_PHDR);
    executable.segment_count = getauxval(AT_PHNUM);
}

void xp_library_begin_session(void)
{
    if (!executable.segments) {
        find_executable();
    }
    for (size_t i = 0; i < KNOWN_SIZE; i++) {
        atomic_store_explicit(&known[i], 0, memory_order_relaxed);
    }
}

static size_t padded(size_t length)
{
    return (length + 3) & ~(size_t)3;
}

static void search_notes(xp_build_id_t *id, uintptr_t at, uintptr_t end, xp_memory_t *memory)
{
    struct {
        Elf64_Nhdr head;
        char owner[4];
    } note;

    for (int i = 0; i < MAX_NOTES && at < end && xp_memory_read(&note, memory, at, sizeof(note));
         i++) {
        size_t size = note.head.n_descsz;

        if (note.head.n_type == NT_GNU_BUILD_ID && memcmp(note.owner, "GNU", 4) == 0 &&
            size <= XP_BUILD_ID_SIZE &&
            xp_memory_read(id->bytes, memory, at + sizeof(note), size)) {
            id->length = (uint8_t)size;
            return;
        }
        at += sizeof(note.head) + padded(note.head.n_namesz) + padded(size);
    }
}

static void find_build_id(xp_build_id_t *id, uintptr_t bias, uintptr_t segments, size_t count,
                          xp_memory_t *memory)
{
    Elf64_Phdr segment;

    for (size_t i = 0; i < count && i < MAX_SEGMENTS && id->length == 0; i++) {
        if (xp_memory_read(&segment, memory, segments + i * sizeof(segment), sizeof(segment)) &&
            segment.p_type == PT_NOTE) {
            uintptr_t notes = bias + segment.p_vaddr;

            search_notes(id, notes, notes + segment.p_memsz, memory);
        }
    }
}

static void describe(xp_library_t *library, const struct link_map *map, xp_memory_t *memory)
{
    Elf64_Ehdr header;

    memset(library, 0, sizeof(*library));
    for (size_t i = 0; i < sizeof(library->path) - 1; i++) {
        if (!xp_memory_read(&library->path[i], memory, (uintptr_t)map->l_name + i, 1) ||
            library->path[i] == '\0') {
            break;
        }
    }
    if (library->path[0] == '\0') {
        memcpy(library->path, executable.path, sizeof(library->path));
        find_build_id(&library->build_id, map->l_addr, executable.segments,
                      executable.segment_count, memory);
    } else if (xp_memory_read(&header, memory, map->l_addr, sizeof(header)) &&
               memcmp(header.e_ident, ELFMAG, SELFMAG) == 0) {
        find_build_id(&library->build_id, map->l_addr, map->l_addr + header.e_phoff, header.e_phnum,
                      memory);
    }
}

uint16_t xp_library_locate(uint64_t *offset, xp_library_table_t *table, uintptr_t address,
                           xp_memory_t *memory)
{
    xp_object_t object;
    struct link_map map;
    xp_library_t library;

    if (!xp_object_find(&object, address) ||
        !xp_memory_read(&map, memory, object.link_map, offsetof(struct link_map, l_next))) {
        return XP_NO_LIBRARY;
    }
    *offset = address - map.l_addr;

    const uintptr_t identity[] = {object.link_map, object.table.header, (uintptr_t)map.l_ld};
    uint64_t hash = xp_hash_bytes(identity, sizeof(identity), 0);
    _Atomic uint64_t *memo = &known[hash % KNOWN_SIZE];
    uint64_t remembered = atomic_load(memo);

    if ((remembered & ~INDEX_MASK) != (hash & ~INDEX_MASK)) {
        describe(&library, &map, memory);
        remembered = (hash & ~INDEX_MASK) | enter(table, &library);
        atomic_store(memo, remembered);
    }
    return (uint16_t)(remembered & INDEX_MASK);
}
