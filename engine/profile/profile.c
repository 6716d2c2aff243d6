/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/profile/profile.h"

#include <string.h>

#include <apr_strings.h>
#include <apr_tables.h>

#include "engine/base/hash.h"
#include "engine/base/text.h"
#include "engine/base/idmap.h"

/* Every profile starts with these frames. */
enum {
    FRAME_ALL,
    FRAME_TRUNCATED
};

struct xp_profile_t {
    apr_pool_t *pool;
    xp_profile_info_t info;
    apr_array_header_t *frames;
    apr_array_header_t *nodes;
    apr_array_header_t *moments;
    apr_array_header_t *notes;
    xp_idmap_t frame_ids; /* hash of a frame -> id + 1 */
    xp_idmap_t node_ids;  /* parent and frame -> id */
    xp_weight_t total;
    xp_weight_t base_total;
    bool has_unplaced_samples;
};

static xp_profile_node_t *node_at(xp_profile_t *profile, xp_node_id_t id)
{
    return &APR_ARRAY_IDX(profile->nodes, id, xp_profile_node_t);
}

static xp_node_id_t checked_node(const xp_profile_t *profile, xp_node_id_t id)
{
    return id < (xp_node_id_t)profile->nodes->nelts ? id : XP_NODE_ROOT;
}

/* Valid UTF-8 on one line, which every writer relies on. */
static const char *clean_text(char buffer[XP_PROFILE_MAX_NAME + 1], const char *raw)
{
    xp_text_t text;

    xp_text_init(&text, buffer, XP_PROFILE_MAX_NAME + 1);
    while (raw != NULL && *raw != '\0') {
        size_t run = 0;

        while ((unsigned char)raw[run] >= 0x20 && raw[run] != 0x7f) {
            run++;
        }
        xp_text_add_bytes(&text, raw, run);
        raw += run;
        if (*raw != '\0') {
            xp_text_printf(&text, "\\x%02X", (unsigned char)*raw++);
        }
    }
    return buffer;
}

static const char *title_of_event(const char *event, apr_pool_t *pool)
{
    static const char *const titles[][2] = {
        {"cpu", "CPU profile"},
        {"wall", "Wall clock profile"},
        {"alloc", "Allocation profile"},
        {"lock", "Lock profile"},
    };

    for (size_t i = 0; i < sizeof titles / sizeof *titles; i++) {
        if (strcmp(event, titles[i][0]) == 0) {
            return titles[i][1];
        }
    }
    return apr_pstrcat(pool, "Profile of ", event, NULL);
}

xp_profile_t *xp_profile_create(const char *event, xp_unit_t unit, apr_pool_t *pool)
{
    xp_profile_t *profile = apr_pcalloc(pool, sizeof *profile);
    char buffer[XP_PROFILE_MAX_NAME + 1];

    profile->pool = pool;
    profile->info.event = apr_pstrdup(pool, clean_text(buffer, event));
    profile->info.title = title_of_event(profile->info.event, pool);
    profile->info.unit = unit < XP_UNIT_COUNT ? unit : XP_UNIT_EVENTS;
    profile->frames = apr_array_make(pool, 64, sizeof(xp_profile_frame_t));
    profile->nodes = apr_array_make(pool, 64, sizeof(xp_profile_node_t));
    profile->moments = apr_array_make(pool, 16, sizeof(xp_profile_moment_t));
    profile->notes = apr_array_make(pool, 2, sizeof(xp_profile_note_t));
    xp_idmap_init(&profile->frame_ids, pool);
    xp_idmap_init(&profile->node_ids, pool);

    xp_profile_intern(profile, &(xp_profile_frame_t){.name = "all", .kind = XP_FRAME_MARKER});
    xp_profile_intern(profile,
                      &(xp_profile_frame_t){.name = "[truncated]", .kind = XP_FRAME_MARKER});
    APR_ARRAY_PUSH(profile->nodes, xp_profile_node_t) = (xp_profile_node_t){.frame = FRAME_ALL};
    return profile;
}

xp_profile_info_t *xp_profile_describe(xp_profile_t *profile)
{
    return &profile->info;
}

static bool frames_equal(const xp_profile_frame_t *a, const xp_profile_frame_t *b)
{
    return a->line == b->line && a->kind == b->kind && strcmp(a->name, b->name) == 0 &&
           strcmp(a->file, b->file) == 0;
}

static uint64_t frame_key(const xp_profile_frame_t *frame)
{
    return xp_hash_text(frame->name,
                        xp_hash_text(frame->file, (uint64_t)frame->line << 8 | frame->kind));
}

static xp_frame_id_t clean_and_intern(xp_profile_t *profile, const xp_profile_frame_t *frame)
{
    char name[XP_PROFILE_MAX_NAME + 1];
    char file[XP_PROFILE_MAX_NAME + 1];
    bool is_named = frame->name != NULL && *frame->name != '\0';
    xp_profile_frame_t clean = {
        .name = clean_text(name, is_named ? frame->name : "[unknown]"),
        .file = clean_text(file, frame->file),
        .line = frame->line,
        .kind = is_named && frame->kind < XP_FRAME_KIND_COUNT ? frame->kind : XP_FRAME_MARKER,
    };
    uint64_t key = frame_key(&clean);

    /* Frames whose hashes collide take the following keys. */
    for (uint64_t found; (found = xp_idmap_get(&profile->frame_ids, key)) != 0; key++) {
        if (frames_equal(&APR_ARRAY_IDX(profile->frames, found - 1, xp_profile_frame_t), &clean)) {
            return (xp_frame_id_t)(found - 1);
        }
    }
    if ((uint32_t)profile->frames->nelts >= XP_PROFILE_MAX_FRAMES) {
        return FRAME_TRUNCATED;
    }
    clean.name = apr_pstrdup(profile->pool, name);
    clean.file = *file ? apr_pstrdup(profile->pool, file) : "";
    APR_ARRAY_PUSH(profile->frames, xp_profile_frame_t) = clean;
    *xp_idmap_slot(&profile->frame_ids, key) = (uint64_t)profile->frames->nelts;
    return (xp_frame_id_t)profile->frames->nelts - 1;
}

xp_frame_id_t xp_profile_intern(xp_profile_t *profile, const xp_profile_frame_t *frame)
{
    /* Most frames are known, and need no cleaning. */
    bool is_whole = frame->name != NULL && frame->file != NULL;
    uint64_t found = is_whole ? xp_idmap_get(&profile->frame_ids, frame_key(frame)) : 0;

    if (found != 0 &&
        frames_equal(&APR_ARRAY_IDX(profile->frames, found - 1, xp_profile_frame_t), frame)) {
        return (xp_frame_id_t)(found - 1);
    }
    return clean_and_intern(profile, frame);
}

static uint64_t child_key(xp_node_id_t parent, xp_frame_id_t frame)
{
    return (uint64_t)parent << 32 | frame;
}

xp_node_id_t xp_profile_child(xp_profile_t *profile, xp_node_id_t parent, xp_frame_id_t frame)
{
    parent = checked_node(profile, parent);
    if (frame >= (xp_frame_id_t)profile->frames->nelts) {
        frame = FRAME_TRUNCATED;
    }
    uint64_t known = xp_idmap_get(&profile->node_ids, child_key(parent, frame));
    if (known != 0) {
        return (xp_node_id_t)known;
    }

    /* Past a limit, a stack may still gain one "[truncated]" frame. */
    uint32_t depth = node_at(profile, parent)->depth + 1;
    if (depth >= XP_PROFILE_MAX_DEPTH || (uint32_t)profile->nodes->nelts >= XP_PROFILE_MAX_NODES) {
        if (node_at(profile, parent)->frame == FRAME_TRUNCATED) {
            return parent;
        }
        frame = FRAME_TRUNCATED;
    }

    uint64_t *slot = xp_idmap_slot(&profile->node_ids, child_key(parent, frame));
    if (*slot == 0) {
        *slot = (uint64_t)profile->nodes->nelts;
        APR_ARRAY_PUSH(profile->nodes, xp_profile_node_t) =
            (xp_profile_node_t){.parent = parent, .frame = frame, .depth = depth};
    }
    return (xp_node_id_t)*slot;
}

bool xp_profile_find_child(xp_node_id_t *child, const xp_profile_t *profile, xp_node_id_t parent,
                           xp_frame_id_t frame)
{
    uint64_t known = xp_idmap_get(&profile->node_ids, child_key(parent, frame));

    if (known != 0) {
        *child = (xp_node_id_t)known;
    }
    return known != 0;
}

xp_node_id_t xp_profile_stack(xp_profile_t *profile, const xp_frame_id_t *frames, size_t depth)
{
    xp_node_id_t node = XP_NODE_ROOT;

    for (size_t i = 0; i < depth; i++) {
        node = xp_profile_child(profile, node, frames[i]);
    }
    return node;
}

/* The root takes no samples, so that every format has a frame to show them under. */
static xp_node_id_t chargeable_node(xp_profile_t *profile, xp_node_id_t node)
{
    static const xp_profile_frame_t unknown = {.name = "[unknown]", .kind = XP_FRAME_MARKER};

    if (checked_node(profile, node) != XP_NODE_ROOT) {
        return node;
    }
    return xp_profile_child(profile, XP_NODE_ROOT, xp_profile_intern(profile, &unknown));
}

/* The total stops at what every format can hold, so no sum of a profile's weights overflows. */
static xp_weight_t charge(xp_weight_t *self, xp_weight_t *total, uint64_t samples, uint64_t value)
{
    uint64_t sample_room = INT64_MAX - total->samples;
    uint64_t value_room = INT64_MAX - total->value;
    xp_weight_t added = {samples < sample_room ? samples : sample_room,
                         value < value_room ? value : value_room};

    xp_weight_add(self, added);
    xp_weight_add(total, added);
    return added;
}

void xp_profile_add(xp_profile_t *profile, xp_node_id_t node, uint64_t samples, uint64_t value)
{
    if (samples == 0 && value == 0) {
        return;
    }
    node = chargeable_node(profile, node);
    charge(&node_at(profile, node)->self, &profile->total, samples, value);
    profile->has_unplaced_samples = true;
}

void xp_profile_add_at(xp_profile_t *profile, xp_node_id_t node, uint64_t samples, uint64_t value,
                       uint64_t offset_ns)
{
    if ((uint32_t)profile->moments->nelts >= XP_PROFILE_MAX_MOMENTS) {
        xp_profile_add(profile, node, samples, value);
        return;
    }
    node = chargeable_node(profile, node);
    APR_ARRAY_PUSH(profile->moments, xp_profile_moment_t) = (xp_profile_moment_t){
        .offset_ns = offset_ns,
        .node = node,
        .weight = charge(&node_at(profile, node)->self, &profile->total, samples, value),
    };
}

void xp_profile_add_base(xp_profile_t *profile, xp_node_id_t node, uint64_t samples, uint64_t value)
{
    profile->info.compared = true;
    if (samples == 0 && value == 0) {
        return;
    }
    node = chargeable_node(profile, node);
    charge(&node_at(profile, node)->base, &profile->base_total, samples, value);
}

void xp_profile_compare(xp_profile_t *profile, const xp_profile_t *base, apr_pool_t *scratch)
{
    size_t frame_count;
    size_t node_count;
    const xp_profile_frame_t *frames = xp_profile_frames(&frame_count, base);
    const xp_profile_node_t *nodes = xp_profile_nodes(&node_count, base);
    xp_frame_id_t *our_frame = apr_palloc(scratch, frame_count * sizeof *our_frame);
    xp_node_id_t *our_node = apr_pcalloc(scratch, node_count * sizeof *our_node);

    for (size_t i = 0; i < frame_count; i++) {
        our_frame[i] = xp_profile_intern(profile, &frames[i]);
    }
    for (size_t i = 1; i < node_count; i++) {
        our_node[i] =
            xp_profile_child(profile, our_node[nodes[i].parent], our_frame[nodes[i].frame]);
        xp_profile_add_base(profile, our_node[i], nodes[i].self.samples, nodes[i].self.value);
    }
    profile->info.compared = true;
    profile->info.base_requests = base->info.requests;
}

void xp_profile_note(xp_profile_t *profile, const char *text, uint64_t samples)
{
    char clean[XP_PROFILE_MAX_NAME + 1];

    clean_text(clean, text);
    for (int i = 0; i < profile->notes->nelts; i++) {
        xp_profile_note_t *note = &APR_ARRAY_IDX(profile->notes, i, xp_profile_note_t);

        if (strcmp(note->text, clean) == 0) {
            note->samples += samples;
            return;
        }
    }
    if ((uint32_t)profile->notes->nelts < XP_PROFILE_MAX_NOTES) {
        APR_ARRAY_PUSH(profile->notes, xp_profile_note_t) =
            (xp_profile_note_t){apr_pstrdup(profile->pool, clean), samples};
    }
}

static const void *elements(size_t *count, const apr_array_header_t *array)
{
    *count = (size_t)array->nelts;
    return array->elts;
}

const xp_profile_info_t *xp_profile_info(const xp_profile_t *profile)
{
    return &profile->info;
}

const xp_profile_frame_t *xp_profile_frames(size_t *count, const xp_profile_t *profile)
{
    return elements(count, profile->frames);
}

const xp_profile_node_t *xp_profile_nodes(size_t *count, const xp_profile_t *profile)
{
    return elements(count, profile->nodes);
}

const xp_profile_note_t *xp_profile_notes(size_t *count, const xp_profile_t *profile)
{
    return elements(count, profile->notes);
}

const xp_profile_moment_t *xp_profile_moments(size_t *count, const xp_profile_t *profile)
{
    const xp_profile_moment_t *moments = elements(count, profile->moments);

    if (profile->has_unplaced_samples) {
        *count = 0;
    }
    return moments;
}

xp_weight_t xp_profile_total(const xp_profile_t *profile)
{
    return profile->total;
}

xp_weight_t xp_profile_base_total(const xp_profile_t *profile)
{
    return profile->base_total;
}

double xp_profile_base_scale(const xp_profile_t *profile)
{
    const xp_profile_info_t *info = &profile->info;

    if (info->requests == 0 || info->base_requests == 0) {
        return 1;
    }
    return (double)info->requests / (double)info->base_requests;
}

size_t xp_profile_path(const xp_profile_frame_t **path, const xp_profile_t *profile,
                       xp_node_id_t node)
{
    const xp_profile_node_t *nodes = (const xp_profile_node_t *)profile->nodes->elts;
    size_t depth = nodes[node].depth;

    for (; node != XP_NODE_ROOT; node = nodes[node].parent) {
        path[nodes[node].depth - 1] =
            &APR_ARRAY_IDX(profile->frames, nodes[node].frame, xp_profile_frame_t);
    }
    return depth;
}

const char *xp_unit_name(xp_unit_t unit)
{
    static const char *const names[XP_UNIT_COUNT] = {"ns", "bytes", "events"};

    return names[unit];
}
