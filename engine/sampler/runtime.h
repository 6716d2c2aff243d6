/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_RUNTIME_H
#define XP_SAMPLER_RUNTIME_H

#include "engine/sampler/record.h"
#include "engine/arch/arch.h"
#include "engine/sampler/memory.h"

/*
 * The interface between the sampler and PHP. Under mod_php, the module and the probe are separate
 * shared objects, each with its own copy of the engine. The module's copy does the sampling, and
 * the probe finds it through the symbol below. Under PHP-FPM the probe's own copy does the
 * sampling.
 */

/** Names a `const xp_sampler_link_t *const`. Renumber it when a type in this file changes. */
#define XP_SAMPLER_LINK_SYMBOL "xprof_sampler_link_1"

#define XP_INTERPRETER_PARTS 2

typedef struct {
    xp_record_frame_t frame; /**< XP_RECORD_SCRIPT or XP_RECORD_BUILTIN. */
    uintptr_t handler;       /**< A built-in function's machine code. */
    bool is_entry;           /**< C code entered the interpreter to run this frame. */
} xp_script_frame_t;

/** The runtime's own stack, innermost frame first. */
typedef struct {
    size_t count;
    size_t text_length;
    bool whole; /**< It reaches the runtime's outermost frame. */
    xp_script_frame_t frames[XP_SESSION_MAX_DEPTH];
    char text[XP_RECORD_MAX_TEXT];
} xp_script_stack_t;

/** A language that runs on one thread of this process. */
typedef struct {
    /** An address in each part of the interpreter's loop, which compilers split into hot and cold.
     */
    uintptr_t interpreter[XP_INTERPRETER_PARTS];

    /**
     * Fill an empty stack, reading only through `memory`. Runs in a signal handler or another
     * thread.
     */
    void (*walk)(xp_script_stack_t *stack, xp_memory_t *memory);

    /** An alloc session has begun. In a signal handler, on the runtime's thread. */
    void (*watch_heap)(void);
} xp_runtime_t;

/** What the runtime's thread may ask of the process's sampler. */
typedef struct {
    /** The runtime must outlive the process. */
    void (*offer)(const xp_runtime_t *runtime);

    bool (*counts_allocations)(void);

    /** @param function the allocator, for the innermost frame */
    void (*allocated)(size_t bytes, uintptr_t function, const xp_call_site_t *site);
} xp_sampler_link_t;

#endif
