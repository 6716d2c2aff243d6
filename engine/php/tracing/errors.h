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

/**
 * Note an error page that no exception caused. It is listed if the request fails.
 * @param call the function that makes the page
 * @param message may be NULL
 */
void xp_caught_note_page(const zend_execute_data *call, const zend_string *message);

/* Between errors.c, exceptions.c and caught.c. */

/**
 * Start an exception's ERROR event, which xp_exception_write() finishes.
 * @param stack_key of the THROW event that has its stack; 0 for the journal's current stack
 */
void xp_error_begin_exception(uint64_t time_us, uint32_t line, bool is_fatal, uint32_t stack_key);

/** Append a message that may quote SQL or secrets. */
void xp_error_add_message(xp_text_t *text, const char *message, size_t length);

#define XP_ERROR_MESSAGE_LIMIT 2048
#define XP_ERROR_PATH_LIMIT 1024

/** Record the exception behind PHP's "Uncaught" error. @return false if it cannot be found */
bool xp_exception_record_uncaught(const zend_string *file, uint32_t line);

/** A throwable's message, or NULL. */
const zend_string *xp_exception_message(zend_object *exception);

/** The throwable that it names as its previous one, or NULL. */
zend_object *xp_exception_cause(zend_object *exception);

typedef struct {
    const zend_string *file; /* may be NULL */
    uint32_t line;
} xp_exception_place_t;

xp_exception_place_t xp_exception_place(zend_object *exception);

/** An exception, or one of its causes. The message is not redacted. */
typedef struct {
    const char *class; /* "" for an error page */
    const char *message;
    size_t length;
} xp_exception_link_t;

#define XP_MAX_EXCEPTION_LINKS 4

/** The exception and then its causes. @return how many */
size_t xp_exception_links(xp_exception_link_t links[XP_MAX_EXCEPTION_LINKS],
                          zend_object *exception);

/** Finish an ERROR event with its message, file and class. */
void xp_exception_write(const char *prefix, const xp_exception_link_t *links, size_t count,
                        const char *file);

/** Tells apart exceptions that were made at one place, by their callers' lines. */
uint64_t xp_exception_stack_hash(zend_object *exception);

/** Note a throw. @param catcher the function that will catch it, if that is known */
void xp_caught_note(zend_object *exception, const zend_function *catcher);

/** Where an exception was first thrown. It lasts until the next throw. */
typedef struct {
    const char *file;
    uint32_t line;
    uint32_t stack_key;
} xp_throw_t;

/**
 * Say that an exception is listed as uncaught, so that it is not listed as caught too.
 * @return whether `first` was set, which it is if the exception was thrown where it was made
 */
bool xp_caught_escape(xp_throw_t *first, zend_object *exception);

#endif
