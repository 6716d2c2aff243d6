/* SPDX-License-Identifier: Apache-2.0 */
/* Finds values that are secret under any name, or none. Each shape is tried where a word starts. */
#include "engine/redact/search.h"

#define MAX_LOCAL_PART 64
#define MAX_DOMAIN 255
#define MAX_LOOKBACK 256
#define MAX_PHRASE_GAP 64 /* from IDENTIFIED WITH to the first quote */
#define MAX_PHRASE_LENGTH 1024
#define MIN_PREFIXED_LENGTH 12 /* after the prefix */

/* Where a shape is tried. */
typedef struct {
    const search_t *search;
    size_t at;
    uint32_t before; /* the character before `at`, or 0 */
    bool is_in_path; /* a slash came before, and no space or sign since */
} place_t;

/** @param found comes as the empty span at the place */
typedef bool shape_fn(span_t *found, const place_t *place);

/* Moves past the next character if it is one of these. */
static bool skip_one_of(size_t *at, const search_t *search, const char *characters)
{
    xp_character_t next = character_at(search, *at);
    bool is_one = xp_character_ascii(next) != 0 && strchr(characters, (int)next.code);

    *at += is_one ? next.width : 0;
    return is_one;
}

/* Moves past this text, in which a space is also a plus and # is any digit. Case is ignored. */
static bool skip_text(size_t *at, const search_t *search, const char *text)
{
    size_t end = *at;

    for (; *text != '\0'; text++) {
        xp_character_t next = character_at(search, end);
        char c = xp_character_ascii(next);

        if (*text == '#'   ? !xp_is_digit(c)
            : *text == ' ' ? !xp_is_space(c) && c != '+'
                           : xp_lower(c) != xp_lower(*text)) {
            return false;
        }
        end += next.width;
    }
    *at = end;
    return true;
}

static bool is_alnum_at(const search_t *search, size_t at)
{
    return xp_is_alnum(xp_character_ascii(character_at(search, at)));
}

static bool is_random_token(span_t *found, const place_t *place)
{
    found->end = xp_token_end(place->search, place->at, place->is_in_path);
    return found->end > place->at;
}

/* Hashes and keys that announce themselves. */
static bool has_secret_prefix(span_t *found, const place_t *place)
{
    static const char hash[] = "./+$=,";
    static const struct {
        const char *prefix;
        const char *signs; /* that may follow, besides letters and digits */
    } prefixes[] = {
        {"$1$", hash},
        {"$2a$", hash},
        {"$2b$", hash},
        {"$2y$", hash},
        {"$5$", hash},
        {"$6$", hash},
        {"$7$", hash},
        {"$y$", hash},
        {"$P$", hash},
        {"$H$", hash},
        {"$S$", hash},
        {"$wp$", hash},
        {"$argon2", hash},
        {"$apr1$", hash},
        {"$pbkdf2", hash},
        {"$scrypt$", hash},
        {"{SHA}", hash},
        {"{SSHA}", hash},
        {"pbkdf2", "_:./+$="},
        {"eyJ", "._-"}, /* a JWT */
        {"Bearer ", "._-+/="},
        {"sk_live_", ""},
        {"sk_test_", ""},
        {"rk_live_", ""},
        {"whsec_", ""},
        {"ghp_", ""},
        {"github_pat_", "_"},
        {"glpat-", "_-"},
        {"xoxb-", "-"},
        {"xoxp-", "-"},
        {"AKIA", ""},
        {"AIza", "_-"},
        {"PRIVATE KEY-----", "\r\n+/= :,-"},
    };
    const search_t *search = place->search;
    char first = xp_character_ascii(character_at(search, place->at));

    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        size_t end = place->at;
        size_t length = 0;
        size_t lower_case = 0;

        if (prefixes[i].prefix[0] != first || !skip_text(&end, search, prefixes[i].prefix)) {
            continue;
        }
        for (; is_alnum_at(search, end) || skip_one_of(&end, search, prefixes[i].signs);) {
            xp_character_t next = character_at(search, end);

            if (xp_is_alnum(xp_character_ascii(next))) {
                end += next.width;
                length++;
                lower_case += xp_is_lower((char)next.code);
            }
        }
        /* "Bearer authentication" is prose. */
        if (length >= MIN_PREFIXED_LENGTH && (lower_case < length || first == '$')) {
            found->end = end;
            return true;
        }
    }
    return false;
}

static bool is_address_letter(uint32_t code)
{
    /* Latin, Greek and Cyrillic. Scripts without spaces would lose the words around an address. */
    return code < 0x80 ? xp_is_alnum((char)code) : code >= 0xC0 && code < 0x530;
}

static bool is_email(span_t *found, const place_t *place)
{
    static const char *const images[] = {"png", "jpg", "jpeg", "gif", "svg", "webp", "avif", NULL};
    const search_t *search = place->search;
    size_t at = place->at;
    xp_character_t c = character_at(search, at);

    for (int length = 0; c.code != '@'; length++, at += c.width, c = character_at(search, at)) {
        bool is_sign = c.code == '.' || c.code == '_' || c.code == '-' || c.code == '+' ||
                       (c.code == '\'' && is_alnum_at(search, at + c.width));

        if (length == MAX_LOCAL_PART || !(is_sign || is_address_letter(c.code))) {
            return false;
        }
    }
    /* The address ends with the last label that is all letters. In a name, PHP turns . into _. */
    for (size_t labels = 0, start = at; at - start < MAX_DOMAIN; labels++) {
        size_t label = at += c.width;
        bool is_letters = true;

        for (; is_address_letter((c = character_at(search, at)).code) || c.code == '-';
             at += c.width) {
            is_letters &= c.code > '9';
        }
        if (labels > 0 && is_letters && at - label >= 2) {
            /* logo@2x.png */
            found->end = xp_is_any_word(search->text + label, at - label, images) ? place->at : at;
        }
        if (at == label || (c.code != '.' && c.code != '_')) {
            break;
        }
    }
    return found->end > place->at;
}

static bool is_card_number(const char *digits, size_t count)
{
    /* By their first two digits. Time stamps and most ids start otherwise, or are shorter. */
    static const struct {
        uint8_t first, last, shortest, longest;
    } issuers[] = {{22, 27, 16, 16}, {30, 30, 14, 14}, {34, 34, 15, 15}, {35, 35, 16, 16},
                   {36, 36, 14, 14}, {37, 37, 15, 15}, {38, 39, 14, 14}, {40, 59, 16, 16},
                   {40, 49, 19, 19}, {60, 69, 16, 19}};
    bool has_issuer = false;
    int sum = 0;

    for (size_t i = 0; count >= 2 && i < sizeof issuers / sizeof *issuers; i++) {
        int start = digits[0] * 10 + digits[1];

        has_issuer |= start >= issuers[i].first && start <= issuers[i].last &&
                      count >= issuers[i].shortest && count <= issuers[i].longest;
    }
    /* Luhn's check. */
    for (size_t i = 0; has_issuer && i < count; i++) {
        int value = digits[count - 1 - i] * (i % 2 == 0 ? 1 : 2);

        sum += value > 9 ? value - 9 : value;
    }
    return has_issuer && sum % 10 == 0;
}

static bool is_card(span_t *found, const place_t *place)
{
    const search_t *search = place->search;
    char digits[19];
    size_t count = 0;
    size_t at = place->at;
    size_t group;

    /* The decimals of a number. */
    if (place->before == '.' && at >= 2 && xp_is_digit(search->text[at - 2])) {
        return false;
    }
    do {
        group = 0;
        for (xp_character_t c;
             xp_is_digit(xp_character_ascii(c = character_at(search, at))) && count < sizeof digits;
             at += c.width, group++) {
            digits[count++] = (char)(c.code - '0');
        }
        if (group > 0 && !is_alnum_at(search, at) && is_card_number(digits, count)) {
            found->end = at;
        }
    } while (group >= 4 && skip_one_of(&at, search, " +-"));
    return found->end > place->at;
}

/* The length of this country's IBANs, or 0. */
static int iban_length(char first, char second)
{
    static const char countries[] =
        "ad24ae23al28at20az28ba20be16bg22bh22br29by28ch21cr22cy28cz24de22dk18do28ee20eg29es24fi18"
        "fo18fr27gb22ge22gi23gl18gr27gt28hr21hu28ie22il23iq23is26it27jo30kw30kz20lb28li21lt20lu20"
        "lv21mc27md24me22mk19mr27mt31mu30nl18no15pk24pl28ps29pt25qa29ro24rs22ru33sa24se24si19sk24"
        "sm27tn24tr26ua29va22xk20";

    for (const char *country = countries; *country != '\0'; country += 4) {
        if (country[0] == xp_lower(first) && country[1] == xp_lower(second)) {
            return (country[2] - '0') * 10 + country[3] - '0';
        }
    }
    return 0;
}

static bool is_iban(span_t *found, const place_t *place)
{
    const search_t *search = place->search;
    const char *text = search->text + place->at;
    int length = xp_is_digit(text[2]) && xp_is_digit(text[3]) ? iban_length(text[0], text[1]) : 0;
    size_t at = place->at + 4;
    int remainder = 0;

    /* The check reads the first four characters last. */
    for (int i = 0; i < length; i++) {
        char c;

        if (i < length - 4) {
            skip_one_of(&at, search, " +-");
            xp_character_t next = character_at(search, at);

            c = xp_character_ascii(next);
            at += next.width;
        } else {
            c = text[i - (length - 4)];
        }
        if (!xp_is_alnum(c)) {
            return false;
        }
        remainder = xp_is_digit(c) ? (remainder * 10 + c - '0') % 97
                                   : (remainder * 100 + xp_lower(c) - 'a' + 10) % 97;
    }
    found->end = at;
    return remainder == 1 && !is_alnum_at(search, at);
}

static bool is_international_phone(span_t *found, const place_t *place)
{
    const search_t *search = place->search;
    size_t at = place->at;
    int digits = 0;

    /* After a word, a plain plus is a URL's space. Time zones start with 0 or are short. */
    if ((is_address_letter(place->before) && search->text[at] == '+') ||
        !skip_one_of(&at, search, "+") || !is_alnum_at(search, at) ||
        character_at(search, at).code == '0') {
        return false;
    }
    for (int gap = 0; gap <= 2 && digits <= 15; gap++) {
        if (skip_text(&at, search, "#")) {
            found->end = at;
            digits++;
            gap = -1;
        } else if (!skip_one_of(&at, search, " +-.()")) {
            break;
        }
    }
    return digits >= 9;
}

/* National telephone numbers, and the USA's and Brazil's personal numbers. */
static bool is_written_number(span_t *found, const place_t *place)
{
    static const char *const pictures[] = {
        "(###) ###-####", "(###)###-####",  "###-###-####",  "###.###.####",  "(##) #####-####",
        "0# ## ## ## ##", "0#.##.##.##.##", "0## #### ####", "0# #### ####",  "0## ### ## ##",
        "0### ### ###",   "0### ### ####",  "0## ### ####",  "0## #######",   "0## ########",
        "0### ######",    "0### #######",   "0### ########", "0#### ######",  "0###-#######",
        "0###/#######",   "0#-########",    "0#-####-####",  "0##-####-####", "###-##-####",
        "###.###.###-##",
    };
    char first = xp_character_ascii(character_at(place->search, place->at));

    /* Inside a longer id, such as an ISBN. */
    if (place->before == '-' || place->before == '.') {
        return false;
    }
    for (size_t i = 0; i < sizeof pictures / sizeof *pictures; i++) {
        size_t end = place->at;

        if ((pictures[i][0] == first || pictures[i][0] == '#') &&
            skip_text(&end, place->search, pictures[i]) && !is_alnum_at(place->search, end) &&
            character_at(place->search, end).code != '-') {
            found->end = end;
            return true;
        }
    }
    return false;
}

/*
 * From after the first quote, if that starts below `first_limit`, to the last one of its kind.
 * Which strings of a statement are secret cannot be told without its grammar.
 */
static bool find_strings(span_t *found, const search_t *search, size_t at, size_t first_limit,
                         const char *quotes)
{
    char quote[2] = "";

    for (; at < first_limit && at < search->length && quote[0] == '\0';) {
        xp_character_t c = character_at(search, at);

        quote[0] = (char)(c.code < 0x80 && strchr(quotes, (int)c.code) ? c.code : 0);
        at += c.width;
    }
    *found = (span_t){at, at};
    if (quote[0] == '\0' || character_at(search, at).code == (uint32_t)quote[0]) {
        return false;
    }
    bool is_in_url = at >= 3 && search->text[at - 1] != quote[0] && search->text[at - 1] != ';';

    while (at < search->length && at - found->start < MAX_PHRASE_LENGTH &&
           !(is_in_url && search->text[at] == '&')) {
        xp_character_t c = character_at(search, at);

        found->end = c.code == (uint32_t)quote[0] ? at : found->end;
        at += c.width;
    }
    found->end = found->end > found->start ? found->end : at;
    return found->end > found->start;
}

static bool sets_a_password(span_t *found, const place_t *place)
{
    static const struct {
        const char *phrase;
        size_t gap;
        const char *quotes;
    } phrases[] = {
        {"identified by", MAX_PHRASE_GAP, "'\""},
        {"identified with ", MAX_PHRASE_GAP, "'\""},
        {"identified via ", MAX_PHRASE_GAP, "'\""},
        {"set password", MAX_PHRASE_GAP, "'"},
        {"password(", 1, "'\""},
        {"password ", 1, "'"},
    };
    char first = xp_lower(place->search->text[place->at]);

    for (size_t i = 0; i < sizeof phrases / sizeof *phrases; i++) {
        size_t at = place->at;

        if (phrases[i].phrase[0] == first && skip_text(&at, place->search, phrases[i].phrase)) {
            return find_strings(found, place->search, at, at + phrases[i].gap, phrases[i].quotes);
        }
    }
    return false;
}

/* A whole statement as the value of a URL's parameter, as phpMyAdmin's links have it. */
static bool is_sql_in_url(span_t *found, const place_t *place)
{
    const search_t *search = place->search;
    char verb[sizeof "replace "];
    size_t at = place->at;
    size_t length = 0;

    if (place->before != '=') {
        return false;
    }
    for (; at < search->length && xp_is_letter(search->text[at]) && length < sizeof verb - 1;
         at++) {
        verb[length++] = search->text[at];
    }
    verb[length++] = ' ';
    if (at == search->length || xp_is_space(search->text[at]) || !skip_text(&at, search, " ") ||
        !xp_looks_like_sql(verb, length)) {
        return false;
    }
    size_t end = at;

    while (end < search->length && search->text[end] != '&' && search->text[end] != '=') {
        end++;
    }
    if (!find_strings(found, search, at, end, "'\"")) {
        return false;
    }
    found->end = end > found->end ? end : found->end;
    return true;
}

/* What a shape can start with. */
enum {
    LETTER = 1,
    DIGIT = 2,
    PLUS = 4,
    PARENTHESIS = 8,
    HASH_SIGN = 16,
};

/* Which names let a value of that shape stay. */
typedef enum {
    NO_NAME,
    KEPT_NAME,
    KEPT_OR_PUBLIC_NAME,
} exemption_t;

static const struct {
    shape_fn *matches;
    unsigned starts;
    size_t shortest;
    exemption_t exemption;
} shapes[] = {
    {has_secret_prefix, LETTER | HASH_SIGN, 15, NO_NAME},
    {sets_a_password, LETTER, 11, NO_NAME},
    {is_sql_in_url, LETTER, 8, NO_NAME},
    {is_email, LETTER | DIGIT, 6, KEPT_NAME},
    {is_card, DIGIT, 14, NO_NAME},
    {is_iban, LETTER, 15, KEPT_NAME},
    {is_international_phone, PLUS, 10, KEPT_NAME},
    {is_written_number, DIGIT | PARENTHESIS, 11, KEPT_NAME},
    {is_random_token, LETTER | DIGIT, 20, KEPT_OR_PUBLIC_NAME},
};

/* In `://host`, `user@host` is no address, and a host's random label is no token. */
static bool is_in_authority(const search_t *search, size_t at)
{
    const char *text = search->text;
    size_t start = at;

    while (start > 0 && at - start < MAX_LOOKBACK && !strchr("/?#,'\" \n", text[start - 1])) {
        start--;
    }
    return start >= 3 && memcmp(text + start - 3, "://", 3) == 0;
}

/* Compiled templates and bundled assets are named by their hashes. */
static bool names_a_source_file(const search_t *search, size_t end)
{
    return (skip_text(&end, search, ".php") || skip_text(&end, search, ".js") ||
            skip_text(&end, search, ".css")) &&
           !is_alnum_at(search, end);
}

/* The kind of the name in `name=...`, `"name": "...` or `name = '...` that `at` is inside. */
static xp_name_kind_t kind_of_name_before(const search_t *search, size_t at)
{
    const char *text = search->text;
    size_t limit = at > MAX_LOOKBACK ? at - MAX_LOOKBACK : 0;

    while (at > limit && !strchr("=:&?,; \n", text[at - 1])) {
        at--;
    }
    at -= at > limit && text[at - 1] == ' ';
    if (at == limit || (text[at - 1] != '=' && text[at - 1] != ':')) {
        return XP_NAME_PLAIN;
    }
    for (at--; at > limit && strchr(" \"'`", text[at - 1]);) {
        at--;
    }
    size_t start = name_start(text, 0, at);

    return xp_name_kind(search->rules, text + start, at - start);
}

static bool exempts(xp_name_kind_t kind, exemption_t exemption)
{
    return kind == XP_NAME_KEPT || (kind == XP_NAME_PUBLIC && exemption == KEPT_OR_PUBLIC_NAME);
}

static bool may_stay(const search_t *search, span_t found, exemption_t exemption)
{
    return names_a_source_file(search, found.end) ||
           (exemption != NO_NAME &&
            (exempts(search->kind, exemption) || is_in_authority(search, found.start) ||
             exempts(kind_of_name_before(search, found.start), exemption)));
}

/* @param allowed_end how far a value that may stay reaches; only stricter shapes are tried in it */
static bool try_shapes(span_t *found, size_t *allowed_end, const place_t *place, unsigned start)
{
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        if (!(shapes[i].starts & start) || place->search->length - place->at < shapes[i].shortest ||
            (place->at < *allowed_end && shapes[i].exemption != NO_NAME)) {
            continue;
        }
        *found = (span_t){place->at, place->at};
        if (shapes[i].matches(found, place)) {
            if (!may_stay(place->search, *found, shapes[i].exemption)) {
                return true;
            }
            *allowed_end = found->end;
        }
    }
    return false;
}

static unsigned start_of(uint32_t code)
{
    switch (code) {
    case '+':
        return PLUS;
    case '(':
        return PARENTHESIS;
    case '$':
    case '{':
        return HASH_SIGN;
    default:
        return !is_address_letter(code) ? 0 : code <= '9' ? DIGIT : LETTER;
    }
}

bool xp_find_shape(span_t *found, const search_t *search, size_t from)
{
    const char *text = search->text;
    place_t place = {search, from, 0, from > 0 && from < search->length && text[from] == '/'};
    size_t allowed_end = 0;

    while (place.at < search->limit) {
        xp_character_t c = character_at(search, place.at);

        /* In LIKE '%40...', the percent sign is no escape. */
        if (c.width == 3 && text[place.at] == '%' && place.at > 0 && text[place.at - 1] == '\'') {
            c = (xp_character_t){'%', 1};
        }
        unsigned start = start_of(c.code);
        bool is_word = start & (LETTER | DIGIT);

        if (start != 0 && !(is_word && is_address_letter(place.before)) &&
            try_shapes(found, &allowed_end, &place, start)) {
            return true;
        }
        place.is_in_path =
            c.code == '/' || (place.is_in_path && (is_word || c.code == '-' || c.code == '_' ||
                                                   c.code == '.' || c.code == ':'));
        place.before = c.code;
        place.at += c.width;
        while (is_word && place.at < search->limit && xp_is_alnum(text[place.at])) {
            place.at++;
        }
    }
    return false;
}

bool xp_has_secret_shape(const xp_redact_rules_t *rules, const char *text, size_t length)
{
    search_t search = {.rules = rules, .text = text, .length = length, .limit = length > 0};
    span_t found;

    return xp_find_shape(&found, &search, 0) && found.start == 0 && found.end == length;
}
