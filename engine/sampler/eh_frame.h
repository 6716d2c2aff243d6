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
    unsigned return_register;
    bool signal_frame;
    xp_dwarf_cursor_t common_program;
    xp_dwarf_cursor_t program;
} xp_eh_function_t;

/** Find the function that contains `address`. */
bool xp_eh_frame_find(xp_eh_function_t *function, const xp_eh_frame_t *table, uintptr_t address,
                      xp_memory_t *memory);

typedef enum {
    XP_RULE_SAME,
    XP_RULE_UNDEFINED,
    XP_RULE_AT_OFFSET,
    XP_RULE_IS_OFFSET,
    XP_RULE_IN_REGISTER,
    XP_RULE_AT_EXPRESSION,
    XP_RULE_IS_EXPRESSION
} xp_rule_kind_t;

typedef struct {
    xp_rule_kind_t kind;
    uint32_t length; /**< Of an expression. */
    uint64_t value;  /**< An offset from the CFA, a register's number or an expression's address. */
} xp_eh_rule_t;

/** How to find the caller's registers at one instruction. With all zero, no step succeeds. */
typedef struct {
    bool signal_frame;
    unsigned return_register;
    xp_eh_rule_t cfa; /**< XP_RULE_IN_REGISTER, plus cfa_offset, or XP_RULE_IS_EXPRESSION. */
    uint64_t cfa_offset;
    xp_eh_rule_t registers[XP_REGISTER_COUNT];
} xp_eh_row_t;

/** Run the function's program as far as `address`. The row is all zero if that fails. */
void xp_eh_frame_row(xp_eh_row_t *row, const xp_eh_function_t *function, uintptr_t address);

typedef enum {
    XP_STEP_CALLER, /**< The registers are now the caller's. */
    XP_STEP_ROOT,   /**< The table says that this function has no caller. */
    XP_STEP_FAILED  /**< The registers are unchanged. */
} xp_step_t;

/** Undo one frame. */
xp_step_t xp_eh_frame_step(xp_registers_t *registers, const xp_eh_row_t *row, xp_memory_t *memory);

#endif
