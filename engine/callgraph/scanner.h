/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_SCANNER_H
#define XP_CALLGRAPH_SCANNER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <apr_pools.h>

/*
 * Reads JSON and PHP's serialize() format as the same tokens, building no tree. Strings may hold
 * any bytes. A copy of a scanner can look ahead without moving the original.
 */

#define XP_SCAN_MAX_DEPTH 128

typedef enum {
    XP_TOKEN_NULL,
    XP_TOKEN_BOOLEAN,
    XP_TOKEN_NUMBER,
    XP_TOKEN_STRING,
    XP_TOKEN_ARRAY, /* As in PHP: a JSON object, or a JSON array, whose keys are numbers. */
} xp_token_kind_t;

typedef struct {
    xp_token_kind_t kind;
    const char *start; /* Where it begins in the input. */
    const char *text;  /* A scalar's bytes, in the input or the pool; not terminated. */
    size_t length;

    /* An open array's state. */
    uint64_t taken;
    uint64_t count; /* Serialized only. */
    char closer;    /* JSON only. */
} xp_token_t;

typedef enum {
    XP_SCAN_OK,
    XP_SCAN_CUT_SHORT,
    XP_SCAN_MALFORMED,
    XP_SCAN_OVER_LIMIT,
} xp_scan_status_t;

typedef struct {
    const char *at; /* After a failure, where it happened. */
    const char *end;
    bool serialized;
    int depth;
    xp_scan_status_t status; /* A failure is final. */
    const char *cause;
    apr_pool_t *pool; /* For strings with escapes. */
} xp_scanner_t;

/** Read a scalar, or open an array, which must then be walked or skipped to its end. */
bool xp_scan_value(xp_token_t *value, xp_scanner_t *scanner);

/** Read the array's next key; its value must be read next. False at its end and on failure. */
bool xp_scan_key(xp_token_t *key, xp_token_t *array, xp_scanner_t *scanner);

/** Both of the above. */
bool xp_scan_pair(xp_token_t *key, xp_token_t *value, xp_token_t *array, xp_scanner_t *scanner);

/** Pass over what is left of an open array. Does nothing for a scalar. */
void xp_scan_skip(xp_token_t *value, xp_scanner_t *scanner);

void xp_scan_spaces(xp_scanner_t *scanner);

/** @return false */
bool xp_scan_fail(xp_scanner_t *scanner, xp_scan_status_t status, const char *cause);

static inline bool xp_token_is(const xp_token_t *token, const char *text)
{
    return token->length == strlen(text) && memcmp(token->text, text, token->length) == 0;
}

/* For the two syntaxes. */

/** Fail because the input ended, or else for the given cause. */
bool xp_scan_unexpected(xp_scanner_t *scanner, const char *cause);

bool xp_scan_json_value(xp_token_t *value, xp_scanner_t *scanner);
bool xp_scan_json_key(xp_token_t *key, xp_token_t *array, xp_scanner_t *scanner);
bool xp_scan_serialized_value(xp_token_t *value, xp_scanner_t *scanner);
bool xp_scan_serialized_key(xp_token_t *key, xp_token_t *array, xp_scanner_t *scanner);

#endif
