/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_FRAMEWORKS_FRAMEWORK_H
#define XP_PHP_FRAMEWORKS_FRAMEWORK_H

#include "engine/base/text.h"
#include "engine/php/values/peek.h"

/*
 * What the probe knows about frameworks. It hooks none of their functions. It reads their
 * variables through peek.h at moments when it has control anyway: when it records a stack, when a
 * header is set, and at the request's end. So an unknown version only gives fewer facts.
 *
 * To add a framework, define an xp_framework_t and list it in framework.c.
 */

/** What a reader found out. It leaves alone what it does not know, and redacts nothing. */
typedef struct {
    xp_text_t route; /* a name that the application defines, never one that a client does */
    const zend_string *method; /* the one that the route was chosen by */
    const zval *user_id;
    const zend_string *failure;         /* the message of an error page that no exception caused */
    const zend_execute_data *failed_in; /* the call that made that page */
} xp_facts_t;

/** @param frame the known function's, the caller of header(), or NULL at the request's end */
typedef void xp_reader_fn(xp_facts_t *facts, const zend_execute_data *frame);

typedef enum {
    XP_NO_ROLE,
    XP_RUNS_HOOK,        /* stacks get a frame hook:NAME below it */
    XP_RENDERS_TEMPLATE, /* stacks get a frame template:NAME below it */
} xp_role_t;

/** A function whose frame says something about the request. */
typedef struct {
    const char *name; /* `function`, or `Class::method` with the class that declares it */
    xp_role_t role;

    /* NAME is this argument (0 for $this), or a member of it. An object gives its class. */
    uint32_t argument;
    const char *members[3];

    /* Finds the route early, so that a request that is still running, or is killed, has one. */
    xp_reader_fn *read;
} xp_known_function_t;

/** The source of a function that a template was compiled to. */
typedef struct {
    const zend_string *name; /* If set, the function is shown as template:NAME. */
    const zend_string *file;
    const HashTable *lines; /* source line by compiled line, largest first; NULL if unknown */
} xp_template_t;

/** Any member may be NULL. */
typedef struct {
    /** For a framework that the request does not use, these three must return quickly. */
    xp_reader_fn *at_end;
    xp_reader_fn *at_header; /* after header() or headers_sent() */
    bool (*find_template)(xp_template_t *template, const zend_execute_data *frame);

    const xp_known_function_t *functions; /* ends with a NULL name */

    /** Classes whose `catch` turns an exception into an error page. Ends with NULL. */
    const char *const *error_handlers;
} xp_framework_t;

extern const xp_framework_t xp_cakephp;
extern const xp_framework_t xp_codeigniter;
extern const xp_framework_t xp_drupal;
extern const xp_framework_t xp_laravel;
extern const xp_framework_t xp_magento;
extern const xp_framework_t xp_mediawiki;
extern const xp_framework_t xp_slim;
extern const xp_framework_t xp_symfony;
extern const xp_framework_t xp_twig;
extern const xp_framework_t xp_wordpress;
extern const xp_framework_t xp_yii;

/* For readers. */

/** Add a value to the route. @return false if it is no string, or an empty one */
bool xp_route_add(xp_facts_t *facts, const char *prefix, const zval *value);

/* For the recorders. Each asks every framework. */

/** Once, before the functions below. */
void xp_frameworks_startup(void);

/** The first framework that finds a route names it. */
void xp_frameworks_read_end(xp_facts_t *facts);
void xp_frameworks_read_header(xp_facts_t *facts, const zend_execute_data *caller);

bool xp_frameworks_find_template(xp_template_t *template, const zend_execute_data *frame);
bool xp_frameworks_handle_errors_in(const zend_function *function);

/** NULL for most functions. */
const xp_known_function_t *xp_frameworks_find_function(const zend_function *function);

/** The name of the hook or template that this call of the function runs, or NULL. */
const zend_string *xp_known_function_subject(const xp_known_function_t *function,
                                             const zend_execute_data *frame);

/** The source's line, or 0 if the template's engine keeps none. */
uint32_t xp_template_line(const xp_template_t *template, uint32_t compiled_line);

#endif
