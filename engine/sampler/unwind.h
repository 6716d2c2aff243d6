/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_UNWIND_H
#define XP_SAMPLER_UNWIND_H

#include "engine/sampler/objects.h"

/* Native stacks without frame pointers. Async-signal-safe: no lock, no allocation, no fault. */

typedef enum {
    XP_CODE_FUNCTION, /**< `address` is where the function starts. */
    XP_CODE_UNLISTED, /**< In an object, but in no function of its table. */
    XP_CODE_GENERATED /**< In no object: a JIT's output. */
} xp_code_kind_t;

typedef struct {
    uintptr_t address;
    xp_code_kind_t kind;
} xp_native_frame_t;

#define XP_UNWIND_MEMO_SIZE 256

/** One unwinding thread's state. Zero it once; reset its memory before each stack. */
typedef struct {
    xp_memory_t memory;
    /** A cache by address. Most frames recur, and reading the table is most of a step's cost. */
    struct xp_unwind_memo_t {
        uintptr_t address;
        uintptr_t table_header; /**< Differs if another library is now at this address. */
        uintptr_t function;
        xp_eh_row_t row;
    } memos[XP_UNWIND_MEMO_SIZE];
} xp_unwinder_t;

/** The frame of the code at `address`. */
xp_native_frame_t xp_unwind_locate(uintptr_t address, xp_unwinder_t *unwinder);

/**
 * Walk a stack, innermost frame first.
 * @param rooted  whether the last frame is the thread's first function
 * @return the number of frames
 */
size_t xp_unwind(xp_native_frame_t *frames, bool *rooted, size_t capacity,
                 const xp_registers_t *start, xp_unwinder_t *unwinder);

#endif
