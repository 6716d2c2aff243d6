/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_PATCHING_BREAKPOINT_H
#define XP_PHP_PATCHING_BREAKPOINT_H

#include <php.h>

/*
 * A breakpoint replaces the handler of an opline, which is one instruction of PHP's VM. A user
 * function is timed by breakpoints on its entry and exit oplines. These may lie in opcache's
 * memory, where many workers run them at once. So each change is one atomic store, and the real
 * handler is always recomputed and never saved.
 */

/** Runs before the opline does. @return the handler to go on with */
typedef const void *xp_breakpoint_callback_t(zend_execute_data *frame, const zend_op *opline);

/** At start-up, run one breakpoint and check that it receives the right frame and opline. */
bool xp_breakpoints_self_test(void);

/** Once, at start-up. */
void xp_breakpoints_set_callback(xp_breakpoint_callback_t *callback);

/** Repeating this mends a patch that a dead worker left half made. */
void xp_breakpoints_set(const zend_op_array *code);

void xp_breakpoints_clear(const zend_op_array *code);

typedef enum {
    XP_CATCH_FOR_MONITORS = 1,
    XP_CATCH_FOR_JOB = 2,
} xp_catcher_t;

/**
 * In this process alone, also run the callback whenever an exception reaches a user function. That
 * lasts while any catcher wants it.
 */
void xp_breakpoints_catch_exceptions(xp_catcher_t catcher, bool is_wanted);

/** The opline's real handler. @param code NULL for the opline that handles exceptions */
const void *xp_opline_handler(const zend_op_array *code, const zend_op *opline);

static inline bool xp_opline_is_exception(const zend_op *opline)
{
    return opline->opcode == ZEND_HANDLE_EXCEPTION;
}

static inline bool xp_opline_is_prologue(const zend_op *opline)
{
    return opline->opcode == ZEND_RECV || opline->opcode == ZEND_RECV_INIT ||
           opline->opcode == ZEND_RECV_VARIADIC || opline->opcode == ZEND_GENERATOR_CREATE;
}

static inline bool xp_opline_is_yield(const zend_op *opline)
{
    return opline->opcode == ZEND_YIELD || opline->opcode == ZEND_YIELD_FROM;
}

/**
 * Whether a call begins here with its arguments complete, or a generator resumes here. A loop may
 * jump back to the same opline.
 */
static inline bool xp_opline_is_entry(const zend_op_array *code, const zend_op *opline)
{
    return !xp_opline_is_prologue(opline) &&
           (opline == code->opcodes || xp_opline_is_prologue(opline - 1) ||
            xp_opline_is_yield(opline - 1));
}

/** Where a call may end. At the end of a `finally`, it does so only with an exception. */
static inline bool xp_opline_is_exit(const zend_op *opline)
{
    return opline->opcode == ZEND_RETURN || opline->opcode == ZEND_RETURN_BY_REF ||
           opline->opcode == ZEND_GENERATOR_RETURN || opline->opcode == ZEND_FAST_RET ||
           xp_opline_is_yield(opline);
}

#endif
