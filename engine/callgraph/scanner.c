/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/scanner.h"

#include <apr_general.h>

bool xp_scan_fail(xp_scanner_t *scanner, xp_scan_status_t status, const char *cause)
{
    if (scanner->status == XP_SCAN_OK) {
        scanner->status = status;
        scanner->cause = cause;
    }
    return false;
}

bool xp_scan_unexpected(xp_scanner_t *scanner, const char *cause)
{
    xp_scanner_t rest = *scanner;

    xp_scan_spaces(&rest);
    if (rest.at == rest.end) {
        return xp_scan_fail(scanner, XP_SCAN_CUT_SHORT, "the file is cut short");
    }
    return xp_scan_fail(scanner, XP_SCAN_MALFORMED, cause);
}

void xp_scan_spaces(xp_scanner_t *scanner)
{
    const char *at = scanner->at;

    while (at < scanner->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) {
        at++;
    }
    scanner->at = at;
}

bool xp_scan_value(xp_token_t *value, xp_scanner_t *scanner)
{
    *value = (xp_token_t){.start = scanner->at, .text = ""};
    if (scanner->status != XP_SCAN_OK ||
        !(scanner->serialized ? xp_scan_serialized_value : xp_scan_json_value)(value, scanner)) {
        return false;
    }
    if (value->kind == XP_TOKEN_ARRAY && ++scanner->depth > XP_SCAN_MAX_DEPTH) {
        return xp_scan_fail(
            scanner, XP_SCAN_OVER_LIMIT,
            "arrays are nested more than " APR_STRINGIFY(XP_SCAN_MAX_DEPTH) " deep");
    }
    return true;
}

bool xp_scan_key(xp_token_t *key, xp_token_t *array, xp_scanner_t *scanner)
{
    key->start = scanner->at;
    if (scanner->status != XP_SCAN_OK) {
        return false;
    }
    if ((scanner->serialized ? xp_scan_serialized_key : xp_scan_json_key)(key, array, scanner)) {
        array->taken++;
        return true;
    }
    scanner->depth--;
    return false;
}

bool xp_scan_pair(xp_token_t *key, xp_token_t *value, xp_token_t *array, xp_scanner_t *scanner)
{
    return xp_scan_key(key, array, scanner) && xp_scan_value(value, scanner);
}

// NOLINTNEXTLINE(misc-no-recursion): XP_SCAN_MAX_DEPTH bounds it.
void xp_scan_skip(xp_token_t *value, xp_scanner_t *scanner)
{
    xp_token_t key;
    xp_token_t item;

    while (value->kind == XP_TOKEN_ARRAY && xp_scan_pair(&key, &item, value, scanner)) {
        xp_scan_skip(&item, scanner);
    }
}
