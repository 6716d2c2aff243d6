/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_EXPLAIN_WORDS_H
#define XP_WATCH_EXPLAIN_WORDS_H

#include "engine/encoding/json.h"

/* Figures and places as the messages of deploys and incidents write them. */

/** Such as "480 ms", "1.25 s" or "3 hours". */
const char *xp_words_duration(int64_t duration_us, apr_pool_t *pool);

/** Such as "0.5%" or "40%". */
const char *xp_words_share(double share, apr_pool_t *pool);

/** Such as "14:05 UTC". */
const char *xp_words_clock(int64_t time_us, apr_pool_t *pool);

/** A cause, such as "recount_stock, stock.php:88". */
const char *xp_words_place(const json_t *cause, apr_pool_t *pool);

/** Such as "1 request" or "3 requests". */
const char *xp_words_count(int64_t count, const char *one, const char *many, apr_pool_t *pool);

/** The text, cut to the length that a message can spare. */
const char *xp_words_brief(const char *text, apr_pool_t *pool);

/** Such as " after woocommerce was updated at 14:05 UTC"; "" for NULL. */
const char *xp_words_after_deploy(const json_t *deploy, apr_pool_t *pool);

#endif
