/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/probe.h"

const xp_part_t *const xp_parts[] = {
    NULL,
};
