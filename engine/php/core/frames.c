/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/core/frames.h"

#include "engine/base/hot.h"

XP_HOT xp_frame_parts_t xp_frame_parts(const zend_function *function)
{
    uint32_t closure_flags = function->common.fn_flags & (ZEND_ACC_CLOSURE | ZEND_ACC_FAKE_CLOSURE);
    xp_frame_parts_t parts = {0};

    if (function->common.function_name) {
        parts.function = ZSTR_VAL(function->common.function_name);
        parts.function_length = ZSTR_LEN(function->common.function_name);
    }
    if (function->common.scope) {
        parts.class_name = ZSTR_VAL(function->common.scope->name);
        parts.class_length = ZSTR_LEN(function->common.scope->name);
    }
    if (ZEND_USER_CODE(function->type) && function->op_array.filename) {
        parts.file = ZSTR_VAL(function->op_array.filename);
        parts.file_length = ZSTR_LEN(function->op_array.filename);
        parts.first_line = function->op_array.line_start;
        parts.is_closure = closure_flags == ZEND_ACC_CLOSURE;
    }
    return parts;
}

size_t xp_frame_name(char name[XP_FRAME_NAME_SIZE], const zend_function *function)
{
    xp_frame_parts_t parts = xp_frame_parts(function);
    return xp_frame_name_format(name, &parts);
}
