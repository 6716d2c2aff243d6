/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_TICKER_H
#define XP_PHP_TRACING_TICKER_H

#include <stdbool.h>
#include <stdint.h>

/*
 * A thread that asks PHP's VM for an interrupt at each tick of a timer. No signal is involved, so
 * no sleep is cut short and no system call fails. It takes no lock and blocks every signal.
 */

/** Start the thread unless it runs. @return NULL, or why there can be no ticks */
const char *xp_ticker_start(void);

/** Tick at `first_us` on the monotonic clock, then once in each period. 0 and 0 stop the ticks. */
void xp_ticker_set(uint64_t first_us, uint64_t period_us);

/**
 * Take the ticks since the last call.
 * @param frame where PHP's innermost frame was at the latest; it may be gone, so never follow it
 * @return false if there were none
 */
bool xp_ticker_take(const void **frame);

/** Wake the thread if it rests, and leave its ticks for xp_ticker_take(). */
void xp_ticker_resume(void);

/** End the thread and wait for it. */
void xp_ticker_stop(void);

/** In a forked child, where the thread no longer exists. */
void xp_ticker_forget(void);

#endif
