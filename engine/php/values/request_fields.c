/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/values/request_fields.h"

#include <php.h>
#include <SAPI.h>
#include <php_variables.h>

#include "engine/php/core/command.h"
#include "engine/php/values/command_line.h"
#include "engine/php/values/members.h"
#include "engine/php/values/secrets.h"
#include "engine/base/ascii.h"

/* Longer than any name that redact.h would show the value of. */
#define NAME_SIZE 640
#define MAX_NESTING 64
#define MAX_LABEL_NAME 128

typedef struct {
    xp_field_kind_t kind;
    xp_field_visit_fn *visit;
    void *context;
    xp_secrets_t *learner; /* takes the secret values of pairs; NULL if they are to be hidden */
    char name[NAME_SIZE];
} walk_t;

static size_t append(walk_t *walk, size_t used, const char *bytes, size_t length)
{
    length = MIN(length, NAME_SIZE - used);
    memcpy(walk->name + used, bytes, length);
    return used + length;
}

static size_t append_key(walk_t *walk, size_t used, const zend_string *key, zend_ulong index,
                         bool nested)
{
    char number[MAX_LENGTH_OF_LONG + 1];

    used = append(walk, used, "[", nested);
    if (key) {
        used = append(walk, used, ZSTR_VAL(key), ZSTR_LEN(key));
    } else {
        const char *digits = zend_print_long_to_buf(number + sizeof number - 1, (zend_long)index);
        used = append(walk, used, digits, strlen(digits));
    }
    return append(walk, used, "]", nested);
}

static const xp_redact_rules_t *rules_of(const walk_t *walk)
{
    return (walk->learner ? walk->learner : xp_php_secrets())->rules;
}

static bool is_secret_pair(const walk_t *walk, const HashTable *array, const zend_string *key)
{
    return key && xp_is_word(ZSTR_VAL(key), ZSTR_LEN(key), "value") &&
           xp_php_has_secret_label(rules_of(walk),
                                   &(xp_value_t){.type = XP_VALUE_ARRAY, .handle = array});
}

/*
 * The field that holds the names of this one's values, as `name[]` does for `value[]`; or NULL.
 * phpMyAdmin sends a row as `fields_name` and `fields`, and WordPress a custom field as
 * `metakey...`.
 */
static const zval *find_labels(const HashTable *array, const zend_string *key, const zval *value)
{
    static const struct {
        const char *values;
        const char *labels;
    } endings[] = {
        {"value", "name"},  {"value", "key"},   {"value", "keyinput"},     {"values", "names"},
        {"values", "keys"}, {"_prev", "_name"}, {"Values", "ColumnNames"}, {"", "_name"},
    };
    char name[MAX_LABEL_NAME];

    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        size_t ending = strlen(endings[i].values);
        size_t stem = ZSTR_LEN(key) - ending;
        size_t length = stem + strlen(endings[i].labels);

        /* `user_name` says nothing about a single `user`. */
        if (ZSTR_LEN(key) < ending || length > sizeof name ||
            (ending == 0 && Z_TYPE_P(value) != IS_ARRAY) ||
            memcmp(ZSTR_VAL(key) + stem, endings[i].values, ending) != 0) {
            continue;
        }
        memcpy(name, ZSTR_VAL(key), stem);
        memcpy(name + stem, endings[i].labels, length - stem);

        const zval *labels = zend_hash_str_find(array, name, length);

        if (labels) {
            return labels;
        }
    }
    return NULL;
}

static bool is_secret_label(const walk_t *walk, const zval *label)
{
    return label && Z_TYPE_P(label) == IS_STRING &&
           xp_redact_is_secret_label(rules_of(walk), Z_STRVAL_P(label), Z_STRLEN_P(label));
}

static void visit_string(walk_t *walk, size_t name_length, const zend_string *value, bool is_secret)
{
    xp_field_t field = {walk->kind, walk->name, name_length, ZSTR_VAL(value), ZSTR_LEN(value)};

    if (is_secret && walk->learner) {
        xp_secrets_add(walk->learner, field.value, field.value_length);
        return;
    }
    if (is_secret && field.value_length > 0) {
        field.value = XP_REDACTED;
        field.value_length = strlen(XP_REDACTED);
    }
    walk->visit(walk->context, &field);
}

/* @param labels the array that names this one's values, element for element; or NULL */
// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it.
static void walk_array(walk_t *walk, const zval *array, size_t prefix, int depth, bool in_secret,
                       const HashTable *labels)
{
    zend_ulong index;
    zend_string *key;
    zval *value;

    if (Z_TYPE_P(array) != IS_ARRAY || depth > MAX_NESTING) {
        return;
    }
    ZEND_HASH_FOREACH_KEY_VAL(Z_ARRVAL_P(array), index, key, value) {
        size_t length = append_key(walk, prefix, key, index, depth > 0);
        const zval *label = NULL;

        if (labels) {
            label = key ? zend_hash_find(labels, key) : zend_hash_index_find(labels, index);
        } else if (key && walk->kind == XP_FIELD_PARAMETER) {
            label = find_labels(Z_ARRVAL_P(array), key, value);
        }
        bool is_secret = in_secret || is_secret_label(walk, label) ||
                         is_secret_pair(walk, Z_ARRVAL_P(array), key);

        if (Z_TYPE_P(value) == IS_STRING) {
            visit_string(walk, length, Z_STR_P(value), is_secret);
        } else {
            walk_array(walk, value, length, depth + 1, is_secret,
                       label && Z_TYPE_P(label) == IS_ARRAY ? Z_ARRVAL_P(label) : NULL);
        }
    }
    ZEND_HASH_FOREACH_END();
}

/* What stood in PHP's globals before the walk of $_SERVER. */
static struct {
    walk_t *walk;
    __typeof__(sapi_module.input_filter) filter;
    char *variables_order;
} borrowed;

/* Stands in for the input filter: it sees each variable, and refuses it so that none is copied. */
static unsigned int intercept_variable(int source, const char *name, char **value, size_t length,
                                       size_t *new_length)
{
    if (source != PARSE_SERVER) {
        return borrowed.filter(source, name, value, length, new_length);
    }
    if (name && *value) {
        borrowed.walk->visit(borrowed.walk->context,
                             &(xp_field_t){XP_FIELD_HEADER, name, strlen(name), *value, length});
    }
    return 0;
}

static void borrow_globals(walk_t *walk)
{
    static char server_only[] = "S";

    borrowed.walk = walk;
    borrowed.filter = sapi_module.input_filter;
    borrowed.variables_order = PG(variables_order);
    sapi_module.input_filter = intercept_variable;
    /* With an E in it, php-cgi would create the script's $_ENV on the way. */
    PG(variables_order) = server_only;
}

static void return_globals(void)
{
    sapi_module.input_filter = borrowed.filter;
    PG(variables_order) = borrowed.variables_order;
    borrowed.walk = NULL;
}

static void walk_environment(const walk_t *walk)
{
    for (char **entry = environ; entry && *entry; entry++) {
        const char *sign = strchr(*entry, '=');

        if (sign) {
            const char *value = xp_command_line_may_be_in(sign + 1) ? XP_REDACTED : sign + 1;

            walk->visit(walk->context,
                        &(xp_field_t){XP_FIELD_HEADER, *entry, (size_t)(sign - *entry), value,
                                      strlen(value)});
        }
    }
}

static void walk_server(walk_t *walk)
{
    zval unfiltered;

    /* A command's $_SERVER also has its arguments, which no name protects. */
    if (xp_is_command()) {
        walk_environment(walk);
        return;
    }
    if (Z_TYPE(PG(http_globals)[TRACK_VARS_SERVER]) == IS_ARRAY) {
        walk_array(walk, &PG(http_globals)[TRACK_VARS_SERVER], 0, 0, false, NULL);
        return;
    }
    if (!sapi_module.register_server_variables || !SG(server_context)) {
        return;
    }
    array_init(&unfiltered);
    borrow_globals(walk);
    zend_try
    {
        sapi_module.register_server_variables(&unfiltered);
    }
    zend_catch
    {
        return_globals();
        zend_bailout();
    }
    zend_end_try();
    return_globals();
    walk_array(walk, &unfiltered, 0, 0, false, NULL);
    zval_ptr_dtor(&unfiltered);
}

static void walk_source(xp_superglobal_t source, xp_field_visit_fn *visit, void *context,
                        xp_secrets_t *learner)
{
    static const struct {
        int global;
        xp_field_kind_t kind;
    } sources[] = {
        [XP_SUPERGLOBAL_GET] = {TRACK_VARS_GET, XP_FIELD_PARAMETER},
        [XP_SUPERGLOBAL_POST] = {TRACK_VARS_POST, XP_FIELD_PARAMETER},
        [XP_SUPERGLOBAL_COOKIE] = {TRACK_VARS_COOKIE, XP_FIELD_COOKIE},
        [XP_SUPERGLOBAL_SERVER] = {TRACK_VARS_SERVER, XP_FIELD_HEADER},
    };
    walk_t walk;

    walk.kind = sources[source].kind;
    walk.visit = visit;
    walk.context = context;
    walk.learner = learner;
    if (source == XP_SUPERGLOBAL_SERVER) {
        walk_server(&walk);
    } else {
        walk_array(&walk, &PG(http_globals)[sources[source].global], 0, 0, false, NULL);
    }
}

/*
 * XML or JSON that was sent with a form's content type, as `curl -d` does. PHP splits it at each &
 * and =, so any part of it may be a name.
 * @return a name that may be shown for all of it, or NULL if the form is one
 */
static const char *name_of_document(const zval *form)
{
    static const char declaration[] = "<?xml_version";
    const zend_string *key;

    if (Z_TYPE_P(form) != IS_ARRAY) {
        return NULL;
    }
    ZEND_HASH_FOREACH_STR_KEY(Z_ARRVAL_P(form), key) {
        if (key && (ZSTR_VAL(key)[0] == '{' || strpbrk(ZSTR_VAL(key), "<\""))) {
            return strcmp(ZSTR_VAL(key), declaration) == 0 ? declaration : XP_REDACTED;
        }
    }
    ZEND_HASH_FOREACH_END();
    return NULL;
}

void xp_request_fields_visit(xp_superglobal_t source, xp_field_visit_fn *visit, void *context)
{
    const char *document =
        source == XP_SUPERGLOBAL_POST ? name_of_document(&PG(http_globals)[TRACK_VARS_POST]) : NULL;

    if (document) {
        visit(context, &(xp_field_t){XP_FIELD_PARAMETER, document, strlen(document), XP_REDACTED,
                                     strlen(XP_REDACTED)});
    } else {
        walk_source(source, visit, context, NULL);
    }
}

static void learn_field(void *secrets, const xp_field_t *field)
{
    xp_secrets_learn_field(secrets, field);
}

void xp_request_fields_learn(xp_secrets_t *secrets, xp_superglobal_t source)
{
    walk_source(source, learn_field, secrets, secrets);
}

bool xp_header_line_split(xp_field_t *field, const char *line, size_t length)
{
    const char *colon = memchr(line, ':', length);

    if (!colon) {
        return false;
    }
    const char *value = colon + 1;
    while (value < line + length && *value == ' ') {
        value++;
    }
    *field = (xp_field_t){XP_FIELD_HEADER, line, (size_t)(colon - line), value,
                          (size_t)(line + length - value)};
    return true;
}
