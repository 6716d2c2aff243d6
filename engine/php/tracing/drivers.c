/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/drivers.h"

#include "engine/php/tracing/errors.h"

const zend_string *xp_driver_string(const xp_wrapped_call_t *call, int nth)
{
    for (uint32_t position = 1; position <= ZEND_CALL_NUM_ARGS(call->frame); position++) {
        const zval *argument = xp_frame_argument(call->frame, position, IS_STRING);
        const zval *object = xp_frame_argument(call->frame, position, IS_OBJECT);

        if ((argument || (object && Z_OBJCE_P(object)->__tostring)) && --nth == 0) {
            return argument ? Z_STR_P(argument) : ZSTR_EMPTY_ALLOC();
        }
    }
    return ZSTR_EMPTY_ALLOC();
}

const char *xp_driver_run(const xp_wrapped_call_t *call)
{
    xp_errors_listen();
    xp_wrapped_run(call);

    const char *message = xp_errors_heard();
    if (!EG(exception) && Z_TYPE_P(call->result) != IS_FALSE) {
        return NULL;
    }
    return message ? message : "";
}
