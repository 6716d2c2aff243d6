/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SERVICES_RECORDING_H
#define XP_SERVICES_RECORDING_H

#include "engine/collector/service.h"
#include "engine/encoding/json.h"

/** The command that stores every finished request at once, instead of with the next batch. */
#define XP_RECORD_FLUSH_COMMAND "record.flush"

/** Turns journals into traces for the store, and tells which requests are in flight. */
extern const xp_service_t xp_record_service;

/** The reply of /api/inflight, for any thread; NULL while the service does not run. */
json_t *xp_recording_inflight(apr_pool_t *pool);

#endif
