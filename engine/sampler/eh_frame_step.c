/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/eh_frame.h"

#include <dwarf.h>

/* Compilers nest DW_CFA_remember_state only once, and a signal handler's stack has little room. */
#define MAX_REMEMBERED 3

typedef struct {
    const xp_eh_function_t *function;
    xp_dwarf_cursor_t program;
    uintptr_t location;
    xp_eh_row_t row;
    xp_eh_row_t initial;
    xp_eh_row_t remembered[MAX_REMEMBERED];
    unsigned remembered_count;
} machine_t;

static xp_eh_rule_t read_expression(machine_t *machine, xp_rule_kind_t kind)
{
    uint64_t length = xp_dwarf_uleb(&machine->program);
    uintptr_t start = machine->program.at;

    return (xp_eh_rule_t){kind, xp_dwarf_skip(&machine->program, length) ? (uint32_t)length : 0,
                          start};
}

static xp_eh_rule_t offset_rule(const machine_t *machine, xp_rule_kind_t kind, uint64_t factored)
{
    return (xp_eh_rule_t){kind, 0, factored * machine->function->data_factor};
}

static bool read_rule(xp_eh_rule_t *rule, machine_t *machine, unsigned operation, uint64_t number)
{
    xp_dwarf_cursor_t *program = &machine->program;

    switch (operation) {
    case DW_CFA_offset_extended:
        *rule = offset_rule(machine, XP_RULE_AT_OFFSET, xp_dwarf_uleb(program));
        return true;
    case DW_CFA_offset_extended_sf:
        *rule = offset_rule(machine, XP_RULE_AT_OFFSET, xp_dwarf_sleb(program));
        return true;
    case DW_CFA_val_offset:
        *rule = offset_rule(machine, XP_RULE_IS_OFFSET, xp_dwarf_uleb(program));
        return true;
    case DW_CFA_val_offset_sf:
        *rule = offset_rule(machine, XP_RULE_IS_OFFSET, xp_dwarf_sleb(program));
        return true;
    case DW_CFA_restore_extended:
        *rule = machine->initial.registers[number % XP_REGISTER_COUNT];
        return true;
    case DW_CFA_undefined:
        *rule = (xp_eh_rule_t){.kind = XP_RULE_UNDEFINED};
        return true;
    case DW_CFA_same_value:
        *rule = (xp_eh_rule_t){.kind = XP_RULE_SAME};
        return true;
    case DW_CFA_register:
        *rule = (xp_eh_rule_t){.kind = XP_RULE_IN_REGISTER, .value = xp_dwarf_uleb(program)};
        return true;
    case DW_CFA_expression:
        *rule = read_expression(machine, XP_RULE_AT_EXPRESSION);
        return true;
    case DW_CFA_val_expression:
        *rule = read_expression(machine, XP_RULE_IS_EXPRESSION);
        return true;
    default:
        return false;
    }
}

/* Rules for vector registers are read and forgotten. */
static bool define_register(machine_t *machine, unsigned operation, uint64_t number)
{
    xp_eh_rule_t rule;

    if (!read_rule(&rule, machine, operation, number)) {
        return false;
    }
    if (number < XP_REGISTER_COUNT) {
        machine->row.registers[number] = rule;
    }
    return true;
}

static bool define_cfa(machine_t *machine, unsigned operation)
{
    xp_dwarf_cursor_t *program = &machine->program;
    xp_eh_row_t *row = &machine->row;

    if (operation == DW_CFA_def_cfa_expression) {
        row->cfa = read_expression(machine, XP_RULE_IS_EXPRESSION);
        return true;
    }
    if (operation != DW_CFA_def_cfa_offset && operation != DW_CFA_def_cfa_offset_sf) {
        row->cfa = (xp_eh_rule_t){.kind = XP_RULE_IN_REGISTER, .value = xp_dwarf_uleb(program)};
    }
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset) {
        row->cfa_offset = xp_dwarf_uleb(program);
    } else if (operation != DW_CFA_def_cfa_register) {
        row->cfa_offset = xp_dwarf_sleb(program) * machine->function->data_factor;
    }
    return true;
}

static bool advance(machine_t *machine, uint64_t factored)
{
    machine->location += factored * machine->function->code_factor;
    return true;
}

static bool remember(machine_t *machine)
{
    if (machine->remembered_count == MAX_REMEMBERED) {
        return false;
    }
    machine->remembered[machine->remembered_count++] = machine->row;
    return true;
}

static bool recall(machine_t *machine)
{
    if (machine->remembered_count == 0) {
        return false;
    }
    machine->row = machine->remembered[--machine->remembered_count];
    return true;
}

static bool execute(machine_t *machine)
{
    xp_dwarf_cursor_t *program = &machine->program;
    unsigned byte = (unsigned)xp_dwarf_unsigned(program, 1);
    unsigned operand = byte & 0x3f;

    /* Three operations carry their operand in the low bits. */
    switch (byte & 0xc0 ? byte & 0xc0 : byte) {
    case DW_CFA_advance_loc:
        return advance(machine, operand);
    case DW_CFA_offset:
        return define_register(machine, DW_CFA_offset_extended, operand);
    case DW_CFA_restore:
        return define_register(machine, DW_CFA_restore_extended, operand);
    case DW_CFA_nop:
    case DW_CFA_GNU_window_save: /* On arm64, the return address gets or loses a signature. */
        return true;
    case DW_CFA_advance_loc1:
        return advance(machine, xp_dwarf_unsigned(program, 1));
    case DW_CFA_advance_loc2:
        return advance(machine, xp_dwarf_unsigned(program, 2));
    case DW_CFA_advance_loc4:
        return advance(machine, xp_dwarf_unsigned(program, 4));
    case DW_CFA_set_loc:
        machine->location = xp_dwarf_pointer(program, machine->function->pointer_encoding);
        return true;
    case DW_CFA_remember_state:
        return remember(machine);
    case DW_CFA_restore_state:
        return recall(machine);
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_def_cfa_expression:
        return define_cfa(machine, byte);
    case DW_CFA_GNU_args_size:
        xp_dwarf_uleb(program);
        return true;
    default:
        return define_register(machine, byte, xp_dwarf_uleb(program));
    }
}

static bool run(machine_t *machine, xp_dwarf_cursor_t program, uintptr_t address)
{
    machine->program = program;
    while (machine->program.at < machine->program.end && machine->location <= address) {
        if (!execute(machine) || machine->program.failed) {
            return false;
        }
    }
    return true;
}

void xp_eh_frame_row(xp_eh_row_t *row, const xp_eh_function_t *function, uintptr_t address)
{
    machine_t machine;

    machine.function = function;
    machine.location = function->start;
    machine.row = machine.initial = (xp_eh_row_t){.signal_frame = function->signal_frame,
                                                  .return_register = function->return_register};
    machine.remembered_count = 0;
    bool understood = run(&machine, function->common_program, address);

    machine.initial = machine.row;
    *row = understood && run(&machine, function->program, address) ? machine.row : (xp_eh_row_t){0};
}

static bool evaluate(uintptr_t *value, const xp_eh_rule_t *rule, const uintptr_t *cfa,
                     const xp_registers_t *registers, xp_memory_t *memory)
{
    xp_dwarf_cursor_t expression = {rule->value, rule->value + rule->length, false};

    return xp_dwarf_evaluate(value, expression, cfa, registers, memory);
}

static bool find_cfa(uintptr_t *cfa, const xp_eh_row_t *row, const xp_registers_t *registers,
                     xp_memory_t *memory)
{
    if (row->cfa.kind == XP_RULE_IS_EXPRESSION) {
        return evaluate(cfa, &row->cfa, NULL, registers, memory);
    }
    if (row->cfa.kind != XP_RULE_IN_REGISTER || !xp_registers_get(cfa, registers, row->cfa.value)) {
        return false;
    }
    *cfa += row->cfa_offset;
    return true;
}

static bool recover(uintptr_t *value, const xp_eh_rule_t *rule, uintptr_t cfa,
                    const xp_registers_t *registers, xp_memory_t *memory)
{
    switch (rule->kind) {
    case XP_RULE_AT_OFFSET:
        return xp_memory_word(value, memory, cfa + rule->value);
    case XP_RULE_IS_OFFSET:
        *value = cfa + rule->value;
        return true;
    case XP_RULE_IN_REGISTER:
        return xp_registers_get(value, registers, rule->value);
    case XP_RULE_AT_EXPRESSION:
        return evaluate(value, rule, &cfa, registers, memory) &&
               xp_memory_word(value, memory, *value);
    case XP_RULE_IS_EXPRESSION:
        return evaluate(value, rule, &cfa, registers, memory);
    default:
        return false;
    }
}

xp_step_t xp_eh_frame_step(xp_registers_t *registers, const xp_eh_row_t *row, xp_memory_t *memory)
{
    xp_registers_t caller = *registers;
    uintptr_t return_address;
    uintptr_t value;
    uintptr_t cfa;

    if (row->registers[row->return_register].kind == XP_RULE_UNDEFINED) {
        return XP_STEP_ROOT;
    }
    if (!find_cfa(&cfa, row, registers, memory)) {
        return XP_STEP_FAILED;
    }
    caller.interrupted = row->signal_frame;
    xp_registers_forget(&caller, XP_REGISTER_IP);
    xp_registers_set(&caller, XP_REGISTER_SP, cfa);
    for (unsigned number = 0; number < XP_REGISTER_COUNT; number++) {
        const xp_eh_rule_t *rule = &row->registers[number];

        if (rule->kind == XP_RULE_SAME) {
            continue;
        }
        if (recover(&value, rule, cfa, registers, memory)) {
            xp_registers_set(&caller, number, value);
        } else {
            xp_registers_forget(&caller, number);
        }
    }
    /* A caller's frame lies higher on the stack, unless a signal switched to an alternate stack. */
    if (!xp_registers_get(&return_address, &caller, row->return_register) ||
        !xp_registers_get(&value, &caller, XP_REGISTER_SP) ||
        (!row->signal_frame && value < registers->values[XP_REGISTER_SP])) {
        return XP_STEP_FAILED;
    }
    /* The call overwrote what the caller had in that register. */
    xp_registers_forget(&caller, row->return_register);
    xp_registers_set(&caller, XP_REGISTER_IP, xp_arch_plain_address(return_address));
    *registers = caller;
    return XP_STEP_CALLER;
}
