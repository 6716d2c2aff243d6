/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/time/zone.h"

#include <stdlib.h>
#include <time.h>

#include <apr_file_io.h>
#include <apr_strings.h>

#include "engine/base/ascii.h"

#define ZONE_DIRECTORY "/usr/share/zoneinfo/"

enum {
    MAX_NAME = 64,
    MAX_FILE = 16384,
    HEADER_SIZE = 44,
    TYPE_SIZE = 6,
    HOUR = 3600,
    MAX_OFFSET = 24 * HOUR,
};

/* The `week`th `weekday` of the month, where week 5 is the last. */
typedef struct {
    int month;
    int week;
    int weekday;
    int64_t second;
} change_t;

struct xp_zone_t {
    size_t transition_count;
    const unsigned char *times;
    const unsigned char *type_indexes;
    const unsigned char *types;

    /* The rule for times after the last transition. */
    bool has_rule;
    bool has_summer;
    int64_t standard;
    int64_t summer;
    change_t begins;
    change_t ends;
};

int64_t xp_days_from_date(int year, int month, int day)
{
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};

    return timegm(&date) / XP_DAY_SECONDS;
}

int xp_days_in_month(int year, int month)
{
    return (int)(xp_days_from_date(year, month + 1, 1) - xp_days_from_date(year, month, 1));
}

static uint64_t big_endian(const unsigned char *bytes, size_t size)
{
    uint64_t number = 0;

    for (size_t i = 0; i < size; i++) {
        number = number << 8 | bytes[i];
    }
    return number;
}

static int take_number(const char **at, int most_digits)
{
    int number = 0;

    for (; most_digits > 0 && xp_is_digit(**at); most_digits--) {
        number = number * 10 + *(*at)++ - '0';
    }
    return number;
}

/* [+-]h[:mm[:ss]] */
static int64_t take_time(const char **at)
{
    int64_t sign = **at == '-' ? -1 : 1;

    *at += **at == '-' || **at == '+';
    int64_t seconds = take_number(at, 3) * HOUR;
    for (int unit = 60; unit > 0 && **at == ':'; unit /= 60) {
        ++*at;
        seconds += take_number(at, 2) * unit;
    }
    return sign * seconds;
}

static bool skip_abbreviation(const char **at)
{
    const char *start = *at;

    if (**at == '<') {
        *at += strcspn(*at, ">");
        *at += **at == '>';
    }
    while (xp_is_letter(**at)) {
        ++*at;
    }
    return *at > start;
}

/* ,Mm.w.d[/time]. No zone in use has POSIX's other two forms. */
static bool take_change(change_t *change, const char **at)
{
    int *parts[] = {&change->month, &change->week, &change->weekday};

    if (strncmp(*at, ",M", 2) != 0) {
        return false;
    }
    *at += 2;
    for (size_t i = 0; i < 3; i++) {
        *parts[i] = take_number(at, 2);
        *at += **at == '.';
    }
    change->second = 2 * HOUR;
    if (**at == '/') {
        ++*at;
        change->second = take_time(at);
    }
    return change->month >= 1 && change->month <= 12 && change->week >= 1 && change->week <= 5 &&
           change->weekday <= 6;
}

/* Such as CET-1CEST,M3.5.0,M10.5.0/3, whose offsets count westward. */
static void read_rule(xp_zone_t *zone, const char *at)
{
    zone->has_rule = skip_abbreviation(&at);
    zone->standard = -take_time(&at);
    if (skip_abbreviation(&at)) {
        zone->summer = *at == ',' ? zone->standard + HOUR : -take_time(&at);
        zone->has_summer = take_change(&zone->begins, &at) && take_change(&zone->ends, &at);
    }
}

/* The size of a header and its data, or 0 if they do not fit. */
static size_t block_size(const unsigned char *header, size_t available, size_t time_size)
{
    const size_t sizes[] = {1, 1, time_size + 4, time_size + 1, TYPE_SIZE, 1};
    uint64_t size = HEADER_SIZE;

    if (available < HEADER_SIZE || memcmp(header, "TZif", 4) != 0) {
        return 0;
    }
    for (size_t i = 0; i < 6; i++) {
        size += big_endian(header + 20 + 4 * i, 4) * sizes[i];
    }
    return size <= available ? size : 0;
}

const xp_zone_t *xp_zone_decode(const unsigned char *bytes, size_t length, apr_pool_t *pool)
{
    size_t old_size = block_size(bytes, length, 4);
    const unsigned char *header = bytes + old_size;
    size_t size = old_size > 0 ? block_size(header, length - old_size, 8) : 0;

    if (size == 0) {
        return NULL;
    }
    xp_zone_t *zone = apr_pcalloc(pool, sizeof *zone);
    uint64_t type_count = big_endian(header + 36, 4);

    zone->transition_count = big_endian(header + 32, 4);
    zone->times = header + HEADER_SIZE;
    zone->type_indexes = zone->times + 8 * zone->transition_count;
    zone->types = zone->type_indexes + zone->transition_count;
    for (size_t i = 0; i < zone->transition_count; i++) {
        if (zone->type_indexes[i] >= type_count) {
            return NULL;
        }
    }
    const char *footer =
        apr_pstrmemdup(pool, (const char *)header + size, length - old_size - size);
    read_rule(zone, footer + (*footer == '\n'));
    return type_count > 0 ? zone : NULL;
}

static const xp_zone_t *read_file(const char *name, apr_pool_t *pool)
{
    unsigned char *bytes = apr_palloc(pool, MAX_FILE);
    apr_size_t length = 0;
    apr_file_t *file;

    for (const char *at = name; *at != '\0'; at++) {
        if (at - name >= MAX_NAME || (!xp_is_alnum(*at) && strchr("/_+-", *at) == NULL)) {
            return NULL;
        }
    }
    if (apr_file_open(&file, apr_pstrcat(pool, ZONE_DIRECTORY, name, NULL), APR_FOPEN_READ, 0,
                      pool) == APR_SUCCESS) {
        (void)apr_file_read_full(file, bytes, MAX_FILE, &length);
        apr_file_close(file);
    }
    return xp_zone_decode(bytes, length, pool);
}

/* A + that was not escaped in the URL arrives as a space. */
static bool read_offset(int64_t *offset, const char *name)
{
    const char *at = name + 1;

    if (strchr("+- ", *name) == NULL || !xp_is_digit(*at)) {
        return false;
    }
    int hours = take_number(&at, 2);
    at += *at == ':';
    int minutes = take_number(&at, 2);
    *offset = (*name == '-' ? -1 : 1) * (hours * HOUR + minutes * 60);
    return *at == '\0' && minutes < 60 && llabs(*offset) < MAX_OFFSET;
}

bool xp_zone_load(const xp_zone_t **zone, xp_problem_t *problem, const char *name, apr_pool_t *pool)
{
    static const char *const utc[] = {"utc", "gmt", "z", "etc/utc", NULL};
    xp_zone_t *fixed = apr_pcalloc(pool, sizeof *fixed);

    fixed->has_rule = true;
    if (*name == '\0' || xp_is_any_word(name, strlen(name), utc) ||
        read_offset(&fixed->standard, name)) {
        *zone = fixed;
    } else if ((*zone = read_file(name, pool)) == NULL) {
        return xp_problem_set(problem, 1,
                              "This server knows no time zone \"%.64s\". Give a name such as "
                              "Europe/Paris, or an offset such as +02:00.",
                              name);
    }
    return true;
}

static int64_t local_time_of(const change_t *change, int year)
{
    int64_t first = xp_days_from_date(year, change->month, 1);
    int64_t weekday = ((first + 4) % 7 + 7) % 7;
    int64_t day = (change->weekday - weekday + 7) % 7 + 7 * (change->week - 1);

    day -= day >= xp_days_in_month(year, change->month) ? 7 : 0;
    return (first + day) * XP_DAY_SECONDS + change->second;
}

static int64_t offset_by_rule(const xp_zone_t *zone, int64_t time)
{
    time_t local = time + zone->standard;
    struct tm date;

    if (!zone->has_summer || gmtime_r(&local, &date) == NULL) {
        return zone->standard;
    }
    int64_t begins = local_time_of(&zone->begins, date.tm_year + 1900) - zone->standard;
    int64_t ends = local_time_of(&zone->ends, date.tm_year + 1900) - zone->summer;
    bool is_summer = begins < ends ? time >= begins && time < ends : time >= begins || time < ends;

    return is_summer ? zone->summer : zone->standard;
}

int64_t xp_zone_offset(const xp_zone_t *zone, int64_t time)
{
    size_t passed = zone->transition_count;

    while (passed > 0 && (int64_t)big_endian(zone->times + 8 * (passed - 1), 8) > time) {
        passed--;
    }
    if (passed == zone->transition_count && zone->has_rule) {
        return offset_by_rule(zone, time);
    }
    size_t type = passed > 0 ? zone->type_indexes[passed - 1] : 0;
    return (int32_t)big_endian(zone->types + TYPE_SIZE * type, 4);
}

int64_t xp_zone_to_utc(const xp_zone_t *zone, int64_t local)
{
    int64_t earlier = xp_zone_offset(zone, local - XP_DAY_SECONDS);
    int64_t later = xp_zone_offset(zone, local + XP_DAY_SECONDS);

    if (xp_zone_offset(zone, local - earlier) != earlier &&
        xp_zone_offset(zone, local - later) == later) {
        return local - later;
    }
    return local - earlier;
}
