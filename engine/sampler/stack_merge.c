/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/stack_merge.h"

/*
 * A "run" is the script frames of one call of the interpreter. The two stacks change at different
 * instructions, so at the inner end either may be a step ahead. Runs and calls are therefore
 * paired from the root whenever both stacks reach it.
 */
typedef struct {
    xp_record_frame_t *frames;
    size_t capacity;
    size_t count;
    const xp_script_stack_t *script;
    size_t next_script;
    size_t early_runs;      /* Runs whose call has not begun. */
    size_t empty_calls;     /* Inner calls whose run has ended. */
    size_t plain_generated; /* Inner generated frames that do not stand for the interpreter. */
} loom_t;

static void add(loom_t *loom, xp_record_frame_t frame)
{
    if (loom->count < loom->capacity) {
        loom->frames[loom->count] = frame;
    }
    loom->count++;
}

static void add_native(loom_t *loom, const xp_native_frame_t *native)
{
    static const uint16_t kinds[] = {[XP_CODE_FUNCTION] = XP_RECORD_FUNCTION,
                                     [XP_CODE_UNLISTED] = XP_RECORD_UNLISTED,
                                     [XP_CODE_GENERATED] = XP_RECORD_GENERATED};

    add(loom, (xp_record_frame_t){.kind = kinds[native->kind], .place = native->address});
}

static void add_run(loom_t *loom)
{
    while (loom->next_script < loom->script->count) {
        const xp_script_frame_t *frame = &loom->script->frames[loom->next_script++];

        add(loom, frame->frame);
        if (frame->is_entry) {
            return;
        }
    }
}

/* Generated code is the script's own, so it stands inside the run and outside what it called. */
static void add_compiled_run(loom_t *loom, const xp_native_frame_t *native)
{
    while (loom->next_script < loom->script->count &&
           loom->script->frames[loom->next_script].frame.kind == XP_RECORD_BUILTIN) {
        add(loom, loom->script->frames[loom->next_script++].frame);
    }
    add_native(loom, native);
    add_run(loom);
}

static void add_builtin_of(loom_t *loom, const xp_native_frame_t *native)
{
    if (loom->next_script < loom->script->count &&
        loom->script->frames[loom->next_script].handler == native->address) {
        add(loom, loom->script->frames[loom->next_script++].frame);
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
static void pair_up(loom_t *loom, const xp_stacks_t *stacks)
{
    size_t runs = 0;
    size_t calls = 0;
    size_t generated = 0;

    for (size_t i = 0; i < stacks->script->count; i++) {
        runs += stacks->script->frames[i].is_entry;
    }
    for (size_t i = 0; i < stacks->native_count; i++) {
        calls += is_interpreter(stacks, &stacks->native[i]);
        generated += stacks->native[i].kind == XP_CODE_GENERATED;
    }
    loom->plain_generated = generated;
    if (!stacks->rooted || !stacks->script->whole) {
        return;
    }
    if (calls >= runs) {
        loom->empty_calls = calls - runs;
    } else if (calls + generated >= runs) {
        loom->plain_generated = calls + generated - runs;
    } else {
        loom->plain_generated = 0;
        loom->early_runs = runs - calls - generated;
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
    loom_t loom = {.frames = frames, .capacity = capacity, .script = stacks->script};

    pair_up(&loom, stacks);
    while (count_off(&loom.early_runs)) {
        add_run(&loom);
    }
    for (size_t i = 0; i < stacks->native_count; i++) {
        const xp_native_frame_t *native = &stacks->native[i];

        if (is_interpreter(stacks, native) && !count_off(&loom.empty_calls)) {
            add_run(&loom);
        }
        if (native->kind == XP_CODE_GENERATED && !count_off(&loom.plain_generated)) {
            add_compiled_run(&loom, native);
        } else {
            add_native(&loom, native);
        }
        add_builtin_of(&loom, native);
    }
    /* Under a root, what is left has no true place: it is a frame that is being torn down. */
    while (!stacks->rooted && loom.next_script < stacks->script->count) {
        add_run(&loom);
    }
    return loom.count;
}
