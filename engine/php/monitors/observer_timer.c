/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/monitors/timers.h"

#include <zend_observer.h>

#include "engine/php/core/command.h"
#include "engine/php/monitors/open_calls.h"

static void begin(zend_execute_data *frame)
{
    uint32_t slots = xp_monitors_watching(frame->func);

    if (slots) {
        xp_calls_enter(frame, slots);
    }
}

static void end(zend_execute_data *frame, zval *result)
{
    xp_calls_leave(frame, result, result ? NULL : EG(exception));
}

/** PHP asks at a function's first call in each request. A command may get a monitor much later. */
static zend_observer_fcall_handlers choose(zend_execute_data *frame)
{
    return xp_is_command() || xp_monitors_watching(frame->func)
               ? (zend_observer_fcall_handlers){begin, end}
               : (zend_observer_fcall_handlers){NULL, NULL};
}

void xp_observer_timer_startup(void)
{
    zend_observer_fcall_register(choose);
}
