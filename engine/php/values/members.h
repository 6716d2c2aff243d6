/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_VALUES_MEMBERS_H
#define XP_PHP_VALUES_MEMBERS_H

#include "engine/php/values/value.h"

/*
 * The members of PHP's arrays, objects and calls, and which of them are secret. They are read from
 * memory, never through an object's handlers: those may run the site's code or change the object.
 */

typedef struct {
    xp_value_t key; /* an integer or a string; missing for an argument passed by position */
    xp_value_t value;
    bool secret;      /* by its name: the value may be learnt, but never shown or tested */
    bool is_doubtful; /* The name may mean something harmless, as `$key` mostly does. */
} xp_php_member_t;

/** What a query may see of a member. */
xp_value_t xp_member_visible(const xp_php_member_t *member);

/** Follows references. NULL and undefined values are missing. */
xp_value_t xp_php_value(const zval *value);

/** @return false if there is no such member */
bool xp_php_element(xp_php_member_t *member, const HashTable *array, const xp_value_t *key);
bool xp_php_property(xp_php_member_t *member, const zend_object *object, const xp_value_t *name);

/** Whether the `name` or `key` of this array or object says that its `value` is a secret. */
bool xp_php_has_secret_label(const xp_redact_rules_t *rules, const xp_value_t *holder);

/** Also finds a parameter that was left to its default. */
bool xp_php_argument(xp_php_member_t *member, const zend_execute_data *frame, uint32_t position);

/** Whether the names of a function and its arguments say that it returns a secret. */
bool xp_php_result_is_secret(const zend_execute_data *frame);

/** Steps through members, none of which may change meanwhile. */
typedef struct {
    const zend_execute_data *frame;
    const zend_object *object;
    const HashTable *table;
    uint32_t slot;
    HashPosition position;
} xp_members_t;

/** The elements of an array, or the properties of an object. */
void xp_members_of_value(xp_members_t *members, const xp_value_t *value);

/** The arguments that were passed: by position, then those that a variadic took by name. */
void xp_members_of_call(xp_members_t *members, const zend_execute_data *frame);

bool xp_members_next(xp_php_member_t *member, xp_members_t *members);

uint32_t xp_php_argument_count(const zend_execute_data *frame);

#endif
