/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/values/members.h"

#include <zend_exceptions.h>

#include "engine/php/values/parameters.h"
#include "engine/php/values/peek.h"
#include "engine/php/values/secrets.h"
#include "engine/base/ascii.h"

/* Longer strings are values, not the names of settings. */
#define SETTING_NAME_MAX 96
#define SETTING_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:"

xp_value_t xp_member_visible(const xp_php_member_t *member)
{
    const xp_value_t *value = &member->value;
    bool tells_nothing = value->type == XP_VALUE_MISSING || value->type == XP_VALUE_NULL ||
                         value->type == XP_VALUE_BOOL ||
                         (value->type == XP_VALUE_STRING && value->string.length == 0);

    return member->secret && !tells_nothing ? xp_value_of_type(XP_VALUE_SECRET) : *value;
}

static xp_value_t string_value(const zend_string *string)
{
    return xp_value_string(ZSTR_VAL(string), ZSTR_LEN(string));
}

static xp_value_t array_value(const HashTable *array)
{
    return (xp_value_t){.type = XP_VALUE_ARRAY, .handle = array};
}

static xp_value_t object_value(const zend_object *object)
{
    return (xp_value_t){.type = XP_VALUE_OBJECT, .handle = object};
}

xp_value_t xp_php_value(const zval *value)
{
    if (value != NULL && Z_TYPE_P(value) == IS_INDIRECT) {
        value = Z_INDIRECT_P(value);
    }
    if (value != NULL && Z_ISREF_P(value)) {
        value = Z_REFVAL_P(value);
    }
    switch (value != NULL ? Z_TYPE_P(value) : IS_UNDEF) {
    case IS_NULL:
        return xp_value_of_type(XP_VALUE_NULL);
    case IS_FALSE:
    case IS_TRUE:
        return (xp_value_t){.type = XP_VALUE_BOOL, .boolean = Z_TYPE_P(value) == IS_TRUE};
    case IS_LONG:
        return xp_value_integer(Z_LVAL_P(value));
    case IS_DOUBLE:
        return (xp_value_t){.type = XP_VALUE_FLOAT, .real = Z_DVAL_P(value)};
    case IS_STRING:
        return string_value(Z_STR_P(value));
    case IS_ARRAY:
        return array_value(Z_ARR_P(value));
    case IS_OBJECT:
        return zend_string_equals_literal(Z_OBJCE_P(value)->name, "SensitiveParameterValue")
                   ? xp_value_of_type(XP_VALUE_SECRET)
                   : object_value(Z_OBJ_P(value));
    case IS_RESOURCE:
        return (xp_value_t){.type = XP_VALUE_RESOURCE, .handle = Z_RES_P(value)};
    default:
        return xp_value_of_type(XP_VALUE_MISSING);
    }
}

/* A private or protected property's key is "\0scope\0name", also in an array cast from it. */
static xp_value_t unmangled(xp_value_t key)
{
    const char *bytes = key.string.bytes;
    const char *name;

    if (key.string.length == 0 || bytes[0] != '\0') {
        return key;
    }
    name = (const char *)memrchr(bytes, '\0', key.string.length) + 1;
    return xp_value_string(name, key.string.length - (size_t)(name - bytes));
}

static bool is_secret_name(xp_value_t name)
{
    if (name.type != XP_VALUE_STRING) {
        return false;
    }
    name = unmangled(name);
    return xp_redact_is_secret_name(xp_php_secrets()->rules, name.string.bytes, name.string.length);
}

static bool name_is(const xp_value_t *name, const char *text)
{
    return name->string.length == strlen(text) &&
           memcmp(name->string.bytes, text, name->string.length) == 0;
}

bool xp_php_has_secret_label(const xp_redact_rules_t *rules, const xp_value_t *holder)
{
    static const char *const names[] = {"name", "key", "Name", "Key", "NAME", "KEY"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        xp_value_t label =
            xp_php_value(holder->type == XP_VALUE_OBJECT
                             ? xp_property_slot(holder->handle, names[i], strlen(names[i]))
                             : zend_hash_str_find(holder->handle, names[i], strlen(names[i])));

        if (label.type == XP_VALUE_STRING &&
            xp_redact_is_secret_label(rules, label.string.bytes, label.string.length)) {
            return true;
        }
    }
    return false;
}

static bool is_secret_pair(const xp_value_t *holder, xp_value_t key)
{
    if (key.type != XP_VALUE_STRING) {
        return false;
    }
    key = unmangled(key);
    return xp_is_word(key.string.bytes, key.string.length, "value") &&
           xp_php_has_secret_label(xp_php_secrets()->rules, holder);
}

static bool set_element(xp_php_member_t *member, xp_value_t holder, xp_value_t key,
                        const zval *value)
{
    *member = (xp_php_member_t){.key = key, .value = xp_php_value(value)};
    member->secret = is_secret_name(key);
    member->is_doubtful = member->secret && name_is(&key, "key");
    if (!member->secret && is_secret_pair(&holder, key)) {
        member->secret = member->is_doubtful = true;
    }
    return member->value.type != XP_VALUE_MISSING;
}

static bool set_property(xp_php_member_t *member, const zend_object *object, xp_value_t name,
                         const zval *value)
{
    name = unmangled(name);
    if (!set_element(member, object_value(object), name, value)) {
        return false;
    }
    /* An exception's trace holds its callers' arguments, with no names to judge them by. */
    if ((name_is(&name, "trace") || name_is(&name, "string")) &&
        instanceof_function(object->ce, zend_ce_throwable)) {
        member->value = xp_value_of_type(XP_VALUE_SECRET);
    }
    return true;
}

bool xp_php_element(xp_php_member_t *member, const HashTable *array, const xp_value_t *key)
{
    /* PHP's "12" is the key 12. Its test reads a terminated string. */
    char digits[MAX_LENGTH_OF_LONG + 1] = "";
    zend_ulong index;

    if (key->type == XP_VALUE_INT) {
        return set_element(member, array_value(array), *key,
                           zend_hash_index_find(array, (zend_ulong)key->integer));
    }
    if (key->string.length < sizeof digits) {
        memcpy(digits, key->string.bytes, key->string.length);
    }
    return set_element(member, array_value(array), *key,
                       ZEND_HANDLE_NUMERIC_STR(digits, key->string.length, index)
                           ? zend_hash_index_find(array, index)
                           : zend_hash_str_find(array, key->string.bytes, key->string.length));
}

bool xp_php_property(xp_php_member_t *member, const zend_object *object, const xp_value_t *name)
{
    return set_property(member, object, *name,
                        xp_property_slot(object, name->string.bytes, name->string.length));
}

/* The observer meets a call before its defaults are filled in. */
static const zval *declared_argument(const zend_execute_data *frame, uint32_t position)
{
    const zval *variable = ZEND_CALL_VAR_NUM(frame, position);
    const zend_op_array *code = &frame->func->op_array;

    if (Z_ISUNDEF_P(variable) && position < code->last) {
        const zend_op *receiver = &code->opcodes[position];

        if (receiver->opcode == ZEND_RECV_INIT && receiver->op1.num == position + 1) {
            return RT_CONSTANT(receiver, receiver->op2);
        }
    }
    return variable;
}

static const zval *argument_slot(const zend_execute_data *frame, uint32_t position)
{
    const zend_function *function = frame->func;
    bool is_user = ZEND_USER_CODE(function->type);

    if (is_user && position < function->op_array.num_args) {
        return declared_argument(frame, position);
    }
    if (position >= ZEND_CALL_NUM_ARGS(frame)) {
        return NULL;
    }
    /* Entering a user function moves its extra arguments past its variables and temporaries. */
    if (is_user) {
        position += (uint32_t)function->op_array.last_var + function->op_array.T -
                    function->op_array.num_args;
    }
    return ZEND_CALL_VAR_NUM(frame, position);
}

static bool is_secret_parameter(const zend_function *function, uint32_t position)
{
    return xp_php_parameter_secrecy(function, position) != XP_PARAMETER_PLAIN;
}

/* Whether an argument names a secret setting, as in update_option("api_key", $value). */
static bool names_a_secret(const zend_execute_data *frame, uint32_t position)
{
    xp_value_t value = xp_php_value(argument_slot(frame, position));

    return value.type == XP_VALUE_STRING && value.string.length <= SETTING_NAME_MAX &&
           strspn(value.string.bytes, SETTING_CHARACTERS) == value.string.length &&
           is_secret_name(value) &&
           /* Otherwise what is hidden would tell something about a password. */
           !is_secret_parameter(frame->func, position) &&
           !xp_secrets_equal(xp_php_secrets(), value.string.bytes, value.string.length);
}

bool xp_php_argument(xp_php_member_t *member, const zend_execute_data *frame, uint32_t position)
{
    *member = (xp_php_member_t){.value = xp_php_value(argument_slot(frame, position))};
    if (member->value.type == XP_VALUE_MISSING) {
        return false;
    }
    xp_secrecy_t secrecy = xp_php_parameter_secrecy(frame->func, position);

    if (secrecy != XP_PARAMETER_PLAIN) {
        member->secret = true;
        member->is_doubtful = secrecy == XP_PARAMETER_DOUBTFUL;
    } else if (position > 0) {
        member->secret = member->is_doubtful = names_a_secret(frame, position - 1);
    }
    return true;
}

bool xp_php_result_is_secret(const zend_execute_data *frame)
{
    /* As in getenv("DB_PASSWORD") and get_user_meta($id, "session_tokens"). */
    return names_a_secret(frame, 0) || names_a_secret(frame, 1) ||
           xp_php_function_names_a_secret(frame->func);
}

static const HashTable *named_extras(const zend_execute_data *frame)
{
    return ZEND_CALL_INFO(frame) & ZEND_CALL_HAS_EXTRA_NAMED_PARAMS ? frame->extra_named_params
                                                                    : NULL;
}

uint32_t xp_php_argument_count(const zend_execute_data *frame)
{
    const HashTable *named = named_extras(frame);

    return ZEND_CALL_NUM_ARGS(frame) + (named != NULL ? zend_hash_num_elements(named) : 0);
}

void xp_members_of_value(xp_members_t *members, const xp_value_t *value)
{
    const zend_object *object = value->type == XP_VALUE_OBJECT ? value->handle : NULL;

    *members = (xp_members_t){.object = object,
                              .table = object != NULL ? object->properties : value->handle};
}

void xp_members_of_call(xp_members_t *members, const zend_execute_data *frame)
{
    *members = (xp_members_t){.frame = frame, .table = named_extras(frame)};
}

static bool next_declared_property(xp_php_member_t *member, xp_members_t *members)
{
    const zend_class_entry *class = members->object->ce;

    while (class->properties_info_table != NULL &&
           members->slot < (uint32_t) class->default_properties_count) {
        const zend_property_info *info = class->properties_info_table[members->slot++];

        if (info != NULL && set_property(member, members->object, string_value(info->name),
                                         OBJ_PROP(members->object, info->offset))) {
            return true;
        }
    }
    return false;
}

static bool next_in_table(xp_php_member_t *member, xp_members_t *members)
{
    /* PHP's iteration functions take no const table, but change only the position. */
    HashTable *table = (HashTable *)members->table;
    const zval *value;

    while (table != NULL && (value = zend_hash_get_current_data_ex(table, &members->position))) {
        zend_string *name = NULL;
        zend_ulong index = 0;
        bool is_named = zend_hash_get_current_key_ex(table, &name, &index, &members->position) ==
                        HASH_KEY_IS_STRING;
        xp_value_t key = is_named ? string_value(name) : xp_value_integer((int64_t)index);

        zend_hash_move_forward_ex(table, &members->position);
        if (members->object != NULL && Z_TYPE_P(value) == IS_INDIRECT) {
            continue; /* A declared property, seen already. */
        }
        if (set_element(member,
                        members->object != NULL ? object_value(members->object)
                                                : array_value(table),
                        members->object != NULL && is_named ? unmangled(key) : key, value)) {
            return true;
        }
    }
    return false;
}

bool xp_members_next(xp_php_member_t *member, xp_members_t *members)
{
    const zend_execute_data *frame = members->frame;

    if (frame != NULL && members->slot < ZEND_CALL_NUM_ARGS(frame)) {
        xp_php_argument(member, frame, members->slot++);
        return true;
    }
    if (members->object != NULL && next_declared_property(member, members)) {
        return true;
    }
    if (!next_in_table(member, members)) {
        return false;
    }
    if (frame != NULL) {
        member->secret |= is_secret_parameter(frame->func, frame->func->common.num_args);
    }
    return true;
}
