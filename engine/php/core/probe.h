/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CORE_PROBE_H
#define XP_PHP_CORE_PROBE_H

#include <php.h>

#include "engine/php/core/compat.h"
#include "engine/shm/segment.h"

/**
 * One feature's share of the PHP extension. Any member may be NULL. Parts run only where PHP
 * has one thread: under a thread-safe build the probe says so in /api/health and does nothing.
 */
typedef struct {
    /** MINIT, in the process that workers are forked from. Start no thread here. */
    void (*startup)(void);

    /** Once every extension is loaded: the time to swap built-in functions' handlers. */
    void (*post_startup)(void);

    /** Every request, with a segment or without. */
    void (*request_start)(void);

    /** Before each include is compiled, in the reverse order of the list, and after it. */
    void (*compiling)(bool is_compiling);

    /**
     * Each include, also those that opcache answers from memory, before the file runs. Its
     * unconditional functions and early-bound classes are declared by now.
     * @param name as the script gave it. Unlike the file's own, it is in the CPU's cache.
     */
    void (*file_compiled)(zend_op_array *file, const zend_string *name);

    /**
     * In a command only: before each job, and about once a second while a trace is recorded. The
     * segment may have come or changed since the last call.
     */
    void (*work_start)(void);

    /** In a command only: it has become a worker that waits for a job. */
    void (*work_end)(void);

    /** RSHUTDOWN: after shutdown functions and destructors. In the reverse order of the list. */
    void (*request_end)(void);

    /** After the engine has shut the request down, when no PHP code can run any more. */
    void (*request_gone)(void);

    /** The segment of earlier requests is about to be unmapped: no thread may touch it after. */
    void (*detach)(void);

    /** MSHUTDOWN, after which the extension is unloaded: stop threads and undo every hook. */
    void (*shutdown)(void);
} xp_part_t;

#define XP_PART_COUNT 8
extern const xp_part_t *const xp_parts[XP_PART_COUNT];

/** NULL without the module, between requests, and in a child that a request has forked. */
xp_segment_t *xp_probe_segment(void);

/** In a command that records nothing at present: follow httpd's restarts, and run work_start. */
void xp_probe_begin_work(void);

/** In a command: run work_start alone. */
void xp_probe_continue_work(void);

/** In a command: run work_end. */
void xp_probe_end_work(void);

/** Tells that segment from all others. */
uint64_t xp_probe_epoch(void);

/** A checked, private copy of the module's settings; the defaults until a segment is met. */
const xp_settings_t *xp_probe_settings(void);

/** Changes whenever xp_probe_settings() does. */
uint64_t xp_probe_settings_hash(void);

/** A variable that httpd set for this request, or NULL. It lasts as long as the request. */
const char *xp_probe_getenv(const char *name);

#endif
