/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/call_kinds.h"

#define ROW(id, name, activity, list, layer, limit, overlaps, grouping)                            \
    {name, activity, XP_LIST_##list, XP_LAYER_##layer, limit, overlaps, XP_BY_##grouping},

const xp_call_kind_info_t xp_call_kinds[XP_CALL_KIND_COUNT] = {XP_CALL_KINDS(ROW)};

const char *xp_call_list_name(xp_call_list_t list)
{
    static const char *const names[XP_LIST_COUNT] = {"queries", "remote", "spans", "calls"};

    return names[list];
}
