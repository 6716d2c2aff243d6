/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/collector/service.h"

const xp_service_t *const xp_services[] = {
    NULL,
};
