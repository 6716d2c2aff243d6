/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_SAMPLES_H
#define XP_PHP_TRACING_SAMPLES_H

#include <stdint.h>

/*
 * The wall-clock samples of a run. Its time is divided into periods, and each is charged to the
 * stack that stands at one moment in it. The ticker only prompts PHP to look at the clock, so a
 * late tick loses no time, and a call that blocks gets all the periods that it spans.
 */

uint64_t xp_samples_interval_us(void);

/** The innermost built-in function is about to wait: what is due by now is its caller's. */
void xp_samples_before_wait(uint64_t now_us);

/** What is due by now belongs to the current stack. */
void xp_samples_settle(uint64_t now_us);

/**
 * The innermost built-in function has finished its wait: what is due by now is its own.
 *
 * A long call leaves the ticker resting, and on a busy machine waking it can cost PHP its core.
 * That happens here, before the clock is read, so that the delay is part of the call.
 * @return the time at which the wait ended, in microseconds
 */
uint64_t xp_samples_after_wait(void);

/**
 * The same, under XP_FRAME_FETCHING_ROWS, since `foreach` fetches rows without any call.
 * @return the time in nanoseconds, because a row may take less than a microsecond
 */
uint64_t xp_samples_after_fetch(void);

#endif
