/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_NUMBER_H
#define XP_BASE_NUMBER_H

#include <stdbool.h>

/*
 * Reads decimal numbers such as 2, 0.5 or .5. Unlike strtod(), it ignores the locale, which a PHP
 * script may have changed in this process, and it refuses spaces, "inf", "nan" and "0x10".
 */

/** What a number may have besides its digits and a decimal point. */
enum {
    XP_NUMBER_SIGN = 1,
    XP_NUMBER_EXPONENT = 2,
};

/**
 * Read the number that starts the text. One that is too large for a double is infinite.
 * @return what follows the number, or NULL if the text does not start with one
 */
const char *xp_number_read(double *number, const char *text, unsigned flags);

/** Read a text that is one finite number and nothing else. */
bool xp_number_parse(double *number, const char *text, unsigned flags);

#endif
