/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_COMPAT_H
#define XP_COMPAT_H

/* What differs between the supported versions of PHP. */

#include <php.h>

/** The name of a declared parameter, without its `$`. Built-in functions keep C strings. */
static inline const char *xp_parameter_name(const zend_function *function, uint32_t position)
{
    if (ZEND_USER_CODE(function->type) || (function->common.fn_flags & ZEND_ACC_USER_ARG_INFO)) {
        return ZSTR_VAL(function->op_array.arg_info[position].name);
    }
    return ((const zend_internal_arg_info *)function->common.arg_info)[position].name;
}

#endif
