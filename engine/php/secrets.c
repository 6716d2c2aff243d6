/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/secrets.h"

#include <php.h>
#include <SAPI.h>

#include "engine/php/probe.h"
#include "engine/php/request_fields.h"
#include "engine/trace/ascii.h"

static xp_redact_rules_t *rules;
static uint64_t rules_hash;
static xp_secrets_t secrets;
static xp_secrets_t environment; /* what every request starts with */
static bool learnt;

/* How the response's headers stood when they were last read. */
static const void *last_header;
static size_t header_count;
static size_t last_line_length;
static char last_line[256];

/* Under mod_php a script can read the server's environment, which $_SERVER does not hold. */
static void learn_environment(void)
{
    for (char **entry = environ; entry && *entry; entry++) {
        const char *sign = strchr(*entry, '=');

        if (sign) {
            xp_secrets_learn_field(&environment,
                                   &(xp_field_t){XP_FIELD_HEADER, *entry, (size_t)(sign - *entry),
                                                 sign + 1, strlen(sign + 1)});
        }
    }
}

static void refresh_rules(void)
{
    if (!rules || rules_hash != xp_probe_settings_hash()) {
        xp_redact_rules_destroy(rules);
        rules = xp_redact_rules_create(xp_probe_settings());
        rules_hash = xp_probe_settings_hash();
        xp_secrets_init(&environment, rules);
        learn_environment();
    }
}

/* httpd keeps Authorization out of $_SERVER, but mod_php gives it to getallheaders(). */
static void learn_authorization(void)
{
    zend_function *list = zend_hash_str_find_ptr(CG(function_table), ZEND_STRL("getallheaders"));
    zend_execute_data call = {.func = list};
    zend_string *name;
    zval *value;
    zval headers;

    if (!list || list->type != ZEND_INTERNAL_FUNCTION || !SG(server_context)) {
        return;
    }
    ZVAL_NULL(&headers);
    list->internal_function.handler(&call, &headers);
    if (Z_TYPE(headers) != IS_ARRAY) {
        return;
    }
    ZEND_HASH_FOREACH_STR_KEY_VAL(Z_ARRVAL(headers), name, value) {
        if (name && Z_TYPE_P(value) == IS_STRING &&
            xp_is_word(ZSTR_VAL(name), ZSTR_LEN(name), "authorization")) {
            xp_secrets_learn_field(&secrets,
                                   &(xp_field_t){XP_FIELD_HEADER, ZSTR_VAL(name), ZSTR_LEN(name),
                                                 Z_STRVAL_P(value), Z_STRLEN_P(value)});
        }
    }
    ZEND_HASH_FOREACH_END();
    zval_ptr_dtor(&headers);
}

static void learn_request(void)
{
    /* Should the set fill up, it then holds those that matter most. */
    static const xp_source_t sources[] = {XP_SOURCE_COOKIE, XP_SOURCE_POST, XP_SOURCE_SERVER,
                                          XP_SOURCE_GET};
    const char *password = SG(request_info).auth_password;

    refresh_rules();
    xp_secrets_copy(&secrets, &environment);
    if (password) {
        xp_secrets_add(&secrets, password, strlen(password));
    }
    if (strcmp(sapi_module.name, "apache2handler") == 0) {
        learn_authorization();
    }
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        xp_request_fields_learn(&secrets, sources[i]);
    }
}

static void learn_response(const zend_llist *headers)
{
    for (const zend_llist_element *element = headers->head; element; element = element->next) {
        const sapi_header_struct *header = (const sapi_header_struct *)element->data;
        xp_field_t field;

        if (xp_header_line_split(&field, header->header, header->header_len)) {
            xp_secrets_learn_field(&secrets, &field);
        }
    }
}

/* A header that replaces the last one is usually given its address, so their text must tell. */
static bool note_change(const zend_llist *headers)
{
    if (!headers->tail) {
        return false;
    }
    const sapi_header_struct *last = (const sapi_header_struct *)headers->tail->data;
    size_t kept = MIN(last->header_len, sizeof last_line);

    if (headers->tail == last_header && headers->count == header_count &&
        last->header_len == last_line_length && memcmp(last->header, last_line, kept) == 0) {
        return false;
    }
    last_header = headers->tail;
    header_count = headers->count;
    last_line_length = last->header_len;
    memcpy(last_line, last->header, kept);
    return true;
}

xp_secrets_t *xp_php_secrets(void)
{
    const zend_llist *headers = &SG(sapi_headers).headers;

    if (!learnt) {
        learnt = true;
        learn_request();
    }
    if (note_change(headers)) {
        learn_response(headers);
    }
    return &secrets;
}

static void forget(void)
{
    learnt = false;
    last_header = NULL;
    header_count = 0;
}

static void free_rules(void)
{
    xp_redact_rules_destroy(rules);
    rules = NULL;
}

const xp_part_t xp_secrets_part = {.request_start = forget, .shutdown = free_rules};
