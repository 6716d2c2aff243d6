/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/core/builtin.h"

#define MAX_ARGUMENTS 3

zend_internal_function *xp_builtin_in(const HashTable *table, const char *name)
{
    zend_function *function = zend_hash_str_find_ptr(table, name, strlen(name));

    return function && function->type == ZEND_INTERNAL_FUNCTION ? &function->internal_function
                                                                : NULL;
}

static xp_builtin_t copy_of(const zend_internal_function *function)
{
    xp_builtin_t builtin = {0};

    if (function) {
        builtin.function = *function;
    }
    return builtin;
}

xp_builtin_t xp_builtin_find(const char *name)
{
    return copy_of(xp_builtin_in(CG(function_table), name));
}

xp_builtin_t xp_builtin_find_method(const char *class_name, const char *name)
{
    const zend_class_entry *class =
        zend_hash_str_find_ptr(CG(class_table), class_name, strlen(class_name));

    return copy_of(class ? xp_builtin_in(&class->function_table, name) : NULL);
}

static void call_on(zval *result, xp_builtin_t *builtin, zend_object *object, const zval *arguments,
                    uint32_t count)
{
    union {
        zend_execute_data frame;
        zval slots[ZEND_CALL_FRAME_SLOT + MAX_ARGUMENTS];
    } call = {0};
    zend_execute_data *caller = EG(current_execute_data);

    ZVAL_NULL(result);
    if (!builtin->function.handler || count > MAX_ARGUMENTS) {
        return;
    }
    if (object) {
        ZVAL_OBJ(&call.frame.This, object);
    }
    call.frame.func = (zend_function *)&builtin->function;
    call.frame.prev_execute_data = caller;
    ZEND_CALL_NUM_ARGS(&call.frame) = count;
    for (uint32_t i = 0; i < count; i++) {
        ZVAL_COPY_VALUE(&call.slots[ZEND_CALL_FRAME_SLOT + i], &arguments[i]);
    }
    /* A bailout sets this to NULL. */
    EG(current_execute_data) = &call.frame;
    builtin->function.handler(&call.frame, result);
    EG(current_execute_data) = caller;
}

void xp_builtin_call(zval *result, xp_builtin_t *builtin, const zval *arguments, uint32_t count)
{
    call_on(result, builtin, NULL, arguments, count);
}

void xp_builtin_call_method(zval *result, xp_builtin_t *method, zend_object *object)
{
    call_on(result, method, object, NULL, 0);
}
