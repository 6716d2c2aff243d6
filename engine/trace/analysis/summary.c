/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/summary.h"

#define FIELD(type, name) XP_MEMBER(type, xp_summary_t, name),
#define LAYER(name, layer) XP_MEMBER(U64, xp_summary_t, layer_us[layer]),

const xp_member_t xp_summary_members[] = {XP_SUMMARY_FIELDS(FIELD, LAYER){XP_MEMBER_END, 0}};
