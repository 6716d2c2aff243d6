/* SPDX-License-Identifier: Apache-2.0 */
#include <string.h>

#include "engine/profile/writers.h"

typedef struct {
    xp_profile_t *result;
    const xp_profile_frame_t *frames; /* of the source */
    const xp_profile_node_t *nodes;
    xp_frame_id_t *new_frame; /* by the source's ids */
    xp_node_id_t *new_node;
} copy_t;

/* Only a leading run of identifiers is a namespace: a path or a \xNN escape is not. */
static const char *without_namespace(const char *name)
{
    const char *simple = name;

    for (const char *at = name; *at != '\0' && strchr(":{[(/@ .", *at) == NULL; at++) {
        bool is_escape = at[0] == '\\' && at[1] == 'x' && strspn(at + 2, "0123456789ABCDEF") >= 2;

        if (*at == '\\' && !is_escape && at[1] != '\0') {
            simple = at + 1;
        }
    }
    return simple;
}

static xp_frame_id_t copy_frame(xp_profile_t *result, xp_profile_frame_t frame,
                                const xp_reshape_t *shape)
{
    if (shape->simple && (frame.kind == XP_FRAME_PHP || frame.kind == XP_FRAME_BUILTIN)) {
        frame.name = without_namespace(frame.name);
    }
    if (shape->names_only) {
        frame.file = NULL;
        frame.line = 0;
    }
    return xp_profile_intern(result, &frame);
}

/* A thread's frame is always kept, and does not count toward the depth. */
static xp_node_id_t copy_innermost(const copy_t *copy, xp_node_id_t node, uint32_t limit)
{
    xp_frame_id_t kept[XP_PROFILE_MAX_DEPTH];
    size_t first = XP_PROFILE_MAX_DEPTH;

    for (; node != XP_NODE_ROOT; node = copy->nodes[node].parent) {
        xp_frame_id_t frame = copy->nodes[node].frame;

        if (XP_PROFILE_MAX_DEPTH - first < limit || copy->frames[frame].kind == XP_FRAME_THREAD) {
            kept[--first] = copy->new_frame[frame];
        }
    }
    return xp_profile_stack(copy->result, kept + first, XP_PROFILE_MAX_DEPTH - first);
}

static void copy_stacks(const copy_t *copy, size_t count, uint32_t limit)
{
    for (xp_node_id_t id = 1; id < count; id++) {
        const xp_profile_node_t *node = &copy->nodes[id];

        if (limit == 0) {
            copy->new_node[id] = xp_profile_child(copy->result, copy->new_node[node->parent],
                                                  copy->new_frame[node->frame]);
        } else if (!xp_weight_is_zero(node->self) || !xp_weight_is_zero(node->base)) {
            copy->new_node[id] = copy_innermost(copy, id, limit);
        }
    }
}

static void copy_weights(const copy_t *copy, const xp_profile_t *source, size_t node_count)
{
    size_t moment_count;
    const xp_profile_moment_t *moments = xp_profile_moments(&moment_count, source);

    for (size_t i = 0; i < moment_count; i++) {
        xp_profile_add_at(copy->result, copy->new_node[moments[i].node], moments[i].weight.samples,
                          moments[i].weight.value, moments[i].offset_ns);
    }
    for (size_t i = 1; i < node_count; i++) {
        const xp_profile_node_t *node = &copy->nodes[i];

        if (moment_count == 0) {
            xp_profile_add(copy->result, copy->new_node[i], node->self.samples, node->self.value);
        }
        if (!xp_weight_is_zero(node->base)) {
            xp_profile_add_base(copy->result, copy->new_node[i], node->base.samples,
                                node->base.value);
        }
    }
}

const xp_profile_t *xp_profile_reshape(const xp_profile_t *source, const xp_reshape_t *shape,
                                       apr_pool_t *pool)
{
    if (shape->depth == 0 && !shape->simple && !shape->names_only) {
        return source;
    }

    const xp_profile_info_t *info = xp_profile_info(source);
    size_t frame_count;
    size_t node_count;
    size_t note_count;
    const xp_profile_note_t *notes = xp_profile_notes(&note_count, source);
    copy_t copy = {
        .result = xp_profile_create(info->event, info->unit, pool),
        .frames = xp_profile_frames(&frame_count, source),
        .nodes = xp_profile_nodes(&node_count, source),
    };

    *xp_profile_describe(copy.result) = *info;
    for (size_t i = 0; i < note_count; i++) {
        xp_profile_note(copy.result, notes[i].text, notes[i].samples);
    }
    copy.new_frame = apr_palloc(pool, frame_count * sizeof *copy.new_frame);
    for (size_t i = 0; i < frame_count; i++) {
        copy.new_frame[i] = copy_frame(copy.result, copy.frames[i], shape);
    }
    copy.new_node = apr_pcalloc(pool, node_count * sizeof *copy.new_node);
    copy_stacks(&copy, node_count, shape->depth);
    copy_weights(&copy, source, node_count);
    return copy.result;
}
