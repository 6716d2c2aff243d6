/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/session_builder.h"

#include <string.h>

#include <apr_lib.h>
#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/sampler/record.h"
#include "engine/sampler/symbols.h"
#include "engine/base/idmap.h"

/* Bounds on what one record can claim, and on the memory that records can make us use. */
#define MAX_RECORD_SAMPLES (UINT64_C(1) << 32)
#define MAX_RECORD_VALUE (UINT64_C(1) << 48)
#define PLACE_BITS 48

typedef struct {
    xp_library_t library;
    xp_symbols_t *symbols;
} loaded_library_t;

struct xp_session_builder_t {
    apr_pool_t *pool;
    xp_session_t session;
    xp_profile_t *profile;
    xp_library_table_t *table;
    loaded_library_t *libraries[XP_MAX_LIBRARIES];
    xp_idmap_t native_frames; /* Maps kind, library and place to the frame's id plus one. */
    xp_idmap_t script_frames; /* Maps a hash of the text to the same. */
    xp_frame_id_t stack[XP_SESSION_MAX_DEPTH + 2];
};

xp_session_builder_t *xp_session_builder_create(const xp_session_t *session, xp_profile_t *earlier,
                                                xp_library_table_t *libraries, apr_pool_t *pool)
{
    const xp_event_t *event = xp_event_at(session->options.event);
    xp_session_builder_t *builder = apr_pcalloc(pool, sizeof(*builder));

    builder->pool = pool;
    builder->session = *session;
    builder->table = libraries;
    builder->profile = earlier ? earlier : xp_profile_create(event->name, event->unit, pool);
    xp_idmap_init(&builder->native_frames, pool);
    xp_idmap_init(&builder->script_frames, pool);

    xp_profile_info_t *info = xp_profile_describe(builder->profile);

    info->start = session->start;
    info->duration_ns = session->options.seconds * XP_NS_PER_SECOND;
    info->interval = session->options.interval;
    return builder;
}

xp_profile_t *xp_session_builder_profile(const xp_session_builder_t *builder)
{
    return builder->profile;
}

static xp_frame_id_t intern(xp_session_builder_t *builder, xp_frame_kind_t kind, const char *name,
                            const char *file)
{
    return xp_profile_intern(builder->profile, &(xp_profile_frame_t){name, file, 0, kind});
}

static xp_frame_id_t marker(xp_session_builder_t *builder, const char *name)
{
    return intern(builder, XP_FRAME_MARKER, name, NULL);
}

static const loaded_library_t *load_library(xp_session_builder_t *builder, unsigned index)
{
    xp_library_t library;

    if (index >= XP_MAX_LIBRARIES) {
        return NULL;
    }
    if (!builder->libraries[index] && xp_library_table_read(&library, builder->table, index)) {
        loaded_library_t loaded = {library, xp_symbols_load(&library, builder->pool)};

        builder->libraries[index] = apr_pmemdup(builder->pool, &loaded, sizeof(loaded));
    }
    return builder->libraries[index];
}

static xp_frame_id_t name_native(xp_session_builder_t *builder, const loaded_library_t *loaded,
                                 const xp_record_frame_t *frame)
{
    const char *path = loaded->library.path;
    const char *file = apr_filepath_name_get(path);
    const char *name = xp_symbols_find(loaded->symbols, frame->place, builder->pool);

    if (!name) {
        name = frame->kind == XP_RECORD_FUNCTION
                   ? apr_psprintf(builder->pool, "%s+0x%" APR_UINT64_T_HEX_FMT, file, frame->place)
                   : apr_psprintf(builder->pool, "[%s]", file);
    }
    return intern(builder, XP_FRAME_NATIVE, name, path);
}

static xp_frame_id_t native_frame(xp_session_builder_t *builder, const xp_record_frame_t *frame)
{
    const loaded_library_t *loaded = load_library(builder, frame->library);

    if (!loaded || frame->place >> PLACE_BITS) {
        return marker(builder, "[unknown]");
    }
    uint64_t key = (uint64_t)(1 + frame->library * 2 + frame->kind) << PLACE_BITS | frame->place;
    uint64_t known = xp_idmap_get(&builder->native_frames, key);

    if (known) {
        return (xp_frame_id_t)(known - 1);
    }
    if (builder->native_frames.count == XP_PROFILE_MAX_FRAMES) {
        return marker(builder, "[unknown]");
    }
    xp_frame_id_t id = name_native(builder, loaded, frame);

    *xp_idmap_slot(&builder->native_frames, key) = (uint64_t)id + 1;
    return id;
}

static void copy_string(char to[XP_PROFILE_MAX_NAME + 1], const char *from, size_t length)
{
    length = length < XP_PROFILE_MAX_NAME ? length : XP_PROFILE_MAX_NAME;
    memcpy(to, from, length);
    to[length] = '\0';
}

static xp_frame_id_t script_frame(xp_session_builder_t *builder, const xp_record_frame_t *frame,
                                  const char *text, size_t text_length)
{
    char name[XP_PROFILE_MAX_NAME + 1];
    char file[XP_PROFILE_MAX_NAME + 1];

    if (frame->place > text_length ||
        (size_t)frame->name_length + frame->file_length > text_length - frame->place) {
        return marker(builder, "[unknown]");
    }
    text += frame->place;
    uint64_t key = xp_hash_bytes(text, (size_t)frame->name_length + frame->file_length,
                                 (uint64_t)frame->kind << 16 | frame->name_length);
    uint64_t known = xp_idmap_get(&builder->script_frames, key);

    if (known) {
        return (xp_frame_id_t)(known - 1);
    }
    copy_string(name, text, frame->name_length);
    copy_string(file, text + frame->name_length, frame->file_length);
    xp_frame_id_t id = intern(
        builder, frame->kind == XP_RECORD_SCRIPT ? XP_FRAME_PHP : XP_FRAME_BUILTIN, name, file);

    if (builder->script_frames.count < XP_PROFILE_MAX_FRAMES) {
        *xp_idmap_slot(&builder->script_frames, key) = (uint64_t)id + 1;
    }
    return id;
}

static xp_frame_id_t frame_id(xp_session_builder_t *builder, const xp_record_head_t *head,
                              size_t index)
{
    const xp_record_frame_t *frames = (const xp_record_frame_t *)(head + 1);

    switch (frames[index].kind) {
    case XP_RECORD_FUNCTION:
    case XP_RECORD_UNLISTED:
        return native_frame(builder, &frames[index]);
    case XP_RECORD_SCRIPT:
    case XP_RECORD_BUILTIN:
        return script_frame(builder, &frames[index], (const char *)(frames + head->frame_count),
                            head->text_length);
    case XP_RECORD_GENERATED:
        return marker(builder, "[generated code]");
    case XP_RECORD_BLOCKED:
        return marker(builder, "[blocked]");
    default:
        return marker(builder, "[unknown]");
    }
}

/* Outermost first. */
static size_t build_stack(xp_session_builder_t *builder, const xp_record_head_t *head)
{
    size_t depth = 0;

    if (builder->session.options.threads) {
        char name[64];

        apr_snprintf(name, sizeof(name), "[%.*s tid=%d]", XP_THREAD_NAME_SIZE, head->thread_name,
                     head->tid);
        builder->stack[depth++] = intern(builder, XP_FRAME_THREAD, name, NULL);
    }
    if (head->end == XP_STACK_INCOMPLETE) {
        builder->stack[depth++] = marker(builder, "[incomplete stack]");
    }
    for (size_t i = head->frame_count; i-- > 0;) {
        builder->stack[depth++] = frame_id(builder, head, i);
    }
    return depth;
}

/* False if the stack needs more new frames than bufsize leaves. */
static bool place_stack(xp_node_id_t *node, xp_session_builder_t *builder, size_t depth)
{
    size_t known = 0;
    size_t nodes;

    *node = XP_NODE_ROOT;
    while (known < depth &&
           xp_profile_find_child(node, builder->profile, *node, builder->stack[known])) {
        known++;
    }
    xp_profile_nodes(&nodes, builder->profile);
    if (nodes - 1 + depth - known > builder->session.options.bufsize) {
        return false;
    }
    for (; known < depth; known++) {
        *node = xp_profile_child(builder->profile, *node, builder->stack[known]);
    }
    return true;
}

void xp_session_builder_add(xp_session_builder_t *builder, const void *record, size_t length)
{
    const xp_record_head_t *head = record;
    xp_node_id_t node;

    if (length < sizeof(*head) || length != xp_record_size(head) ||
        head->session != builder->session.number || head->frame_count > XP_SESSION_MAX_DEPTH ||
        head->samples == 0 || head->samples > MAX_RECORD_SAMPLES ||
        head->value > MAX_RECORD_VALUE ||
        !place_stack(&node, builder, build_stack(builder, head))) {
        return;
    }
    xp_profile_add(builder->profile, node, head->samples, head->value);
    if (head->end == XP_STACK_INCOMPLETE) {
        xp_profile_note(builder->profile, "incomplete stack", head->samples);
    } else if (head->end == XP_STACK_CUT) {
        xp_profile_note(builder->profile, "cut at jstackdepth", head->samples);
    }
}
