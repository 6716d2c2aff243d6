/* SPDX-License-Identifier: Apache-2.0 */
/* Decides what a name holds, from the vocabulary and the operator's patterns. */
#include "engine/redact/redact.h"

#include <stdlib.h>

#include <apr_general.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "engine/base/hot.h"
#include "engine/redact/search.h"
#include "engine/redact/judgements.h"
#include "engine/redact/vocabulary.h"

#define MAX_NAME_LENGTH 512
#define MAX_WORD_LENGTH 24
#define BUCKETS 4096
#define MATCH_LIMIT 20000

/* What stands before a letter of a name. */
typedef enum {
    NO_EDGE,
    WORD_EDGE, /* camelCase rises, or letters and digits meet */
    SEPARATOR,
    PART_EDGE, /* a bracket, or an end of the name */
} edge_t;

/* A name's letters and digits, without case, accents or encoding. Zeros follow the last. */
typedef struct {
    size_t length;
    uint16_t letters[MAX_NAME_LENGTH + 2];
    uint8_t edges[MAX_NAME_LENGTH + 1];
} folded_t;

typedef struct {
    uint16_t letters[MAX_WORD_LENGTH];
    uint32_t spaces; /* a bit for each letter that a separator may precede */
    uint16_t next;   /* 1 + the index of another word in the same bucket, or 0 */
    uint8_t length;
    uint8_t kind;
    uint8_t place;
} word_t;

typedef struct {
    size_t count;
    pcre2_code *codes[XP_MAX_REDACT_PATTERNS];
    bool on_failure; /* the answer when matching fails, for instance at its limit */
} patterns_t;

struct xp_redact_rules_t {
    bool mask_all_sql;
    bool all_secret;
    xp_judgements_t *judgements; /* `table`, which changes though the rules are const; or NULL */
    patterns_t redact;
    patterns_t keep;
    pcre2_match_context *limits;
    xp_judgements_t table;
    uint16_t buckets[BUCKETS]; /* by a word's first three letters: 1 + its index, or 0 */
    word_t words[];
};

static bool is_combining_accent(uint32_t code)
{
    return code >= 0x300 && code < 0x370;
}

static void fold(folded_t *folded, const char *name, size_t length)
{
    enum {
        LOWER,
        UPPER,
        DIGIT
    } previous = UPPER, current;
    edge_t edge = PART_EDGE;
    size_t count = 0;

    for (size_t at = 0; at < length;) {
        xp_character_t character = xp_character_at(name + at, length - at);
        char c = xp_character_ascii(character);

        at += character.width;
        if (character.code < 0xC0 && !xp_is_alnum(c)) {
            edge = c == '[' || c == ']' || edge == PART_EDGE ? PART_EDGE : SEPARATOR;
        } else if (!is_combining_accent(character.code)) {
            current = xp_is_digit(c) ? DIGIT : xp_is_upper(c) ? UPPER : LOWER;
            if (edge == NO_EDGE && current != previous && (previous != UPPER || current == DIGIT)) {
                edge = WORD_EDGE;
            }
            folded->edges[count] = (uint8_t)edge;
            folded->letters[count++] =
                (uint16_t)(c != 0 ? (uint32_t)c | 0x20 : xp_character_fold(character.code));
            previous = current;
            edge = NO_EDGE;
        }
    }
    folded->length = count;
    folded->edges[count] = PART_EDGE;
    folded->letters[count] = folded->letters[count + 1] = 0;
}

static size_t bucket_of(const uint16_t *letters, uint16_t third)
{
    return (letters[0] * 1021U + letters[1] * 37U + third) % BUCKETS;
}

/* @return the number of words in the vocabulary; they are indexed only if there are `rules` */
static size_t index_words(xp_redact_rules_t *rules)
{
    size_t count = 0;
    folded_t folded;

    for (const xp_word_list_t *list = xp_vocabulary; list->words; list++) {
        for (const char *text = list->words; *text != '\0'; text += *text == ',', count++) {
            size_t length = strcspn(text, ",");

            if (rules) {
                word_t *word = &rules->words[count];

                fold(&folded, text, length);
                *word = (word_t){.kind = (uint8_t)list->kind, .place = (uint8_t)list->place};
                for (; word->length < folded.length && word->length < MAX_WORD_LENGTH;
                     word->length++) {
                    word->letters[word->length] = folded.letters[word->length];
                    word->spaces |= (uint32_t)(folded.edges[word->length] >= SEPARATOR)
                                    << word->length;
                }
                uint16_t *bucket = &rules->buckets[bucket_of(word->letters, word->letters[2])];

                word->next = *bucket;
                *bucket = (uint16_t)(count + 1);
            }
            text += length;
        }
    }
    return count;
}

/* @return false if one of them does not compile */
static bool compile(patterns_t *patterns, const char (*texts)[XP_PATTERN_SIZE], size_t count)
{
    for (size_t i = 0; i < count && i < XP_MAX_REDACT_PATTERNS; i++) {
        PCRE2_SIZE offset;
        int error;

        patterns->codes[i] = pcre2_compile((PCRE2_SPTR)texts[i], strnlen(texts[i], sizeof texts[i]),
                                           PCRE2_CASELESS, &error, &offset, NULL);
        if (!patterns->codes[i]) {
            return false;
        }
        patterns->count++;
    }
    return true;
}

xp_redact_rules_t *xp_redact_rules_create(const xp_settings_t *settings)
{
    xp_redact_rules_t *rules = calloc(1, sizeof *rules + index_words(NULL) * sizeof(word_t));

    if (!rules) {
        return NULL;
    }
    if (apr_generate_random_bytes((unsigned char *)&rules->table.seed, sizeof rules->table.seed) ==
        APR_SUCCESS) {
        rules->judgements = &rules->table;
    }
    index_words(rules);
    if (settings) {
        rules->mask_all_sql = settings->mask_all_sql;
        rules->redact.on_failure = true;
        rules->all_secret = !compile(&rules->redact, settings->redact, settings->redact_count) ||
                            !compile(&rules->keep, settings->keep, settings->keep_count);
        rules->limits = pcre2_match_context_create(NULL);
    }
    if (rules->limits) {
        pcre2_set_match_limit(rules->limits, MATCH_LIMIT);
    }
    return rules;
}

static void free_patterns(const patterns_t *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        pcre2_code_free(patterns->codes[i]);
    }
}

void xp_redact_rules_destroy(xp_redact_rules_t *rules)
{
    if (rules) {
        free_patterns(&rules->redact);
        free_patterns(&rules->keep);
        pcre2_match_context_free(rules->limits);
        free(rules);
    }
}

xp_judgements_t *xp_judgements_of(const xp_redact_rules_t *rules)
{
    return rules ? rules->judgements : NULL;
}

bool xp_redact_masks_all_sql(const xp_redact_rules_t *rules)
{
    return !rules || rules->mask_all_sql;
}

/* The length of the filler word that starts at `at`, or 0. */
static size_t filler_length(const folded_t *name, size_t at)
{
    for (const char *const *filler = xp_filler_words; *filler; filler++) {
        size_t length = 0;

        while ((*filler)[length] != '\0' && name->letters[at + length] == (*filler)[length]) {
            length++;
        }
        if ((*filler)[length] == '\0' && name->edges[at + length] != NO_EDGE) {
            return length;
        }
    }
    return 0;
}

static bool ends_part(const folded_t *name, size_t end)
{
    while (name->edges[end] != PART_EDGE) {
        bool is_digit = name->letters[end] >= '0' && name->letters[end] <= '9';
        size_t skipped = is_digit ? 1 : filler_length(name, end);

        if (skipped == 0) {
            return false;
        }
        end += skipped;
    }
    return true;
}

static bool ends_word(const folded_t *name, size_t end)
{
    return name->edges[end] != NO_EDGE ||
           (name->letters[end] == 's' && name->edges[end + 1] != NO_EDGE);
}

static bool stands_at(const word_t *word, const folded_t *name, size_t at)
{
    if (at + word->length > name->length) {
        return false;
    }
    for (size_t i = 0; i < word->length; i++) {
        if (name->letters[at + i] != word->letters[i] ||
            (i > 0 && name->edges[at + i] >= SEPARATOR && !(word->spaces >> i & 1))) {
            return false;
        }
    }
    return (!(word->place & XP_STARTS_WORD) || name->edges[at] != NO_EDGE) &&
           (!(word->place & XP_STARTS_PART) || name->edges[at] == PART_EDGE) &&
           (!(word->place & XP_ENDS_WORD) || ends_word(name, at + word->length)) &&
           (!(word->place & XP_ENDS_PART) || ends_part(name, at + word->length));
}

/* Raises `kind` to that of any word of the bucket that stands at `at`. */
static inline void try_bucket(xp_name_kind_t *kind, const xp_redact_rules_t *rules, size_t bucket,
                              const folded_t *name, size_t at)
{
    for (size_t link = rules->buckets[bucket]; link != 0; link = rules->words[link - 1].next) {
        const word_t *word = &rules->words[link - 1];

        if (word->kind > *kind && stands_at(word, name, at)) {
            *kind = word->kind;
        }
    }
}

static xp_name_kind_t kind_of_words(const xp_redact_rules_t *rules, const char *text, size_t length)
{
    xp_name_kind_t kind = XP_NAME_PLAIN;
    folded_t name;

    fold(&name, text, length);
    for (size_t at = 0; at + 1 < name.length; at++) {
        const uint16_t *letters = name.letters + at;

        try_bucket(&kind, rules, bucket_of(letters, letters[2]), &name, at);
        /* A word of two letters. In Latin script, such a word always has a start of its own. */
        if (name.edges[at] != NO_EDGE || letters[0] >= 0x80) {
            try_bucket(&kind, rules, bucket_of(letters, 0), &name, at);
        }
    }
    return kind >= XP_NAME_PERSONAL && xp_is_any_word(text, length, xp_harmless_names)
               ? XP_NAME_PLAIN
               : kind;
}

typedef struct {
    const patterns_t *patterns;
    pcre2_match_context *limits;
    pcre2_match_data *data;
} matcher_t;

static bool matches(const matcher_t *matcher, const char *name, size_t length)
{
    for (size_t i = 0; i < matcher->patterns->count; i++) {
        int result = pcre2_match(matcher->patterns->codes[i], (PCRE2_SPTR)name, length, 0, 0,
                                 matcher->data, matcher->limits);

        if (result >= 0 || (result != PCRE2_ERROR_NOMATCH && matcher->patterns->on_failure)) {
            return true;
        }
    }
    return false;
}

/* `^x-tenant$` must also find the variable HTTP_X_TENANT. */
static bool matches_as_header(const matcher_t *matcher, const char *name, size_t length)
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
    return matches(matcher, header, length - start);
}

/* `^phone$` must also find user[phone]. */
static bool matches_in_part(const matcher_t *matcher, const char *name, size_t length)
{
    for (size_t start = 0, end = 0; end < length; end++) {
        if (name[end] == '[' || name[end] == ']') {
            if (end > start && matches(matcher, name + start, end - start)) {
                return true;
            }
            start = end + 1;
        }
    }
    return false;
}

static bool matches_a_pattern(const xp_redact_rules_t *rules, const patterns_t *patterns,
                              const char *name, size_t length)
{
    if (patterns->count == 0 || length == 0) {
        return false;
    }
    matcher_t matcher = {patterns, rules->limits, pcre2_match_data_create(1, NULL)};
    bool found = !matcher.data
                     ? patterns->on_failure
                     : matches(&matcher, name, length) || matches_in_part(&matcher, name, length) ||
                           matches_as_header(&matcher, name, length);

    pcre2_match_data_free(matcher.data);
    return found;
}

static xp_name_kind_t judge(const xp_redact_rules_t *rules, const char *name, size_t length)
{
    xp_name_kind_t kind = kind_of_words(rules, name, length);

    if (kind == XP_NAME_SECRET || matches_a_pattern(rules, &rules->redact, name, length)) {
        return XP_NAME_SECRET;
    }
    return matches_a_pattern(rules, &rules->keep, name, length) ? XP_NAME_KEPT : kind;
}

XP_HOT xp_name_kind_t xp_name_kind(const xp_redact_rules_t *rules, const char *name, size_t length)
{
    uint64_t hash;

    if (!rules || rules->all_secret || length > MAX_NAME_LENGTH) {
        return XP_NAME_SECRET;
    }
    unsigned known =
        xp_judgement_find(&hash, rules->judgements, name, length) & XP_JUDGEMENT_NAME_KIND;

    if (known != 0) {
        return (xp_name_kind_t)(known - 1);
    }
    xp_name_kind_t kind = judge(rules, name, length);

    xp_judgement_add(rules->judgements, hash, 1U + kind);
    return kind;
}

/* A one-time code has six digits or more, and OAuth's is long. An error's code is neither. */
static bool looks_like_code(const char *value, size_t length)
{
    size_t digits = 0;
    size_t word_bytes = 0;

    for (size_t i = 0; i < length; i++) {
        digits += xp_is_digit(value[i]);
        word_bytes += xp_is_lower(value[i]) || value[i] == '_';
    }
    return digits >= 6 || (length >= 16 && word_bytes < length);
}

bool xp_name_hides(xp_name_kind_t kind, const char *value, size_t length)
{
    switch (kind) {
    case XP_NAME_CODE:
    case XP_NAME_LINK_CODE:
        return looks_like_code(value, length);
    case XP_NAME_PERSONAL:
        /* `notify_by_email=on` says nothing about a person. */
        return !xp_is_flag(value, length);
    default:
        return kind >= XP_NAME_TOKEN;
    }
}

/* The value alone cannot tell: a form may take a one-time code as one digit in each field. */
bool xp_is_switch(const xp_redact_rules_t *rules, const xp_field_t *field)
{
    static const char *const states[] = {"0", "1", "on", "off", "yes", "no", "true", "false", NULL};

    if (!rules || rules->all_secret || field->name_length > MAX_NAME_LENGTH ||
        !xp_is_any_word(field->value, field->value_length, states)) {
        return false;
    }
    for (const char *const *word = xp_switch_words; *word; word++) {
        size_t length = strlen(*word);

        /* The word must end there, as it does not in `user[pin]` or `nonce`. */
        if (xp_starts_with(field->name, field->name_length, *word) && field->name_length > length &&
            (!xp_is_lower(field->name[length]) ||
             xp_starts_with(field->name + length, field->name_length - length, "pass"))) {
            return !matches_a_pattern(rules, &rules->redact, field->name, field->name_length);
        }
    }
    return false;
}

bool xp_redact_is_secret_label(const xp_redact_rules_t *rules, const char *label, size_t length)
{
    return length <= MAX_NAME_LENGTH && xp_redact_is_secret_name(rules, label, length);
}
