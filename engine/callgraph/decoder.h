/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_DECODER_H
#define XP_CALLGRAPH_DECODER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <apr_pools.h>

/*
 * Reads JSON and PHP's serialize() format as the same tokens, building no tree. Strings may hold
 * any bytes. A copy of a decoder can look ahead without moving the original.
 */

#define XP_DECODE_MAX_DEPTH 128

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
    XP_DECODE_OK,
    XP_DECODE_CUT_SHORT,
    XP_DECODE_MALFORMED,
    XP_DECODE_OVER_LIMIT,
} xp_decode_status_t;

typedef struct {
    const char *at; /* After a failure, where it happened. */
    const char *end;
    bool serialized;
    int depth;
    xp_decode_status_t status; /* A failure is final. */
    const char *cause;
    apr_pool_t *pool; /* For strings with escapes. */
} xp_decoder_t;

/** Read a scalar, or open an array, which must then be walked or skipped to its end. */
bool xp_decode_value(xp_token_t *value, xp_decoder_t *decoder);

/** Read the array's next key; its value must be read next. False at its end and on failure. */
bool xp_decode_key(xp_token_t *key, xp_token_t *array, xp_decoder_t *decoder);

/** Both of the above. */
bool xp_decode_pair(xp_token_t *key, xp_token_t *value, xp_token_t *array, xp_decoder_t *decoder);

/** Pass over what is left of an open array. Does nothing for a scalar. */
void xp_decode_skip(xp_token_t *value, xp_decoder_t *decoder);

void xp_decode_spaces(xp_decoder_t *decoder);

/** @return false */
bool xp_decode_fail(xp_decoder_t *decoder, xp_decode_status_t status, const char *cause);

static inline bool xp_token_is(const xp_token_t *token, const char *text)
{
    return token->length == strlen(text) && memcmp(token->text, text, token->length) == 0;
}

/* For the two syntaxes. */

/** Fail because the input ended, or else for the given cause. */
bool xp_decode_unexpected(xp_decoder_t *decoder, const char *cause);

bool xp_decode_json_value(xp_token_t *value, xp_decoder_t *decoder);
bool xp_decode_json_key(xp_token_t *key, xp_token_t *array, xp_decoder_t *decoder);
bool xp_decode_serialized_value(xp_token_t *value, xp_decoder_t *decoder);
bool xp_decode_serialized_key(xp_token_t *key, xp_token_t *array, xp_decoder_t *decoder);

#endif
