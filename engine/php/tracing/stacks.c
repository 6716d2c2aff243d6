/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/stacks.h"

#include "engine/base/hot.h"
#include "engine/php/tracing/facts.h"
#include "engine/php/tracing/run.h"

/* A deeper stack keeps both its ends, with a marker between them. */
#define OUTER_FRAMES 64
#define INNER_FRAMES (XP_MAX_RECORDED_DEPTH - OUTER_FRAMES - 1)
#define MAX_WALKED_FRAMES 20000

#define TABLE_BITS 11
#define TABLE_SIZE (1U << TABLE_BITS)
#define MAX_NAMES (TABLE_SIZE / 4 * 3)
#define PATH_LIMIT 1024
#define MAX_READERS 8
#define MIXER UINT64_C(0x9E3779B97F4A7C15)

/* Its pointers are valid during one recording only. The marker has none. */
typedef struct {
    uint64_t key;
    const zend_function *function;
    uint32_t line;
    xp_role_t role;             /* if it stands for a hook or a template */
    const zend_string *subject; /* that one's name */
    const zend_string *file;    /* a compiled template's source */
} frame_t;

/* The frames of one walk that may know the request's route, innermost first. */
static struct {
    size_t count;
    struct {
        const xp_known_function_t *function;
        const zend_execute_data *frame;
    } frames[MAX_READERS];
} readers;

/*
 * Functions and files that the journal has defined. The script empties the caches between two
 * samples, so the table is kept to few pages.
 */
static struct {
    uint64_t next_id;
    uint64_t first_id;           /* of keys[0] */
    uint16_t places[TABLE_SIZE]; /* 1 + an index of keys, or 0 */
    uint64_t keys[MAX_NAMES];
} names;

static struct {
    frame_t frames[XP_MAX_RECORDED_DEPTH]; /* outermost first */
    size_t depth;
    bool is_known;
    uint32_t losses; /* the journal's, when it was last written to */
    uint64_t most_cut;
} current;

/*
 * What the last walks found at each distance from the outermost frame. A call that still stands
 * there is not read again: its function and names have left the CPU's caches since.
 */
typedef struct {
    const zend_function *function; /* NULL if the call must be read each time */
    const zend_op *opline;
    const zend_class_entry *scope;
    uint64_t key;
    uint32_t line;
} call_t;

static struct {
    size_t count;
    call_t at[INNER_FRAMES];
} calls;

static uint64_t key_of_string(zend_string *string)
{
    return string ? (zend_string_hash_val(string) ^ (uintptr_t)string) * MIXER : 0;
}

/* Most functions stay where they are for a whole request. The others are known by content. */
static XP_HOT uint64_t key_of(const zend_function *function)
{
    if (function->common.function_name &&
        !(function->common.fn_flags & (ZEND_ACC_CLOSURE | ZEND_ACC_CALL_VIA_TRAMPOLINE))) {
        return (uintptr_t)function;
    }
    uint64_t key =
        key_of_string(function->common.function_name) + (uintptr_t)function->common.scope;

    if (ZEND_USER_CODE(function->type)) {
        key = (key + function->op_array.line_start + 1) * MIXER +
              key_of_string(function->op_array.filename);
    }
    return key | 1;
}

static void forget_names(void)
{
    memset(names.places, 0, sizeof names.places);
    names.first_id = names.next_id;
}

static size_t home_of(uint64_t key)
{
    return key * MIXER >> (64 - TABLE_BITS);
}

/* @return whether the key is new, so that the caller must define its id */
static XP_HOT bool intern(uint64_t *id, uint64_t key)
{
    size_t index = home_of(key);

    if (names.next_id - names.first_id >= MAX_NAMES) {
        forget_names();
    }
    for (; names.places[index] != 0; index = (index + 1) % TABLE_SIZE) {
        if (names.keys[names.places[index] - 1] == key) {
            *id = names.first_id + names.places[index] - 1;
            return false;
        }
    }
    *id = names.next_id++;
    names.keys[*id - names.first_id] = key;
    names.places[index] = (uint16_t)(*id - names.first_id + 1);
    return true;
}

static void define_file(uint64_t id, const xp_frame_parts_t *parts)
{
    XP_JOURNAL(&xp_run.journal, XP_EVENT_FILE, id);
    xp_journal_bytes(&xp_run.journal, parts->file, parts->file_length, PATH_LIMIT);
}

static void define_function(uint64_t id, uint64_t file_id, const xp_frame_parts_t *parts)
{
    char name[XP_FRAME_NAME_SIZE];
    size_t length = xp_frame_name_format(name, parts);

    XP_JOURNAL(&xp_run.journal, XP_EVENT_FUNCTION, id, file_id);
    xp_journal_bytes(&xp_run.journal, name, length, sizeof name);
}

/* The name may hold a value, as in the hook `option_NAME`, so it is redacted. */
static void define_subject(uint64_t id, uint64_t file_id, const frame_t *frame)
{
    const char *name = ZSTR_VAL(frame->subject);
    const char *end = name + strlen(name);

    /* Of a template's path, the last two parts are the same on every server and release. */
    if (frame->role == XP_RENDERS_TEMPLATE && name[0] == '/') {
        const char *slash = memrchr(name, '/', (size_t)(strrchr(name, '/') - name));

        name = (slash ? slash : name) + 1;
    }
    XP_JOURNAL(&xp_run.journal, XP_EVENT_FUNCTION, id, file_id);

    xp_text_t text = xp_journal_open_text(&xp_run.journal, XP_FRAME_NAME_SIZE);
    xp_text_add(&text, frame->role == XP_RUNS_HOOK ? XP_HOOK_FRAME : XP_TEMPLATE_FRAME);
    xp_redact_text(&text, xp_php_secrets(), name, (size_t)(end - name));
    xp_journal_close_text(&xp_run.journal, &text);
}

static XP_HOT uint64_t id_of(const frame_t *frame)
{
    static const char marker[] = "(frames cut)";
    xp_frame_parts_t parts = {.function = marker, .function_length = sizeof marker - 1};
    uint64_t file_id = 0;
    uint64_t id;

    if (!intern(&id, frame->key)) {
        return id;
    }
    if (frame->function) {
        parts = xp_frame_parts(frame->function);
    }
    zend_string *file = frame->file  ? (zend_string *)frame->file
                        : parts.file ? frame->function->op_array.filename
                                     : NULL;
    if (file) {
        parts.file = ZSTR_VAL(file);
        parts.file_length = ZSTR_LEN(file);
    }
    if (file && intern(&file_id, key_of_string(file) | 1)) {
        define_file(file_id, &parts);
    }
    if (frame->subject) {
        define_subject(id, file_id, frame);
    } else {
        define_function(id, file_id, &parts);
    }
    return id;
}

static XP_HOT void set_frame(frame_t *out, const zend_execute_data *frame)
{
    xp_template_t template;

    *out = (frame_t){
        .key = key_of(frame->func), .function = frame->func, .line = xp_frame_line(frame)};
    if (xp_frameworks_find_template(&template, frame)) {
        out->line = xp_template_line(&template, out->line);
        out->role = XP_RENDERS_TEMPLATE;
        out->subject = template.name;
        out->file = template.file;
    }
}

/* @return whether the frame runs a hook or a template, which `out` then stands for */
static XP_HOT bool set_subject(frame_t *out, const zend_execute_data *frame,
                               const xp_known_function_t *known)
{
    const zend_string *subject = known->role ? xp_known_function_subject(known, frame) : NULL;

    if (known->read && readers.count < MAX_READERS) {
        readers.frames[readers.count].function = known;
        readers.frames[readers.count++].frame = frame;
    }
    if (subject) {
        uint64_t hash = zend_string_hash_val((zend_string *)subject);

        *out = (frame_t){
            .key = (hash + known->role) * MIXER << 1 | 1, .role = known->role, .subject = subject};
    }
    return subject != NULL;
}

/* key_of() gives the address of a function that stays where it is. */
static bool is_known_by_address(uint64_t key, const zend_function *function)
{
    return key == (uintptr_t)function;
}

/* A closure is freed, and another with the same code may get its address and a new scope. */
static XP_HOT bool still_stands(const call_t *call, const zend_execute_data *frame)
{
    return call && frame->func && call->function == frame->func && call->opline == frame->opline &&
           (is_known_by_address(call->key, frame->func) ||
            call->scope == frame->func->common.scope);
}

/*
 * A file's or a closure's code is told from other code by the opline. Outside opcache, other code
 * may take its place, and while an exception unwinds, every function has the same opline.
 */
static bool is_known_by_opline(const zend_execute_data *frame)
{
    return ZEND_USER_CODE(frame->func->type) &&
           !(frame->func->common.fn_flags & ZEND_ACC_CALL_VIA_TRAMPOLINE) &&
           xp_code_is_cached(&frame->func->op_array) && xp_frame_is_at_own_opline(frame);
}

static XP_HOT void remember(call_t *call, const frame_t *read, const zend_execute_data *frame)
{
    const zend_function *function = frame->func;

    if (call && !read->role &&
        (is_known_by_address(read->key, function) || is_known_by_opline(frame))) {
        *call = (call_t){function, frame->opline, function->common.scope, read->key, read->line};
    }
}

/*
 * Reading a call waits for memory three times in a row. This way the waits of all calls overlap.
 * @return how many frames there are, if they are few enough to be remembered; otherwise 0
 */
static XP_HOT size_t prefetch_calls(const zend_execute_data *innermost)
{
    static const zend_function *unread[INNER_FRAMES];
    size_t unread_count = 0;
    size_t count = 0;

    for (const zend_execute_data *frame = innermost; frame; frame = frame->prev_execute_data) {
        if (++count > INNER_FRAMES) {
            return 0;
        }
    }
    for (; calls.count < count; calls.count++) {
        calls.at[calls.count].function = NULL;
    }
    size_t distance = count;

    for (const zend_execute_data *frame = innermost; frame; frame = frame->prev_execute_data) {
        if (!still_stands(&calls.at[--distance], frame) && frame->func) {
            unread[unread_count++] = frame->func;
            __builtin_prefetch(frame->func);
            __builtin_prefetch(&frame->func->op_array.opcodes);
            __builtin_prefetch(&frame->func->op_array.filename);
            __builtin_prefetch(frame->opline);
        }
    }
    for (size_t i = 0; i < unread_count; i++) {
        __builtin_prefetch(unread[i]->common.function_name);
        __builtin_prefetch(unread[i]->common.scope);
        __builtin_prefetch(ZEND_USER_CODE(unread[i]->type) ? unread[i]->op_array.filename : NULL);
        __builtin_prefetch(&names.places[home_of((uintptr_t)unread[i])]);
    }
    for (size_t i = 0; i < unread_count; i++) {
        __builtin_prefetch(unread[i]->common.scope ? unread[i]->common.scope->name : NULL);
    }
    return count;
}

/* Adds the marker and the outermost frames of what lies beyond the inner ones. */
static size_t walk_outer(frame_t *frames, size_t depth, const zend_execute_data *frame)
{
    const zend_execute_data *latest[OUTER_FRAMES];
    size_t count = 0;

    for (; frame && count < MAX_WALKED_FRAMES; frame = frame->prev_execute_data) {
        if (xp_frame_is_visible(frame)) {
            latest[count++ % OUTER_FRAMES] = frame;
        }
    }
    size_t kept = frame ? 0 : MIN(count, OUTER_FRAMES);

    if (kept < count) {
        frames[depth++] = (frame_t){0};
        current.most_cut = MAX(current.most_cut, count - kept);
    }
    for (size_t i = count - kept; i < count; i++) {
        set_frame(&frames[depth++], latest[i % OUTER_FRAMES]);
    }
    return depth;
}

/* Innermost first. */
static XP_HOT size_t walk(frame_t *frames, const zend_execute_data *frame,
                          const zend_function *leaf)
{
    size_t distance = prefetch_calls(frame);
    size_t depth = 0;

    if (leaf) {
        frames[depth++] = (frame_t){.key = key_of(leaf), .function = leaf};
    }
    for (; frame && depth < INNER_FRAMES; frame = frame->prev_execute_data) {
        call_t *call = distance > 0 ? &calls.at[--distance] : NULL;

        if (still_stands(call, frame)) {
            frames[depth++] =
                (frame_t){.key = call->key, .function = frame->func, .line = call->line};
        } else if (xp_frame_is_visible(frame)) {
            const xp_known_function_t *known = xp_frameworks_find_function(frame->func);

            depth += known && depth + 1 < INNER_FRAMES && set_subject(&frames[depth], frame, known);
            set_frame(&frames[depth], frame);
            remember(known ? NULL : call, &frames[depth++], frame);
        }
    }
    return frame ? walk_outer(frames, depth, frame) : depth;
}

XP_HOT void xp_stack_record(const zend_execute_data *frame, const zend_function *leaf)
{
    /* Not on the C stack, which a fiber or a deep recursion may have nearly used up. */
    static frame_t frames[XP_MAX_RECORDED_DEPTH];
    size_t depth = walk(frames, frame, leaf);
    size_t same = 0;

    /* Outermost first, since the inner ones may belong to a sub-request. */
    for (; readers.count > 0; readers.count--) {
        xp_facts_read_frame(readers.frames[readers.count - 1].function,
                            readers.frames[readers.count - 1].frame);
    }
    if (current.losses != xp_run.journal.losses) {
        current.losses = xp_run.journal.losses;
        current.is_known = false;
        forget_names();
    }
    while (current.is_known && same < depth && same < current.depth &&
           current.frames[same].key == frames[depth - 1 - same].key &&
           current.frames[same].line == frames[depth - 1 - same].line) {
        same++;
    }
    if (same == depth && (depth < current.depth || !current.is_known)) {
        XP_JOURNAL(&xp_run.journal, XP_EVENT_RETURN, depth);
    }
    for (size_t i = same; i < depth; i++) {
        current.frames[i] = frames[depth - 1 - i];

        uint64_t id = id_of(&current.frames[i]);
        XP_JOURNAL(&xp_run.journal, XP_EVENT_FRAME, i, id, current.frames[i].line);
    }
    current.depth = depth;
    current.is_known = true;
}

uint64_t xp_stack_hash(const zend_execute_data *frame)
{
    uint64_t hash = 0;

    for (size_t depth = 0; frame && depth < INNER_FRAMES;
         frame = frame->prev_execute_data, depth++) {
        if (xp_frame_is_visible(frame)) {
            hash = ((hash ^ hash >> 32) + key_of(frame->func)) * MIXER + xp_frame_line(frame);
        }
    }
    return hash;
}

void xp_stack_describe(size_t depth, const xp_frame_parts_t *parts, uint32_t line)
{
    uint64_t file_id = names.next_id++;
    uint64_t id = names.next_id++;

    define_file(file_id, parts);
    define_function(id, file_id, parts);
    XP_JOURNAL(&xp_run.journal, XP_EVENT_FRAME, depth, id, line);
    current.is_known = false;
}

static void begin(void)
{
    names.next_id = 1;
    forget_names();
    calls.count = current.depth = 0;
    current.is_known = true;
    current.losses = 0;
    current.most_cut = 0;
}

static void end(void)
{
    xp_journal_cut(&xp_run.journal, "frames", current.most_cut);
}

const xp_recorder_t xp_stack_recorder = {.begin = begin, .end = end};
