/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/time/human_time.h"

#include <math.h>
#include <time.h>

#include "engine/base/ascii.h"
#include "engine/base/scanner.h"

#define US INT64_C(1000000)
#define HINT "Try \"30 minutes ago\", \"yesterday 14:00\", \"2026-03-30 14:05\" or Unix time."

enum {
    MIN_UNIX_DIGITS = 9,
    MILLISECOND_DIGITS = 13,
    MAX_YEARS = 200,
    YEAR_SECONDS = 366 * XP_DAY_SECONDS,
};

static const struct {
    const char *const names[7];
    int seconds;
    int months;
} UNITS[] = {
    {{"s", "sec", "secs", "second", "seconds"}, 1, 0},
    {{"m", "min", "mins", "minute", "minutes"}, 60, 0},
    {{"h", "hr", "hrs", "hour", "hours"}, 3600, 0},
    {{"d", "day", "days"}, XP_DAY_SECONDS, 0},
    {{"w", "wk", "week", "weeks"}, 7 * XP_DAY_SECONDS, 0},
    {{"mo", "month", "months"}, 0, 1},
    {{"y", "yr", "yrs", "year", "years"}, 0, 12},
};

static const char *const MONTHS[] = {"january",  "february", "march",  "april",     "may",
                                     "june",     "july",     "august", "september", "october",
                                     "november", "december", NULL};
static const char *const WEEKDAYS[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                       "thursday", "friday", "saturday", NULL};

/* The parts of a time may come in any order, each at most once. */
typedef struct {
    xp_scanner_t in;
    const xp_zone_t *zone;
    int64_t now_us;

    const char *date_at; /* NULL for a part that is not given */
    int year;            /* 0 for the latest that is not in the future */
    int month;
    int day;

    const char *weekday_at;
    int weekday;
    bool is_last;

    const char *named_day_at;
    int days_from_today;

    const char *clock_at;
    int64_t clock_us;

    const char *offset_at;
    int64_t offset;

    const char *shift_at;
    double shift_seconds;
    double shift_months;
} reader_t;

/* Words and numbers. */

static size_t letters(reader_t *reader)
{
    size_t length = 0;

    xp_scan_spaces(&reader->in);
    while (xp_is_letter(reader->in.at[length])) {
        length++;
    }
    return length;
}

static bool take_word(reader_t *reader, const char *word)
{
    size_t length = letters(reader);
    bool found = xp_is_word(reader->in.at, length, word);

    reader->in.at += found ? length : 0;
    return found;
}

/* The index of the name that the next word spells, or begins with three letters or more; or -1. */
static int take_name(reader_t *reader, const char *const *names)
{
    size_t length = letters(reader);

    for (int i = 0; length >= 3 && names[i] != NULL; i++) {
        size_t same = 0;

        while (same < length && xp_lower(reader->in.at[same]) == names[i][same]) {
            same++;
        }
        if (same == length) {
            reader->in.at += length;
            return i;
        }
    }
    return -1;
}

static size_t digits(const char *at)
{
    return strspn(at, "0123456789");
}

static int take_digits(reader_t *reader, size_t most)
{
    int number = 0;

    for (; most > 0 && xp_is_digit(*reader->in.at); most--) {
        number = number * 10 + *reader->in.at++ - '0';
    }
    return number;
}

static bool take_char(reader_t *reader, char c)
{
    bool found = *reader->in.at == c;

    reader->in.at += found;
    return found;
}

static int64_t take_fraction_us(reader_t *reader)
{
    int64_t fraction_us = 0;

    if (reader->in.at[0] == '.' && xp_is_digit(reader->in.at[1])) {
        reader->in.at++;
        for (int64_t unit = US / 10; xp_is_digit(*reader->in.at); unit /= 10) {
            fraction_us += (*reader->in.at++ - '0') * unit;
        }
    }
    return fraction_us;
}

static bool claim(const char **part, reader_t *reader, const char *start)
{
    if (*part != NULL) {
        return xp_scan_fail(&reader->in, start, "this part of the time is given twice.");
    }
    *part = start;
    return true;
}

/* "1 hour 30 minutes ago", "-30m", "last week". */

static bool take_unit(reader_t *reader, double amount)
{
    size_t length = letters(reader);

    for (size_t i = 0; i < sizeof UNITS / sizeof *UNITS; i++) {
        if (xp_is_any_word(reader->in.at, length, UNITS[i].names)) {
            reader->in.at += length;
            reader->shift_seconds += amount * UNITS[i].seconds;
            reader->shift_months += amount * UNITS[i].months;
            return true;
        }
    }
    return false;
}

/* @return -1 if there is none */
static double take_amount(reader_t *reader)
{
    static const char *const numbers[] = {"zero", "one",   "two",   "three", "four", "five",
                                          "six",  "seven", "eight", "nine",  "ten",  NULL};
    double scale = take_word(reader, "half") ? 0.5 : 1;
    bool has_article =
        take_word(reader, "a") || take_word(reader, "an") || take_word(reader, "last");
    int spelled = take_name(reader, numbers);

    if (spelled >= 0) {
        return spelled;
    }
    if (xp_is_digit(*reader->in.at)) {
        double whole = take_digits(reader, 9);

        return whole + (double)take_fraction_us(reader) / US;
    }
    return has_article ? scale : -1;
}

static bool take_amount_and_unit(reader_t *reader)
{
    const char *start = reader->in.at;
    double amount = take_amount(reader);
    bool found = amount >= 0 && take_unit(reader, amount);

    reader->in.at = found ? reader->in.at : start;
    return found;
}

static bool take_shift(reader_t *reader)
{
    const char *start = reader->in.at;
    bool is_ahead = take_char(reader, '+') || take_word(reader, "in");

    (void)take_char(reader, '-');
    if (reader->shift_at != NULL || !take_amount_and_unit(reader)) {
        reader->in.at = start;
        return false;
    }
    do {
        (void)xp_scan_symbol(&reader->in, ",");
        (void)take_word(reader, "and");
    } while (take_amount_and_unit(reader));
    if (take_word(reader, "ago") || !is_ahead) {
        reader->shift_seconds = -reader->shift_seconds;
        reader->shift_months = -reader->shift_months;
    }
    reader->shift_at = start;
    return true;
}

/* Clock times and offsets. */

static bool is_clock(reader_t *reader)
{
    const char *start = reader->in.at;
    size_t length = digits(start);

    reader->in.at += length;
    bool found = *reader->in.at == ':' || take_word(reader, "am") || take_word(reader, "pm");
    reader->in.at = start;
    return found && length >= 1 && length <= 2;
}

static bool parse_clock(reader_t *reader)
{
    const char *start = reader->in.at;
    int parts[3] = {take_digits(reader, 2), 0, 0};

    for (int i = 1; i < 3 && take_char(reader, ':'); i++) {
        parts[i] = digits(reader->in.at) == 2 ? take_digits(reader, 2) : 99;
    }
    int64_t fraction_us = take_fraction_us(reader);
    bool is_pm = take_word(reader, "pm");

    if (is_pm || take_word(reader, "am")) {
        parts[0] = parts[0] >= 1 && parts[0] <= 12 ? parts[0] % 12 + (is_pm ? 12 : 0) : 99;
    }
    reader->clock_us = (parts[0] * 3600 + parts[1] * 60 + parts[2]) * US + fraction_us;
    if (parts[1] > 59 || parts[2] > 60 || reader->clock_us > XP_DAY_SECONDS * US) {
        return xp_scan_fail(&reader->in, start, "no clock shows this time.");
    }
    return claim(&reader->clock_at, reader, start);
}

/* After a whole date and time, digits are an offset whose + became a space in a URL. */
static bool is_offset(const reader_t *reader)
{
    const char *at = reader->in.at;

    if (*at == '+' || *at == '-') {
        return reader->clock_at != NULL && xp_is_digit(at[1]);
    }
    return reader->clock_at != NULL && reader->year != 0 && (*at == '0' || *at == '1') &&
           (digits(at) == 4 || digits(at) == 2);
}

static bool parse_offset(reader_t *reader)
{
    const char *start = reader->in.at;
    int sign = take_char(reader, '-') ? -1 : 1;

    (void)take_char(reader, '+');
    int hours = take_digits(reader, 2);
    (void)take_char(reader, ':');
    int minutes = take_digits(reader, 2);

    if (hours > 14 || minutes > 59) {
        return xp_scan_fail(&reader->in, start, "no time zone has this offset.");
    }
    reader->offset = sign * (hours * 3600 + minutes * 60);
    return claim(&reader->offset_at, reader, start);
}

/* Dates. */

static bool take_date_separator(reader_t *reader)
{
    return take_char(reader, '-') || take_char(reader, '/');
}

static void take_day(reader_t *reader)
{
    xp_scan_spaces(&reader->in);
    reader->day = digits(reader->in.at) <= 2 ? take_digits(reader, 2) : 0;
    (void)(take_word(reader, "st") || take_word(reader, "nd") || take_word(reader, "rd") ||
           take_word(reader, "th"));
}

static void take_year(reader_t *reader)
{
    (void)(take_date_separator(reader) || xp_scan_symbol(&reader->in, ","));
    xp_scan_spaces(&reader->in);
    if (digits(reader->in.at) == 4) {
        reader->year = take_digits(reader, 4);
        (void)take_char(reader, ':'); /* as in an access log */
    }
}

static bool parse_numeric_date(reader_t *reader)
{
    const char *start = reader->in.at;
    size_t length = digits(start);

    if (length == 4 && (start[4] == '-' || start[4] == '/')) {
        reader->year = take_digits(reader, 4);
        reader->in.at++;
        reader->month = take_digits(reader, 2);
        reader->day = take_date_separator(reader) ? take_digits(reader, 2) : 0;
        reader->in.at += xp_lower(*reader->in.at) == 't';
        return claim(&reader->date_at, reader, start);
    }
    if (length == 4 && reader->date_at != NULL && reader->year == 0) {
        take_year(reader);
        return true;
    }
    if (length <= 2 && start[length] != '\0' && strchr("/-.", start[length]) != NULL &&
        xp_is_digit(start[length + 1]) && strpbrk(start + length + 1, "/-.") != NULL) {
        return xp_scan_fail(&reader->in, start,
                            "either number could be the month. Write the year first, as in "
                            "2026-03-30.");
    }
    take_day(reader);
    (void)take_date_separator(reader);
    reader->month = take_name(reader, MONTHS) + 1;
    if (reader->month == 0) {
        return xp_scan_fail(&reader->in, start, "this number needs a unit or a month. " HINT);
    }
    take_year(reader);
    return claim(&reader->date_at, reader, start);
}

static bool parse_word(reader_t *reader)
{
    static const char *const days[] = {"yesterday", "today", "tomorrow", NULL};
    const char *start = reader->in.at;
    bool is_noon = take_word(reader, "noon");
    int index;

    if (is_noon || take_word(reader, "midnight")) {
        reader->clock_us = is_noon ? XP_DAY_SECONDS / 2 * US : 0;
        return claim(&reader->clock_at, reader, start);
    }
    if (take_word(reader, "z") || take_word(reader, "utc") || take_word(reader, "gmt")) {
        return is_offset(reader) ? parse_offset(reader) : claim(&reader->offset_at, reader, start);
    }
    if ((index = take_name(reader, days)) >= 0) {
        reader->days_from_today = index - 1;
        return claim(&reader->named_day_at, reader, start);
    }
    if ((index = take_name(reader, MONTHS)) >= 0) {
        reader->month = index + 1;
        take_day(reader);
        take_year(reader);
        return claim(&reader->date_at, reader, start);
    }
    reader->is_last = take_word(reader, "last");
    if ((reader->weekday = take_name(reader, WEEKDAYS)) >= 0) {
        return claim(&reader->weekday_at, reader, start);
    }
    return xp_scan_fail(&reader->in, start, "this is not a time. " HINT);
}

static bool parse_parts(reader_t *reader)
{
    bool is_ok = true;

    for (xp_scan_spaces(&reader->in); is_ok && *reader->in.at != '\0';
         xp_scan_spaces(&reader->in)) {
        if (take_char(reader, ',') || take_char(reader, '[') || take_char(reader, ']') ||
            take_word(reader, "at") || take_word(reader, "now") || take_shift(reader)) {
            continue;
        }
        is_ok = is_offset(reader)             ? parse_offset(reader)
                : is_clock(reader)            ? parse_clock(reader)
                : xp_is_digit(*reader->in.at) ? parse_numeric_date(reader)
                                              : parse_word(reader);
    }
    return is_ok;
}

/* Putting the parts together. Local times count seconds as if the zone were UTC. */

static int64_t to_local(const reader_t *reader, int64_t time)
{
    return time + (reader->offset_at != NULL ? reader->offset : xp_zone_offset(reader->zone, time));
}

static int64_t to_utc(const reader_t *reader, int64_t local)
{
    return reader->offset_at != NULL ? local - reader->offset : xp_zone_to_utc(reader->zone, local);
}

static struct tm calendar(int64_t local)
{
    time_t time = local;
    struct tm date = {0};

    gmtime_r(&time, &date);
    date.tm_year += 1900;
    date.tm_mon++;
    return date;
}

/* A month before March 31 is the last of February. */
static int64_t add_months(const reader_t *reader, int64_t time, int months)
{
    struct tm date = calendar(to_local(reader, time));
    int last_day = xp_days_in_month(date.tm_year, date.tm_mon + months);
    int64_t days = xp_days_from_date(date.tm_year, date.tm_mon + months,
                                     date.tm_mday < last_day ? date.tm_mday : last_day);

    return to_utc(reader,
                  days * XP_DAY_SECONDS + date.tm_hour * 3600 + date.tm_min * 60 + date.tm_sec);
}

static bool apply_shift(int64_t *time_us, const reader_t *reader)
{
    int months = (int)fmod(reader->shift_months, 1e6);
    double seconds = reader->shift_seconds + (reader->shift_months - months) * 30 * XP_DAY_SECONDS;

    if (fabs(seconds) / YEAR_SECONDS + fabs(reader->shift_months) / 12 > MAX_YEARS) {
        return xp_scan_fail(&reader->in, reader->shift_at, "that is more than %d years.",
                            MAX_YEARS);
    }
    if (months != 0) {
        *time_us = add_months(reader, *time_us / US, months) * US + *time_us % US;
    }
    *time_us += llround(seconds * US);
    return true;
}

static bool resolve_day(int64_t *days, const reader_t *reader, int64_t time_us)
{
    struct tm today = calendar(to_local(reader, time_us / US));

    *days = xp_days_from_date(today.tm_year, today.tm_mon, today.tm_mday);
    if (reader->date_at != NULL) {
        bool is_ahead = xp_days_from_date(today.tm_year, reader->month, reader->day) > *days;
        int year = reader->year != 0 ? reader->year : today.tm_year - is_ahead;

        *days = xp_days_from_date(year, reader->month, reader->day);
        return (reader->month >= 1 && reader->month <= 12 && reader->day >= 1 &&
                reader->day <= xp_days_in_month(year, reader->month)) ||
               xp_scan_fail(&reader->in, reader->date_at, "the calendar has no such day.");
    }
    if (reader->weekday_at != NULL) {
        int since = (today.tm_wday - reader->weekday + 7) % 7;

        *days -= since == 0 && reader->is_last ? 7 : since;
    }
    *days += reader->days_from_today;
    return true;
}

static bool resolve(int64_t *time_us, const reader_t *reader)
{
    bool names_day = reader->date_at || reader->weekday_at || reader->named_day_at;
    int64_t days;

    *time_us = reader->now_us;
    if (reader->named_day_at != NULL && (reader->date_at != NULL || reader->weekday_at != NULL)) {
        return xp_scan_fail(&reader->in, reader->named_day_at, "the day is given twice.");
    }
    /* "2 days ago 14:00" shifts today; "yesterday 14:00 -30m" shifts that moment. */
    if (!names_day && !apply_shift(time_us, reader)) {
        return false;
    }
    if (names_day || reader->clock_at != NULL) {
        if (!resolve_day(&days, reader, *time_us)) {
            return false;
        }
        *time_us = to_utc(reader, days * XP_DAY_SECONDS + reader->clock_us / US) * US +
                   reader->clock_us % US;
    }
    return !names_day || apply_shift(time_us, reader);
}

/* Seconds with an optional fraction, or JavaScript's milliseconds. */
static bool take_unix_time(int64_t *time_us, reader_t *reader)
{
    bool is_marked = xp_scan_symbol(&reader->in, "@");
    size_t length = digits(reader->in.at);
    int64_t whole = 0;

    for (size_t i = 0; i < length && length <= MILLISECOND_DIGITS; i++) {
        whole = whole * 10 + *reader->in.at++ - '0';
    }
    int64_t fraction_us = take_fraction_us(reader);
    bool is_milliseconds = length >= MILLISECOND_DIGITS - 1;

    *time_us = is_milliseconds ? whole * 1000 + fraction_us / 1000 : whole * US + fraction_us;
    xp_scan_spaces(&reader->in);
    bool found = *reader->in.at == '\0' && length > 0 &&
                 (is_marked || length >= MIN_UNIX_DIGITS || whole == 0);
    reader->in.at = reader->in.text;
    return found;
}

bool xp_human_time_parse(int64_t *time_us, xp_problem_t *problem, const char *text, int64_t now_us,
                         const xp_zone_t *zone)
{
    reader_t reader = {.in = {text, text, problem}, .zone = zone, .now_us = now_us};

    if (strlen(text) > XP_HUMAN_TIME_MAX_BYTES) {
        return xp_scan_fail(&reader.in, text + XP_HUMAN_TIME_MAX_BYTES,
                            "a time has at most %d bytes.", XP_HUMAN_TIME_MAX_BYTES);
    }
    return take_unix_time(time_us, &reader) || (parse_parts(&reader) && resolve(time_us, &reader));
}
