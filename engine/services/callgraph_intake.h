/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SERVICES_CALLGRAPH_INTAKE_H
#define XP_SERVICES_CALLGRAPH_INTAKE_H

#include "engine/collector/service.h"

/** Takes the probes' graphs out of the ring and stores them. List it after the store's service. */
extern const xp_service_t xp_callgraph_intake_service;

#endif
