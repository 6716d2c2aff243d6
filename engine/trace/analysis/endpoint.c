/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/endpoint.h"

#include <apr_strings.h>

#include "engine/base/text.h"
#include "engine/base/ascii.h"
#include "engine/redact/redact.h"
#include "engine/protocol/url.h"

enum {
    MAX_SEGMENTS = 8,
    MAX_WORD = 32,
    MAX_ACTION = 64,
    MAX_EXTENSION = 5,
    MAX_HYPHENS_IN_API_WORD = 2,
};

static const char *const METHODS[] = {"get",     "head",  "post",     "put", "delete",
                                      "options", "patch", "propfind", NULL};

/* Parameters whose value chooses the code that runs. */
static const char *const ACTION_PARAMETERS[] = {
    "controller", "option", "module", "page", "view", "task",      "action", "do",
    "wc-ajax",    "wc-api", "feed",   "list", "meta", "post_type", NULL};

/* Parameters that hold a path, for sites without URL rewriting. */
static const char *const ROUTE_PARAMETERS[] = {"rest_route", "route", "r", NULL};

/* Parameters that make a front controller show another kind of page. */
static const char *const CONTENT_PARAMETERS[] = {"p", "page_id", "cat",   "tag",    "author",
                                                 "m", "s",       "title", "search", NULL};

/* What follows one of these in a path is a name, even if it is one plain word. */
static const char *const COLLECTIONS[] = {"tag",     "category", "author",           "search",
                                          "product", "wiki",     "product-category", NULL};

static const char *const API_ROOTS[] = {"api", "wp-json", "rest", NULL};

typedef struct {
    const char *at;
    size_t length;
} span_t;

typedef struct {
    bool in_api;       /* Hyphenated words are route names here, not slugs. */
    bool in_namespace; /* Between /wp-json/ and the version. */
    bool keeps_words;  /* Whatever could be a word of a route stays. */
    bool expects_name;
    int numbers_in_a_row;
} context_t;

static size_t count_of(span_t span, bool (*test)(char))
{
    size_t count = 0;

    for (size_t i = 0; i < span.length; i++) {
        count += test(span.at[i]);
    }
    return count;
}

static bool is_hex_or_hyphen(char c)
{
    return xp_is_digit(c) || (xp_lower(c) >= 'a' && xp_lower(c) <= 'f') || c == '-';
}

static bool is_joiner(char c)
{
    return c == '-' || c == '_';
}

static bool is_name_byte(char c)
{
    return xp_is_alnum(c) || is_joiner(c) || c == '.';
}

static bool is_version(span_t word)
{
    return word.length >= 2 && word.length <= 4 &&
           ((word.at[0] == 'v' && xp_is_digit(word.at[1])) ||
            (xp_is_digit(word.at[0]) && word.at[1] == '.'));
}

static bool is_certain_id(span_t word)
{
    size_t digits = count_of(word, xp_is_digit);

    return digits == word.length ||
           memmem(word.at, word.length, XP_REDACTED, strlen(XP_REDACTED)) != NULL ||
           (digits > 0 && word.length >= 8 && count_of(word, is_hex_or_hyphen) == word.length);
}

static bool is_id(span_t word)
{
    return is_certain_id(word) ||
           (count_of(word, xp_is_digit) >= 3 && count_of(word, xp_is_alnum) == word.length);
}

static bool is_route_word(span_t word, const context_t *context)
{
    size_t joiners = count_of(word, is_joiner);

    if (word.length > MAX_WORD || count_of(word, is_name_byte) != word.length) {
        return false;
    }
    if (context->keeps_words || context->expects_name) {
        return context->keeps_words;
    }
    if (context->in_namespace || xp_starts_with(word.at, word.length, "wp-") ||
        xp_is_any_word(word.at, word.length, COLLECTIONS)) {
        return true;
    }
    if (xp_is_upper(word.at[0])) {
        return false;
    }
    return joiners == 0 || (context->in_api && joiners <= MAX_HYPHENS_IN_API_WORD &&
                            count_of(word, xp_is_digit) == 0);
}

/* "Talk:Paris" is another kind of page than "Paris". */
static void add_namespace(xp_text_t *out, span_t name)
{
    size_t length = 0;

    while (length < name.length && length < MAX_WORD &&
           (xp_is_letter(name.at[length]) || name.at[length] == '_')) {
        length++;
    }
    if (length > 0 && xp_is_upper(name.at[0]) &&
        (xp_starts_with(name.at + length, name.length - length, ":") ||
         xp_starts_with(name.at + length, name.length - length, "%3a"))) {
        xp_text_add_bytes(out, name.at, length);
        xp_text_add(out, ":");
    }
}

static void add_segment(xp_text_t *out, context_t *context, span_t word)
{
    bool is_number = count_of(word, xp_is_digit) == word.length;
    bool is_literal = false;

    if (context->keeps_words ? is_certain_id(word) : is_id(word)) {
        xp_text_add(out, "{id}");
    } else if (is_version(word) || is_route_word(word, context)) {
        xp_text_add_bytes(out, word.at, word.length);
        is_literal = true;
    } else {
        add_namespace(out, word);
        xp_text_add(out, "{slug}");
    }
    context->numbers_in_a_row = is_number ? context->numbers_in_a_row + 1 : 0;
    /* Two numbers are a date, as in /2026/03/hello. */
    context->expects_name = !context->in_api && (context->numbers_in_a_row >= 2 ||
                                                 xp_is_any_word(word.at, word.length, COLLECTIONS));
    context->in_api |= is_literal && xp_is_any_word(word.at, word.length, API_ROOTS);
    context->in_namespace = xp_is_word(word.at, word.length, "wp-json");
}

static void add_folded_path(xp_text_t *out, span_t path, context_t context)
{
    const char *end = path.at + path.length;
    int segments = 0;

    for (const char *at = path.at; at < end;) {
        const char *slash = memchr(at, '/', (size_t)(end - at));
        span_t word = {at, (size_t)((slash != NULL ? slash : end) - at)};

        at += word.length + 1;
        if (word.length == 0) {
            continue;
        }
        xp_text_add(out, "/");
        if (++segments > MAX_SEGMENTS) {
            xp_text_add(out, "*");
            return;
        }
        add_segment(out, &context, word);
    }
}

/* How much of the path names the script that ran, which is no slug whatever it looks like. */
static size_t script_prefix_length(span_t path, const char *script)
{
    const char *name = strrchr(script, '/');
    const char *found = name != NULL ? memmem(path.at, path.length, name, strlen(name)) : NULL;

    if (found == NULL) {
        return 0;
    }
    size_t length = (size_t)(found - path.at) + strlen(name);
    return length == path.length || path.at[length] == '/' ? length : 0;
}

/* The last segment's ".css", or nothing. */
static span_t extension_of(span_t path)
{
    size_t letters = 0;

    while (letters < path.length && xp_is_alnum(path.at[path.length - 1 - letters])) {
        letters++;
    }
    const char *first = path.at + path.length - letters;
    if (letters == 0 || letters > MAX_EXTENSION || letters == path.length || first[-1] != '.' ||
        !xp_is_letter(*first)) {
        return (span_t){path.at + path.length, 0};
    }
    return (span_t){first - 1, letters + 1};
}

/* @return where in `out` the script's own path ends */
static size_t add_path(xp_text_t *out, span_t path, const xp_trace_t *trace, context_t context)
{
    size_t literal = script_prefix_length(path, trace->script);
    span_t rest = {path.at + literal, path.length - literal};
    span_t extension = extension_of(rest);
    size_t length_before = out->length;

    xp_text_add_bytes(out, path.at, literal);

    size_t script_end = out->length;

    if (trace->sapi[0] == '\0' && extension.length > 0 &&
        !xp_is_word(extension.at, extension.length, ".php")) {
        const char *slash = memrchr(rest.at, '/', rest.length);

        rest.length = slash != NULL ? (size_t)(slash - rest.at) : 0;
        add_folded_path(out, rest, context);
        xp_text_add(out, "/*");
        xp_text_add_bytes(out, extension.at, extension.length);
    } else {
        add_folded_path(out, rest, context);
    }
    if (out->length == length_before) {
        xp_text_add(out, "/");
    }
    return script_end;
}

static void add_name(xp_text_t *out, const char **separator, const char *name)
{
    xp_text_add(out, *separator);
    xp_text_add(out, name);
    xp_text_add(out, "=");
    *separator = "&";
}

static bool is_action(span_t value)
{
    return value.length > 0 && value.length <= MAX_ACTION &&
           count_of(value, is_name_byte) == value.length && !is_id(value);
}

static void add_parameters(xp_text_t *out, const xp_trace_t *trace, bool is_front_controller)
{
    const char *separator = "?";
    const char *value;

    for (const char *const *name = ROUTE_PARAMETERS; is_front_controller && *name; name++) {
        if ((value = xp_trace_pair_get(trace->get, *name)) != NULL && strchr(value, '/') != NULL) {
            add_name(out, &separator, *name);
            add_folded_path(out, (span_t){value, strlen(value)},
                            (context_t){.in_api = true, .in_namespace = true});
            return;
        }
    }
    for (const char *const *name = CONTENT_PARAMETERS; is_front_controller && *name; name++) {
        if ((value = xp_trace_pair_get(trace->get, *name)) != NULL) {
            add_name(out, &separator, *name);
            if (strcmp(*name, "title") == 0) {
                add_namespace(out, (span_t){value, strlen(value)});
            }
            xp_text_add(out, "*");
        }
    }
    for (const char *const *name = ACTION_PARAMETERS; *name; name++) {
        value = xp_trace_pair_get(trace->get, *name);
        if (value == NULL && strcmp(*name, "action") == 0) {
            value = xp_trace_pair_get(trace->post, *name);
        }
        if (value != NULL && is_action((span_t){value, strlen(value)})) {
            add_name(out, &separator, *name);
            xp_text_add(out, value);
        }
    }
}

static bool is_front_controller(span_t path)
{
    static const char index[] = "/index.php";
    const size_t length = sizeof index - 1;

    return path.length <= 1 || path.at[path.length - 1] == '/' ||
           (path.length >= length && memcmp(path.at + path.length - length, index, length) == 0);
}

static bool is_method(const char *text)
{
    return text != NULL && xp_is_any_word(text, strlen(text), METHODS);
}

const char *xp_endpoint_method(const xp_trace_t *trace)
{
    const char *method = trace->route_method[0] != '\0' ? trace->route_method : trace->method;
    const char *in_form = xp_trace_pair_get(trace->post, "_method");

    if (trace->route_method[0] == '\0' && strcmp(method, "POST") == 0 && is_method(in_form)) {
        method = in_form;
    }
    char *upper = apr_pstrdup(trace->pool, is_method(method) ? method : "OTHER");

    for (char *at = upper; *at != '\0'; at++) {
        *at = (char)(xp_is_lower(*at) ? *at - 'a' + 'A' : *at);
    }
    return upper;
}

static const char *make_name(size_t *script_end, const xp_trace_t *trace, context_t context)
{
    const char *start = xp_url_path(trace->url);
    span_t path = {start, strcspn(start, "?#")};
    char buffer[XP_ENDPOINT_SIZE];
    xp_text_t out;

    *script_end = 0;
    xp_text_init(&out, buffer, sizeof buffer);
    if (trace->endpoint[0] != '\0') {
        xp_text_add(&out, trace->endpoint);
        return apr_pstrdup(trace->pool, buffer);
    }
    xp_text_add(&out, xp_endpoint_method(trace));
    if (trace->route[0] != '\0') {
        xp_text_add(&out, " ");
        xp_text_add(&out, trace->route);
    } else if (trace->status == 404) {
        /* Scanners would otherwise fill the list with paths of their choosing. */
        xp_text_add(&out, " (not found)");
    } else {
        xp_text_add(&out, " ");
        *script_end = add_path(&out, path, trace, context);
        add_parameters(&out, trace, is_front_controller(path));
    }
    /* Cutting a long name short can take back some of what was written. */
    *script_end = *script_end < out.length ? *script_end : out.length;
    return apr_pstrdup(trace->pool, buffer);
}

const char *xp_endpoint_name(const xp_trace_t *trace)
{
    size_t ignored;

    return make_name(&ignored, trace, (context_t){0});
}

const char *xp_endpoint_unfolded(size_t *start, const xp_trace_t *trace)
{
    return make_name(start, trace, (context_t){.keeps_words = true});
}
