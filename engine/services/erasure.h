/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SERVICES_ERASURE_H
#define XP_SERVICES_ERASURE_H

#include "engine/collector/service.h"

/*
 * The collector's part in erasing traces, for every file of the state directory that holds text
 * from requests. The caller finds the traces. Each command is safe to repeat.
 */

extern const xp_service_t xp_erasure_service;

/** Takes up to XP_ERASE_MAX_IDS of xp_trace_id_t. Deletes those traces and their call graphs. */
#define XP_ERASE_COMMAND "erase"
#define XP_ERASE_MAX_IDS 500

/** Takes the xp_hash_text(endpoint, 0) of such traces, and drops those from the endpoint table. */
#define XP_FORGET_COMMAND "erase.endpoints"

/**
 * Takes nothing. Does a short step toward removing what deleted traces have left in the files.
 * Its status is APR_INCOMPLETE while it must be sent again, and APR_EBUSY if a reader is in the
 * way.
 */
#define XP_PURGE_COMMAND "erase.purge"

#endif
