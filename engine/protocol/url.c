/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/protocol/url.h"

#include <apr_strings.h>

#include "engine/base/ascii.h"
#include "engine/base/text.h"

/* The longest name in the DNS, and a port. */
#define MAX_HOST 260

static const char *skip_scheme(const char *url)
{
    const char *end = url + strcspn(url, ":/?#");

    return strncmp(end, "://", 3) == 0 ? end + 3 : url;
}

const char *xp_url_path(const char *url)
{
    const char *authority = skip_scheme(url);

    return authority + strcspn(authority, "/?#");
}

static const char *find_host(size_t *length, const char *url)
{
    const char *start = skip_scheme(url);
    const char *end = xp_url_path(url);
    const char *at_sign = memrchr(start, '@', (size_t)(end - start));

    start = at_sign != NULL ? at_sign + 1 : start;
    *length = (size_t)(end - start);
    return start;
}

const char *xp_url_host(const char *url, apr_pool_t *pool)
{
    size_t length;
    const char *start = find_host(&length, url);

    length = xp_utf8_whole_length(start, length < MAX_HOST ? length : MAX_HOST);
    char *host = apr_pstrmemdup(pool, start, length);

    for (size_t i = 0; i < length; i++) {
        host[i] = xp_lower(host[i]);
    }
    return host;
}

static bool is_https(const char *url)
{
    return xp_starts_with(url, strnlen(url, sizeof "https://"), "https://");
}

bool xp_url_is_http(const char *url)
{
    return is_https(url) || xp_starts_with(url, strnlen(url, sizeof "http://"), "http://");
}

/* The length of a host without its port. An IPv6 address has colons too, within brackets. */
static size_t name_length(const char *host, size_t length)
{
    const char *colon = memrchr(host, ':', length);

    return colon != NULL && host[length - 1] != ']' ? (size_t)(colon - host) : length;
}

bool xp_url_has_host(const char *url, const char *pattern)
{
    size_t length;
    const char *host = find_host(&length, url);
    bool is_domain = pattern[0] == '*';
    const char *wanted = pattern + is_domain;
    size_t wanted_length = name_length(wanted, strlen(wanted));
    const char *wanted_port = wanted + wanted_length;
    size_t name = name_length(host, length);
    bool has_port = name == length ? strcmp(wanted_port, is_https(url) ? ":443" : ":80") == 0
                                   : xp_is_word(host + name, length - name, wanted_port);

    return (is_domain ? name > wanted_length : name == wanted_length) &&
           strncasecmp(host + name - wanted_length, wanted, wanted_length) == 0 &&
           (wanted_port[0] == '\0' || has_port);
}

bool xp_url_is_served_by(const char *url, const char *peer)
{
    size_t length;
    const char *host = find_host(&length, url);

    return strncmp(peer, host, length) == 0 &&
           (peer[length] == '\0' || strcmp(peer + length, is_https(url) ? ":443" : ":80") == 0);
}
