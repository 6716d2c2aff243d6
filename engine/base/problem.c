/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/problem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/text.h"

bool xp_problem_set(xp_problem_t *problem, size_t column, const char *format, ...)
{
    char raw[2 * sizeof problem->message] = "";
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    xp_text_copy(problem->message, sizeof problem->message, raw, strlen(raw));
    problem->column = column;
    return false;
}
