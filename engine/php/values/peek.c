/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/values/peek.h"

#define MAX_SEARCHED_OBJECTS 10000

static const zval *followed(const zval *value)
{
    if (value && Z_TYPE_P(value) == IS_INDIRECT) {
        value = Z_INDIRECT_P(value);
    }
    if (value && Z_ISREF_P(value)) {
        value = Z_REFVAL_P(value);
    }
    return value && Z_TYPE_P(value) != IS_UNDEF ? value : NULL;
}

const zval *xp_property_slot(const zend_object *object, const char *name, size_t length)
{
    const zend_property_info *info =
        zend_hash_str_find_ptr(&object->ce->properties_info, name, length);

    /* A property with hooks may have no slot. */
    if (info != NULL && !(info->flags & ZEND_ACC_STATIC) &&
        OBJ_PROP_TO_NUM(info->offset) < (uint32_t)object->ce->default_properties_count) {
        return OBJ_PROP(object, info->offset);
    }
    return object->properties != NULL ? zend_hash_str_find(object->properties, name, length) : NULL;
}

const zval *xp_peek_member(const zval *holder, const char *name)
{
    holder = followed(holder);
    switch (holder ? Z_TYPE_P(holder) : IS_UNDEF) {
    case IS_ARRAY:
        return followed(zend_hash_str_find(Z_ARRVAL_P(holder), name, strlen(name)));
    case IS_OBJECT:
        return followed(xp_property_slot(Z_OBJ_P(holder), name, strlen(name)));
    default:
        return NULL;
    }
}

const zval *xp_peek_path(const zval *holder, const char *const *names)
{
    for (; holder && *names; names++) {
        holder = xp_peek_member(holder, *names);
    }
    return holder;
}

const zval *xp_peek_index(const zval *array, zend_ulong index)
{
    const HashTable *table = xp_as_array(followed(array));

    return table ? followed(zend_hash_index_find(table, index)) : NULL;
}

const zval *xp_peek_first(const zval *array)
{
    HashTable *table = (HashTable *)xp_as_array(followed(array));
    HashPosition position = 0;

    return table ? followed(zend_hash_get_current_data_ex(table, &position)) : NULL;
}

const zval *xp_peek_global(const char *name)
{
    return followed(zend_hash_str_find(&EG(symbol_table), name, strlen(name)));
}

const zval *xp_peek_constant(const char *name)
{
    const zend_constant *constant = zend_hash_str_find_ptr(EG(zend_constants), name, strlen(name));

    return constant ? &constant->value : NULL;
}

const zend_class_entry *xp_peek_class(const char *lower_case_name)
{
    const zend_class_entry *class =
        zend_hash_str_find_ptr(EG(class_table), lower_case_name, strlen(lower_case_name));

    return class && class->ce_flags & ZEND_ACC_LINKED ? class : NULL;
}

const zval *xp_peek_static(const char *lower_case_class, const char *name)
{
    const zend_class_entry *class = xp_peek_class(lower_case_class);
    const zend_property_info *info =
        class ? zend_hash_str_find_ptr(&class->properties_info, name, strlen(name)) : NULL;

    /* PHP makes a class's table when the request first uses it. */
    const zval *statics = info && info->flags & ZEND_ACC_STATIC ? CE_STATIC_MEMBERS(class) : NULL;

    return statics ? followed(&statics[info->offset]) : NULL;
}

static bool runs_user_code(const zend_execute_data *frame)
{
    return frame && frame->func && ZEND_USER_CODE(frame->func->type);
}

const zval *xp_peek_argument(const zend_execute_data *frame, uint32_t position)
{
    if (!runs_user_code(frame)) {
        return NULL;
    }
    if (position == 0) {
        return Z_TYPE(frame->This) == IS_OBJECT ? &frame->This : NULL;
    }
    return position <= MIN(ZEND_CALL_NUM_ARGS(frame), frame->func->op_array.num_args)
               ? followed(ZEND_CALL_ARG(frame, position))
               : NULL;
}

const zval *xp_peek_local(const zend_execute_data *frame, const char *name)
{
    for (int i = 0; runs_user_code(frame) && i < (int)frame->func->op_array.last_var; i++) {
        if (xp_string_is(frame->func->op_array.vars[i], name)) {
            return followed(ZEND_CALL_VAR_NUM(frame, i));
        }
    }
    return NULL;
}

const zend_execute_data *xp_peek_frame(const zend_execute_data *frame, const char *function,
                                       unsigned max_frames)
{
    for (; frame && max_frames > 0; frame = frame->prev_execute_data, max_frames--) {
        if (frame->func && xp_string_is(frame->func->common.function_name, function)) {
            return frame;
        }
    }
    return NULL;
}

bool xp_peek_next_instance(zval *object, const zend_class_entry *class)
{
    const zend_objects_store *store = &EG(objects_store);
    uint32_t end = class && store->object_buckets ? MIN(store->top, MAX_SEARCHED_OBJECTS) : 0;

    for (uint32_t i = Z_ISUNDEF_P(object) ? 1 : Z_OBJ_HANDLE_P(object) + 1; i < end; i++) {
        zend_object *found = store->object_buckets[i];

        if (found && IS_OBJ_VALID(found) && !(OBJ_FLAGS(found) & IS_OBJ_FREE_CALLED) &&
            instanceof_function(found->ce, class)) {
            ZVAL_OBJ(object, found);
            return true;
        }
    }
    return false;
}
