/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_SERVICE_H
#define XP_SAMPLER_SERVICE_H

#include "engine/collector/service.h"

/** Gathers a session's samples, stores its result, and ends it. */
extern const xp_service_t xp_sampler_service;

#endif
