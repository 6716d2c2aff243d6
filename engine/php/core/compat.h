/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CORE_COMPAT_H
#define XP_PHP_CORE_COMPAT_H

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

/** Make the VM call zend_interrupt_function soon. Any thread may call this. */
static inline void xp_request_vm_interrupt(void)
{
#if PHP_VERSION_ID >= 80200
    zend_atomic_bool_store_ex(&EG(vm_interrupt), true);
#else
    __atomic_store_n(&EG(vm_interrupt), true, __ATOMIC_SEQ_CST);
#endif
}

/* The tracing JIT of PHP 8.1 crashes when the VM is interrupted in a recursion. */
#define XP_JIT_TAKES_INTERRUPTS (PHP_VERSION_ID >= 80200)

#define XP_OBSERVER_SEES_BUILTINS (PHP_VERSION_ID >= 80200)

/** Whether the VM keeps its frame and opline in fixed registers. */
static inline bool xp_vm_has_global_registers(void)
{
#if PHP_VERSION_ID >= 80200
    return zend_gcc_global_regs();
#elif defined(HAVE_GCC_GLOBAL_REGS)
    return true;
#else
    return false;
#endif
}

/** Whether the compiler may call a built-in function without going through its handler. */
static inline bool xp_function_is_frameless(const zend_function *function)
{
#if PHP_VERSION_ID >= 80400
    return function->internal_function.frameless_function_infos != NULL;
#else
    (void)function;
    return false;
#endif
}

/**
 * Whether opcache owns the opcodes. Unless opcache.file_cache is set, they then lie in its shared
 * memory. is_zend_ptr() could tell, but in older releases it crashes once a huge block exists.
 */
static inline bool xp_code_is_cached(const zend_op_array *code)
{
    return code->refcount == NULL;
}

#endif
