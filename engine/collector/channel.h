/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_COLLECTOR_CHANNEL_H
#define XP_COLLECTOR_CHANNEL_H

#include <sys/socket.h>
#include <sys/un.h>

#include <apr_time.h>

#include "engine/collector/service.h"

/** The largest request or reply. */
#define XP_CHANNEL_LIMIT (512 * XP_MIB)

/**
 * The way from API handlers to the collector: a Unix socket in the abstract namespace, which no
 * state of the disk can break. httpd's parent holds it open, so calls queue while one collector
 * replaces another. Only the collector's own user and root are answered.
 */
typedef struct {
    struct sockaddr_un address;
    socklen_t address_length;
    int listener; /* -1 in processes that only call. */
} xp_channel_t;

apr_status_t xp_channel_open(xp_channel_t *channel);

void xp_channel_close_listener(xp_channel_t *channel);

/**
 * Run a command in the collector and wait for it. A command whose caller gave up before it
 * began is not run.
 * @param reply in the pool, aligned for any type and followed by a NUL; may be NULL
 * @return the command's status, APR_EOF if the collector died, a socket's error, or APR_TIMEUP
 *         after the timeout or when the thread's allowance ends the wait
 */
apr_status_t xp_channel_call(xp_bytes_t *reply, const xp_channel_t *channel, const char *command,
                             xp_bytes_t request, apr_interval_time_t timeout, apr_pool_t *pool);

typedef apr_status_t xp_channel_answer_t(xp_bytes_t *reply, const char *command, xp_bytes_t request,
                                         void *context, apr_pool_t *pool);

/** Answer one call, if one is waiting. */
void xp_channel_serve(const xp_channel_t *channel, xp_channel_answer_t *answer, void *context,
                      apr_pool_t *pool);

#endif
