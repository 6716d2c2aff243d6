/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_EXCHANGE_H
#define XP_PHP_TRACING_EXCHANGE_H

#include "engine/php/tracing/activity.h"

/*
 * A call that consists of several waits, such as writing a command and reading its reply. It starts
 * with its first wait, and lasts as long as its waits together: what the script does between them
 * is PHP's time. Start with zeros.
 */
typedef struct {
    xp_pending_call_t call; /* in use once `is_begun` */
    uint64_t start_us;      /* 0 before the first wait */
    uint64_t waited_us;
    uint64_t since_us; /* when the present wait began, or 0 */
    bool is_begun;
    bool is_reported;
} xp_exchange_t;

/** Around each wait. */
void xp_exchange_wait(xp_exchange_t *exchange);
void xp_exchange_resume(xp_exchange_t *exchange);

/** Begin the call at the current stack, unless it is begun. The subject must last as it does. */
void xp_exchange_begin(xp_exchange_t *exchange, xp_call_kind_t kind, xp_describe_fn *describe,
                       void *subject);

/** Before a wait that may be long: begin the call, or else show the current stack. */
void xp_exchange_show(xp_exchange_t *exchange, xp_call_kind_t kind, xp_describe_fn *describe,
                      void *subject);

/** End a begun call with its waits so far. More waits and reports may follow. */
void xp_exchange_report(xp_exchange_t *exchange, xp_outcome_t outcome);

/** Is a report worth its space? One after each wait could fill the journal. */
bool xp_exchange_has_news(const xp_exchange_t *exchange);

#endif
