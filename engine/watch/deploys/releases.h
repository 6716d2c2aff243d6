/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DEPLOYS_RELEASES_H
#define XP_WATCH_DEPLOYS_RELEASES_H

#include "engine/base/settings.h"
#include "engine/encoding/json.h"
#include "engine/encoding/record.h"
#include "engine/trace/trace.h"

/*
 * Notices the deploys that traces show: a switched release directory, a changed `release` label and
 * a new PHP version. It belongs to one thread at a time.
 */
typedef struct xp_releases_t xp_releases_t;

xp_releases_t *xp_releases_create(const xp_settings_t *settings, apr_pool_t *pool);

/**
 * Give the trace the label `release`, unless it has one or its release is unknown.
 * @return a new record of the deploy that this trace is the first to show, or NULL
 */
json_t *xp_releases_add(xp_releases_t *releases, xp_trace_t *trace);

/** Tell of a deploy, whoever noticed it. */
void xp_releases_note_deploy(xp_releases_t *releases, const json_t *deploy);

void xp_releases_encode(xp_buffer_t *out, const xp_releases_t *releases);
bool xp_releases_decode(xp_releases_t *releases, xp_wire_t wire);

#endif
