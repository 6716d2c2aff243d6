/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_IMPORT_TOKENIZER_H
#define XP_CALLGRAPH_IMPORT_TOKENIZER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <apr_pools.h>

/*
 * Reads JSON and PHP's serialize() format as the same tokens, building no tree. Strings may hold
 * any bytes. A copy of a tokenizer can look ahead without moving the original.
 */

#define XP_TOKENIZE_MAX_DEPTH 128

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
    XP_TOKENIZE_OK,
    XP_TOKENIZE_CUT_SHORT,
    XP_TOKENIZE_MALFORMED,
    XP_TOKENIZE_OVER_LIMIT,
} xp_tokenize_status_t;

typedef struct {
    const char *at; /* After a failure, where it happened. */
    const char *end;
    bool serialized;
    int depth;
    xp_tokenize_status_t status; /* A failure is final. */
    const char *cause;
    apr_pool_t *pool; /* For strings with escapes. */
} xp_tokenizer_t;

/** Read a scalar, or open an array, which must then be walked or skipped to its end. */
bool xp_tokenize_value(xp_token_t *value, xp_tokenizer_t *tokenizer);

/** Read the array's next key; its value must be read next. False at its end and on failure. */
bool xp_tokenize_key(xp_token_t *key, xp_token_t *array, xp_tokenizer_t *tokenizer);

/** Both of the above. */
bool xp_tokenize_pair(xp_token_t *key, xp_token_t *value, xp_token_t *array,
                      xp_tokenizer_t *tokenizer);

/** Pass over what is left of an open array. Does nothing for a scalar. */
void xp_tokenize_skip(xp_token_t *value, xp_tokenizer_t *tokenizer);

void xp_tokenize_spaces(xp_tokenizer_t *tokenizer);

/** @return false */
bool xp_tokenize_fail(xp_tokenizer_t *tokenizer, xp_tokenize_status_t status, const char *cause);

static inline bool xp_token_is(const xp_token_t *token, const char *text)
{
    return token->length == strlen(text) && memcmp(token->text, text, token->length) == 0;
}

/* For the two syntaxes. */

/** Fail because the input ended, or else for the given cause. */
bool xp_tokenize_unexpected(xp_tokenizer_t *tokenizer, const char *cause);

bool xp_tokenize_json_value(xp_token_t *value, xp_tokenizer_t *tokenizer);
bool xp_tokenize_json_key(xp_token_t *key, xp_token_t *array, xp_tokenizer_t *tokenizer);
bool xp_tokenize_serialized_value(xp_token_t *value, xp_tokenizer_t *tokenizer);
bool xp_tokenize_serialized_key(xp_token_t *key, xp_token_t *array, xp_tokenizer_t *tokenizer);

#endif
