/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_JOBS_JOBS_H
#define XP_PHP_JOBS_JOBS_H

#include <php.h>

/*
 * Decides which trace is being recorded when PHP runs more than a request.
 *
 *   command  One run of the command-line PHP. It has a trace of its own.
 *   job      A piece of work with a trace of its own, inside a command or a request. The trace of
 *            that command or request is suspended meanwhile, and shows the job as a span.
 *   worker   A command that waits for jobs. It has no trace of its own, unless it fails.
 *
 * Jobs do not nest: one that begins inside another is part of that one. All of this runs on PHP's
 * thread.
 */

/**
 * Begin a job, unless one is running.
 * @param name is redacted here
 * @param frame the call that the job lasts for, or NULL
 */
void xp_job_begin(const char *name, size_t length, const zend_execute_data *frame);

/** Whether the running job was begun with this frame. */
bool xp_job_is_at(const zend_execute_data *frame);

/** @param exception what made it fail, or NULL */
void xp_job_end(bool has_failed, zend_object *exception);

/** From now on this command is a worker. In a request or a job, nothing changes. */
void xp_job_become_worker(void);

/** Say in the running trace that it holds jobs which could not be told apart. */
void xp_job_note_unmarked(void);

/** End the command's traces and threads now. A later job starts them again. */
void xp_job_stop_recording(void);

/** For `php --ri xprof`: why this command is not recorded, or NULL. */
const char *xp_job_why_unrecorded(void);

PHP_FUNCTION(xprof_job_start);
PHP_FUNCTION(xprof_job_end);

#endif
