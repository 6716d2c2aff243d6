/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_STACKS_H
#define XP_PHP_TRACING_STACKS_H

#include "engine/php/core/frames.h"

/*
 * Sets the journal's current stack. Only what differs from the last one is written, and a
 * function's name only once in a run. Hooks and templates get frames of their own (framework.h).
 */

/**
 * @param frame the innermost frame, or NULL for an empty stack
 * @param leaf a built-in function that `frame` called, or NULL
 */
void xp_stack_record(const zend_execute_data *frame, const zend_function *leaf);

/** For a stack that is gone: set the frame at `depth`, from 0 on, as the innermost. */
void xp_stack_describe(size_t depth, const xp_frame_parts_t *parts, uint32_t line);

/** Tells stacks apart within one run, by their inner frames' functions and lines. */
uint64_t xp_stack_hash(const zend_execute_data *frame);

#endif
