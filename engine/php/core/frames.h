/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CORE_FRAMES_H
#define XP_PHP_CORE_FRAMES_H

#include <php.h>

#include "engine/php/core/frame_name.h"

/* Names and places of live PHP frames. Only PHP's own thread may call these; none allocates. */

/** The pieces of a function's name. They point into the function. */
xp_frame_parts_t xp_frame_parts(const zend_function *function);

/** The function's name by the rules of frame_name.h. @return its length */
size_t xp_frame_name(char name[XP_FRAME_NAME_SIZE], const zend_function *function);

/** False for the engine's own placeholder frames, which no stack should show. */
static inline bool xp_frame_is_visible(const zend_execute_data *frame)
{
    return frame->func && (frame->func->common.function_name || ZEND_USER_CODE(frame->func->type));
}

/** For user code. The opline lies elsewhere while an exception unwinds, or is stale under the JIT.
 */
static inline bool xp_frame_is_at_own_opline(const zend_execute_data *frame)
{
    const zend_op_array *code = &frame->func->op_array;

    return (uintptr_t)frame->opline - (uintptr_t)code->opcodes < code->last * sizeof(zend_op);
}

/** The line that a visible frame is running; 0 for a built-in function. */
static inline uint32_t xp_frame_line(const zend_execute_data *frame)
{
    if (!ZEND_USER_CODE(frame->func->type)) {
        return 0;
    }
    return xp_frame_is_at_own_opline(frame) ? frame->opline->lineno
                                            : frame->func->op_array.line_start;
}

#endif
