/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/collector/service.h"

#include "engine/callgraph/service.h"
#include "engine/monitor/favourites.h"
#include "engine/monitor/history.h"
#include "engine/profile/results.h"
#include "engine/sampler/service.h"
#include "engine/trace/record/service.h"

// clang-format off
const xp_service_t *const xp_services[] = {
    &xp_record_service, /* Before the store's, whose batch it fills. */
    &xp_history_service,
    &xp_results_service,
    &xp_favourites_service,
    &xp_sampler_service,
    &xp_callgraph_service,
    NULL,
};
// clang-format on
