/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/dwarf.h"

#include <dwarf.h>

#define STACK_DEPTH 8

static uint64_t read_leb(xp_dwarf_cursor_t *cursor, bool is_signed)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = xp_dwarf_unsigned(cursor, 1);

        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80)) {
            bool negative = is_signed && (byte & 0x40) && shift + 7 < 64;

            return negative ? value | (UINT64_MAX << (shift + 7)) : value;
        }
    }
    cursor->failed = true;
    return 0;
}

uint64_t xp_dwarf_uleb(xp_dwarf_cursor_t *cursor)
{
    return read_leb(cursor, false);
}

uint64_t xp_dwarf_sleb(xp_dwarf_cursor_t *cursor)
{
    return read_leb(cursor, true);
}

uintptr_t xp_dwarf_pointer(xp_dwarf_cursor_t *cursor, unsigned encoding)
{
    unsigned relation = encoding & 0x70;
    uintptr_t base = relation == DW_EH_PE_pcrel ? cursor->at : 0;

    if (relation != DW_EH_PE_absptr && relation != DW_EH_PE_pcrel) {
        cursor->failed = true;
    }
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + xp_dwarf_unsigned(cursor, 8);
    case DW_EH_PE_udata4:
        return base + xp_dwarf_unsigned(cursor, 4);
    case DW_EH_PE_sdata4:
        return base + xp_dwarf_signed(cursor, 4);
    case DW_EH_PE_udata2:
        return base + xp_dwarf_unsigned(cursor, 2);
    case DW_EH_PE_sdata2:
        return base + xp_dwarf_signed(cursor, 2);
    case DW_EH_PE_uleb128:
        return base + xp_dwarf_uleb(cursor);
    case DW_EH_PE_sleb128:
        return base + xp_dwarf_sleb(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

typedef struct {
    uintptr_t values[STACK_DEPTH];
    unsigned count;
    bool failed;
} operands_t;

static void push(operands_t *stack, uintptr_t value)
{
    if (stack->count == STACK_DEPTH) {
        stack->failed = true;
        return;
    }
    stack->values[stack->count++] = value;
}

static uintptr_t pop(operands_t *stack)
{
    if (stack->count == 0) {
        stack->failed = true;
        return 0;
    }
    return stack->values[--stack->count];
}

static bool read_constant(uintptr_t *value, unsigned operation, xp_dwarf_cursor_t *cursor)
{
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
        *value = operation - DW_OP_lit0;
    } else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
        /* They are numbered 1u, 1s, 2u, 2s and so on. */
        unsigned form = operation - DW_OP_const1u;
        size_t size = (size_t)1 << (form / 2);

        *value = form % 2 ? xp_dwarf_signed(cursor, size) : xp_dwarf_unsigned(cursor, size);
    } else if (operation == DW_OP_constu || operation == DW_OP_consts) {
        *value = read_leb(cursor, operation == DW_OP_consts);
    } else {
        return false;
    }
    return true;
}

static bool combine(uintptr_t *value, unsigned operation, uintptr_t left, uintptr_t right)
{
    switch (operation) {
    case DW_OP_plus:
        *value = left + right;
        return true;
    case DW_OP_minus:
        *value = left - right;
        return true;
    case DW_OP_mul:
        *value = left * right;
        return true;
    case DW_OP_and:
        *value = left & right;
        return true;
    case DW_OP_shl:
        *value = right < 64 ? left << right : 0;
        return true;
    case DW_OP_ge:
        *value = (intptr_t)left >= (intptr_t)right;
        return true;
    default:
        return false;
    }
}

static bool operate(operands_t *stack, xp_dwarf_cursor_t *cursor, const xp_registers_t *registers,
                    xp_memory_t *memory)
{
    unsigned operation = (unsigned)xp_dwarf_unsigned(cursor, 1);
    uintptr_t value = 0;
    bool done = true;

    if (operation == DW_OP_drop) {
        pop(stack);
        return true;
    }
    if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
        done = xp_registers_get(&value, registers, operation - DW_OP_breg0);
        value += xp_dwarf_sleb(cursor);
    } else if (operation == DW_OP_deref) {
        done = xp_memory_word(&value, memory, pop(stack));
    } else if (operation == DW_OP_plus_uconst) {
        value = pop(stack) + xp_dwarf_uleb(cursor);
    } else if (!read_constant(&value, operation, cursor)) {
        uintptr_t right = pop(stack);

        done = combine(&value, operation, pop(stack), right);
    }
    push(stack, value);
    return done;
}

bool xp_dwarf_evaluate(uintptr_t *result, xp_dwarf_cursor_t expression, const uintptr_t *initial,
                       const xp_registers_t *registers, xp_memory_t *memory)
{
    operands_t stack = {0};

    if (initial) {
        push(&stack, *initial);
    }
    while (expression.at < expression.end) {
        if (!operate(&stack, &expression, registers, memory) || stack.failed) {
            return false;
        }
    }
    *result = pop(&stack);
    return !stack.failed && !expression.failed;
}
