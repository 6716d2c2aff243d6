/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/objects.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A child forked while we list the objects would inherit the loader's lock, held for ever. */
static pthread_mutex_t no_fork = PTHREAD_MUTEX_INITIALIZER;

static void forbid_fork(void)
{
    pthread_mutex_lock(&no_fork);
}

static void allow_fork(void)
{
    pthread_mutex_unlock(&no_fork);
}

static void guard_forks(void)
{
    pthread_atfork(forbid_fork, allow_fork, allow_fork);
}

void xp_objects_visit(xp_object_visitor_t *visitor, void *data)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, guard_forks);
    forbid_fork();
    dl_iterate_phdr(visitor, data);
    allow_fork();
}

#ifdef DLFO_STRUCT_HAS_EH_DBASE

bool xp_object_find(xp_object_t *object, uintptr_t address)
{
    struct dl_find_object found;

    if (_dl_find_object(xp_pointer(address), &found) != 0) {
        return false;
    }
    /* The bounds that it gives may be one segment's, and so leave out the tables. */
    object->table = (xp_eh_frame_t){0, UINTPTR_MAX, (uintptr_t)found.dlfo_eh_frame};
    object->link_map = (uintptr_t)found.dlfo_link_map;
    return true;
}

void xp_objects_refresh(void)
{
}

bool xp_object_is_ready(const struct dl_phdr_info *info, uintptr_t address)
{
    xp_object_t object;

    (void)info;
    return xp_object_find(&object, address);
}

#else

#define MAX_OBJECTS 1024

typedef struct {
    uintptr_t low, high;
    uintptr_t table_header;
    uintptr_t link_map;
} entry_t;

typedef struct {
    unsigned long long loads, unloads; /* The loader's counts, when the list was made. */
    size_t count;
    entry_t entries[MAX_OBJECTS]; /* By address. */
} list_t;

/*
 * Readers use one list while the other is written. A reader that sleeps through two refreshes may
 * get a wrong entry, which at worst ends its stack early.
 */
static list_t lists[2];
static _Atomic unsigned current;

static int compare_to_range(const void *address, const void *range)
{
    const entry_t *entry = range;

    return (*(const uintptr_t *)address >= entry->high) -
           (*(const uintptr_t *)address < entry->low);
}

bool xp_object_find(xp_object_t *object, uintptr_t address)
{
    const list_t *list = &lists[current];
    const entry_t *entry =
        bsearch(&address, list->entries, list->count, sizeof *entry, compare_to_range);

    if (entry) {
        *object = (xp_object_t){{0, UINTPTR_MAX, entry->table_header}, entry->link_map};
    }
    return entry != NULL;
}

static uintptr_t link_map_of(uintptr_t dynamic_section)
{
    const struct link_map *map = _r_debug.r_map;

    while (map && (uintptr_t)map->l_ld != dynamic_section) {
        map = map->l_next;
    }
    return (uintptr_t)map;
}

static int add_object(struct dl_phdr_info *info, size_t size, void *data)
{
    list_t *list = data;
    entry_t entry = {.low = UINTPTR_MAX};

    (void)size;
    if (info->dlpi_adds == lists[current].loads && info->dlpi_subs == lists[current].unloads) {
        return 1;
    }
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;

        if (segment->p_type == PT_LOAD) {
            entry.low = start < entry.low ? start : entry.low;
            entry.high = end > entry.high ? end : entry.high;
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            entry.table_header = start;
        } else if (segment->p_type == PT_DYNAMIC) {
            entry.link_map = link_map_of(start);
        }
    }
    list->loads = info->dlpi_adds;
    list->unloads = info->dlpi_subs;
    list->entries[list->count++] = entry;
    return list->count == MAX_OBJECTS;
}

static int by_address(const void *a, const void *b)
{
    return compare_to_range(&((const entry_t *)a)->low, b);
}

void xp_objects_refresh(void)
{
    list_t *next = &lists[!current];
    Dl_info unused;

    next->count = 0;
    xp_objects_visit(add_object, next);
    if (next->count == 0) {
        return;
    }
    qsort(next->entries, next->count, sizeof *next->entries, by_address);
    /* This waits for any dlopen() that is under way, so that every listed object is relocated. */
    dladdr(lists, &unused);
    current = !current;
}

/* After an unload, a listed address may belong to an object that is still being loaded. */
bool xp_object_is_ready(const struct dl_phdr_info *info, uintptr_t address)
{
    xp_object_t object;

    return info->dlpi_subs == lists[current].unloads && xp_object_find(&object, address);
}

#endif
