/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_REDACT_SEARCH_H
#define XP_REDACT_SEARCH_H

/* Private to this directory: the scanner, and the finders that it runs. Nothing here allocates. */

#include "engine/redact/characters.h"
#include "engine/redact/redact.h"

#define MAX_NAME_LOOKBACK 128

/* A secret at text[start, end). */
typedef struct {
    size_t start;
    size_t end;
} span_t;

/* A search that looks for the start of secrets below `limit`. */
typedef struct {
    const xp_redact_rules_t *rules;
    const char *text;
    size_t length;
    size_t limit;
    size_t *steps; /* that are left for finding the labels of pairs; at 0, every pair is secret */
    xp_name_kind_t kind; /* of the field that the text is the value of */
    bool is_sql;         /* where `phone=t.phone` compares two columns */
} search_t;

/** Finds the first secret that starts at or after `from`. */
typedef bool finder_fn(span_t *found, const search_t *search, size_t from);

/** Append the text without what `by_name` finds, without secret shapes, and without `secrets`. */
void xp_scan(xp_text_t *out, const xp_secrets_t *secrets, finder_fn *by_name, search_t search);

/**
 * Run a finder, unless it is known to find nothing in this text.
 * @param none the bit of judgements.h that says so
 */
bool xp_find_unless_known(span_t *found, const search_t *search, size_t from, finder_fn *find,
                          unsigned none);

/** xp_redact_text() for a piece of a statement. */
void xp_redact_sql_piece(xp_text_t *out, const xp_secrets_t *secrets, const char *text,
                         size_t length);

finder_fn xp_find_shape;

/** Is this a checkbox about a secret, such as `show_password=1`, that XProfRedact does not name? */
bool xp_is_switch(const xp_redact_rules_t *rules, const xp_field_t *field);

/** A finder for the recurring values of a set. */
bool xp_find_known(span_t *found, const xp_secrets_t *secrets, const search_t *search, size_t from);

/** The end of the random token that starts at `at`, or `at` if none does. */
size_t xp_token_end(const search_t *search, size_t at, bool is_in_path);

static inline xp_character_t character_at(const search_t *search, size_t at)
{
    return xp_character_at(search->text + at, search->length - at);
}

/* Is the value a checkbox's or a switch's? */
static inline bool xp_is_flag(const char *value, size_t length)
{
    static const char *const flags[] = {"yes", "off", "true", "false", "null", "none", NULL};

    return length <= 2 || xp_is_any_word(value, length, flags);
}

static inline bool hides(const search_t *search, xp_name_kind_t kind, span_t value)
{
    return value.end > value.start && !(search->is_sql && kind == XP_NAME_PERSONAL) &&
           xp_name_hides(kind, search->text + value.start, value.end - value.start);
}

/** @return false if the steps have run out */
static inline bool take_steps(const search_t *search, size_t count)
{
    *search->steps -= count < *search->steps ? count : *search->steps;
    return *search->steps > 0;
}

static inline bool is_name_byte(char c)
{
    return xp_is_alnum(c) || c == '_' || c == '-' || c == '.' || c == '[' || c == ']' || c == '%' ||
           (unsigned char)c >= 0x80;
}

/* Where the name that ends at `end` starts. An encoded ?, & or quote ends it, as a plain one. */
static inline size_t name_start(const char *text, size_t from, size_t end)
{
    size_t start = end;

    while (start > from && end - start < MAX_NAME_LOOKBACK &&
           (is_name_byte(text[start - 1]) ||
            (text[start - 1] == '\\' && start < end && text[start] == 'u'))) {
        int before = start - from >= 3 ? xp_percent_byte(text + start - 3, 3) : -1;
        if (before == '?' || before == '&' || before == '=' || before == '"' || before == '\'') {
            break;
        }
        start--;
    }
    return start;
}

/*
 * Each of these looks at a sign at `at`, and at no secret name that starts before `from`.
 * They return whether a secret value follows it.
 */

/** `"name": value` or `'name' => value`, whose sign is `width` bytes wide. */
bool xp_find_member(span_t *found, const search_t *search, size_t from, size_t at, size_t width);

/** PHP's `"name";s:6:"value"` */
bool xp_find_serialized_member(span_t *found, const search_t *search, size_t from, size_t at);

/** `<name>value</name>` */
bool xp_find_element(span_t *found, const search_t *search, size_t from, size_t at);

/** `Authorization: value`, to the end of its line. */
bool xp_find_header_line(span_t *found, const search_t *search, size_t at);

/** Where `value` stands in a field's name such as `value` or `data[0][value]`; else `length`. */
size_t xp_pair_value_in(const char *name, size_t length);

/** Is this `data[0][value]`, with `data[0][name]=password` nearby? @param width of its sign */
bool xp_is_secret_pair_field(const search_t *search, span_t name, size_t width);

#endif
