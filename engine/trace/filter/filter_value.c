/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/filter/filter_value.h"

#include <math.h>

#include <apr_strings.h>

#include "engine/base/ascii.h"
#include "engine/base/number.h"
#include "engine/base/text.h"
#include "engine/base/units.h"
#include "engine/trace/analysis/findings.h"

/* Any other backslash stands for itself, so that "App\Model" needs no care. */
static bool read_string(const char **value, xp_scanner_t *in, apr_pool_t *pool)
{
    const char *start = in->at;
    char *text = apr_palloc(pool, strlen(start));
    size_t length = 0;
    const char *at = start + 1;

    for (; *at != '"'; at++) {
        if (*at == '\0') {
            return xp_scan_fail(in, start, "this string lacks its closing \".");
        }
        at += at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
        text[length++] = *at;
    }
    in->at = at + 1;
    *value = xp_text_clean(text, length, pool);
    return true;
}

/* A word ends at white space, at a ) that it did not open, and before a comma that ends it. */
static size_t bare_length(const char *start)
{
    size_t length = 0;

    for (int open = 0; start[length] != '\0' && start[length] != '}' &&
                       !xp_is_space(start[length]) && strncmp(start + length, "\u00A0", 2) != 0;
         length++) {
        open += (start[length] == '(') - (start[length] == ')');
        if (open < 0) {
            break;
        }
    }
    return length - (length > 1 && start[length - 1] == ',');
}

bool xp_filter_read_text(const char **text, xp_scanner_t *in, apr_pool_t *pool)
{
    xp_scan_spaces(in);
    const char *start = in->at;
    size_t length = bare_length(start);

    if (*start == '"') {
        return read_string(text, in, pool);
    }
    if (length == 0) {
        return xp_scan_fail(in, start, "a value is expected.");
    }
    if (*start == '\'' || strncmp(start, "\u201C", 3) == 0 || strncmp(start, "\u2018", 3) == 0) {
        return xp_scan_fail(in, start, "put strings between straight double quotes.");
    }
    in->at += length;
    *text = xp_text_clean(start, length, pool);
    return true;
}

static bool read_boolean(xp_key_value_t *value)
{
    value->number = xp_is_word(value->text, strlen(value->text), "true");
    return value->number != 0 || xp_is_word(value->text, strlen(value->text), "false");
}

static bool read_amount(xp_key_value_t *value)
{
    uint64_t amount;

    if (value->type == XP_KEY_TIME && xp_parse_duration(&amount, value->text)) {
        value->number = (double)amount / 1000;
    } else if (value->type == XP_KEY_SIZE && xp_parse_size(&amount, value->text)) {
        value->number = (double)amount;
    } else if (xp_number_parse(&value->number, value->text, XP_NUMBER_SIGN | XP_NUMBER_EXPONENT)) {
        value->number = value->type == XP_KEY_TIME ? round(value->number * 1e6) : value->number;
    } else {
        return false;
    }
    return true;
}

/* Reads the "ms" of "500 ms". No key has the name of a unit. */
static void take_unit(xp_key_value_t *value, xp_scanner_t *in, apr_pool_t *pool)
{
    xp_scanner_t ahead = *in;
    const char *word;

    if (xp_filter_read_text(&word, &ahead, pool) && xp_is_letter(*word)) {
        xp_key_value_t joined = {value->type, apr_pstrcat(pool, value->text, word, NULL), 0};

        if (read_amount(&joined)) {
            *value = joined;
            *in = ahead;
        }
    }
}

static bool read_address(xp_filter_t *term, const xp_scanner_t *in, const char *where,
                         apr_pool_t *pool)
{
    xp_network_t *network = apr_palloc(pool, sizeof *network);

    if (!xp_network_parse(network, term->value.text)) {
        return xp_scan_fail(in, where,
                            "%.60s is neither an address such as 192.0.2.7 or 2001:db8::7, nor a "
                            "range such as 192.0.2.0/24.",
                            term->value.text);
    }
    term->value.text = xp_network_format(network, pool);
    term->range = network->is_range ? network : NULL;
    return true;
}

static bool check_finding(const char *name, const xp_scanner_t *in, const char *where,
                          apr_pool_t *pool)
{
    const char *known = xp_finding_name(0);

    for (xp_finding_kind_t kind = 0; kind < XP_FINDING_KIND_COUNT; kind++) {
        if (strcmp(name, xp_finding_name(kind)) == 0) {
            return true;
        }
        known = kind > 0 ? apr_pstrcat(pool, known, ", ", xp_finding_name(kind), NULL) : known;
    }
    return xp_scan_fail(in, where, "a finding is one of %s.", known);
}

bool xp_filter_read_value(xp_filter_t *term, xp_scanner_t *in, apr_pool_t *pool)
{
    static const char *const expected[] = {"true or false", "a number",
                                           "seconds, or a time such as 250ms",
                                           "bytes, or a size such as 64M"};
    xp_key_value_t *value = &term->value;

    xp_scan_spaces(in);
    const char *start = in->at;
    bool is_quoted = *start == '"';
    if (!xp_filter_read_text(&value->text, in, pool)) {
        return false;
    }
    value->type = term->key->type;
    if (value->type == XP_KEY_ANY) {
        bool is_plain = is_quoted || term->op >= XP_OP_CONTAINS;

        value->type = xp_op_is_ordering(term->op) ? XP_KEY_NUMBER
                      : is_plain                  ? XP_KEY_STRING
                      : read_boolean(value)       ? XP_KEY_BOOLEAN
                      : read_amount(value)        ? XP_KEY_NUMBER
                                                  : XP_KEY_STRING;
    }
    if (value->type == XP_KEY_STRING) {
        if (term->op >= XP_OP_CONTAINS) {
            return true;
        }
        if (term->key->form == XP_FORM_ADDRESS) {
            return read_address(term, in, start, pool);
        }
        return strcmp(term->key->name, "finding") != 0 ||
               check_finding(value->text, in, start, pool);
    }
    if (value->type == XP_KEY_TIME || value->type == XP_KEY_SIZE) {
        take_unit(value, in, pool);
    }
    return (value->type == XP_KEY_BOOLEAN ? read_boolean(value) : read_amount(value)) ||
           xp_scan_fail(in, start, "%s%.40s takes %s.", term->key->name, term->suffix,
                        expected[value->type]);
}
