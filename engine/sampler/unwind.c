/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/unwind.h"

#include <sys/auxv.h>

/*
 * These bound a sample's time when a frame has no table and the stack is searched for its caller.
 */
#define SEARCH_WORDS 1024
#define SEARCH_STEPS 512
#define CONVINCING_STEPS 3
#define FRAME_SIZE_GUESSES 16
#define STACK_ALIGNMENT 16

#define START_BYTES 64

/* Sets `row` only if the table lists the function. It is valid until the next call. */
static xp_native_frame_t locate(const xp_eh_row_t **row, uintptr_t address, xp_unwinder_t *unwinder)
{
    struct xp_unwind_memo_t *memo =
        &unwinder->memos[(address ^ address >> 8) % XP_UNWIND_MEMO_SIZE];
    xp_eh_function_t function;
    xp_object_t object;

    if (!xp_object_find(&object, address)) {
        return (xp_native_frame_t){address, XP_CODE_GENERATED};
    }
    if (memo->address != address || memo->table_header != object.table.header) {
        if (!xp_eh_frame_find(&function, &object.table, address, &unwinder->memory)) {
            return (xp_native_frame_t){address, XP_CODE_UNLISTED};
        }
        memo->address = address;
        memo->table_header = object.table.header;
        /* A signal trampoline's entry starts a byte early, for unwinders that look back from IP. */
        memo->function = function.start + function.signal_frame;
        xp_eh_frame_row(&memo->row, &function, address);
    }
    *row = &memo->row;
    return (xp_native_frame_t){memo->function, XP_CODE_FUNCTION};
}

xp_native_frame_t xp_unwind_locate(uintptr_t address, xp_unwinder_t *unwinder)
{
    const xp_eh_row_t *row;

    return locate(&row, address, unwinder);
}

static bool step_over_signal(xp_registers_t *registers, xp_memory_t *memory)
{
    xp_registers_t before = {.known = (UINT64_C(1) << XP_REGISTER_COUNT) - 1, .interrupted = true};
    unsigned char code[XP_ARCH_STUB_SIZE];
    size_t offset = xp_memory_read(code, memory, registers->values[XP_REGISTER_IP], sizeof code)
                        ? xp_arch_signal_registers_offset(code)
                        : 0;

    if (offset == 0 ||
        !xp_memory_read(before.values, memory, registers->values[XP_REGISTER_SP] + offset,
                        sizeof before.values)) {
        return false;
    }
    *registers = before;
    return true;
}

static xp_step_t step(xp_native_frame_t *frame, xp_registers_t *registers, xp_unwinder_t *unwinder)
{
    /* A call that never returns may be its function's last instruction. */
    uintptr_t address = registers->values[XP_REGISTER_IP] - (registers->interrupted ? 0 : 1);
    const xp_eh_row_t *row = NULL;

    *frame = locate(&row, address, unwinder);
    if (row) {
        return xp_eh_frame_step(registers, row, &unwinder->memory);
    }
    uintptr_t ip = registers->values[XP_REGISTER_IP];

    if (step_over_signal(registers, &unwinder->memory)) {
        *frame = (xp_native_frame_t){ip, XP_CODE_FUNCTION};
        return XP_STEP_CALLER;
    }
    /* In a program that was linked against an old libc, _start has no table. */
    uintptr_t start = getauxval(AT_ENTRY);

    if (address - start >= START_BYTES) {
        return XP_STEP_FAILED;
    }
    *frame = (xp_native_frame_t){start, XP_CODE_FUNCTION};
    return XP_STEP_ROOT;
}

/* Whether a call precedes `address`. Its target is 0 if the call is indirect. */
static bool follows_call(uintptr_t *target, uintptr_t address, xp_memory_t *memory)
{
    unsigned char code[XP_ARCH_CALL_SIZE];

    return xp_memory_read(code, memory, address - sizeof code, sizeof code) &&
           xp_arch_ends_with_call(target, code, address);
}

static bool is_linkage_stub(uintptr_t address, xp_memory_t *memory)
{
    unsigned char code[XP_ARCH_STUB_SIZE];

    return xp_memory_read(code, memory, address, sizeof code) && xp_arch_is_linkage_stub(code);
}

static bool may_return_to(uintptr_t address, const xp_native_frame_t *callee, xp_memory_t *memory)
{
    xp_object_t object;
    uintptr_t target;

    if (!xp_object_find(&object, address) || !follows_call(&target, address, memory)) {
        return false;
    }
    if (target == 0 || callee->kind == XP_CODE_GENERATED) {
        return target == 0;
    }
    return callee->kind == XP_CODE_UNLISTED || target == callee->address ||
           is_linkage_stub(target, memory);
}

/* Tells generated code from the garbage that a wrong step yields. */
static bool is_code(const xp_native_frame_t *frame, const xp_registers_t *registers,
                    xp_memory_t *memory)
{
    uintptr_t target;

    return frame->kind != XP_CODE_GENERATED || registers->interrupted ||
           follows_call(&target, registers->values[XP_REGISTER_IP], memory);
}

static bool leads_somewhere(xp_registers_t registers, unsigned *budget, xp_unwinder_t *unwinder)
{
    for (unsigned steps = 0; *budget > 0; steps++) {
        xp_native_frame_t frame;
        xp_step_t outcome = step(&frame, &registers, unwinder);

        --*budget;
        if (outcome != XP_STEP_CALLER) {
            return outcome == XP_STEP_ROOT ||
                   (steps >= CONVINCING_STEPS && frame.kind == XP_CODE_GENERATED &&
                    is_code(&frame, &registers, &unwinder->memory));
        }
    }
    return false;
}

static bool try_site(xp_registers_t *registers, const xp_call_site_t *site, unsigned *budget,
                     xp_unwinder_t *unwinder)
{
    xp_registers_t caller;

    xp_registers_of_call(&caller, site);
    if (!leads_somewhere(caller, budget, unwinder)) {
        return false;
    }
    *registers = caller;
    return true;
}

/* @param site its stack pointer is the lowest that the caller's can be */
static bool try_caller(xp_registers_t *registers, xp_call_site_t site,
                       const xp_native_frame_t *callee, unsigned *budget, xp_unwinder_t *unwinder)
{
    site.ip = xp_arch_plain_address(site.ip);
    if (!may_return_to(site.ip, callee, &unwinder->memory)) {
        return false;
    }
    if (!XP_ARCH_HAS_LINK_REGISTER) {
        return try_site(registers, &site, budget, unwinder);
    }
    /*
     * A link register may be saved anywhere in a frame, so the frame's end must be guessed. If the
     * caller keeps a frame pointer, that nearly always equals its stack pointer.
     */
    const xp_eh_row_t *row = NULL;

    locate(&row, site.ip - 1, unwinder);
    if (row && row->registers[XP_REGISTER_BP].kind != XP_RULE_SAME && site.bp >= site.sp &&
        try_site(registers, &(xp_call_site_t){site.ip, site.bp, site.bp}, budget, unwinder)) {
        return true;
    }
    site.sp += -site.sp % STACK_ALIGNMENT;
    for (unsigned i = 0; i < FRAME_SIZE_GUESSES; i++, site.sp += STACK_ALIGNMENT) {
        if (try_site(registers, &site, budget, unwinder)) {
            return true;
        }
    }
    return false;
}

/*
 * PHP's compiled code runs in the interpreter's frame, whose unused words may hold the return
 * addresses of finished calls. The frame pointer leads past those, to the saved link register.
 */
static bool try_frame_record(xp_registers_t *registers, const xp_native_frame_t *callee,
                             unsigned *budget, xp_unwinder_t *unwinder)
{
    struct {
        uintptr_t bp, ip;
    } record;
    uintptr_t at;

    return xp_registers_get(&at, registers, XP_REGISTER_BP) &&
           at - registers->values[XP_REGISTER_SP] < SEARCH_WORDS * sizeof at &&
           xp_memory_read(&record, &unwinder->memory, at, sizeof record) &&
           try_caller(registers, (xp_call_site_t){record.ip, at + sizeof record, record.bp}, callee,
                      budget, unwinder);
}

/*
 * Step over a frame that has no table, or whose table needs an unknown register. The caller is
 * taken to be the nearest word on the stack that a call could have left, and from which the
 * tables lead on to the root.
 */
static bool search_caller(xp_registers_t *registers, xp_native_frame_t callee, unsigned *budget,
                          xp_unwinder_t *unwinder)
{
    uintptr_t place = registers->values[XP_REGISTER_SP];
    uintptr_t below = registers->values[XP_REGISTER_BP];
    uintptr_t word;

    /* A function that calls nothing keeps its return address in the link register. */
    if (XP_ARCH_HAS_LINK_REGISTER && xp_registers_get(&word, registers, XP_REGISTER_RETURN)) {
        if (try_caller(registers, (xp_call_site_t){word, place, below}, &callee, budget,
                       unwinder)) {
            return true;
        }
    } else if (XP_ARCH_HAS_LINK_REGISTER && callee.kind == XP_CODE_FUNCTION) {
        callee.kind = XP_CODE_UNLISTED; /* Its caller may be lost, so take that one's caller. */
    }
    if (XP_ARCH_HAS_LINK_REGISTER && callee.kind == XP_CODE_GENERATED &&
        try_frame_record(registers, &callee, budget, unwinder)) {
        return true;
    }
    for (unsigned i = 0;
         i < SEARCH_WORDS && *budget != 0 && xp_memory_word(&word, &unwinder->memory, place); i++) {
        place += sizeof(word);
        if (try_caller(registers, (xp_call_site_t){word, place, below}, &callee, budget,
                       unwinder)) {
            return true;
        }
        below = word;
    }
    return false;
}

size_t xp_unwind(xp_native_frame_t *frames, bool *rooted, size_t capacity,
                 const xp_registers_t *start, xp_unwinder_t *unwinder)
{
    xp_registers_t registers = *start;
    unsigned budget = SEARCH_STEPS;
    size_t count = 0;

    *rooted = false;
    while (count < capacity) {
        xp_native_frame_t *frame = &frames[count];
        xp_step_t outcome = step(frame, &registers, unwinder);

        if (!is_code(frame, &registers, &unwinder->memory)) {
            break;
        }
        count++;
        if (outcome == XP_STEP_ROOT) {
            *rooted = true;
            break;
        }
        if (outcome == XP_STEP_FAILED && !search_caller(&registers, *frame, &budget, unwinder)) {
            break;
        }
    }
    return count;
}
