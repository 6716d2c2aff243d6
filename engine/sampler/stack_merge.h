/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_STACK_MERGE_H
#define XP_SAMPLER_STACK_MERGE_H

#include "engine/sampler/runtime.h"
#include "engine/sampler/unwind.h"

/** A thread's two stacks, both innermost first. */
typedef struct {
    const xp_native_frame_t *native;
    size_t native_count;
    bool rooted;
    const xp_script_stack_t *script;
    const uintptr_t *interpreter; /**< Where each of the XP_INTERPRETER_PARTS starts. */
} xp_stacks_t;

/**
 * Make one stack of the two. Each call of the interpreter is followed by the script frames that it
 * runs, and a built-in function by its machine code. Async-signal-safe.
 * @param frames  a native frame's `place` is its address in this process, and it has no library
 * @return how many frames the whole stack has; only `capacity` of them are written
 */
size_t xp_stack_merge(xp_record_frame_t *frames, size_t capacity, const xp_stacks_t *stacks);

#endif
