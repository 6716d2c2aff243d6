/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/monitors/timers.h"

#include <zend_exceptions.h>

#include "engine/php/jobs/jobs.h"
#include "engine/php/jobs/markers.h"
#include "engine/php/patching/breakpoint.h"
#include "engine/php/patching/mode.h"
#include "engine/php/monitors/open_calls.h"

/** Whether the VM will go on in this function, with a `catch` or a `finally`. */
static bool stays_in(const zend_op_array *code, uint32_t position, const zend_object *exception)
{
    bool runs_finally = !exception || !zend_is_unwind_exit(exception);

    for (int i = 0; i < code->last_try_catch; i++) {
        const zend_try_catch_element *block = &code->try_catch_array[i];

        if (block->try_op <= position && ((exception && position < block->catch_op) ||
                                          (runs_finally && position < block->finally_op))) {
            return true;
        }
    }
    return false;
}

/** What a loop variable's destructor throws during a `return` counts as thrown after the loop. */
static uint32_t throw_position(const zend_op_array *code, const zend_op *thrower)
{
    uint32_t position = (uint32_t)(thrower - code->opcodes);

    if ((thrower->opcode == ZEND_FREE || thrower->opcode == ZEND_FE_FREE) &&
        (thrower->extended_value & ZEND_FREE_ON_RETURN)) {
        uint32_t distance = thrower->op2.opline_num;

        /* Later releases of PHP note the loop's end in the opline; earlier ones look it up. */
        if (distance > 0 && distance < code->last - position) {
            return position + distance;
        }
        for (int i = 0; i < code->last_live_range; i++) {
            const zend_live_range *range = &code->live_range[i];

            if (range->start <= position && position < range->end &&
                (range->var & ~ZEND_LIVE_MASK) == thrower->op1.var) {
                return range->end;
            }
        }
    }
    return position;
}

static bool is_generator_running(const zend_execute_data *frame)
{
    return ZEND_CALL_INFO(frame) & ZEND_CALL_GENERATOR;
}

static bool is_open(const zend_execute_data *frame)
{
    return xp_calls_is_open(frame) || xp_job_is_at(frame);
}

static void leave(const zend_execute_data *frame, const zval *result, zend_object *exception)
{
    if (xp_calls_is_open(frame)) {
        xp_calls_leave(frame, result, exception);
    }
    xp_marker_leave(frame, exception);
}

static void on_exception(const zend_execute_data *frame)
{
    const zend_op_array *code = &frame->func->op_array;
    const zend_op *thrower = EG(opline_before_exception);

    /* Generator::throw() resumes a generator without passing an entry. */
    if (is_generator_running(frame) && !xp_calls_is_open(frame)) {
        xp_calls_enter(frame, xp_monitors_watching(frame->func));
    }
    if (is_open(frame) &&
        !(thrower && stays_in(code, throw_position(code, thrower), EG(exception)))) {
        leave(frame, NULL, EG(exception));
    }
}

static void on_finally_end(const zend_execute_data *frame, const zend_op *opline)
{
    const zend_op_array *code = &frame->func->op_array;
    const zval *pending = ZEND_CALL_VAR(frame, opline->op1.var);
    bool is_rethrowing = Z_OPLINE_NUM_P(pending) == (uint32_t)-1;

    if (is_rethrowing && !stays_in(code, (uint32_t)(opline - code->opcodes), Z_OBJ_P(pending))) {
        leave(frame, NULL, Z_OBJ_P(pending));
    }
}

static const zval *result_of(const zend_execute_data *frame, const zend_op *opline)
{
    if (opline->op1_type == IS_UNUSED || opline->opcode == ZEND_YIELD_FROM) {
        return &EG(uninitialized_zval);
    }
    const zval *result = opline->op1_type == IS_CONST ? RT_CONSTANT(opline, opline->op1)
                                                      : ZEND_CALL_VAR(frame, opline->op1.var);
    return Z_TYPE_P(result) == IS_INDIRECT ? Z_INDIRECT_P(result) : result;
}

/** The watches on a function whose breakpoint was hit. If there are none, try to unpatch it. */
static uint32_t watching_or_reclaim(const zend_function *function)
{
    uint32_t slots = xp_monitors_watching(function);
    xp_lessee_t lessee;

    if (!slots && xp_mode_may_unpatch() && !xp_marker_of(function)) {
        xp_patch_lease_reclaim(&function->op_array, xp_monitors_lessee(&lessee) ? &lessee : NULL);
    }
    return slots;
}

static void on_exit_opline(const zend_execute_data *frame, const zend_op *opline)
{
    if (!is_open(frame)) {
        (void)watching_or_reclaim(frame->func);
    } else if (opline->opcode == ZEND_FAST_RET) {
        on_finally_end(frame, opline);
    } else {
        leave(frame, result_of(frame, opline), NULL);
    }
}

static const void *on_breakpoint(zend_execute_data *frame, const zend_op *opline)
{
    const zend_op_array *code = &frame->func->op_array;

    if (xp_opline_is_exception(opline)) {
        on_exception(frame);
        return xp_opline_handler(NULL, opline);
    }
    /* Computed outside the timed stretch: before an entry, after an exit. */
    const void *handler = NULL;
    if (xp_opline_is_entry(code, opline)) {
        const xp_marker_t *marker = xp_marker_of(frame->func);

        if (marker) {
            xp_marker_enter(marker, frame);
        }
        uint32_t slots = watching_or_reclaim(frame->func);

        handler = xp_opline_handler(code, opline);
        if (slots && (!(code->fn_flags & ZEND_ACC_GENERATOR) || is_generator_running(frame))) {
            xp_calls_enter(frame, slots);
        }
    }
    if (xp_opline_is_exit(opline)) {
        on_exit_opline(frame, opline);
    }
    return handler ? handler : xp_opline_handler(code, opline);
}

void xp_patch_timer_startup(void)
{
    xp_breakpoints_set_callback(on_breakpoint);
}
