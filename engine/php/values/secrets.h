/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_VALUES_SECRETS_H
#define XP_PHP_VALUES_SECRETS_H

#include "engine/redact/redact.h"

/**
 * The secrets of the running PHP request, traced or not, for the functions of redact.h.
 *
 * The first call in a request learns them from the query string, the form, the cookies, the
 * request's headers and the environment, as they arrived. Later calls cost a few instructions,
 * and learn any cookie that the script has set since. Add more with xp_secrets_add().
 *
 * Never NULL. It runs no PHP code and keeps nothing in PHP's heap. Valid until the request ends.
 */
xp_secrets_t *xp_php_secrets(void);

/** Start afresh, so that the secrets of a worker's jobs do not pile up. */
void xp_php_secrets_forget(void);

#endif
