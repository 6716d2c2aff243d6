/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/redact/characters.h"

#define MAX_NESTED_URLS 3
#define MAX_BACKSLASHES 4 /* JSON inside JSON inside JSON */
#define MAX_ENTITY_NAME 8

static int hex_value(char c)
{
    c = xp_lower(c);
    return xp_is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* One byte, plain or URL-encoded. Each URL that it was put into has turned its % into %25. */
static xp_character_t byte_at(const char *text, size_t length)
{
    if (length == 0) {
        return (xp_character_t){0, 0};
    }
    xp_character_t byte = {(unsigned char)text[0], 1};

    for (int i = 0; i < MAX_NESTED_URLS && byte.code == '%' && length - byte.width >= 2; i++) {
        int high = hex_value(text[byte.width]);
        int low = hex_value(text[byte.width + 1]);

        if (high < 0 || low < 0) {
            break;
        }
        byte = (xp_character_t){(uint32_t)(high * 16 + low), byte.width + 2};
    }
    return byte;
}

static xp_character_t utf8_at(xp_character_t first, const char *text, size_t length)
{
    int rest = first.code >= 0xF0 ? 3 : first.code >= 0xE0 ? 2 : 1;
    xp_character_t whole = {first.code & (0x3FU >> rest), first.width};

    for (; rest > 0; rest--) {
        xp_character_t next = byte_at(text + whole.width, length - whole.width);

        if ((next.code & 0xC0) != 0x80) {
            return first;
        }
        whole = (xp_character_t){whole.code << 6 | (next.code & 0x3F), whole.width + next.width};
    }
    return whole;
}

static xp_character_t escape_at(xp_character_t backslash, const char *text, size_t length)
{
    uint32_t at = backslash.width;
    xp_character_t next = byte_at(text + at, length - at);
    uint32_t code = 0;

    for (int i = 1; i < MAX_BACKSLASHES && next.code == '\\'; i++) {
        at += next.width;
        next = byte_at(text + at, length - at);
    }
    at += next.width;
    if (next.code == '/' || next.code == '\'' || next.code == '"') {
        return (xp_character_t){next.code, at};
    }
    if (next.code == 'n' || next.code == 'r' || next.code == 't') {
        return (xp_character_t){next.code == 'n' ? '\n' : next.code == 'r' ? '\r' : '\t', at};
    }
    if (next.code != 'u' || length - at < 4) {
        return backslash;
    }
    for (uint32_t end = at + 4; at < end; at++) {
        if (hex_value(text[at]) < 0) {
            return backslash;
        }
        code = code * 16 + (uint32_t)hex_value(text[at]);
    }
    return (xp_character_t){code, at};
}

/* The character that `amp`, `#64` or `#x40` stands for, or 0. */
static uint32_t entity_code(const char *name, size_t length)
{
    static const char *const names[] = {"amp", "quot", "apos", "lt", "gt"};
    static const char codes[] = "&\"'<>";
    bool is_hex = xp_starts_with(name, length, "#x");
    uint32_t code = 0;

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (xp_is_word(name, length, names[i])) {
            return (uint32_t)codes[i];
        }
    }
    for (size_t at = is_hex ? 2 : 1; at < length && name[0] == '#'; at++) {
        if (hex_value(name[at]) < 0) {
            return 0;
        }
        code = code * (is_hex ? 16 : 10) + (uint32_t)hex_value(name[at]);
    }
    return code;
}

static xp_character_t entity_at(xp_character_t ampersand, const char *text, size_t length)
{
    char name[MAX_ENTITY_NAME];
    uint32_t at = ampersand.width;

    for (size_t count = 0; count < sizeof name; count++) {
        xp_character_t next = byte_at(text + at, length - at);

        at += next.width;
        name[count] = xp_character_ascii(next);
        if (name[count] != '#' && !xp_is_alnum(name[count])) {
            uint32_t code = name[count] == ';' ? entity_code(name, count) : 0;

            return code != 0 ? (xp_character_t){code, at} : ampersand;
        }
    }
    return ampersand;
}

xp_character_t xp_character_decode(const char *text, size_t length)
{
    xp_character_t first = byte_at(text, length);

    if (first.code == '&') {
        return entity_at(first, text, length);
    }
    if (first.code == '\\') {
        return escape_at(first, text, length);
    }
    return first.code >= 0xC2 ? utf8_at(first, text, length) : first;
}

uint32_t xp_character_fold(uint32_t code)
{
    /* The base letter of each code point from U+00C0 to U+017F. */
    static const char latin[] = "aaaaaaaceeeeiiiidnooooo*ouuuuyts"
                                "aaaaaaaceeeeiiiidnooooo/ouuuuyty"
                                "aaaaaaccccccccddddeeeeeeeeeegggg"
                                "gggghhhhiiiiiiiiiiiijjkkklllllll"
                                "lllnnnnnnnnnoooooooorrrrrrssssss"
                                "ssttttttuuuuuuuuuuuuwwyyyzzzzzzs";
    /* Each range becomes one letter or, if it is shifted, the range that starts at that letter. */
    static const struct {
        uint16_t first;
        uint16_t last;
        uint16_t letter;
        bool is_shifted;
    } ranges[] = {
        {0x01A0, 0x01A1, 'o', false},    {0x01AF, 0x01B0, 'u', false},
        {0x0218, 0x0219, 's', false},    {0x021A, 0x021B, 't', false},
        {0x0391, 0x03A9, 0x03B1, true},  {0x03AC, 0x03AC, 0x03B1, false},
        {0x03AD, 0x03AD, 0x03B5, false}, {0x03AE, 0x03AE, 0x03B7, false},
        {0x03AF, 0x03AF, 0x03B9, false}, {0x03C2, 0x03C2, 0x03C3, false},
        {0x03CC, 0x03CC, 0x03BF, false}, {0x03CD, 0x03CD, 0x03C5, false},
        {0x03CE, 0x03CE, 0x03C9, false}, {0x0400, 0x040F, 0x0450, true},
        {0x0410, 0x042F, 0x0430, true},  {0x1EA0, 0x1EB7, 'a', false},
        {0x1EB8, 0x1EC7, 'e', false},    {0x1EC8, 0x1ECB, 'i', false},
        {0x1ECC, 0x1EE3, 'o', false},    {0x1EE4, 0x1EF1, 'u', false},
        {0x1EF2, 0x1EF9, 'y', false},
    };

    _Static_assert(sizeof latin == 0x180 - 0xC0 + 1, "one letter for each code point");
    if (code < 0xC0) {
        return (unsigned char)xp_lower((char)code);
    }
    if (code < 0x180) {
        return (uint32_t)latin[code - 0xC0];
    }
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges && code >= ranges[i].first; i++) {
        if (code <= ranges[i].last) {
            return ranges[i].letter + (ranges[i].is_shifted ? code - ranges[i].first : 0);
        }
    }
    return code;
}
