/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/uses.h"

#include "engine/base/hot.h"
#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/held_fields.h"
#include "engine/php/tracing/request_data.h"
#include "engine/php/tracing/run.h"

/* A shorter value is hashed as a cache key, and a longer one as content. bcrypt reads 72 bytes. */
#define MIN_DIGESTED_LENGTH 6
#define MAX_DIGESTED_LENGTH 72

/* A wrapping's detail has a bit for each argument that may be secret. */
#define ARGUMENT(position) (1 << (position))
#define MAX_POSITION 4

/* @return whether the value is a new secret */
static bool add(const char *value, size_t length)
{
    xp_secrets_t *secrets = xp_php_secrets();
    size_t known = secrets->recurring_count;

    if (!secrets->rules) {
        return false;
    }
    xp_secrets_add_used(secrets, value, length);
    if (secrets->recurring_count > known || !secrets->rules) {
        xp_request_data_check_url();
    }
    return secrets->recurring_count > known;
}

static void add_scalar(const zval *value)
{
    char digits[MAX_LENGTH_OF_LONG + 1];

    ZVAL_DEREF(value);
    if (Z_TYPE_P(value) == IS_STRING) {
        add(Z_STRVAL_P(value), Z_STRLEN_P(value));
    } else if (Z_TYPE_P(value) == IS_LONG) {
        const char *number = zend_print_long_to_buf(digits + sizeof digits - 1, Z_LVAL_P(value));

        add(number, strlen(number));
    }
}

void xp_uses_add_bound(const zval *value)
{
    const zval *element;

    if (!xp_run.is_recording) {
        return;
    }
    if (Z_TYPE_P(value) != IS_ARRAY) {
        add_scalar(value);
        return;
    }
    ZEND_HASH_FOREACH_VAL(Z_ARRVAL_P(value), element) {
        add_scalar(element);
    }
    ZEND_HASH_FOREACH_END();
}

/* @param lists if not 0, only a value that the client sent in one of them counts */
static void learn_and_run(const xp_wrapped_call_t *call, unsigned lists, size_t min_length,
                          size_t max_length)
{
    for (uint32_t position = 1; position <= MAX_POSITION; position++) {
        const zval *argument = call->detail & ARGUMENT(position)
                                   ? xp_frame_argument(call->frame, position, IS_STRING)
                                   : NULL;

        if (argument && Z_STRLEN_P(argument) >= min_length && Z_STRLEN_P(argument) <= max_length &&
            (lists == 0 ||
             xp_held_fields_have(lists, Z_STRVAL_P(argument), Z_STRLEN_P(argument))) &&
            add(Z_STRVAL_P(argument), Z_STRLEN_P(argument))) {
            xp_journal_overwrite(&xp_run.journal, xp_php_secrets());
        }
    }
    xp_wrapped_run(call);
}

static void take_password(const xp_wrapped_call_t *call)
{
    learn_and_run(call, 0, 0, SIZE_MAX);
}

/*
 * These functions also take what is no secret, and a database's password is often its name too.
 * So only what the client sent counts.
 */
static void take_if_sent(const xp_wrapped_call_t *call)
{
    learn_and_run(
        call, 1 << XP_PAIRS_GET | 1 << XP_PAIRS_POST | 1 << XP_PAIRS_COOKIE | 1 << XP_PAIRS_SERVER,
        0, SIZE_MAX);
}

/* A page may hash thousands of keys, and most requests have no form. */
static XP_HOT void take_if_posted(const xp_wrapped_call_t *call)
{
    if (xp_held_fields_count(XP_PAIRS_POST) == 0) {
        xp_wrapped_run(call);
    } else {
        learn_and_run(call, 1 << XP_PAIRS_POST, MIN_DIGESTED_LENGTH, MAX_DIGESTED_LENGTH);
    }
}

static void install(void)
{
    static const xp_wrapping_t wrappings[] = {
        {NULL, "password_verify", take_password, ARGUMENT(1)},
        {NULL, "password_hash", take_password, ARGUMENT(1)},
        {NULL, "crypt", take_password, ARGUMENT(1)},
        {NULL, "hash_pbkdf2", take_password, ARGUMENT(2)},
        {NULL, "openssl_pbkdf2", take_password, ARGUMENT(1)},
        {NULL, "sodium_crypto_pwhash", take_password, ARGUMENT(2)},
        {NULL, "sodium_crypto_pwhash_str", take_password, ARGUMENT(1)},
        {NULL, "sodium_crypto_pwhash_str_verify", take_password, ARGUMENT(2)},
        {NULL, "sodium_crypto_pwhash_scryptsalsa208sha256", take_password, ARGUMENT(2)},
        {NULL, "sodium_crypto_pwhash_scryptsalsa208sha256_str", take_password, ARGUMENT(1)},
        {NULL, "sodium_crypto_pwhash_scryptsalsa208sha256_str_verify", take_password, ARGUMENT(2)},
        {NULL, "ldap_bind", take_password, ARGUMENT(3)},
        {NULL, "ldap_bind_ext", take_password, ARGUMENT(3)},
        {NULL, "ldap_sasl_bind", take_password, ARGUMENT(3)},
        {NULL, "ldap_exop_passwd", take_password, ARGUMENT(3) | ARGUMENT(4)},
        {NULL, "imap_open", take_password, ARGUMENT(3)},
        {NULL, "ftp_login", take_password, ARGUMENT(3)},
        {NULL, "ssh2_auth_password", take_password, ARGUMENT(3)},
        {NULL, "hash_equals", take_if_sent, ARGUMENT(1) | ARGUMENT(2)},
        {NULL, "md5", take_if_posted, ARGUMENT(1)},
        {NULL, "sha1", take_if_posted, ARGUMENT(1)},
        {NULL, "hash", take_if_posted, ARGUMENT(2)},
        {NULL, "hash_hmac", take_if_posted, ARGUMENT(2) | ARGUMENT(3)},
        {NULL, "mysqli_connect", take_if_posted, ARGUMENT(3)},
        {NULL, "mysqli_real_connect", take_if_posted, ARGUMENT(4)},
        {"mysqli", "__construct", take_if_posted, ARGUMENT(3)},
        {"mysqli", "connect", take_if_posted, ARGUMENT(3)},
        {"mysqli", "real_connect", take_if_posted, ARGUMENT(3)},
        {"pdo", "__construct", take_if_posted, ARGUMENT(3)},
        {"pdo", "connect", take_if_posted, ARGUMENT(3)},
    };

    XP_BUILTINS_WRAP(wrappings);
}

const xp_recorder_t xp_use_recorder = {.install = install};
