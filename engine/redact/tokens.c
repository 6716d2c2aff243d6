/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Tells a random token from a slug, a class name or an id.
 *
 * Text is read in pieces: runs of letters and digits, joined by - _ + or /. Each pair of
 * neighbours in a piece scores points if words seldom have it. Random letters average 1 point a
 * pair or more, in any alphabet; names and slugs stay under 0.3. The line is drawn at 0.6.
 */
#include "engine/redact/search.h"

#define MIN_TOKEN_LENGTH 20  /* about 120 bits; shorter random strings are mostly ids */
#define MAX_HEX_ID_LENGTH 24 /* MongoDB's */
#define ULID_LENGTH 26
#define MAX_UNDECIDED_LENGTH 64

/* A stretch gains 5 for each point and loses 3 for each pair, so it breaks even at 0.6. */
#define POINT_GAIN 5
#define PAIR_COST 3
#define JOINER_COST 4

/* The letters that often follow each letter, in the languages of the web and in code. */
static const char *const followers[26] = {
    "bcdfghijklmnprstuvwxyz", /* a */
    "aeijlorsuy",
    "acehiklorstuyz",
    "abdeilmnorsuyz",
    "abcdefghijklmnoprstuvwxyz", /* e */
    "aefilortu",
    "aeghilnorsu",
    "aeilmnortuy",
    "abcdefgjklmnoprstvxz", /* i */
    "aeiosu",
    "aeilnorstuy",
    "adefiklmopstuvy",
    "abeilmopsuy",
    "acdefghiklnostuvyz",
    "abcdefgiklmnoprstuvwxy", /* o */
    "adehiloprstu",
    "lu",
    "abcdefgiklmnoprstuvyz",
    "acehiklmopqstuwyz",
    "acehilmoprstuwyz",
    "abcdefgilmnprst", /* u */
    "aeio",
    "aehinops",
    "aceimpt",
    "acelmnopst",
    "aeinouy",
};

typedef struct {
    size_t end;
    int length;
    int points;
    int digits;
    int capitals;
    bool is_hex;
} piece_t;

static int points_of(char first, char second)
{
    if (xp_is_digit(first) || xp_is_digit(second)) {
        return xp_is_digit(first) && xp_is_digit(second) ? 0 : 2;
    }
    if (xp_is_lower(first) && xp_is_upper(second)) {
        return 1;
    }
    return first == second || strchr(followers[xp_lower(first) - 'a'], xp_lower(second)) ? 0 : 2;
}

static piece_t read_piece(const search_t *search, size_t at)
{
    piece_t piece = {.end = at, .is_hex = true};

    for (char previous = 0;; piece.length++) {
        xp_character_t character = character_at(search, piece.end);
        char c = xp_character_ascii(character);

        if (!xp_is_alnum(c) || piece.length == INT16_MAX) {
            return piece;
        }
        piece.points += previous != 0 ? points_of(previous, c) : 0;
        piece.digits += xp_is_digit(c);
        piece.capitals += xp_is_upper(c);
        piece.is_hex &= xp_lower(c) <= 'f';
        piece.end += character.width;
        previous = c;
    }
}

static bool is_hex_number(const piece_t *piece)
{
    return piece->is_hex &&
           (piece->capitals == 0 || piece->capitals + piece->digits == piece->length);
}

/* A word, a number or an id, which no token runs across. Shorter pieces could be anything. */
static bool is_ordinary(const piece_t *piece, const char *text)
{
    bool is_ulid = piece->length == ULID_LENGTH && text[0] == '0' && text[1] == '1' &&
                   piece->capitals + piece->digits == piece->length;

    return (piece->length >= 5 && piece->points * 5 <= piece->length) ||
           (piece->length >= 4 && is_hex_number(piece)) || is_ulid;
}

size_t xp_token_end(const search_t *search, size_t at, bool is_in_path)
{
    size_t end = at;
    size_t next = at;
    int length = 0;
    int gain = 0;

    while (length < INT16_MAX && (end > at || length < MAX_UNDECIDED_LENGTH)) {
        piece_t piece = read_piece(search, next);

        if (is_hex_number(&piece) && piece.length > MAX_HEX_ID_LENGTH && piece.digits > 0 &&
            piece.digits < piece.length) {
            return next == at ? piece.end : end;
        }
        if (is_ordinary(&piece, search->text + next)) {
            break;
        }
        length += piece.length;
        gain += POINT_GAIN * piece.points - PAIR_COST * (piece.length > 0 ? piece.length - 1 : 0);
        if (length >= MIN_TOKEN_LENGTH && gain > 0) {
            end = piece.end;
        }
        xp_character_t joiner = character_at(search, piece.end);

        if (joiner.code != '-' && joiner.code != '_' && joiner.code != '+' &&
            (joiner.code != '/' || is_in_path)) {
            break;
        }
        next = piece.end + joiner.width;
        length++;
        gain -= JOINER_COST;
    }
    return end;
}
