/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_VALUES_VALUE_RENDER_H
#define XP_PHP_VALUES_VALUE_RENDER_H

#include "engine/php/values/members.h"

/* Shows PHP values, for value.c. The work is bounded by these limits and the text's room. */

#define XP_RENDER_DEPTH_MAX 5    /* arrays and objects within each other */
#define XP_RENDER_MEMBERS_MAX 32 /* of one array or object */
#define XP_RENDER_STRING_MAX 200 /* bytes of a string within one */

/** Appends any value. */
void xp_php_render_value(xp_text_t *text, const xp_secrets_t *secrets, const xp_value_t *value);

void xp_php_render_arguments(xp_text_t *text, const xp_secrets_t *secrets,
                             const zend_execute_data *frame);

/** Appends `** Class: message`. */
void xp_php_render_exception(xp_text_t *text, const xp_secrets_t *secrets,
                             const zend_object *exception);

#endif
