/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_LIBRARY_H
#define XP_SAMPLER_LIBRARY_H

#include <stdatomic.h>

#include "engine/sampler/memory.h"

/*
 * The executables and libraries that a session's frames are in. Each process loads a file at a
 * different address, so a frame is sent as an index into this shared table and an address within
 * the file.
 */

#define XP_MAX_LIBRARIES 512
#define XP_BUILD_ID_SIZE 32
#define XP_NO_LIBRARY UINT16_MAX

typedef struct {
    uint8_t length; /**< 0 if the file has none. */
    uint8_t bytes[XP_BUILD_ID_SIZE];
} xp_build_id_t;

typedef struct {
    xp_build_id_t build_id;
    char path[471];
} xp_library_t;

typedef struct {
    _Atomic uint64_t keys[XP_MAX_LIBRARIES]; /**< Each the hash of its entry; 0 is free. */
    xp_library_t entries[XP_MAX_LIBRARIES];
} xp_library_table_t;

void xp_library_table_clear(xp_library_table_t *table);

/** Copy an entry. False if it is free, half written or damaged. */
bool xp_library_table_read(xp_library_t *library, xp_library_table_t *table, unsigned index);

/**
 * Forget the indexes that this process learnt in the last session. No sample may be in progress.
 */
void xp_library_begin_session(void);

/**
 * The index of the loaded object that holds `address`, which is added to the table if it is new.
 * Async-signal-safe.
 * @param offset the address as the file's own symbols give it
 * @return XP_NO_LIBRARY if there is no such object, or the table is full
 */
uint16_t xp_library_locate(uint64_t *offset, xp_library_table_t *table, uintptr_t address,
                           xp_memory_t *memory);

#endif
