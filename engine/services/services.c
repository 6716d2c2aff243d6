/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/services/services.h"

#include "engine/services/callgraph_intake.h"
#include "engine/services/callgraphs.h"
#include "engine/monitor/favourites.h"
#include "engine/monitor/history.h"
#include "engine/sampler/results.h"
#include "engine/sampler/service.h"
#include "engine/services/erasure.h"
#include "engine/services/handover.h"
#include "engine/services/ingest.h"
#include "engine/services/recording.h"
#include "engine/services/watching.h"

// clang-format off
const xp_service_t *const xp_services[] = {
    &xp_handover_service, /* First, since PHP workers may be waiting for its socket. */
    &xp_store_service, /* Before the recorder's, so that it stops after it. */
    &xp_watch_service, /* The same. */
    &xp_record_service,
    &xp_history_service,
    &xp_results_service,
    &xp_favourites_service,
    &xp_sampler_service,
    &xp_callgraph_service,
    &xp_callgraph_intake_service,
    &xp_erasure_service,
    NULL,
};
// clang-format on
