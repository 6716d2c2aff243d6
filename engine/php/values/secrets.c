/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/values/secrets.h"

#include <php.h>
#include <SAPI.h>

#include "engine/php/core/command.h"
#include "engine/php/core/probe.h"
#include "engine/php/values/command_line.h"
#include "engine/php/values/request_fields.h"
#include "engine/php/core/builtin.h"
#include "engine/base/ascii.h"

static xp_redact_rules_t *rules;
static uint64_t rules_hash;
static xp_secrets_t secrets;
static xp_secrets_t environment; /* what every request starts with */
static bool learnt;
static bool has_new_header;

static xp_builtin_t list_request_headers;
static int (*next_header_handler)(sapi_header_struct *header, sapi_header_op_enum operation,
                                  sapi_headers_struct *headers);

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
        if (xp_is_command()) {
            xp_command_line_learn(&environment);
        }
        learn_environment();
    }
}

/* httpd keeps Authorization out of $_SERVER, but mod_php gives it to getallheaders(). */
static void learn_authorization(void)
{
    zend_string *name;
    zval *value;
    zval headers;

    if (!SG(server_context)) {
        return;
    }
    xp_builtin_call(&headers, &list_request_headers, NULL, 0);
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
    static const xp_superglobal_t sources[] = {XP_SUPERGLOBAL_COOKIE, XP_SUPERGLOBAL_POST,
                                               XP_SUPERGLOBAL_SERVER, XP_SUPERGLOBAL_GET};
    const char *password = SG(request_info).auth_password;

    refresh_rules();
    xp_secrets_copy(&secrets, &environment);
    if (xp_is_command()) {
        return;
    }
    if (password) {
        xp_secrets_add(&secrets, password, strlen(password));
    }
    learn_authorization();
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

/* It only takes note, so that a request whose secrets nobody asks for pays nothing. */
static int note_header(sapi_header_struct *header, sapi_header_op_enum operation,
                       sapi_headers_struct *headers)
{
    has_new_header = true;
    return next_header_handler ? next_header_handler(header, operation, headers) : SAPI_HEADER_ADD;
}

xp_secrets_t *xp_php_secrets(void)
{
    if (!learnt) {
        learnt = true;
        learn_request();
    }
    if (has_new_header) {
        has_new_header = false;
        learn_response(&SG(sapi_headers).headers);
    }
    return &secrets;
}

static void startup(void)
{
    if (strcmp(sapi_module.name, "apache2handler") == 0) {
        list_request_headers = xp_builtin_find("getallheaders");
    }
    next_header_handler = sapi_module.header_handler;
    sapi_module.header_handler = note_header;
}

void xp_php_secrets_forget(void)
{
    learnt = false;
}

static void shut_down(void)
{
    if (sapi_module.header_handler == note_header) {
        sapi_module.header_handler = next_header_handler;
    }
    xp_redact_rules_destroy(rules);
    rules = NULL;
}

const xp_part_t xp_secrets_part = {
    .startup = startup,
    .request_start = xp_php_secrets_forget,
    .shutdown = shut_down,
};
