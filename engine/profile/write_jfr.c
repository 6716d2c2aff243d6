/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One chunk of a Java Flight Recorder file: header, metadata, an event for each sample, constant
 * pools. Keys in the pools start at 1, since 0 is null. A stack's key is its node's id, and a
 * method's is its frame's id + 1. A tick is a nanosecond since the profile's start.
 */
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/profile/jfr.h"
#include "engine/profile/writers.h"

#define HEADER_SIZE 68
#define THE_STATE 1
/* Stands for all threads in a profile that does not tell them apart. Frame 0 is no thread's. */
#define ANY_THREAD 1
/* The JDK's reader reads a ninth byte of a number whole, unlike LEB128. */
#define MAX_NUMBER ((UINT64_C(1) << 56) - 1)

typedef struct {
    xp_buffer_t *out;
    xp_buffer_t *body;
    const xp_profile_t *profile;
    const xp_profile_frame_t *frames;
    size_t frame_count;
    const xp_profile_node_t *nodes;
    size_t node_count;
    xp_jfr_type_t event;
    uint32_t *thread_of_node;
    xp_string_table_t classes;
    xp_string_table_t symbols;
    apr_pool_t *pool;
} jfr_t;

static void put(const jfr_t *jfr, uint64_t number)
{
    xp_buffer_varint(jfr->body, number < MAX_NUMBER ? number : MAX_NUMBER);
}

static uint64_t key_of(xp_string_table_t *table, const char *text)
{
    return (uint64_t)xp_string_table_add(table, text) + 1;
}

static xp_jfr_type_t event_type(const xp_profile_info_t *info)
{
    if (info->unit == XP_UNIT_BYTES) {
        return XP_JFR_ALLOCATION_SAMPLE;
    }
    return strcmp(info->event, "lock") == 0 ? XP_JFR_MONITOR_ENTER : XP_JFR_EXECUTION_SAMPLE;
}

static bool is_thread(const jfr_t *jfr, xp_node_id_t node)
{
    return jfr->nodes[node].depth == 1 &&
           jfr->frames[jfr->nodes[node].frame].kind == XP_FRAME_THREAD;
}

static void assign_threads(jfr_t *jfr)
{
    jfr->thread_of_node = apr_palloc(jfr->pool, jfr->node_count * sizeof *jfr->thread_of_node);
    jfr->thread_of_node[XP_NODE_ROOT] = ANY_THREAD;
    for (xp_node_id_t id = 1; id < jfr->node_count; id++) {
        jfr->thread_of_node[id] = is_thread(jfr, id) ? jfr->nodes[id].frame + 1
                                                     : jfr->thread_of_node[jfr->nodes[id].parent];
    }
}

static void put_event(jfr_t *jfr, xp_node_id_t node, uint64_t ticks, uint64_t value)
{
    put(jfr, jfr->event);
    put(jfr, ticks);
    if (jfr->event == XP_JFR_MONITOR_ENTER) {
        put(jfr, value);
    }
    put(jfr, jfr->thread_of_node[node]);
    put(jfr, node);
    if (jfr->event == XP_JFR_ALLOCATION_SAMPLE) {
        put(jfr, key_of(&jfr->classes, "memory"));
        put(jfr, value);
    } else if (jfr->event == XP_JFR_MONITOR_ENTER) {
        put(jfr, key_of(&jfr->classes, "lock"));
        put(jfr, 0); /* previous owner */
        put(jfr, 0); /* address */
    } else {
        put(jfr, THE_STATE);
    }
    xp_jfr_record(jfr->out, jfr->body);
}

/* The value is shared out so that the events' values add up to it exactly. */
static void put_samples(jfr_t *jfr, const xp_profile_moment_t *moment, bool is_placed)
{
    uint64_t count = moment->weight.samples;
    uint64_t ticks = moment->offset_ns;

    for (uint64_t i = 0; i < count && !jfr->out->failed; i++) {
        uint64_t value = moment->weight.value / count + (i < moment->weight.value % count);

        put_event(jfr, moment->node, ticks, value);
        ticks += is_placed ? value : 0;
    }
}

static void put_events(jfr_t *jfr)
{
    size_t count;
    const xp_profile_moment_t *moments = xp_profile_moments(&count, jfr->profile);
    bool in_time = xp_profile_info(jfr->profile)->unit == XP_UNIT_NANOSECONDS;

    for (size_t i = 0; i < count; i++) {
        put_samples(jfr, &moments[i], in_time);
    }
    for (xp_node_id_t id = 1; count == 0 && id < jfr->node_count; id++) {
        put_samples(jfr, &(xp_profile_moment_t){.node = id, .weight = jfr->nodes[id].self}, false);
    }
}

static void begin_pool(const jfr_t *jfr, xp_jfr_type_t type, uint64_t count)
{
    put(jfr, type);
    put(jfr, count);
}

static void put_thread(const jfr_t *jfr, uint64_t key, const char *name, uint64_t tid)
{
    put(jfr, key);
    xp_jfr_string(jfr->body, name);
    put(jfr, tid);
    xp_jfr_string(jfr->body, name);
    put(jfr, tid > 0 ? tid : key);
}

static void put_threads(const jfr_t *jfr)
{
    uint64_t count = 1;

    for (xp_node_id_t id = 1; id < jfr->node_count; id++) {
        count += is_thread(jfr, id);
    }
    begin_pool(jfr, XP_JFR_THREAD, count);
    put_thread(jfr, ANY_THREAD, "all", 0);
    for (xp_node_id_t id = 1; id < jfr->node_count; id++) {
        if (!is_thread(jfr, id)) {
            continue;
        }
        const char *name = jfr->frames[jfr->nodes[id].frame].name;
        const char *tid = *name == '[' ? strstr(name, " tid=") : NULL;
        put_thread(jfr, jfr->thread_of_node[id],
                   tid != NULL ? apr_pstrndup(jfr->pool, name + 1, (size_t)(tid - name - 1)) : name,
                   tid != NULL ? strtoul(tid + strlen(" tid="), NULL, 10) : 0);
    }
}

static void put_stack(const jfr_t *jfr, xp_node_id_t node)
{
    uint32_t depth = jfr->nodes[node].depth - (jfr->thread_of_node[node] != ANY_THREAD);

    put(jfr, node);
    put(jfr, false); /* truncated */
    put(jfr, depth);
    for (; depth > 0; depth--, node = jfr->nodes[node].parent) {
        const xp_profile_frame_t *frame = &jfr->frames[jfr->nodes[node].frame];

        put(jfr, (uint64_t)jfr->nodes[node].frame + 1);
        put(jfr, frame->line);
        put(jfr, 0); /* bytecode index */
        put(jfr, (uint64_t)frame->kind + 1);
    }
}

/* The root's empty stack is always there, under a spare key: the JDK rejects an empty pool. */
static void put_stacks(const jfr_t *jfr)
{
    uint64_t count = 1;

    for (xp_node_id_t id = 1; id < jfr->node_count; id++) {
        count += jfr->nodes[id].self.samples > 0;
    }
    begin_pool(jfr, XP_JFR_STACK_TRACE, count);
    put(jfr, jfr->node_count);
    put(jfr, false);
    put(jfr, 0);
    for (xp_node_id_t id = 1; id < jfr->node_count && !jfr->body->failed; id++) {
        if (jfr->nodes[id].self.samples > 0) {
            put_stack(jfr, id);
        }
    }
}

/* Readers show Class.method(), so a function outside any class takes its library or "php". */
static const char *split_name(const char **method, const xp_profile_frame_t *frame,
                              apr_pool_t *pool)
{
    *method = frame->name;
    if (frame->kind == XP_FRAME_PHP || frame->kind == XP_FRAME_BUILTIN) {
        size_t length = strcspn(frame->name, ":/[");

        if (length == 0 || strncmp(frame->name + length, "::", 2) != 0) {
            return "php";
        }
        *method = frame->name + length + 2;
        return apr_pstrndup(pool, frame->name, length);
    }
    const char *slash = strrchr(frame->file, '/');
    const char *library = slash != NULL ? slash + 1 : frame->file;
    /* A leading bracket would mean an array type. */
    return *library != '\0' && *library != '[' ? library : "native";
}

static void put_methods(jfr_t *jfr)
{
    begin_pool(jfr, XP_JFR_METHOD, jfr->frame_count);
    for (size_t i = 0; i < jfr->frame_count; i++) {
        const char *method;
        const char *class = split_name(&method, &jfr->frames[i], jfr->pool);

        put(jfr, i + 1);
        put(jfr, key_of(&jfr->classes, class));
        put(jfr, key_of(&jfr->symbols, method));
        put(jfr, key_of(&jfr->symbols, "()V"));
        put(jfr, 0);     /* modifiers */
        put(jfr, false); /* hidden */
    }
}

static void put_classes(jfr_t *jfr)
{
    const apr_array_header_t *names = jfr->classes.strings;

    begin_pool(jfr, XP_JFR_CLASS, (uint64_t)names->nelts);
    for (int i = 0; i < names->nelts; i++) {
        put(jfr, (uint64_t)i + 1);
        put(jfr, 0); /* loader */
        put(jfr, key_of(&jfr->symbols, APR_ARRAY_IDX(names, i, const char *)));
        put(jfr, 0); /* package */
        put(jfr, 0); /* modifiers */
    }
}

static void put_names(const jfr_t *jfr, xp_jfr_type_t type, const char *const *names, size_t count)
{
    begin_pool(jfr, type, count);
    for (size_t i = 0; i < count; i++) {
        put(jfr, i + 1);
        xp_jfr_string(jfr->body, names[i]);
    }
}

static void put_pools(jfr_t *jfr)
{
    /* `jfr print` hides frames of the type "Native". */
    static const char *const frame_types[XP_FRAME_KIND_COUNT] = {"Interpreted", "Inlined", "C++",
                                                                 "Kernel",      "C++",     "C++"};
    static const char *const states[] = {"STATE_RUNNABLE"};

    put(jfr, XP_JFR_CONSTANT_POOLS);
    put(jfr, 0);    /* start */
    put(jfr, 0);    /* duration */
    put(jfr, 0);    /* distance to the previous such record */
    put(jfr, true); /* flush */
    put(jfr, 7);    /* pools */
    put_names(jfr, XP_JFR_FRAME_TYPE, frame_types, XP_FRAME_KIND_COUNT);
    put_names(jfr, XP_JFR_THREAD_STATE, states, 1);
    put_threads(jfr);
    put_stacks(jfr);
    put_methods(jfr);
    put_classes(jfr);
    put_names(jfr, XP_JFR_SYMBOL, (const char *const *)jfr->symbols.strings->elts,
              (size_t)jfr->symbols.strings->nelts);
    xp_jfr_record(jfr->out, jfr->body);
}

static char *store_big_endian(char *at, uint64_t number, unsigned size)
{
    while (size-- > 0) {
        *at++ = (char)(number >> (8 * size));
    }
    return at;
}

static void fill_header(char *at, const xp_profile_info_t *info, size_t size, size_t pools_offset)
{
    at = store_big_endian(at, 0x464c5200, 4); /* "FLR\0" */
    at = store_big_endian(at, 2, 2);          /* major version */
    at = store_big_endian(at, 0, 2);          /* minor version */
    at = store_big_endian(at, size, 8);
    at = store_big_endian(at, pools_offset, 8);
    at = store_big_endian(at, HEADER_SIZE, 8); /* metadata offset */
    at = store_big_endian(at, (uint64_t)info->start * 1000, 8);
    at = store_big_endian(at, info->duration_ns, 8);
    at = store_big_endian(at, 0, 8);          /* start in ticks */
    at = store_big_endian(at, 1000000000, 8); /* ticks per second */
    store_big_endian(at, 1, 4);               /* numbers are compressed */
}

void xp_write_jfr(const xp_writer_t *writer)
{
    const xp_profile_info_t *info = xp_profile_info(writer->profile);
    xp_buffer_t *out = writer->out;
    size_t start = out->length;
    jfr_t jfr = {
        .out = out,
        .body = xp_buffer_create(writer->pool),
        .profile = writer->profile,
        .event = event_type(info),
        .classes = xp_string_table_make(writer->pool),
        .symbols = xp_string_table_make(writer->pool),
        .pool = writer->pool,
    };

    /* An event takes five bytes or more. */
    if (xp_profile_total(writer->profile).samples > XP_BUFFER_MAX / 5) {
        out->failed = true;
        return;
    }
    jfr.frames = xp_profile_frames(&jfr.frame_count, writer->profile);
    jfr.nodes = xp_profile_nodes(&jfr.node_count, writer->profile);
    assign_threads(&jfr);

    xp_buffer_extend(out, HEADER_SIZE);
    xp_jfr_metadata(out, writer->pool);
    put_events(&jfr);
    size_t pools_offset = out->length - start;
    put_pools(&jfr);
    if (!out->failed) {
        fill_header(out->data + start, info, out->length - start, pools_offset);
    }
}
