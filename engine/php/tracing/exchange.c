/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/exchange.h"

#include "engine/base/hot.h"
#include "engine/php/tracing/samples.h"

#define NEWS_US 1000

XP_HOT void xp_exchange_wait(xp_exchange_t *exchange)
{
    exchange->since_us = xp_run_now();
    exchange->start_us = exchange->start_us != 0 ? exchange->start_us : exchange->since_us;
    xp_samples_before_wait(exchange->since_us);
}

XP_HOT void xp_exchange_resume(xp_exchange_t *exchange)
{
    if (xp_run.is_recording && exchange->since_us != 0) {
        uint64_t now_us = xp_samples_after_wait();

        exchange->waited_us += now_us - exchange->since_us;
        xp_journal_date_stack(&xp_run.journal, now_us);
    }
    exchange->since_us = 0;
}

XP_HOT void xp_exchange_begin(xp_exchange_t *exchange, xp_call_kind_t kind,
                              xp_describe_fn *describe, void *subject)
{
    if (!exchange->is_begun) {
        exchange->is_begun = true;
        xp_activity_begin(&exchange->call, kind, exchange->start_us, describe, subject);
    }
}

XP_HOT void xp_exchange_show(xp_exchange_t *exchange, xp_call_kind_t kind, xp_describe_fn *describe,
                             void *subject)
{
    if (exchange->is_begun) {
        xp_blocking_begin();
    }
    xp_exchange_begin(exchange, kind, describe, subject);
}

XP_HOT void xp_exchange_report(xp_exchange_t *exchange, xp_outcome_t outcome)
{
    outcome.end_us = exchange->call.start_us + exchange->waited_us;
    xp_activity_end(&exchange->call, &outcome);
    if (exchange->is_reported) {
        /* That end lies in the past, by the time between the waits. */
        xp_journal_date_stack(&xp_run.journal, xp_run_now());
    }
    exchange->is_reported = true;
}

bool xp_exchange_has_news(const xp_exchange_t *exchange)
{
    return !exchange->is_reported ||
           (exchange->waited_us - exchange->call.counted_us >= NEWS_US && xp_run_has_room());
}
