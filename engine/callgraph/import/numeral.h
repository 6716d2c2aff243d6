/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_IMPORT_NUMERAL_H
#define XP_CALLGRAPH_IMPORT_NUMERAL_H

#include "engine/callgraph/import/tokenizer.h"

/**
 * Read a decimal number, perhaps with a fraction or an exponent, times 10^scale and rounded half
 * away from zero. Unlike strtod() it is exact to 64 bits and ignores the locale.
 * @return false if it is no number, or does not fit
 */
bool xp_numeral_parse(int64_t *number, const char *text, size_t length, int scale);

/**
 * The same for a value just read: a number, a string that holds one, or one of MongoDB's
 * wrappers such as {"$numberLong": "5"}. The value is always read to its end.
 */
bool xp_numeral_read(int64_t *number, xp_token_t *value, xp_tokenizer_t *tokenizer, int scale);

/**
 * A time in Unix seconds from a number, {"sec": …} or MongoDB's {"$date": …}. The value is always
 * read to its end.
 * @return 0 if it is none of these, or not between 1970 and 9999
 */
int64_t xp_numeral_read_time(xp_token_t *value, xp_tokenizer_t *tokenizer);

#endif
