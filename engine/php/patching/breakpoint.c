/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/patching/breakpoint.h"

#include "engine/arch/arch.h"
#include "engine/php/core/compat.h"

#include <zend_vm.h>

#define EXCEPTION_OPLINES (sizeof EG(exception_op) / sizeof *EG(exception_op))

/* Shared with breakpoint_stub.S. */
xp_breakpoint_callback_t *xp_breakpoint_callback;
const void *xp_breakpoint_anchor;

#if XP_ARCH_KNOWN
extern const char xp_breakpoint_stub[] __attribute__((visibility("hidden")));
#else
static const char *const xp_breakpoint_stub = NULL;
#endif

/** Ordered, because a worker renews a lease and then relies on the breakpoints that it sees. */
static const void *handler_of(const zend_op *opline)
{
    return (const void *)__atomic_load_n(&opline->handler, __ATOMIC_SEQ_CST);
}

/** Only a real change is stored: a store would take the cache line from every other worker. */
static void set_handler(const zend_op *opline, const void *handler)
{
    if (handler_of(opline) != handler) {
        __atomic_store_n((const void **)&opline->handler, handler, __ATOMIC_SEQ_CST);
    }
}

const void *xp_opline_handler(const zend_op_array *code, const zend_op *opline)
{
    /* PHP writes its answer into the opline, and looks at the next one to choose it. */
    zend_op copies[2] = {opline[0]};

    if (code && opline + 1 < code->opcodes + code->last) {
        copies[1] = opline[1];
    }
    zend_vm_set_opcode_handler(copies);
    return (const void *)copies[0].handler;
}

void xp_breakpoints_set(const zend_op_array *code)
{
    const zend_op *end = code->opcodes + code->last;

    /* Exits first, so that no call begins that would never be seen to end. */
    for (const zend_op *opline = code->opcodes; opline < end; opline++) {
        if (xp_opline_is_exit(opline)) {
            set_handler(opline, xp_breakpoint_stub);
        }
    }
    for (const zend_op *opline = code->opcodes; opline < end; opline++) {
        if (xp_opline_is_entry(code, opline)) {
            set_handler(opline, xp_breakpoint_stub);
        }
    }
}

void xp_breakpoints_clear(const zend_op_array *code)
{
    for (const zend_op *opline = code->opcodes; opline < code->opcodes + code->last; opline++) {
        if (handler_of(opline) == xp_breakpoint_stub) {
            set_handler(opline, xp_opline_handler(code, opline));
        }
    }
}

void xp_breakpoints_catch_exceptions(xp_catcher_t catcher, bool is_wanted)
{
    static unsigned catchers;
    const zend_op *oplines = EG(exception_op);

    catchers = is_wanted ? catchers | catcher : catchers & ~(unsigned)catcher;
    is_wanted = catchers != 0;
    if (is_wanted != (handler_of(oplines) == xp_breakpoint_stub)) {
        const void *handler = is_wanted ? xp_breakpoint_stub : xp_opline_handler(NULL, oplines);

        for (size_t i = 0; i < EXCEPTION_OPLINES; i++) {
            set_handler(&oplines[i], handler);
        }
    }
}

void xp_breakpoints_set_callback(xp_breakpoint_callback_t *callback)
{
    xp_breakpoint_callback = callback;
}

static struct {
    const zend_execute_data *frame;
    const zend_op *opline;
} arrived;

static const void *note_arrival(zend_execute_data *frame, const zend_op *opline)
{
    arrived.frame = frame;
    arrived.opline = opline;
    return handler_of(zend_get_halt_op());
}

bool xp_breakpoints_self_test(void)
{
    xp_breakpoint_callback_t *callback = xp_breakpoint_callback;
    const void *stub = xp_breakpoint_stub;

    if (!stub || zend_vm_kind() != ZEND_VM_KIND_HYBRID || !xp_vm_has_global_registers()) {
        return false;
    }
    zend_op opline = {.opcode = ZEND_NOP};
    zend_execute_data frame = {.opline = &opline};

    /* One past a label of the VM, since unwinders look just before a return address. */
    xp_breakpoint_anchor = (const char *)xp_opline_handler(NULL, EG(exception_op)) + 1;
    set_handler(&opline, stub);
    xp_breakpoint_callback = note_arrival;
    execute_ex(&frame);
    xp_breakpoint_callback = callback;

    bool has_arrived = arrived.frame == &frame && arrived.opline == &opline;
    memset(&arrived, 0, sizeof arrived);
    return has_arrived;
}
