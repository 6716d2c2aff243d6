/* SPDX-License-Identifier: Apache-2.0 */
/* Which names are secret. */
#include "engine/redact/redact.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "engine/base/ascii.h"

#define MAX_NAME_LENGTH 512
#define MATCH_LIMIT 20000

typedef enum {
    ANYWHERE,
    ENDS_A_WORD, /* so `oauth` and `api_key` are secret, `author` and `keyword` are not */
    WHOLE_WORD,
} place_t;

/* In alphabetical order: words that start with the same two letters must be neighbours. */
static const struct {
    const char *text;
    place_t place;
} secret_words[] = {
    {"auth", ENDS_A_WORD},    {"authoriz", ANYWHERE},    {"bearer", ANYWHERE},
    {"card_num", ANYWHERE},   {"cardnum", ANYWHERE},     {"cc_num", ANYWHERE},
    {"ccnum", ANYWHERE},      {"cookie", ANYWHERE},      {"credential", ANYWHERE},
    {"creditcard", ANYWHERE}, {"credit_card", ANYWHERE}, {"csrf", ANYWHERE},
    {"cvc", WHOLE_WORD},      {"cvv", WHOLE_WORD},       {"dsn", WHOLE_WORD},
    {"hmac", ENDS_A_WORD},    {"iban", WHOLE_WORD},      {"jwt", ANYWHERE},
    {"key", ENDS_A_WORD},     {"logged_in", ANYWHERE},   {"nonce", ENDS_A_WORD},
    {"otp", ENDS_A_WORD},     {"pass", ENDS_A_WORD},     {"passcode", ANYWHERE},
    {"passphrase", ANYWHERE}, {"passw", ANYWHERE},       {"pin", WHOLE_WORD},
    {"pw", WHOLE_WORD},       {"pwd", ANYWHERE},         {"salt", ENDS_A_WORD},
    {"secret", ANYWHERE},     {"sess", WHOLE_WORD},      {"sessid", ANYWHERE},
    {"session", ANYWHERE},    {"sid", WHOLE_WORD},       {"sig", WHOLE_WORD},
    {"signature", ANYWHERE},  {"ssn", WHOLE_WORD},       {"token", ANYWHERE},
    {"xsrf", ANYWHERE},
};

#define WORD_COUNT (sizeof secret_words / sizeof *secret_words)

static const char *const harmless_names[] = {
    "access-control-allow-credentials",
    "auth_type",
    "cache_key",
    "meta_key",
    "php_auth_user",
    "reauth",
    "server_signature",
    "sort_key",
    "ssl_session_resumed",
    "testcookie",
    NULL,
};

struct xp_redact_rules_t {
    uint8_t word_by_letters[32 * 32]; /* 1 + the first word that starts with two letters, or 0 */
    uint32_t third_letters[32 * 32];  /* a bit for each letter that follows them in some word */
    bool mask_all_sql;
    bool all_secret;
    size_t pattern_count;
    pcre2_code *patterns[XP_MAX_REDACT_PATTERNS];
    pcre2_match_context *limits;
};

/* Other bytes share these numbers with letters; the comparison that follows tells them apart. */
static size_t letters_of(const char *text)
{
    return (size_t)(text[0] & 31) * 32 + (size_t)(text[1] & 31);
}

static void compile_patterns(xp_redact_rules_t *rules, const xp_settings_t *settings)
{
    for (size_t i = 0; i < settings->redact_count && i < XP_MAX_REDACT_PATTERNS; i++) {
        const char *pattern = settings->redact[i];
        PCRE2_SIZE offset;
        int error;
        pcre2_code *code =
            pcre2_compile((PCRE2_SPTR)pattern, strnlen(pattern, sizeof settings->redact[i]),
                          PCRE2_CASELESS, &error, &offset, NULL);

        if (code) {
            rules->patterns[rules->pattern_count++] = code;
        } else {
            rules->all_secret = true;
        }
    }
    rules->limits = pcre2_match_context_create(NULL);
    if (rules->limits) {
        pcre2_set_match_limit(rules->limits, MATCH_LIMIT);
    }
}

xp_redact_rules_t *xp_redact_rules_create(const xp_settings_t *settings)
{
    xp_redact_rules_t *rules = calloc(1, sizeof *rules);

    if (!rules) {
        return NULL;
    }
    for (size_t i = WORD_COUNT; i > 0; i--) {
        const char *word = secret_words[i - 1].text;

        rules->word_by_letters[letters_of(word)] = (uint8_t)i;
        rules->third_letters[letters_of(word)] |= word[2] ? 1U << (word[2] & 31) : UINT32_MAX;
    }
    rules->mask_all_sql = settings && settings->mask_all_sql;
    if (settings && settings->redact_count > 0) {
        compile_patterns(rules, settings);
    }
    return rules;
}

void xp_redact_rules_destroy(xp_redact_rules_t *rules)
{
    if (!rules) {
        return;
    }
    for (size_t i = 0; i < rules->pattern_count; i++) {
        pcre2_code_free(rules->patterns[i]);
    }
    pcre2_match_context_free(rules->limits);
    free(rules);
}

bool xp_redact_masks_all_sql(const xp_redact_rules_t *rules)
{
    return !rules || rules->mask_all_sql;
}

/* Words end at anything but a letter, where camelCase rises, and after `%5B` and its like. */
static bool is_word_edge(const char *name, size_t length, size_t at)
{
    return at == 0 || at == length || !xp_is_letter(name[at - 1]) || !xp_is_letter(name[at]) ||
           (xp_is_lower(name[at - 1]) && xp_is_upper(name[at])) || (at >= 3 && name[at - 3] == '%');
}

static bool word_stands_at(size_t word, const char *name, size_t length, size_t at)
{
    if (!xp_starts_with(name + at, length - at, secret_words[word].text)) {
        return false;
    }
    size_t end = at + strlen(secret_words[word].text);
    bool ends_word = is_word_edge(name, length, end) ||
                     (xp_lower(name[end]) == 's' && is_word_edge(name, length, end + 1));

    switch (secret_words[word].place) {
    case ENDS_A_WORD:
        return ends_word;
    case WHOLE_WORD:
        return ends_word && is_word_edge(name, length, at);
    default:
        return true;
    }
}

static bool any_word_stands_at(const xp_redact_rules_t *rules, const char *name, size_t length,
                               size_t at)
{
    size_t letters = letters_of(name + at);

    for (size_t i = (size_t)rules->word_by_letters[letters] - 1;
         i < WORD_COUNT && letters_of(secret_words[i].text) == letters; i++) {
        if (word_stands_at(i, name, length, at)) {
            return true;
        }
    }
    return false;
}

/* Every name of every request comes here, so three letters must match before a word is tried. */
static bool has_secret_word(const xp_redact_rules_t *rules, const char *name, size_t length)
{
    if (length < 2) {
        return false;
    }
    size_t letters = letters_of(name);

    for (size_t at = 2; at < length; at++) {
        size_t third = name[at] & 31;

        if (rules->third_letters[letters] >> third & 1 &&
            any_word_stands_at(rules, name, length, at - 2)) {
            return true;
        }
        letters = letters % 32 * 32 + third;
    }
    return rules->third_letters[letters] == UINT32_MAX &&
           any_word_stands_at(rules, name, length, length - 2);
}

/* A pattern that fails, for instance at its limit, counts as a match. */
static bool matches(const xp_redact_rules_t *rules, pcre2_match_data *match, const char *name,
                    size_t length)
{
    for (size_t i = 0; i < rules->pattern_count; i++) {
        if (pcre2_match(rules->patterns[i], (PCRE2_SPTR)name, length, 0, 0, match, rules->limits) !=
            PCRE2_ERROR_NOMATCH) {
            return true;
        }
    }
    return false;
}

/* `^x-tenant$` must also find the variable HTTP_X_TENANT. */
static bool matches_as_header(const xp_redact_rules_t *rules, pcre2_match_data *match,
                              const char *name, size_t length)
{
    char header[MAX_NAME_LENGTH];
    size_t start = xp_starts_with(name, length, "redirect_") ? strlen("redirect_") : 0;

    if (!xp_starts_with(name + start, length - start, "http_")) {
        return false;
    }
    start += strlen("http_");
    for (size_t i = start; i < length; i++) {
        header[i - start] = (char)(name[i] == '_' ? '-' : name[i]);
    }
    return matches(rules, match, header, length - start);
}

/* `^phone$` must also find user[phone]. */
static bool matches_in_part(const xp_redact_rules_t *rules, pcre2_match_data *match,
                            const char *name, size_t length)
{
    for (size_t start = 0, end = 0; end < length; end++) {
        if (name[end] == '[' || name[end] == ']') {
            if (end > start && matches(rules, match, name + start, end - start)) {
                return true;
            }
            start = end + 1;
        }
    }
    return false;
}

static bool matches_a_pattern(const xp_redact_rules_t *rules, const char *name, size_t length)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    bool found = !match || matches(rules, match, name, length) ||
                 matches_in_part(rules, match, name, length) ||
                 matches_as_header(rules, match, name, length);

    pcre2_match_data_free(match);
    return found;
}

bool xp_redact_is_secret_name(const xp_redact_rules_t *rules, const char *name, size_t length)
{
    if (!rules || rules->all_secret || length > MAX_NAME_LENGTH) {
        return true;
    }
    if (has_secret_word(rules, name, length) && !xp_is_any_word(name, length, harmless_names)) {
        return true;
    }
    return rules->pattern_count > 0 && length > 0 && matches_a_pattern(rules, name, length);
}

bool xp_redact_is_secret_label(const xp_redact_rules_t *rules, const char *label, size_t length)
{
    return length <= MAX_NAME_LENGTH && xp_redact_is_secret_name(rules, label, length);
}
