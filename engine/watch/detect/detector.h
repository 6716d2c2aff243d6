/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DETECT_DETECTOR_H
#define XP_WATCH_DETECT_DETECTOR_H

#include "engine/trace/analysis/digest.h"
#include "engine/watch/signal.h"

/*
 * Learns what is normal for each endpoint, job and site, and says what is not. It sees each trace
 * once, reads no clock and no file, and belongs to one thread at a time.
 */
typedef struct xp_detector_t xp_detector_t;

/** Endpoints, jobs and sites together. Others are not watched until one of these falls idle. */
#define XP_MAX_SERIES 5000

xp_detector_t *xp_detector_create(apr_pool_t *pool);

void xp_detector_add(xp_detector_t *detector, const xp_digest_t *digest, int64_t now_us);

/** Call it every few seconds. @return an xp_signal_t for all that is wrong now */
apr_array_header_t *xp_detector_signals(xp_detector_t *detector, int64_t now_us, apr_pool_t *pool);

int xp_detector_series_count(const xp_detector_t *detector);

/** All that it has learned, as a blob of engine/encoding/record.h. */
void xp_detector_encode(xp_buffer_t *out, const xp_detector_t *detector);

/** Into a new detector. @return false if the blob is damaged; what came before is kept */
bool xp_detector_decode(xp_detector_t *detector, xp_wire_t wire);

#endif
