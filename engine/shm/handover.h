/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SHM_HANDOVER_H
#define XP_SHM_HANDOVER_H

#include <stdint.h>
#include <sys/types.h>

#include <apr_pools.h>

/*
 * How a PHP process gets the segment's file, which has no name.
 *
 * The process connects to a Unix socket and sends nothing. The collector answers with one byte,
 * and attaches the file if the process is root or has httpd's user or group. There are two sockets:
 *
 * - The abstract socket is named after the segment's epoch. It needs no file system, so it works
 *   in a chroot and without a state directory. httpd's parent holds it open, so connections queue
 *   while one collector replaces another.
 * - The socket in the state directory is for processes in another network namespace, and for
 *   those that know the directory but not the epoch.
 *
 * Every socket made here is non-blocking, and is closed on exec.
 */

/** The variable by which httpd gives the probe an xp_handover_address_t with each request. */
#define XP_SEGMENT_VARIABLE "XPROF_SEGMENT"

/** The socket's name in the state directory. */
#define XP_HANDOVER_SOCKET "probe.sock"

typedef struct {
    uint64_t epoch;
    int file;              /* The segment's descriptor in httpd's own processes, for mod_php. */
    const char *state_dir; /* As httpd sees it. */
} xp_handover_address_t;

const char *xp_handover_address_format(const xp_handover_address_t *address, apr_pool_t *pool);

/**
 * @param address its state_dir will point into `text`
 * @return APR_EMISMATCH if the text is not from this release's module
 */
apr_status_t xp_handover_address_parse(xp_handover_address_t *address, const char *text);

/* For httpd. */

apr_status_t xp_handover_listen(int *listener, uint64_t epoch);

/** Replaces any file that has the socket's name. Not for root: the web user owns the directory. */
apr_status_t xp_handover_listen_in(int *listener, const char *state_dir);

/**
 * Answer one connection, without waiting for anything.
 * @param peer the user who connected, if the result is APR_SUCCESS or APR_EACCES
 * @return APR_EACCES if that user was refused, APR_EAGAIN if nobody is waiting, or accept's error
 */
apr_status_t xp_handover_answer(uid_t *peer, int listener, int file);

/* For the probe. */

/**
 * Anyone can take an abstract name that is free, so the listener's user is checked.
 * @return APR_EACCES if the listener is not root, and has neither the caller's user nor one of
 *         its groups; or connect's error
 */
apr_status_t xp_handover_connect(int *connection, uint64_t epoch);

apr_status_t xp_handover_connect_in(int *connection, const char *state_dir);

/**
 * Wait for the answer. The caller closes the connection and the file.
 * @param deadline by xp_clock_now(); with 0, an answer that has arrived is still taken
 * @return APR_TIMEUP if the answer may yet come, APR_EACCES for a refusal, or APR_EOF
 */
apr_status_t xp_handover_receive(int *file, int connection, uint64_t deadline);

#endif
