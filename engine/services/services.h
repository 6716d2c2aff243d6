/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SERVICES_SERVICES_H
#define XP_SERVICES_SERVICES_H

#include "engine/collector/service.h"

/** Every service of the collector, in the order in which they start. Ends with NULL. */
extern const xp_service_t *const xp_services[];

#endif
