/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/scanner.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/base/ascii.h"
#include "engine/base/text.h"

static bool take(xp_scanner_t *scanner, const char *symbol)
{
    size_t length = strlen(symbol);
    bool found = strncmp(scanner->at, symbol, length) == 0;

    scanner->at += found ? length : 0;
    return found;
}

void xp_scan_spaces(xp_scanner_t *scanner)
{
    do {
        while (xp_is_space(*scanner->at)) {
            scanner->at++;
        }
    } while (take(scanner, "\u00A0") || take(scanner, "\u202F") || take(scanner, "\uFEFF"));
}

bool xp_scan_symbol(xp_scanner_t *scanner, const char *symbol)
{
    xp_scan_spaces(scanner);
    return take(scanner, symbol);
}

void xp_scan_refuse(const xp_scanner_t *scanner, const char *where, const char *format, ...)
{
    char hint[sizeof scanner->problem->message];
    size_t column = 1 + xp_utf8_count(scanner->text, (size_t)(where - scanner->text));
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(hint, sizeof hint, format, arguments);
    va_end(arguments);
    xp_problem_set(scanner->problem, column, "At column %zu: %s", column, hint);
}
