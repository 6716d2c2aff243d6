/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/frameworks/framework.h"

#include "engine/base/hot.h"

/* A framework comes before those that it is built on. */
static const xp_framework_t *const frameworks[] = {
    &xp_wordpress, &xp_laravel, &xp_mediawiki,   &xp_drupal,  &xp_symfony, &xp_twig,
    &xp_magento,   &xp_slim,    &xp_codeigniter, &xp_cakephp, &xp_yii,
};

#define FRAMEWORK_COUNT (sizeof frameworks / sizeof(const xp_framework_t *))
#define MAX_KNOWN_FUNCTIONS 64
#define HASH_CLASSES 509

typedef struct {
    zend_ulong hash; /* of the name without its class */
    size_t class_length;
    const xp_known_function_t *function;
} known_t;

/* Every frame of every recorded stack is looked up here, so the tables are made ready once. */
static struct {
    bool has_hash[HASH_CLASSES];
    size_t function_count;
    known_t functions[MAX_KNOWN_FUNCTIONS];
    size_t engine_count;
    const xp_framework_t *engines[FRAMEWORK_COUNT]; /* those that compile templates */
} known;

static void index_function(const xp_known_function_t *function)
{
    const char *colons = strstr(function->name, "::");
    const char *method = colons ? colons + 2 : function->name;
    zend_ulong hash = zend_hash_func(method, strlen(method));

    known.has_hash[hash % HASH_CLASSES] = true;
    known.functions[known.function_count++] =
        (known_t){hash, colons ? (size_t)(colons - function->name) : 0, function};
}

void xp_frameworks_startup(void)
{
    memset(&known, 0, sizeof known);
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        for (const xp_known_function_t *function = frameworks[i]->functions;
             function && function->name && known.function_count < MAX_KNOWN_FUNCTIONS; function++) {
            index_function(function);
        }
        if (frameworks[i]->find_template) {
            known.engines[known.engine_count++] = frameworks[i];
        }
    }
}

static bool has_class(const known_t *entry, const zend_class_entry *class)
{
    return class ? ZSTR_LEN(class->name) == entry->class_length &&
                       memcmp(ZSTR_VAL(class->name), entry->function->name, entry->class_length) ==
                           0
                 : entry->class_length == 0;
}

/* A declared function's name is interned, so it has its hash. */
XP_HOT const xp_known_function_t *xp_frameworks_find_function(const zend_function *function)
{
    const zend_string *name = function->common.function_name;

    for (size_t i = 0;
         name && known.has_hash[ZSTR_H(name) % HASH_CLASSES] && i < known.function_count; i++) {
        if (known.functions[i].hash == ZSTR_H(name) &&
            has_class(&known.functions[i], function->common.scope)) {
            return known.functions[i].function;
        }
    }
    return NULL;
}

XP_HOT const zend_string *xp_known_function_subject(const xp_known_function_t *function,
                                                    const zend_execute_data *frame)
{
    const zval *subject =
        xp_peek_path(xp_peek_argument(frame, function->argument), function->members);

    return subject && Z_TYPE_P(subject) == IS_OBJECT ? Z_OBJCE_P(subject)->name
                                                     : xp_as_string(subject);
}

bool xp_route_add(xp_facts_t *facts, const char *prefix, const zval *value)
{
    const zend_string *text = xp_as_string(value);

    if (text) {
        xp_text_add(&facts->route, prefix);
        xp_text_add_bytes(&facts->route, ZSTR_VAL(text), ZSTR_LEN(text));
    }
    return text != NULL;
}

void xp_frameworks_read_end(xp_facts_t *facts)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT && facts->route.length == 0; i++) {
        if (frameworks[i]->at_end) {
            frameworks[i]->at_end(facts, NULL);
        }
    }
}

void xp_frameworks_read_header(xp_facts_t *facts, const zend_execute_data *caller)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT && facts->route.length == 0; i++) {
        if (frameworks[i]->at_header) {
            frameworks[i]->at_header(facts, caller);
        }
    }
}

XP_HOT bool xp_frameworks_find_template(xp_template_t *template, const zend_execute_data *frame)
{
    for (size_t i = 0; ZEND_USER_CODE(frame->func->type) && i < known.engine_count; i++) {
        if (known.engines[i]->find_template(template, frame)) {
            return true;
        }
    }
    return false;
}

bool xp_frameworks_handle_errors_in(const zend_function *function)
{
    const zend_class_entry *class = function->common.scope;

    for (size_t i = 0; class && i < FRAMEWORK_COUNT; i++) {
        for (const char *const *name = frameworks[i]->error_handlers; name && *name; name++) {
            if (xp_string_is(class->name, *name)) {
                return true;
            }
        }
    }
    return false;
}

uint32_t xp_template_line(const xp_template_t *template, uint32_t compiled_line)
{
    HashTable *lines = (HashTable *)(template->lines ? template->lines : &zend_empty_array);
    zend_ulong first;
    const zval *line;

    ZEND_HASH_FOREACH_NUM_KEY_VAL(lines, first, line)
    {
        if (first <= compiled_line && Z_TYPE_P(line) == IS_LONG) {
            return (uint32_t)Z_LVAL_P(line);
        }
    }
    ZEND_HASH_FOREACH_END();
    return 0;
}
