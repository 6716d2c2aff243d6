/* SPDX-License-Identifier: Apache-2.0 */
/* Finds secrets by name inside fields and free text, to learn them or to leave them out. */
#include "engine/redact/redact.h"

#include <apr_encode.h>

#include "engine/base/ascii.h"
#include "engine/redact/search.h"
#include "engine/redact/judgements.h"

#define MAX_LEARNT_TEXT 16384
#define MAX_USERINFO 512
#define MIN_PIN_LENGTH 4
#define MIN_TOKEN_LENGTH 16
#define MIN_LINK_TOKEN_LENGTH 12

/* A form takes up to 12 steps a byte, and JSON 4 for each pair that the byte is inside. */
#define STEPS_PER_BYTE 16
#define MAX_STEPS ((size_t)STEPS_PER_BYTE * 2 * MAX_LEARNT_TEXT)
#define MAX_STEPS_PER_REQUEST (4 * MAX_STEPS)

static span_t quoted_value(const search_t *search, size_t at)
{
    size_t end = at + 1;

    while (end < search->length && search->text[end] != search->text[at]) {
        end += search->text[end] == '\\' && end + 1 < search->length ? 2 : 1;
    }
    return (span_t){at + 1, end};
}

/* The value of `name=` that starts at `at`. In a URL inside a URL, `%26` ends it too. */
static span_t assigned_value(const search_t *search, size_t at, bool nested)
{
    const char *text = search->text;
    size_t end = at;

    if (at < search->length && (text[at] == '"' || text[at] == '\'')) {
        end = quoted_value(search, at).end;
    }
    while (end < search->length && text[end] != '&' && !xp_is_space(text[end]) &&
           !(nested && xp_percent_byte(text + end, search->length - end) == '&')) {
        end++;
    }
    return (span_t){at, end};
}

/* `name=value`, whose sign is at `at` and is `width` bytes wide. */
static bool find_assignment(span_t *found, const search_t *search, size_t from, size_t at,
                            size_t width)
{
    size_t start = name_start(search->text, from, at);

    if (start == at) {
        return false;
    }
    xp_name_kind_t kind = xp_name_kind(search->rules, search->text + start, at - start);

    if (kind < XP_NAME_TOKEN && xp_is_secret_pair_field(search, (span_t){start, at}, width)) {
        kind = XP_NAME_SECRET;
    }
    if (kind < XP_NAME_CODE) {
        return false;
    }
    *found = assigned_value(search, at + width, width > 1);
    return hides(search, kind, *found) &&
           !xp_is_switch(search->rules,
                         &(xp_field_t){XP_FIELD_PARAMETER, search->text + start, at - start,
                                       search->text + found->start, found->end - found->start});
}

/* `/reset/ID`, whose second slash is at `at`. Elsewhere a UUID or a short hash is only an id. */
static bool find_link_token(span_t *found, const search_t *search, size_t from, size_t at)
{
    const char *text = search->text;
    size_t digits = 0;
    size_t hyphens = 0;
    size_t others = 0;
    size_t end = at + 1;

    for (; end < search->length && (xp_is_alnum(text[end]) || text[end] == '-'); end++) {
        digits += xp_is_digit(text[end]);
        hyphens += text[end] == '-';
        others += xp_lower(text[end]) > 'f';
    }
    *found = (span_t){at + 1, end};
    if (end - found->start < MIN_LINK_TOKEN_LENGTH || digits == 0 || (hyphens > 0 && others > 0)) {
        return false;
    }
    size_t start = name_start(text, from, at);
    xp_name_kind_t kind = xp_name_kind(search->rules, text + start, at - start);

    return kind == XP_NAME_LINK || kind == XP_NAME_LINK_CODE || kind >= XP_NAME_TOKEN;
}

/* `://user:password@`, whose authority starts at `at`. A lone name may be a token. */
static bool find_userinfo(span_t *found, const search_t *search, size_t at)
{
    const char *text = search->text;

    *found = (span_t){at, at};
    for (size_t i = at; i < search->length && i - at < MAX_USERINFO; i++) {
        if (text[i] == '/' || text[i] == '?' || xp_is_space(text[i])) {
            break;
        }
        if (text[i] == '@') {
            found->end = i;
        }
    }
    const char *colon = memchr(text + at, ':', found->end - at);
    if (colon) {
        found->start = (size_t)(colon - text) + 1;
    }
    return found->end > found->start;
}

/* `password: word`, as a log line has it, whose colon is at `at`. */
static bool find_labelled_word(span_t *found, const search_t *search, size_t from, size_t at)
{
    const char *text = search->text;

    if (!xp_starts_with(text + at, search->length - at, ": ")) {
        return false;
    }
    size_t start = name_start(text, from, at);
    size_t end = at + 2;

    if (start == at || xp_name_kind(search->rules, text + start, at - start) != XP_NAME_SECRET) {
        return false;
    }
    if (end < search->length && (text[end] == '"' || text[end] == '\'')) {
        end = quoted_value(search, end).end;
    }
    while (end < search->length && !xp_is_space(text[end])) {
        end++;
    }
    *found = (span_t){at + 2, end};

    /* MySQL says "(using password: YES)". */
    size_t length = end - found->start;
    const char *bracket = memchr(text + found->start, ')', length);

    return !xp_is_flag(text + found->start, length) &&
           !(bracket && length < sizeof "false)." &&
             xp_is_flag(text + found->start, (size_t)(bracket - text) - found->start));
}

static bool find_at_colon(span_t *found, const search_t *search, size_t from, size_t at)
{
    if (xp_starts_with(search->text + at, search->length - at, "://")) {
        return find_userinfo(found, search, at + 3);
    }
    return xp_find_member(found, search, from, at, 1) || xp_find_header_line(found, search, at) ||
           find_labelled_word(found, search, from, at);
}

static bool find_at(span_t *found, const search_t *search, size_t from, size_t at)
{
    switch (search->text[at]) {
    case '=':
        return (xp_starts_with(search->text + at, search->length - at, "=>") &&
                xp_find_member(found, search, from, at, 2)) ||
               find_assignment(found, search, from, at, 1);
    case ':':
        return find_at_colon(found, search, from, at);
    case ';':
        return xp_find_serialized_member(found, search, from, at);
    case '>':
        return xp_find_element(found, search, from, at);
    case '/':
        return find_link_token(found, search, from, at);
    default:
        break;
    }
    /* A URL inside a URL inside a URL. */
    if (xp_starts_with(search->text + at, search->length - at, "%253d")) {
        return find_assignment(found, search, from, at, strlen("%253d"));
    }
    int sign = xp_percent_byte(search->text + at, search->length - at);
    return (sign == '=' && find_assignment(found, search, from, at, 3)) ||
           (sign == ':' && xp_find_member(found, search, from, at, 3));
}

static bool find_at_any_sign(span_t *found, const search_t *search, size_t from)
{
    static const bool is_sign[256] = {
        ['='] = true, [':'] = true, [';'] = true, ['%'] = true, ['>'] = true, ['/'] = true};
    const unsigned char *text = (const unsigned char *)search->text;

    for (size_t at = from, limit = search->limit; at < limit; at++) {
        if (is_sign[text[at]] && find_at(found, search, from, at)) {
            return true;
        }
    }
    return false;
}

static bool find_in_text(span_t *found, const search_t *search, size_t from)
{
    return xp_find_unless_known(found, search, from, find_at_any_sign, XP_JUDGEMENT_NAMES_NONE);
}

/* Session cookies have any name that an application likes, but they all look random. */
static bool looks_like_token(const char *value, size_t length)
{
    size_t run = 0;
    bool has_digit = false;

    for (size_t i = 0; i < length; i++) {
        char c = value[i];
        bool in_token = xp_is_alnum(c) || c == '-' || c == '_' || c == '+' || c == '/';

        run = in_token ? run + 1 : 0;
        has_digit = in_token && (has_digit || xp_is_digit(c));
        if (run >= (has_digit ? MIN_TOKEN_LENGTH : MIN_TOKEN_LENGTH + 8)) {
            return true;
        }
    }
    return false;
}

static bool is_secret_cookie(const xp_redact_rules_t *rules, const char *name, size_t name_length,
                             const char *value, size_t value_length)
{
    xp_name_kind_t kind = xp_name_kind(rules, name, name_length);

    return xp_name_hides(kind, value, value_length) ||
           xp_starts_with(name, name_length, "wordpress_") ||
           xp_starts_with(name, name_length, "remember") ||
           (kind != XP_NAME_KEPT && looks_like_token(value, value_length));
}

/* The value of the cookie that starts at `from`; a cookie without a sign is all value. */
static span_t cookie_value(const search_t *search, size_t from)
{
    const char *semicolon = memchr(search->text + from, ';', search->length - from);
    size_t end = semicolon ? (size_t)(semicolon - search->text) : search->length;
    const char *sign = memchr(search->text + from, '=', end - from);

    return (span_t){sign ? (size_t)(sign - search->text) + 1 : from, end};
}

static bool find_in_cookies(span_t *found, const search_t *search, size_t from)
{
    const char *text = search->text;

    for (; from < search->limit; from = found->end + 1) {
        while (from < search->length && (text[from] == ' ' || text[from] == ';')) {
            from++;
        }
        *found = cookie_value(search, from);
        if (found->end > found->start &&
            is_secret_cookie(search->rules, text + from,
                             found->start > from ? found->start - from - 1 : 0, text + found->start,
                             found->end - found->start)) {
            return true;
        }
        /* Any other may hold JSON or a URL. What follows a secret in it goes too. */
        search_t value = *search;
        span_t inner;

        value.length = value.limit = found->end;
        if (find_in_text(&inner, &value, found->start)) {
            found->start = inner.start;
            return true;
        }
    }
    return false;
}

static bool find_in_set_cookie(span_t *found, const search_t *search, size_t from)
{
    *found = cookie_value(search, 0);
    return from == 0 && found->end > found->start;
}

static bool find_whole(span_t *found, const search_t *search, size_t from)
{
    *found = (span_t){0, search->length};
    return from < search->length;
}

/* The scheme tells how the client tried to log in, and is no secret. */
static bool find_in_authorization(span_t *found, const search_t *search, size_t from)
{
    static const char *const schemes[] = {"basic", "bearer", "digest", "negotiate", "token", NULL};
    const char *space = memchr(search->text, ' ', search->length);
    size_t scheme = space ? (size_t)(space - search->text) : 0;

    *found =
        (span_t){xp_is_any_word(search->text, scheme, schemes) ? scheme + 1 : 0, search->length};
    return from == 0 && found->end > found->start;
}

static bool name_ends_with(const xp_field_t *field, const char *ending)
{
    size_t length = strlen(ending);

    return field->name_length >= length &&
           xp_starts_with(field->name + field->name_length - length, length, ending);
}

static finder_fn *finder_for_secret_header(const xp_field_t *field)
{
    if (name_ends_with(field, "set-cookie")) {
        return find_in_set_cookie;
    }
    if (name_ends_with(field, "http_cookie") ||
        xp_is_word(field->name, field->name_length, "cookie")) {
        return find_in_cookies;
    }
    if (name_ends_with(field, "authorization")) {
        return find_in_authorization;
    }
    bool is_directory = xp_is_word(field->name, field->name_length, "pwd") ||
                        xp_is_word(field->name, field->name_length, "oldpwd");
    return is_directory && field->value_length > 0 && field->value[0] == '/' ? find_in_text
                                                                             : find_whole;
}

static finder_fn *finder_for(const xp_redact_rules_t *rules, const xp_field_t *field,
                             xp_name_kind_t kind)
{
    if (field->kind == XP_FIELD_COOKIE) {
        return is_secret_cookie(rules, field->name, field->name_length, field->value,
                                field->value_length)
                   ? find_whole
                   : find_in_text;
    }
    if (!xp_name_hides(kind, field->value, field->value_length) || xp_is_switch(rules, field)) {
        return find_in_text;
    }
    return field->kind == XP_FIELD_HEADER ? finder_for_secret_header(field) : find_whole;
}

static size_t steps_for(size_t length)
{
    return length < MAX_STEPS / STEPS_PER_BYTE ? length * STEPS_PER_BYTE : MAX_STEPS;
}

static void redact(xp_text_t *out, const xp_secrets_t *secrets, finder_fn *find, search_t search)
{
    size_t steps = steps_for(search.length);

    search.rules = secrets->rules;
    search.steps = &steps;
    xp_scan(out, secrets, find, search);
}

static void learn_basic_password(xp_secrets_t *secrets, const char *encoded, size_t length)
{
    char decoded[MAX_USERINFO];
    apr_size_t decoded_length = 0;

    if (length < sizeof decoded &&
        apr_decode_base64(decoded, encoded, (apr_ssize_t)length, APR_ENCODE_RELAXED,
                          &decoded_length) == APR_SUCCESS) {
        const char *colon = memchr(decoded, ':', decoded_length);
        if (colon) {
            xp_secrets_add(secrets, colon + 1, decoded_length - (size_t)(colon + 1 - decoded));
        }
    }
}

static void learn(xp_secrets_t *secrets, finder_fn *find, const char *text, size_t length)
{
    size_t left = MAX_STEPS_PER_REQUEST - secrets->spent_steps;
    size_t allowed = steps_for(length) < left ? steps_for(length) : left;
    size_t steps = allowed;
    search_t search = {secrets->rules, text, length,
                       length < MAX_LEARNT_TEXT ? length : MAX_LEARNT_TEXT, .steps = &steps};
    span_t found;

    for (size_t from = 0; from < length && find(&found, &search, from); from = found.end) {
        const char *value = text + found.start;
        size_t value_length = found.end - found.start;

        if (find == find_whole) {
            xp_secrets_add(secrets, value, value_length);
        } else {
            xp_secrets_add_encoded(secrets, value, value_length);
        }
        if (find == find_in_authorization && xp_starts_with(text, length, "basic ")) {
            learn_basic_password(secrets, value, value_length);
        }
    }
    secrets->spent_steps += (uint32_t)(allowed - steps);
}

/* PINs and one-time codes are short, but so is `key=name`, whose word would go from all SQL. */
static bool must_not_recur(const xp_field_t *field, xp_name_kind_t kind)
{
    return field->value_length >= XP_SECRET_MIN_RECURRING ||
           ((kind == XP_NAME_SECRET || kind == XP_NAME_CODE || kind == XP_NAME_LINK_CODE) &&
            field->value_length >= MIN_PIN_LENGTH &&
            !xp_is_flag(field->value, field->value_length));
}

void xp_secrets_learn_field(xp_secrets_t *secrets, const xp_field_t *field)
{
    xp_name_kind_t kind = xp_name_kind(secrets->rules, field->name, field->name_length);
    finder_fn *find = finder_for(secrets->rules, field, kind);

    if (find == find_whole && field->kind == XP_FIELD_PARAMETER && must_not_recur(field, kind)) {
        xp_secrets_add_used(secrets, field->value, field->value_length);
    } else {
        learn(secrets, find, field->value, field->value_length);
    }
}

void xp_secrets_learn_text(xp_secrets_t *secrets, const char *text, size_t length)
{
    learn(secrets, find_in_text, text, length);
}

void xp_redact_field(xp_text_t *out, const xp_secrets_t *secrets, const xp_field_t *field)
{
    /* One field does not show its pair's label, but the query string that it came from did. */
    bool is_paired = field->kind == XP_FIELD_PARAMETER &&
                     xp_pair_value_in(field->name, field->name_length) < field->name_length &&
                     xp_secrets_may_equal(secrets, field->value, field->value_length);
    xp_name_kind_t kind = xp_name_kind(secrets->rules, field->name, field->name_length);
    finder_fn *find = is_paired ? find_whole : finder_for(secrets->rules, field, kind);

    if (find == find_in_text && field->kind == XP_FIELD_PARAMETER &&
        xp_looks_like_sql(field->value, field->value_length)) {
        xp_redact_sql(out, secrets, XP_SQL_MYSQL, field->value, field->value_length);
    } else {
        redact(out, secrets, find,
               (search_t){.text = field->value, .length = field->value_length, .kind = kind});
    }
}

void xp_redact_text(xp_text_t *out, const xp_secrets_t *secrets, const char *text, size_t length)
{
    redact(out, secrets, find_in_text, (search_t){.text = text, .length = length});
}

void xp_redact_sql_piece(xp_text_t *out, const xp_secrets_t *secrets, const char *text,
                         size_t length)
{
    redact(out, secrets, find_in_text, (search_t){.text = text, .length = length, .is_sql = true});
}
