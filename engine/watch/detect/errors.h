/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DETECT_ERRORS_H
#define XP_WATCH_DETECT_ERRORS_H

#include "engine/trace/analysis/digest.h"
#include "engine/watch/detect/series.h"

/* Remembers which errors each site has raised, and notices a new one that spreads. */

#define XP_MAX_KNOWN_ERRORS 20000

typedef struct xp_errors_t xp_errors_t;

xp_errors_t *xp_errors_create(apr_pool_t *pool);

/** @param site the series of the trace's whole site, which has counted the trace already */
void xp_errors_add(xp_errors_t *errors, const xp_digest_t *digest, const xp_series_t *site,
                   int64_t end_us);

/** Forget what is old, and append an xp_signal_t for each error that spreads. */
void xp_errors_signals(apr_array_header_t *signals, xp_errors_t *errors, int64_t now_us);

void xp_errors_put(xp_encoder_t *encoder, unsigned list, const xp_errors_t *errors);
void xp_errors_get(xp_errors_t *errors, xp_decoder_t *decoder, size_t count);

#endif
