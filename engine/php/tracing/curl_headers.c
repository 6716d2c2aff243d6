/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/curl_headers.h"

#include "engine/php/core/builtin.h"
#include "engine/php/tracing/propagation.h"
#include "engine/protocol/url.h"

#define OPTION_HTTPHEADER 10023
#define MAX_BYTES ((size_t)32 << 10)

static xp_builtin_t set_option;

void xp_curl_headers_install(void)
{
    set_option = xp_builtin_find("curl_setopt");
}

void xp_curl_headers_clear(xp_curl_headers_t *headers, bool is_empty)
{
    free(headers->lines);
    headers->lines = NULL;
    headers->length = 0;
    headers->is_extended = false;
    headers->is_known = is_empty && xp_propagation_is_on();
}

static bool append(xp_curl_headers_t *headers, const char *bytes, size_t length)
{
    char *lines = headers->length + length <= MAX_BYTES
                      ? realloc(headers->lines, headers->length + length)
                      : NULL;

    if (lines) {
        memcpy(lines + headers->length, bytes, length);
        headers->lines = lines;
        headers->length += length;
    }
    return lines != NULL;
}

void xp_curl_headers_copy(xp_curl_headers_t *copy, const xp_curl_headers_t *original)
{
    copy->is_extended = original->is_extended;
    copy->is_known = original->is_known &&
                     (original->length == 0 || append(copy, original->lines, original->length));
}

void xp_curl_headers_follow(xp_curl_headers_t *headers, const zval *list)
{
    zval *line;

    xp_curl_headers_clear(headers, true);
    ZEND_HASH_FOREACH_VAL(Z_ARRVAL_P(list), line) {
        ZVAL_DEREF(line);
        /* Making a string of anything else could run the site's code. */
        headers->is_known = headers->is_known && Z_TYPE_P(line) == IS_STRING &&
                            append(headers, Z_STRVAL_P(line), strlen(Z_STRVAL_P(line)) + 1);
    }
    ZEND_HASH_FOREACH_END();
}

static bool has_own(const xp_curl_headers_t *headers)
{
    for (size_t at = 0; at < headers->length; at += strlen(headers->lines + at) + 1) {
        if (xp_propagation_is_own(headers->lines + at, headers->length - at)) {
            return true;
        }
    }
    return false;
}

/* @param ours NULL for none */
static void set_list(xp_curl_headers_t *headers, const zval *handle, const xp_propagation_t *ours)
{
    zval arguments[3];
    zval result;

    ZVAL_COPY_VALUE(&arguments[0], handle);
    ZVAL_LONG(&arguments[1], OPTION_HTTPHEADER);
    array_init(&arguments[2]);
    for (size_t at = 0; at < headers->length; at += strlen(headers->lines + at) + 1) {
        add_next_index_string(&arguments[2], headers->lines + at);
    }
    if (ours) {
        add_next_index_string(&arguments[2], ours->parent);
    }
    if (ours && ours->state[0] != '\0') {
        add_next_index_string(&arguments[2], ours->state);
    }
    xp_builtin_call(&result, &set_option, arguments, 3);
    zval_ptr_dtor(&arguments[2]);
    headers->is_extended = ours && Z_TYPE(result) == IS_TRUE;
}

void xp_curl_headers_restore(xp_curl_headers_t *headers, const zval *handle)
{
    if (headers->is_known && headers->is_extended) {
        set_list(headers, handle, NULL);
    }
}

uint64_t xp_curl_headers_extend(xp_curl_headers_t *headers, const zval *handle, const char *url)
{
    bool has_scheme = strncmp(url + strcspn(url, ":/?#"), "://", 3) == 0;
    xp_propagation_t ours;

    if (headers->is_known && (!has_scheme || xp_url_is_http(url)) && !has_own(headers) &&
        xp_propagation_make(&ours, url)) {
        set_list(headers, handle, &ours);
        return headers->is_extended ? ours.span_id : 0;
    }
    xp_curl_headers_restore(headers, handle);
    return 0;
}
