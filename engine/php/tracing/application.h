/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_APPLICATION_H
#define XP_PHP_TRACING_APPLICATION_H

#include <php.h>

/** The functions of conf/xprof.stub.php. They do nothing in a request that is not traced. */
extern const zend_function_entry xp_application_functions[];

#endif
