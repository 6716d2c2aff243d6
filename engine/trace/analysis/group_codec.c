/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/group_codec.h"

#define GROUP_LIST 1

/* This table is the stored format. Add members at its end; never move or remove one. */
// clang-format off
#define M(type, member) XP_MEMBER(type, xp_group_t, member)
static const xp_member_t GROUP[] = {
    M(TEXT, name), M(U64, count), M(U64, time_us), M(NAME, location.function), M(NAME, location.file),
    M(NAME, location.component), M(U64, location.line), M(U32, kind), M(NAME, type), M(TEXT, message),
    M(U64, errors), M(U64, queries), M(U64, db_us), M(U64, remote_us), M(U64, wait_us),
    M(U64, cache_us), M(NAME, location.stable_file), M(U64, hits), M(U64, misses),
    {XP_MEMBER_END, 0}};
// clang-format on

_Static_assert(sizeof(xp_group_kind_t) == sizeof(uint32_t), "a group's kind is stored as a U32");

void xp_group_put(xp_encoder_t *encoder, const xp_group_t *group)
{
    xp_record_put(encoder, GROUP, group);
}

bool xp_group_get(xp_group_t *group, xp_decoder_t *decoder)
{
    xp_record_get(group, decoder, GROUP);
    xp_group_identify(group);
    return (uint32_t)group->kind < XP_GROUP_KIND_COUNT;
}

void xp_groups_encode(xp_buffer_t *out, const apr_array_header_t *groups, xp_names_t *names)
{
    xp_encoder_t encoder = xp_encoder_open(out, names);

    xp_record_put_list(&encoder, GROUP_LIST, GROUP, groups);
    xp_encoder_close(&encoder);
}

apr_array_header_t *xp_groups_decode(xp_wire_t wire, xp_names_t *names, apr_pool_t *pool)
{
    xp_decoder_t decoder = xp_decoder_open(wire, names);
    apr_array_header_t *groups = apr_array_make(pool, 32, sizeof(xp_group_t));
    uint64_t list;
    size_t count;

    while ((list = xp_decoder_next_list(&count, &decoder)) != 0) {
        for (; list == GROUP_LIST && count > 0 && !decoder.wire.damaged; count--) {
            if (!xp_group_get(apr_array_push(groups), &decoder)) {
                apr_array_pop(groups);
            }
        }
    }
    return xp_decoder_close(&decoder) ? groups : NULL;
}
