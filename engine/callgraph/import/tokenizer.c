/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/import/tokenizer.h"

#include <apr_general.h>

bool xp_tokenize_fail(xp_tokenizer_t *tokenizer, xp_tokenize_status_t status, const char *cause)
{
    if (tokenizer->status == XP_TOKENIZE_OK) {
        tokenizer->status = status;
        tokenizer->cause = cause;
    }
    return false;
}

bool xp_tokenize_unexpected(xp_tokenizer_t *tokenizer, const char *cause)
{
    xp_tokenizer_t rest = *tokenizer;

    xp_tokenize_spaces(&rest);
    if (rest.at == rest.end) {
        return xp_tokenize_fail(tokenizer, XP_TOKENIZE_CUT_SHORT, "the file is cut short");
    }
    return xp_tokenize_fail(tokenizer, XP_TOKENIZE_MALFORMED, cause);
}

void xp_tokenize_spaces(xp_tokenizer_t *tokenizer)
{
    const char *at = tokenizer->at;

    while (at < tokenizer->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) {
        at++;
    }
    tokenizer->at = at;
}

bool xp_tokenize_value(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    *value = (xp_token_t){.start = tokenizer->at, .text = ""};
    if (tokenizer->status != XP_TOKENIZE_OK ||
        !(tokenizer->serialized ? xp_tokenize_serialized_value
                                : xp_tokenize_json_value)(value, tokenizer)) {
        return false;
    }
    if (value->kind == XP_TOKEN_ARRAY && ++tokenizer->depth > XP_TOKENIZE_MAX_DEPTH) {
        return xp_tokenize_fail(
            tokenizer, XP_TOKENIZE_OVER_LIMIT,
            "arrays are nested more than " APR_STRINGIFY(XP_TOKENIZE_MAX_DEPTH) " deep");
    }
    return true;
}

bool xp_tokenize_key(xp_token_t *key, xp_token_t *array, xp_tokenizer_t *tokenizer)
{
    key->start = tokenizer->at;
    if (tokenizer->status != XP_TOKENIZE_OK) {
        return false;
    }
    if ((tokenizer->serialized ? xp_tokenize_serialized_key : xp_tokenize_json_key)(key, array,
                                                                                    tokenizer)) {
        array->taken++;
        return true;
    }
    tokenizer->depth--;
    return false;
}

bool xp_tokenize_pair(xp_token_t *key, xp_token_t *value, xp_token_t *array,
                      xp_tokenizer_t *tokenizer)
{
    return xp_tokenize_key(key, array, tokenizer) && xp_tokenize_value(value, tokenizer);
}

// NOLINTNEXTLINE(misc-no-recursion): XP_TOKENIZE_MAX_DEPTH bounds it.
void xp_tokenize_skip(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    xp_token_t key;
    xp_token_t item;

    while (value->kind == XP_TOKEN_ARRAY && xp_tokenize_pair(&key, &item, value, tokenizer)) {
        xp_tokenize_skip(&item, tokenizer);
    }
}
