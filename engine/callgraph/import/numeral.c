/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/import/numeral.h"

#include "engine/callgraph/graph.h"

#include <apr_time.h>

#define MAX_EXPONENT 400

typedef struct {
    bool negative;
    const char *whole;
    ptrdiff_t whole_length;
    const char *fraction;
    ptrdiff_t fraction_length;
    int exponent;
} decimal_t;

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && *at >= '0' && *at <= '9') {
        at++;
    }
    return at;
}

static const char *skip_sign(bool *negative, const char *at, const char *end)
{
    *negative = at < end && *at == '-';
    return at + (at < end && (*at == '-' || *at == '+'));
}

static bool parse_exponent(int *exponent, const char *at, const char *end)
{
    bool negative;

    at = skip_sign(&negative, at, end);
    if (at == end || skip_digits(at, end) != end) {
        return false;
    }
    for (*exponent = 0; at < end && *exponent < MAX_EXPONENT; at++) {
        *exponent = *exponent * 10 + (*at - '0');
    }
    *exponent = negative ? -*exponent : *exponent;
    return true;
}

static bool split(decimal_t *decimal, const char *at, const char *end)
{
    decimal->whole = skip_sign(&decimal->negative, at, end);
    at = skip_digits(decimal->whole, end);
    decimal->whole_length = at - decimal->whole;
    decimal->fraction = at + (at < end && *at == '.');
    at = skip_digits(decimal->fraction, end);
    decimal->fraction_length = at - decimal->fraction;
    decimal->exponent = 0;
    if (decimal->whole_length + decimal->fraction_length == 0) {
        return false;
    }
    return at == end || ((*at | 0x20) == 'e' && parse_exponent(&decimal->exponent, at + 1, end));
}

static int digit_at(const decimal_t *decimal, ptrdiff_t position)
{
    if (position < decimal->whole_length) {
        return position < 0 ? 0 : decimal->whole[position] - '0';
    }
    position -= decimal->whole_length;
    return position < decimal->fraction_length ? decimal->fraction[position] - '0' : 0;
}

bool xp_numeral_parse(int64_t *number, const char *text, size_t length, int scale)
{
    const char *end = text + length;
    decimal_t decimal;
    int64_t value = 0;

    while (text < end && *text == ' ') {
        text++;
    }
    while (text < end && end[-1] == ' ') {
        end--;
    }
    if (!split(&decimal, text, end)) {
        return false;
    }
    int sign = decimal.negative ? -1 : 1;
    ptrdiff_t point = decimal.whole_length + decimal.exponent + scale;
    for (ptrdiff_t i = 0; i < point; i++) {
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, sign * digit_at(&decimal, i), &value)) {
            return false;
        }
    }
    return !__builtin_add_overflow(value, digit_at(&decimal, point) >= 5 ? sign : 0, number);
}

static bool parse_scalar(int64_t *number, const xp_token_t *value, int scale)
{
    return (value->kind == XP_TOKEN_NUMBER || value->kind == XP_TOKEN_STRING) &&
           xp_numeral_parse(number, value->text, value->length, scale);
}

static bool is_number_wrapper(const xp_token_t *key)
{
    return xp_token_is(key, "$numberInt") || xp_token_is(key, "$numberLong") ||
           xp_token_is(key, "$numberDouble") || xp_token_is(key, "$numberDecimal");
}

bool xp_numeral_read(int64_t *number, xp_token_t *value, xp_tokenizer_t *tokenizer, int scale)
{
    xp_token_t key;
    xp_token_t item;
    bool found = parse_scalar(number, value, scale);

    while (value->kind == XP_TOKEN_ARRAY && xp_tokenize_pair(&key, &item, value, tokenizer)) {
        found = found || (is_number_wrapper(&key) && parse_scalar(number, &item, scale));
        xp_tokenize_skip(&item, tokenizer);
    }
    return found;
}

static int field(const char *text, size_t length)
{
    int64_t number;

    return xp_numeral_parse(&number, text, length, 0) ? (int)number : -1;
}

/** Seconds east of UTC, from the end of a date such as 2023-11-14T22:13:20.5+01:00. */
static int zone_offset(const char *text, size_t length)
{
    const char *end = text + length;
    const char *zone = skip_digits(text + (length > 0 && *text == '.'), end);

    if (end - zone < 5) {
        return 0;
    }
    return (*zone == '-' ? -60 : 60) * (field(zone + 1, 2) * 60 + field(end - 2, 2));
}

static int64_t parse_iso_date(const char *text, size_t length)
{
    const size_t seconds_end = sizeof "2023-11-14T22:13:20" - 1;
    apr_time_t time;

    if (length < seconds_end || text[4] != '-' || text[10] != 'T') {
        return 0;
    }
    apr_time_exp_t parts = {
        .tm_year = field(text, 4) - 1900,
        .tm_mon = field(text + 5, 2) - 1,
        .tm_mday = field(text + 8, 2),
        .tm_hour = field(text + 11, 2),
        .tm_min = field(text + 14, 2),
        .tm_sec = field(text + 17, 2),
        .tm_gmtoff = zone_offset(text + seconds_end, length - seconds_end),
    };
    if (parts.tm_year < 70 || parts.tm_year > 8099 || parts.tm_mon < 0 || parts.tm_mon > 11 ||
        apr_time_exp_gmt_get(&time, &parts) != APR_SUCCESS) {
        return 0;
    }
    return apr_time_sec(time);
}

/** ISO 8601, or milliseconds. */
static int64_t read_mongo_date(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    int64_t milliseconds;

    if (xp_numeral_read(&milliseconds, value, tokenizer, 0)) {
        return milliseconds / 1000;
    }
    return parse_iso_date(value->text, value->length);
}

int64_t xp_numeral_read_time(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    const int microseconds = 6;
    xp_token_t key;
    xp_token_t item;
    int64_t number;
    int64_t seconds = parse_scalar(&number, value, microseconds) ? apr_time_sec(number) : 0;

    while (value->kind == XP_TOKEN_ARRAY && xp_tokenize_pair(&key, &item, value, tokenizer)) {
        if (xp_token_is(&key, "$date")) {
            seconds = read_mongo_date(&item, tokenizer);
        } else if (xp_token_is(&key, "sec") || is_number_wrapper(&key)) {
            seconds =
                xp_numeral_read(&number, &item, tokenizer, microseconds) ? apr_time_sec(number) : 0;
        } else {
            xp_tokenize_skip(&item, tokenizer);
        }
    }
    return seconds > 0 && seconds < XP_END_OF_TIME ? seconds : 0;
}
