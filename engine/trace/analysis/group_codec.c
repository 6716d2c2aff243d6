/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/group_codec.h"

#define GROUPS_VERSION 1

/* This table is the stored format. Add members at its end; never move or remove one. */
// clang-format off
#define M(type, member) XP_MEMBER(type, xp_group_t, member)
static const xp_member_t GROUP[] = {
    M(TEXT, name), M(U64, count), M(U64, time_us), M(NAME, site.function), M(NAME, site.file),
    M(NAME, site.component), M(U64, site.line), M(U32, kind), M(NAME, type), M(TEXT, message),
    M(U64, errors), M(U64, queries), M(U64, db_us), M(U64, remote_us), M(U64, wait_us), {XP_MEMBER_END, 0}};
// clang-format on

_Static_assert(sizeof(xp_group_kind_t) == sizeof(uint32_t), "a group's kind is stored as a U32");

void xp_group_put(xp_encoder_t *encoder, const xp_group_t *group)
{
    xp_record_put(encoder, GROUP, group);
}

void xp_group_get(xp_group_t *group, xp_decoder_t *decoder)
{
    xp_record_get(group, decoder, GROUP);
    decoder->wire.damaged |= (uint32_t)group->kind >= XP_GROUP_KIND_COUNT;
    xp_group_identify(group);
}

void xp_groups_encode(xp_buffer_t *out, const apr_array_header_t *groups, xp_names_t *names)
{
    xp_encoder_t encoder = xp_encoder_open(out, GROUPS_VERSION, names);

    xp_record_put_list(&encoder, GROUP, groups);
}

apr_array_header_t *xp_groups_decode(xp_wire_t wire, xp_names_t *names, apr_pool_t *pool)
{
    xp_decoder_t decoder = xp_decoder_open(wire, GROUPS_VERSION, names);
    size_t count = xp_wire_count(&decoder.wire);
    apr_array_header_t *groups =
        apr_array_make(pool, count < 64 ? (int)count : 64, sizeof(xp_group_t));

    decoder.wire.damaged |= count > XP_RECORD_MAX_LIST;
    for (; count > 0 && !decoder.wire.damaged; count--) {
        xp_group_get(apr_array_push(groups), &decoder);
    }
    return decoder.wire.damaged ? NULL : groups;
}
