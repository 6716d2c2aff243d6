/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_ERRORS_H
#define XP_PHP_TRACING_ERRORS_H

#include "engine/php/tracing/run.h"

/** Start to listen for the warning by which a built-in function explains its failure. */
void xp_errors_listen(void);

/** The pending exception's message, or else that warning; not redacted. NULL without either. */
const char *xp_errors_heard(void);

/** Record the exception that ended a job, although the worker goes on to catch it. */
void xp_exception_record_job_failure(zend_object *exception);

/* Between errors.c and exceptions.c. */

/** Start the ERROR event of a fatal error at the current stack. Its message and file follow. */
void xp_error_begin_fatal(uint32_t line);

/** Append a message that may quote SQL or secrets. */
void xp_error_add_message(xp_text_t *text, const char *message, size_t length);

#define XP_ERROR_MESSAGE_LIMIT 2048
#define XP_ERROR_PATH_LIMIT 1024

/** Record the exception behind PHP's "Uncaught" error. @return false if it cannot be found */
bool xp_exception_record_uncaught(const zend_string *file, uint32_t line);

/** A throwable's message, or NULL. */
const zend_string *xp_exception_message(zend_object *exception);

#endif
