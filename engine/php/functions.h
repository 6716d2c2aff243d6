/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_FUNCTIONS_H
#define XP_PHP_FUNCTIONS_H

#include <php.h>

/** The functions of conf/xprof.stub.php. */
extern const zend_function_entry xp_application_functions[];

#endif
