/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_REDACT_REDACT_H
#define XP_REDACT_REDACT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/base/settings.h"
#include "engine/base/text.h"
#include "engine/sql/lexer.h"

/*
 * Keeps secrets out of shared memory. Names stay, values go. A value goes for any of three reasons:
 *
 *   its name    vocabulary.c lists the words; redact.c and members.c find names inside text
 *   its shape   shapes.c lists them: a token, a hash, a card number, an e-mail address
 *   being known it was under a secret name elsewhere, or was used as a password; see values.c
 *
 * scanner.c looks for all three at once. Learn a request's secrets first, then write each piece of
 * text through one of the xp_redact_ functions. Nothing here knows HTTP: a variable of the
 * environment is a field, and a command line or a cache key is text.
 *
 * Input is any bytes with a length. Nothing here allocates from a pool or from PHP, and the work
 * of writing ends when the output is full.
 *
 * In PHP, xp_php_secrets() gives the running request's set; in httpd, xp_request_secrets().
 */

#define XP_REDACTED "[redacted]"
#define XP_OVERWRITTEN '*'

/** Threads may share it. */
typedef struct xp_redact_rules_t xp_redact_rules_t;

/**
 * The built-in rules with XProfRedact, XProfKeep and XProfMaskSQL; `settings` may be NULL for none.
 * If a pattern does not compile, every name is secret. @return NULL when out of memory
 */
xp_redact_rules_t *xp_redact_rules_create(const xp_settings_t *settings);
void xp_redact_rules_destroy(xp_redact_rules_t *rules);

/** What a name says of its value. If its words differ, the last kind in this list wins. */
typedef enum {
    XP_NAME_PLAIN,
    XP_NAME_PUBLIC,    /* the value may look random, as a request's id does */
    XP_NAME_KEPT,      /* by XProfKeep: it may look personal too */
    XP_NAME_LINK,      /* in a path, the next segment may be a token */
    XP_NAME_CODE,      /* secret if it has many digits or is long */
    XP_NAME_LINK_CODE, /* both of these */
    XP_NAME_PERSONAL,  /* contact and account data */
    XP_NAME_TOKEN,     /* a key, a token or a signature */
    XP_NAME_SECRET,    /* a password, a card or a login; XProfKeep cannot keep it */
} xp_name_kind_t;

/** Judge a parameter, key, property, column, header or variable. Under no rules all are secret. */
xp_name_kind_t xp_name_kind(const xp_redact_rules_t *rules, const char *name, size_t length);

/** Must this value go, under a name of this kind? */
bool xp_name_hides(xp_name_kind_t kind, const char *value, size_t length);

/** For a caller that cannot look at the value: does the name alone say that it must go? */
static inline bool xp_redact_is_secret_name(const xp_redact_rules_t *rules, const char *name,
                                            size_t length)
{
    return xp_name_kind(rules, name, length) >= XP_NAME_PERSONAL;
}

/**
 * In a pair, a label called `name` or `key` says what the member `value` is, as in
 * `{"name": "password", "value": "..."}`. Does this label make that value secret?
 */
bool xp_redact_is_secret_label(const xp_redact_rules_t *rules, const char *label, size_t length);

/** Is all of the text one token, hash, card number or other secret shape? */
bool xp_has_secret_shape(const xp_redact_rules_t *rules, const char *text, size_t length);

bool xp_redact_masks_all_sql(const xp_redact_rules_t *rules);

/*
 * Beyond these limits a header or a cookie is still redacted under its own name, but not where it
 * recurs. A parameter has the effect that xp_secrets_add_used() describes.
 */
#define XP_SECRETS_MAX 127
#define XP_SECRETS_BYTES 6144

/** A secret this long is redacted wherever it recurs, plain, URL-encoded or with backslashes. */
#define XP_SECRET_MIN_RECURRING 8

/** A used secret that is shorter, but at least this long, is redacted where it is a whole word. */
#define XP_SECRET_MIN_USED 3

/** One request's secret values, copied. It belongs to one thread; only `rules` is public. */
typedef struct {
    const xp_redact_rules_t *rules;
    uint32_t spent_steps; /* on the labels of pairs, while learning */
    uint16_t count;
    uint16_t recurring_count;
    uint16_t filled;            /* of `bytes` */
    uint8_t by_first_byte[256]; /* 1 + the index of a recurring value, or 0 */
    struct xp_secret {
        uint32_t length;
        uint16_t offset;
        uint8_t next; /* as in by_first_byte */
        bool recurs;
    } values[XP_SECRETS_MAX];
    char bytes[XP_SECRETS_BYTES];
} xp_secrets_t;

/** Start an empty set. It costs a few nanoseconds. */
void xp_secrets_init(xp_secrets_t *secrets, const xp_redact_rules_t *rules);

void xp_secrets_copy(xp_secrets_t *copy, const xp_secrets_t *secrets);

/** Add a value that is known to be secret. */
void xp_secrets_add(xp_secrets_t *secrets, const char *value, size_t length);

/**
 * Add a value that must show nowhere, such as one that was used as a password. If the set is full,
 * it loses its rules: every name is secret from then on, every literal of SQL, and all of any
 * message.
 */
void xp_secrets_add_used(xp_secrets_t *secrets, const char *value, size_t length);

/** Add a value that is known to be secret, and is still URL-encoded. */
void xp_secrets_add_encoded(xp_secrets_t *secrets, const char *value, size_t length);

/** Is this exactly a secret, however short? */
bool xp_secrets_equal(const xp_secrets_t *secrets, const char *value, size_t length);

/** The same with a plus for a space; also true if the set is too full to have taken the value. */
bool xp_secrets_may_equal(const xp_secrets_t *secrets, const char *value, size_t length);

/** Is this a secret, or does a recurring one occur in it? */
bool xp_secrets_occur_in(const xp_secrets_t *secrets, const char *text, size_t length);

/** Does any secret occur in it, however short? */
bool xp_secrets_touch(const xp_secrets_t *secrets, const char *text, size_t length);

/**
 * Put stars over the recurring secrets, in text that was written before they were known.
 * @return whether there were any
 */
bool xp_secrets_overwrite(const xp_secrets_t *secrets, char *text, size_t length);

/** Where a named value came from, which decides how it is read. */
typedef enum {
    XP_FIELD_PARAMETER, /* $_GET, $_POST, an argument, an annotation */
    XP_FIELD_COOKIE,    /* one cookie: also secret when its value looks like a token */
    XP_FIELD_HEADER,    /* a header or a $_SERVER variable: knows Cookie, Authorization, ... */
} xp_field_kind_t;

typedef struct {
    xp_field_kind_t kind;
    const char *name;
    size_t name_length;
    const char *value;
    size_t value_length;
} xp_field_t;

/** Add the secrets that a field holds: all of it, or parts such as a URL's `token=`. */
void xp_secrets_learn_field(xp_secrets_t *secrets, const xp_field_t *field);

/** Add the secrets that xp_redact_text() would find by name. */
void xp_secrets_learn_text(xp_secrets_t *secrets, const char *text, size_t length);

/** Append a field's value without its secrets. */
void xp_redact_field(xp_text_t *out, const xp_secrets_t *secrets, const xp_field_t *field);

/**
 * Append a URL, a message or any other text, without known secrets, secret shapes, the password of
 * `scheme://user:password@`, and the values of `secret=...` and `"secret": ...`, also where a pair
 * spells them.
 */
void xp_redact_text(xp_text_t *out, const xp_secrets_t *secrets, const char *text, size_t length);

/** Append the pattern of a cache key: `*` for each id, number and secret, as in `user:*:cart`. */
void xp_redact_key(xp_text_t *out, const xp_secrets_t *secrets, const char *key, size_t length);

/** Append text without recurring secrets only. */
void xp_redact_recurring(xp_text_t *out, const xp_secrets_t *secrets, const char *text,
                         size_t length);

/**
 * Append a statement. The strings that it writes become '?', and so does every string if it
 * names a secret column or key, and what it compares with a personal column. With
 * XProfMaskSQL All every literal is masked.
 * @return whether a literal was masked
 */
bool xp_redact_sql(xp_text_t *out, const xp_secrets_t *secrets, xp_sql_dialect_t dialect,
                   const char *sql, size_t length);

/** Does the text start as a statement does? */
bool xp_looks_like_sql(const char *text, size_t length);

/** Append a database's error message, without the values that it quotes from the statement. */
void xp_redact_sql_error(xp_text_t *out, const xp_secrets_t *secrets, const char *message,
                         size_t length);

/** The kind of stored text that a search term is compared with. */
typedef enum {
    XP_TERM_URL,
    XP_TERM_PARAMETER, /* a value of $_GET or $_POST, or an annotation */
    XP_TERM_COOKIE,
    XP_TERM_HEADER, /* also a value of $_SERVER */
    XP_TERM_SQL,
    XP_TERM_MESSAGE,
} xp_term_kind_t;

/**
 * Append a search term as it would have been stored, so that it finds its redacted copy. A secret
 * that only the rest of its request revealed cannot be known here, and stays in the term.
 * @param name of the parameter, cookie or header; otherwise NULL
 */
void xp_redact_term(xp_text_t *out, const xp_redact_rules_t *rules, xp_term_kind_t kind,
                    const char *name, const char *term);

#endif
