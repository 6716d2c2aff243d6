/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/stack_merge.h"

/*
 * A "batch" is the PHP frames that one call of the interpreter executes. The native stack and PHP's
 * change at different instructions, so at the inner end either may be a step ahead. Batches are
 * therefore paired with the interpreter's calls from the root, whenever both stacks reach it.
 */
typedef struct {
    xp_record_frame_t *frames;
    size_t capacity;
    size_t count;
    const xp_script_stack_t *script;
    size_t next_script;
    size_t early_batches;   /* Batches whose call has not begun. */
    size_t empty_calls;     /* Inner calls whose batch has ended. */
    size_t plain_generated; /* Inner generated frames that do not stand for the interpreter. */
} merger_t;

static void add(merger_t *merger, xp_record_frame_t frame)
{
    if (merger->count < merger->capacity) {
        merger->frames[merger->count] = frame;
    }
    merger->count++;
}

static void add_native(merger_t *merger, const xp_native_frame_t *native)
{
    static const uint16_t kinds[] = {[XP_CODE_FUNCTION] = XP_RECORD_FUNCTION,
                                     [XP_CODE_UNLISTED] = XP_RECORD_UNLISTED,
                                     [XP_CODE_GENERATED] = XP_RECORD_GENERATED};

    add(merger, (xp_record_frame_t){.kind = kinds[native->kind], .place = native->address});
}

static void add_batch(merger_t *merger)
{
    while (merger->next_script < merger->script->count) {
        const xp_script_frame_t *frame = &merger->script->frames[merger->next_script++];

        add(merger, frame->frame);
        if (frame->is_entry) {
            return;
        }
    }
}

/*
 * The JIT's code belongs to the PHP function, so it goes between that and the built-ins it called.
 */
static void add_compiled_batch(merger_t *merger, const xp_native_frame_t *native)
{
    while (merger->next_script < merger->script->count &&
           merger->script->frames[merger->next_script].frame.kind == XP_RECORD_BUILTIN) {
        add(merger, merger->script->frames[merger->next_script++].frame);
    }
    add_native(merger, native);
    add_batch(merger);
}

static void add_builtin_of(merger_t *merger, const xp_native_frame_t *native)
{
    if (merger->next_script < merger->script->count &&
        merger->script->frames[merger->next_script].handler == native->address) {
        add(merger, merger->script->frames[merger->next_script++].frame);
    }
}

static bool is_interpreter(const xp_stacks_t *stacks, const xp_native_frame_t *native)
{
    for (size_t part = 0; part < XP_INTERPRETER_PARTS; part++) {
        if (native->kind == XP_CODE_FUNCTION && native->address == stacks->interpreter[part]) {
            return true;
        }
    }
    return false;
}

/* PHP's JIT jumps from the interpreter into generated code, which then stands in its frame. */
static void pair_up(merger_t *merger, const xp_stacks_t *stacks)
{
    size_t batches = 0;
    size_t calls = 0;
    size_t generated = 0;

    for (size_t i = 0; i < stacks->script->count; i++) {
        batches += stacks->script->frames[i].is_entry;
    }
    for (size_t i = 0; i < stacks->native_count; i++) {
        calls += is_interpreter(stacks, &stacks->native[i]);
        generated += stacks->native[i].kind == XP_CODE_GENERATED;
    }
    merger->plain_generated = generated;
    if (!stacks->rooted || !stacks->script->whole) {
        return;
    }
    if (calls >= batches) {
        merger->empty_calls = calls - batches;
    } else if (calls + generated >= batches) {
        merger->plain_generated = calls + generated - batches;
    } else {
        merger->plain_generated = 0;
        merger->early_batches = batches - calls - generated;
    }
}

static bool count_off(size_t *remaining)
{
    if (*remaining == 0) {
        return false;
    }
    --*remaining;
    return true;
}

size_t xp_stack_merge(xp_record_frame_t *frames, size_t capacity, const xp_stacks_t *stacks)
{
    merger_t merger = {.frames = frames, .capacity = capacity, .script = stacks->script};

    pair_up(&merger, stacks);
    while (count_off(&merger.early_batches)) {
        add_batch(&merger);
    }
    for (size_t i = 0; i < stacks->native_count; i++) {
        const xp_native_frame_t *native = &stacks->native[i];

        if (is_interpreter(stacks, native) && !count_off(&merger.empty_calls)) {
            add_batch(&merger);
        }
        if (native->kind == XP_CODE_GENERATED && !count_off(&merger.plain_generated)) {
            add_compiled_batch(&merger, native);
        } else {
            add_native(&merger, native);
        }
        add_builtin_of(&merger, native);
    }
    /*
     * If the native stack is whole, any PHP frames left over are being torn down, and are omitted.
     */
    while (!stacks->rooted && merger.next_script < stacks->script->count) {
        add_batch(&merger);
    }
    return merger.count;
}
