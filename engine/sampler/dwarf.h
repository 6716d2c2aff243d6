/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_DWARF_H
#define XP_SAMPLER_DWARF_H

#include <string.h>

#include "engine/sampler/memory.h"
#include "engine/arch/arch.h"

/* DWARF's encodings and expressions. Everything here is async-signal-safe. */

/** A position in readable bytes. Reading past the end yields zeros and sets `failed`. */
typedef struct {
    uintptr_t at;
    uintptr_t end;
    bool failed;
} xp_dwarf_cursor_t;

static inline bool xp_dwarf_skip(xp_dwarf_cursor_t *cursor, uint64_t length)
{
    if (length > cursor->end - cursor->at) {
        cursor->at = cursor->end;
        cursor->failed = true;
        return false;
    }
    cursor->at += length;
    return true;
}

/** A little-endian number of 1, 2, 4 or 8 bytes. */
static inline uint64_t xp_dwarf_unsigned(xp_dwarf_cursor_t *cursor, size_t size)
{
    uint64_t value = 0;

    if (xp_dwarf_skip(cursor, size)) {
        memcpy(&value, xp_pointer(cursor->at - size), size);
    }
    return value;
}

/** The same, with its sign extended. All arithmetic here wraps, so the result is unsigned. */
static inline uint64_t xp_dwarf_signed(xp_dwarf_cursor_t *cursor, size_t size)
{
    uint64_t sign = UINT64_C(1) << (size * 8 - 1);

    return (xp_dwarf_unsigned(cursor, size) ^ sign) - sign;
}

uint64_t xp_dwarf_uleb(xp_dwarf_cursor_t *cursor);
uint64_t xp_dwarf_sleb(xp_dwarf_cursor_t *cursor);

/** A pointer in a DW_EH_PE encoding, absolute or relative to its own place. */
uintptr_t xp_dwarf_pointer(xp_dwarf_cursor_t *cursor, unsigned encoding);

/**
 * Evaluate an expression with the operations that call frame information uses. It has no
 * branches, so it always ends.
 * @param initial  pushed first, unless NULL
 */
bool xp_dwarf_evaluate(uintptr_t *result, xp_dwarf_cursor_t expression, const uintptr_t *initial,
                       const xp_registers_t *registers, xp_memory_t *memory);

#endif
