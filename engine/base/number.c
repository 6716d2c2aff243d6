/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/number.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *xp_number_read(double *number, const char *text, unsigned flags)
{
    const char *digits = text + (flags & XP_NUMBER_SIGN && (*text == '-' || *text == '+'));
    size_t allowed = strspn(digits, flags & XP_NUMBER_EXPONENT ? "0123456789.eE+-" : "0123456789.");
    char *end;

    /* glibc has one static object for this locale, so the call is cheap. */
    locale_t locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (locale == (locale_t)0) {
        return NULL;
    }
    *number = strtod_l(text, &end, locale);
    freelocale(locale);

    bool has_stray_sign = *digits == '-' || *digits == '+';
    return end > digits && end <= digits + allowed && !has_stray_sign ? end : NULL;
}

bool xp_number_parse(double *number, const char *text, unsigned flags)
{
    const char *end = xp_number_read(number, text, flags);

    return end && *end == '\0' && isfinite(*number);
}
