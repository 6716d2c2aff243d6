/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_EH_FRAME_H
#define XP_SAMPLER_EH_FRAME_H

#include "engine/sampler/dwarf.h"

/*
 * Call frame information, read in place from a loaded object's .eh_frame_hdr and .eh_frame: there
 * is no table to build or keep. Async-signal-safe, and safe on any bytes.
 */

typedef struct {
    uintptr_t low, high; /**< No table is read outside these bounds. */
    uintptr_t header;    /**< Of .eh_frame_hdr. */
} xp_eh_frame_t;

/** One function's entry (FDE), with what it inherits (CIE). */
typedef struct {
    uintptr_t start;
    uint64_t code_factor;
    uint64_t data_factor;
    unsigned pointer_encoding;
    bool signal_frame;
    xp_dwarf_cursor_t common_program;
    xp_dwarf_cursor_t program;
} xp_eh_function_t;

/** Find the function that contains `address`. */
bool xp_eh_frame_find(xp_eh_function_t *function, const xp_eh_frame_t *table, uintptr_t address,
                      xp_memory_t *memory);

typedef enum {
    XP_STEP_CALLER, /**< The registers are now the caller's. */
    XP_STEP_ROOT,   /**< The table says that this function has no caller. */
    XP_STEP_FAILED  /**< The registers are unchanged. */
} xp_step_t;

/** Undo the frame of `function`, which is at `address`. */
xp_step_t xp_eh_frame_step(xp_registers_t *registers, const xp_eh_function_t *function,
                           uintptr_t address, xp_memory_t *memory);

#endif
