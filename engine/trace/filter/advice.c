/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/filter/advice.h"

#include <apr_strings.h>

#include "engine/base/ascii.h"
#include "engine/trace/filter/keys.h"

#define MAX_WORD 32 /* Nothing that is known is longer, so a longer word is no typo. */
#define MAX_TYPOS 2

/** A word that people use, and the word that the language has for it. */
typedef struct {
    const char *typed;
    const char *meant;
} synonym_t;

static const synonym_t KEY_SYNONYMS[] = {
    {"ip", "http.clientip"},
    {"client", "http.clientip"},
    {"address", "http.clientip"},
    {"uri", "http.url"},
    {"path", "http.url"},
    {"code", "http.status"},
    {"agent", "http.useragent"},
    {"ua", "http.useragent"},
    {"time", "duration"},
    {"latency", "duration"},
    {"sql", "db.query"},
    {"plugin", "component"},
    {"site", "vhost"},
    {"trace", "id"},
    {NULL, NULL},
};

static const synonym_t OPERATOR_SYNONYMS[] = {
    {"contains", "contains"},
    {"like", "contains"},
    {"includes", "contains"},
    {"matches", "contains"},
    {"beginswith", "beginswith"},
    {"startswith", "beginswith"},
    {"endswith", "endswith"},
    {"equals", "="},
    {"is", "="},
    {NULL, NULL},
};

static const char *const AWS_ONLY[] = {"service",  "edge",     "rootcause",        "group",
                                       "instance", "resource", "availabilityzone", NULL};

static size_t edit_distance(const char *typed, const char *known)
{
    size_t row[MAX_WORD + 1];
    size_t length = strlen(typed);

    for (size_t j = 0; j <= length; j++) {
        row[j] = j;
    }
    for (; *known != '\0'; known++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (xp_lower(typed[j - 1]) != *known);
            size_t shifted = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;

            diagonal = row[j];
            row[j] = replaced < shifted ? replaced : shifted;
        }
    }
    return row[length];
}

/** The known word that is nearest to a typed one, among those considered so far. */
typedef struct {
    const char *typed;
    const char *meant; /* NULL while none is near enough */
    size_t distance;
} guess_t;

/* In a short word, two typos make another word. */
static guess_t new_guess(const char *typed)
{
    return (guess_t){typed, NULL, strlen(typed) > 4 ? MAX_TYPOS + 1 : MAX_TYPOS};
}

static void consider(guess_t *guess, const char *known, const char *meant)
{
    size_t distance =
        strlen(guess->typed) <= MAX_WORD ? edit_distance(guess->typed, known) : SIZE_MAX;

    if (distance < guess->distance) {
        guess->meant = meant;
        guess->distance = distance;
    }
}

static const char *likely_operator(const char *typed)
{
    guess_t guess = new_guess(typed);

    for (const synonym_t *synonym = OPERATOR_SYNONYMS; synonym->typed; synonym++) {
        consider(&guess, synonym->typed, synonym->meant);
    }
    return guess.meant;
}

static const char *likely_key(const char *typed)
{
    guess_t guess = new_guess(typed);

    for (const synonym_t *synonym = KEY_SYNONYMS; synonym->typed; synonym++) {
        if (xp_is_word(typed, strlen(typed), synonym->typed)) {
            return synonym->meant;
        }
    }
    for (const xp_key_t *key = xp_keys; key->name; key++) {
        const char *dot = strchr(key->name, '.');

        if (dot && xp_is_word(typed, strlen(typed), dot + 1)) {
            return key->name;
        }
        consider(&guess, key->name, key->name);
    }
    return guess.meant;
}

static bool is_status(const char *word)
{
    return strlen(word) == 3 && strspn(word, "0123456789") == 3 && *word >= '1' && *word <= '5';
}

const char *xp_filter_advice(const char *word, bool follows_key, const char *comparison,
                             apr_pool_t *pool)
{
    const char *meant = follows_key && *comparison == '\0' ? likely_operator(word) : NULL;

    if (meant) {
        return apr_psprintf(pool, "there is no operator %s. Did you mean %s?", word, meant);
    }
    if (xp_is_any_word(word, strcspn(word, "."), AWS_ONLY)) {
        return apr_psprintf(pool,
                            "%.40s describes AWS's service graph, which these traces do not have. "
                            "Try remote.host, remote.url or host.",
                            word);
    }
    if (is_status(word)) {
        return apr_psprintf(pool, "%s alone is no condition. Did you mean http.status = %s?", word,
                            word);
    }
    meant = likely_key(word);
    if (meant) {
        return apr_psprintf(pool, "there is no key %.40s. Did you mean %s%s%.100s?", word, meant,
                            *comparison ? " " : "", comparison);
    }
    return *comparison
               ? apr_psprintf(pool,
                              "there is no key %.40s. If it is a parameter of the URL, write "
                              "http.url contains \"%.40s=\".",
                              word, word)
               : apr_psprintf(pool,
                              "there is no key %.40s. To search URLs, write http.url contains "
                              "\"%.40s\".",
                              word, word);
}
