/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_JOBS_MARKERS_H
#define XP_PHP_JOBS_MARKERS_H

#include <php.h>

#include "engine/base/text.h"

/*
 * A marker is a function of a framework, each call of which is one job. The probe sees its calls
 * through breakpoints or through the observer, as it sees a monitored function's. A marker's
 * breakpoints are never removed. known_markers.c lists the markers.
 */

typedef struct {
    const char *file;       /* how the path of a file ends whose loading brings the function */
    const char *constant;   /* if set, that file counts only while this constant is defined */
    const char *class_name; /* NULL for a function */
    const char *function;

    /** A command that calls it is a worker. */
    bool makes_worker;

    /** At its entry: write the job's name, or nothing if this call is no job. May be NULL. */
    void (*name)(xp_text_t *name, const zend_execute_data *frame);

    /** When it returns: did the job fail? It may give the cause. May be NULL. */
    bool (*has_failed)(const zval **exception, const zend_execute_data *frame);
} xp_marker_t;

/** Ends with a NULL file. */
extern const xp_marker_t xp_known_markers[];

/** In MINIT. */
void xp_markers_startup(void);

/** Watch the markers that a file has just brought. */
void xp_markers_find_in(zend_op_array *file, const zend_string *name);

/** Watch those that opcache has preloaded, whose files are never included. */
void xp_markers_find_preloaded(void);

/** At a request's end, which may have come in the middle of a job. */
void xp_markers_forget_job(void);

/* For the breakpoints' callback. */

/** NULL for most functions. */
const xp_marker_t *xp_marker_of(const zend_function *function);

void xp_marker_enter(const xp_marker_t *marker, const zend_execute_data *frame);

/** End the job, if it was begun by this call. @param exception NULL if the call returns */
void xp_marker_leave(const zend_execute_data *frame, zend_object *exception);

#endif
