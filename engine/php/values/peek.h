/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_VALUES_PEEK_H
#define XP_PHP_VALUES_PEEK_H

#include <php.h>

/*
 * Reads the application's variables from memory. No getter, autoloader or lazy object is run, and
 * nothing is allocated. Each function follows references, takes NULL for a value, and gives NULL
 * for whatever is missing, uninitialised or of another shape. A result lasts until PHP runs again.
 */

/** A property's slot, whatever its visibility. It may be undefined or a reference. */
const zval *xp_property_slot(const zend_object *object, const char *name, size_t length);

/** An array's element or an object's property. */
const zval *xp_peek_member(const zval *holder, const char *name);

/** Members of members. The names end with NULL. */
const zval *xp_peek_path(const zval *holder, const char *const *names);

#define XP_PEEK(holder, ...) xp_peek_path(holder, (const char *const[]){__VA_ARGS__, NULL})

const zval *xp_peek_index(const zval *array, zend_ulong index);
const zval *xp_peek_first(const zval *array);
const zval *xp_peek_global(const char *name);
const zval *xp_peek_constant(const char *name);

/** A class that is already loaded. */
const zend_class_entry *xp_peek_class(const char *lower_case_name);
const zval *xp_peek_static(const char *lower_case_class, const char *name);

/** A user function's parameter as it is now, from 1 on. Position 0 is `$this`. */
const zval *xp_peek_argument(const zend_execute_data *frame, uint32_t position);
const zval *xp_peek_local(const zend_execute_data *frame, const char *name);

/** The nearest frame of a function or method with this name, from `frame` outward. */
const zend_execute_data *xp_peek_frame(const zend_execute_data *frame, const char *function,
                                       unsigned max_frames);

/**
 * Steps through the living instances of a class, among the first 10,000 objects of the request.
 * @param object undefined at first, and then the last instance found
 */
bool xp_peek_next_instance(zval *object, const zend_class_entry *class);

static inline const zend_string *xp_as_string(const zval *value)
{
    return value && Z_TYPE_P(value) == IS_STRING && Z_STRLEN_P(value) > 0 ? Z_STR_P(value) : NULL;
}

static inline const HashTable *xp_as_array(const zval *value)
{
    return value && Z_TYPE_P(value) == IS_ARRAY ? Z_ARRVAL_P(value) : NULL;
}

static inline bool xp_is_true(const zval *value)
{
    return value && Z_TYPE_P(value) == IS_TRUE;
}

/** Unlike PHP's own comparisons, this takes NULL. */
static inline bool xp_string_is(const zend_string *string, const char *text)
{
    return string && ZSTR_LEN(string) == strlen(text) &&
           memcmp(ZSTR_VAL(string), text, ZSTR_LEN(string)) == 0;
}

#endif
