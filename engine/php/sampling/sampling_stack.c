/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/sampling/sampling.h"

#include "engine/php/core/frame_name.h"

#define MAX_PATH_BYTES 512
/* Placeholder frames count too, so that a chain which loops still ends. */
#define MAX_LINKS (2 * XP_SESSION_MAX_DEPTH)
#define RECENT_FUNCTIONS 32

typedef struct {
    xp_script_stack_t *stack;
    xp_memory_t *memory;
    /* Recursion and hooks repeat a few functions, whose text is read and sent once. */
    struct {
        const zend_function *function;
        size_t index;
    } recent[RECENT_FUNCTIONS];
} walk_t;

/*
 * Nearly every function and name lies in this range, which can be read without asking the kernel.
 */
static struct {
    uintptr_t low, high;
} opcache_memory;

/* opcache exports no bounds, but it has moved the engine's known strings into its memory. */
void xp_sampling_find_opcache(void)
{
    uintptr_t inside = (uintptr_t)ZSTR_KNOWN(ZEND_STR_FILE);
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t size = 0;

    while (maps && getline(&line, &size, maps) > 0) {
        char *rest;
        uintptr_t low = strtoull(line, &rest, 16);
        uintptr_t high = strtoull(rest + 1, &rest, 16);

        if (inside >= low && inside < high && strncmp(rest, " rw-s", 5) == 0) {
            opcache_memory.low = low;
            opcache_memory.high = high;
        }
    }
    free(line);
    if (maps) {
        (void)fclose(maps);
    }
}

/* The start of a string, or nothing if what is there is no string. */
static size_t read_string(char *out, size_t size, xp_memory_t *memory, const zend_string *string)
{
    zend_string head;

    if (!xp_memory_read(&head, memory, (uintptr_t)string, offsetof(zend_string, val)) ||
        GC_TYPE(&head) != IS_STRING) {
        return 0;
    }
    size_t length = MIN(head.len, size);

    return xp_memory_read(out, memory, (uintptr_t)string + offsetof(zend_string, val), length)
               ? length
               : 0;
}

static size_t read_class_name(char *out, xp_memory_t *memory, const zend_class_entry *scope)
{
    uintptr_t name;

    if (!scope ||
        !xp_memory_word(&name, memory, (uintptr_t)scope + offsetof(zend_class_entry, name))) {
        return 0;
    }
    return read_string(out, XP_FRAME_NAME_SIZE, memory, xp_pointer(name));
}

/* A built-in function's structure is the shorter, and may end where its page does. */
static bool read_function(zend_function *copy, xp_memory_t *memory, const zend_function *function)
{
    if (!xp_memory_read(copy, memory, (uintptr_t)function, sizeof(zend_internal_function))) {
        return false;
    }
    if (copy->type == ZEND_INTERNAL_FUNCTION) {
        return copy->common.function_name != NULL;
    }
    return (copy->type == ZEND_USER_FUNCTION || copy->type == ZEND_EVAL_CODE) &&
           xp_memory_read(copy, memory, (uintptr_t)function, sizeof(zend_op_array));
}

static void write_text(xp_record_frame_t *frame, walk_t *walk, const zend_function *copy)
{
    char class_name[XP_FRAME_NAME_SIZE];
    char function[XP_FRAME_NAME_SIZE];
    char file[MAX_PATH_BYTES];
    char *text = walk->stack->text + walk->stack->text_length;
    xp_frame_parts_t parts = {.class_name = class_name, .function = function, .file = file};

    parts.class_length = read_class_name(class_name, walk->memory, copy->common.scope);
    parts.function_length =
        read_string(function, sizeof(function), walk->memory, copy->common.function_name);
    if (ZEND_USER_CODE(copy->type)) {
        parts.file_length = read_string(file, sizeof(file), walk->memory, copy->op_array.filename);
        parts.first_line = copy->op_array.line_start;
        parts.is_closure = (copy->common.fn_flags & (ZEND_ACC_CLOSURE | ZEND_ACC_FAKE_CLOSURE)) ==
                           ZEND_ACC_CLOSURE;
    }
    frame->place = walk->stack->text_length;
    frame->name_length = (uint16_t)xp_frame_name_format(text, &parts);
    frame->file_length = (uint16_t)parts.file_length;
    memcpy(text + frame->name_length, file, parts.file_length);
    walk->stack->text_length += (size_t)frame->name_length + frame->file_length;
}

static bool describe(xp_script_frame_t *frame, walk_t *walk, const zend_function *function)
{
    size_t slot = ((uintptr_t)function / sizeof(void *)) % (RECENT_FUNCTIONS - 1);
    zend_function copy;

    if (function && walk->recent[slot].function == function) {
        *frame = walk->stack->frames[walk->recent[slot].index];
        return true;
    }
    if (!read_function(&copy, walk->memory, function)) {
        return false;
    }
    bool is_builtin = copy.type == ZEND_INTERNAL_FUNCTION;

    *frame = (xp_script_frame_t){
        .frame.kind = is_builtin ? XP_RECORD_BUILTIN : XP_RECORD_SCRIPT,
        .handler = is_builtin ? (uintptr_t)copy.internal_function.handler : 0,
    };
    write_text(&frame->frame, walk, &copy);
    walk->recent[slot].function = function;
    walk->recent[slot].index = walk->stack->count;
    return true;
}

static bool has_room(const xp_script_stack_t *stack)
{
    return stack->count < XP_SESSION_MAX_DEPTH &&
           stack->text_length + XP_FRAME_NAME_SIZE + MAX_PATH_BYTES <= sizeof(stack->text);
}

void xp_sampling_walk(xp_script_stack_t *stack, xp_memory_t *memory)
{
    walk_t walk = {.stack = stack, .memory = memory};
    uintptr_t next = 0;
    zend_execute_data call;

    memory->lasting_low = opcache_memory.low;
    memory->lasting_high = opcache_memory.high;
#ifndef ZTS
    xp_memory_word(&next, memory, (uintptr_t)&EG(current_execute_data));
#endif
    for (unsigned links = 0; next && links < MAX_LINKS && has_room(stack) &&
                             xp_memory_read(&call, memory, next, sizeof(call));
         links++) {
        xp_script_frame_t *frame = &stack->frames[stack->count];

        if (describe(frame, &walk, call.func)) {
            frame->is_entry =
                frame->frame.kind == XP_RECORD_SCRIPT && (ZEND_CALL_INFO(&call) & ZEND_CALL_TOP);
            stack->count++;
        }
        next = (uintptr_t)call.prev_execute_data;
    }
    stack->whole = next == 0;
    /* opcache unmaps it at exit, when no PHP frame is left but native ones are still sampled. */
    memory->lasting_low = memory->lasting_high = 0;
}
