/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/fingerprint.h"

#include <apr_strings.h>

#include "engine/base/text.h"
#include "engine/sql/fingerprint.h"
#include "engine/sql/mode.h"

/* A message's fingerprint ends with the word that reaches this length. */
#define MAX_MESSAGE 200
#define MAX_WORD 1800

const char *xp_fingerprint_sql(const xp_trace_call_t *query, apr_pool_t *pool)
{
    char fingerprint[XP_SQL_FINGERPRINT_SIZE];
    xp_sql_dialect_t dialect = xp_sql_dialect_in_mode(query->system, query->detail);
    size_t length =
        xp_sql_fingerprint(fingerprint, dialect, query->subject, strlen(query->subject));

    return apr_pstrmemdup(pool, fingerprint, length);
}

static const char *skip_word(const char *at)
{
    while (xp_is_word_byte(*at)) {
        at++;
    }
    return at;
}

/* A quote that is written twice does not end the string. */
static const char *skip_quoted(const char *at)
{
    char quote = *at;

    while (*at == quote) {
        at = strchrnul(at + 1, quote);
        at += *at == quote;
    }
    return at;
}

const char *xp_fingerprint_message(const char *message, apr_pool_t *pool)
{
    char draft[MAX_MESSAGE + MAX_WORD];
    size_t length = 0;
    const char *end;

    for (const char *at = message; *at != '\0' && *at != '\n' && length < MAX_MESSAGE; at = end) {
        if (*at == '"' || (*at == '\'' && (at == message || !xp_is_word_byte(at[-1])))) {
            length = (size_t)(stpcpy(draft + length, "\"?\"") - draft);
            end = skip_quoted(at);
        } else if (xp_is_digit(*at)) {
            draft[length++] = 'N';
            end = skip_word(at);
        } else {
            end = xp_is_word_byte(*at) ? skip_word(at) : at + 1;
            size_t kept = end - at < MAX_WORD ? (size_t)(end - at) : MAX_WORD;

            memcpy(draft + length, at, kept);
            length += kept;
        }
    }
    length = xp_utf8_whole_length(draft, length);
    while (length > 0 && draft[length - 1] == ' ') {
        length--;
    }
    return apr_pstrmemdup(pool, draft, length);
}
