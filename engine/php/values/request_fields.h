/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_VALUES_REQUEST_FIELDS_H
#define XP_PHP_VALUES_REQUEST_FIELDS_H

#include "engine/redact/redact.h"

/* The running request's data as it arrived, whatever the script has since done to its copies. */

typedef enum {
    XP_SUPERGLOBAL_GET,
    XP_SUPERGLOBAL_POST,
    XP_SUPERGLOBAL_COOKIE,
    XP_SUPERGLOBAL_SERVER,
} xp_superglobal_t;

/**
 * The field lasts only for the call. It is not redacted, unless it is the secret value of a pair:
 * no visitor could tell that from one field.
 */
typedef void xp_field_visit_fn(void *context, const xp_field_t *field);

/**
 * Visit each value of one superglobal; a nested one is named like `user[password]`. $_SERVER is
 * read without being created, which a script could notice. XML or JSON that came as a form is one
 * field, already redacted.
 */
void xp_request_fields_visit(xp_superglobal_t source, xp_field_visit_fn *visit, void *context);

/** Add the secrets that those values hold. */
void xp_request_fields_learn(xp_secrets_t *secrets, xp_superglobal_t source);

/** Split a response header's line. @return false if it has no name */
bool xp_header_line_split(xp_field_t *field, const char *line, size_t length);

#endif
