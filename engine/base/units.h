/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_UNITS_H
#define XP_BASE_UNITS_H

#include <stdbool.h>
#include <stdint.h>

/* Each takes a decimal number, such as 2 or 0.5, and a unit in either case. */

/** us, ms, s, m, min, h, d or w. A bare number is seconds, as in httpd's own directives. */
bool xp_parse_duration(uint64_t *ns, const char *text);

/** K, M, G or T, each 1024 of the last, optionally followed by B or iB. A bare number is bytes. */
bool xp_parse_size(uint64_t *bytes, const char *text);

/** 0% to 100%, as parts per million. */
bool xp_parse_share(uint32_t *share, const char *text);

#endif
