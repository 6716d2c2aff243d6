/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/decoder.h"

#include <apr_general.h>

bool xp_decode_fail(xp_decoder_t *decoder, xp_decode_status_t status, const char *cause)
{
    if (decoder->status == XP_DECODE_OK) {
        decoder->status = status;
        decoder->cause = cause;
    }
    return false;
}

bool xp_decode_unexpected(xp_decoder_t *decoder, const char *cause)
{
    xp_decoder_t rest = *decoder;

    xp_decode_spaces(&rest);
    if (rest.at == rest.end) {
        return xp_decode_fail(decoder, XP_DECODE_CUT_SHORT, "the file is cut short");
    }
    return xp_decode_fail(decoder, XP_DECODE_MALFORMED, cause);
}

void xp_decode_spaces(xp_decoder_t *decoder)
{
    const char *at = decoder->at;

    while (at < decoder->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) {
        at++;
    }
    decoder->at = at;
}

bool xp_decode_value(xp_token_t *value, xp_decoder_t *decoder)
{
    *value = (xp_token_t){.start = decoder->at, .text = ""};
    if (decoder->status != XP_DECODE_OK ||
        !(decoder->serialized ? xp_decode_serialized_value : xp_decode_json_value)(value,
                                                                                   decoder)) {
        return false;
    }
    if (value->kind == XP_TOKEN_ARRAY && ++decoder->depth > XP_DECODE_MAX_DEPTH) {
        return xp_decode_fail(
            decoder, XP_DECODE_OVER_LIMIT,
            "arrays are nested more than " APR_STRINGIFY(XP_DECODE_MAX_DEPTH) " deep");
    }
    return true;
}

bool xp_decode_key(xp_token_t *key, xp_token_t *array, xp_decoder_t *decoder)
{
    key->start = decoder->at;
    if (decoder->status != XP_DECODE_OK) {
        return false;
    }
    if ((decoder->serialized ? xp_decode_serialized_key : xp_decode_json_key)(key, array,
                                                                              decoder)) {
        array->taken++;
        return true;
    }
    decoder->depth--;
    return false;
}

bool xp_decode_pair(xp_token_t *key, xp_token_t *value, xp_token_t *array, xp_decoder_t *decoder)
{
    return xp_decode_key(key, array, decoder) && xp_decode_value(value, decoder);
}

// NOLINTNEXTLINE(misc-no-recursion): XP_DECODE_MAX_DEPTH bounds it.
void xp_decode_skip(xp_token_t *value, xp_decoder_t *decoder)
{
    xp_token_t key;
    xp_token_t item;

    while (value->kind == XP_TOKEN_ARRAY && xp_decode_pair(&key, &item, value, decoder)) {
        xp_decode_skip(&item, decoder);
    }
}
