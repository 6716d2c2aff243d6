/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_VALUES_PARAMETERS_H
#define XP_PHP_VALUES_PARAMETERS_H

#include <php.h>

/* What a function's declaration says about the secrecy of its values. */

typedef enum {
    XP_PARAMETER_PLAIN,
    XP_PARAMETER_SECRET,
    XP_PARAMETER_DOUBTFUL, /* $key, which is more often a cache's than a cipher's */
} xp_secrecy_t;

/** By the parameter's name or attribute, or as in setPassword($value). */
xp_secrecy_t xp_php_parameter_secrecy(const zend_function *function, uint32_t position);

/** Whether its own name, without the namespace, is a secret's. */
bool xp_php_function_names_a_secret(const zend_function *function);

/** Between requests, since the next may have other functions at the same addresses. */
void xp_php_parameters_forget(void);

#endif
