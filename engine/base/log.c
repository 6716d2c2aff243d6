/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/log.h"

#include <stdarg.h>
#include <stdio.h>

static xp_log_sink_t *current_sink;

void xp_log_set_sink(xp_log_sink_t *sink)
{
    current_sink = sink;
}

void xp_log(xp_log_level_t level, apr_status_t status, const char *format, ...)
{
    char message[1024];
    va_list arguments;

    if (!current_sink) {
        return;
    }
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    current_sink(level, status, message);
}
