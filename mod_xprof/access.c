/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/access.h"

#include <arpa/inet.h>

#include <apr_strings.h>
#include <apr_uri.h>
#include <http_vhost.h>

#include "mod_xprof/config.h"

static const char *header(const request_rec *r, const char *name)
{
    return apr_table_get(r->headers_in, name);
}

static bool is_one_of(const char *value, const char *first, const char *second)
{
    return ap_cstr_casecmp(value, first) == 0 || ap_cstr_casecmp(value, second) == 0;
}

static bool is_loopback_address(const char *text)
{
    struct in_addr v4;
    struct in6_addr v6;

    if (inet_pton(AF_INET, text, &v4) == 1) {
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    }
    return inet_pton(AF_INET6, text, &v6) == 1 &&
           (IN6_IS_ADDR_LOOPBACK(&v6) ||
            (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET));
}

/** What `Require local` admits. */
static bool is_from_this_machine(const request_rec *r)
{
    return is_loopback_address(r->useragent_ip) ||
           apr_sockaddr_equal(r->useragent_addr, r->connection->local_addr);
}

static const char *forwarding_header(const request_rec *r)
{
    static const char *const names[] = {
        "Forwarded",         "X-Forwarded-For",
        "X-Forwarded-Host",  "X-Forwarded-Server",
        "X-Forwarded-Proto", "X-Real-IP",
        "X-Client-IP",       "True-Client-IP",
        "CF-Connecting-IP",  "Via",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (header(r, names[i])) {
            return names[i];
        }
    }
    return NULL;
}

static bool asks_for_this_server(request_rec *r)
{
    const char *host = r->hostname;

    return !host || is_loopback_address(host) || strcmp(host, r->connection->local_ip) == 0 ||
           ap_cstr_casecmp(host, "localhost") == 0 ||
           ap_matches_request_vhost(r, host, r->server->port);
}

/** Behind a proxy on this machine, and through DNS rebinding, strangers look like loopback. */
static const char *proxy_refusal(request_rec *r)
{
    const char *forwarding = forwarding_header(r);

    if (forwarding) {
        return apr_psprintf(r->pool,
                            "This request came through a proxy (it has the header %s), so its "
                            "address proves nothing. Protect the profiler with authentication, "
                            "such as \"Require valid-user\".",
                            forwarding);
    }
    /* Browsers and curl speak HTTP/1.1. nginx's plain proxy_pass leaves no other sign. */
    if (r->proto_num < HTTP_VERSION(1, 1)) {
        return "This request is in HTTP/1.0, as from a proxy such as nginx, so its address proves "
               "nothing. Protect the profiler with authentication, such as \"Require "
               "valid-user\".";
    }
    if (!asks_for_this_server(r)) {
        return "This request's Host is not one of this server's names, so it may have come "
               "through a proxy. Add the name with ServerAlias, or protect the profiler with "
               "authentication, such as \"Require valid-user\".";
    }
    return NULL;
}

const char *xp_access_refusal(request_rec *r)
{
    const xp_section_t *section = &xp_dir_config(r)->section;

    if (!section->is_mount) {
        return "The handler " XP_HANDLER " works only where the server's own configuration has "
               "\"SetHandler " XP_HANDLER "\" in a <Location> section, never from .htaccess.";
    }
    if (r->main) {
        return "The profiler cannot be included in another page.";
    }
    if (r->user && r->user[0]) {
        return NULL;
    }
    if (!(section->guarded_methods & (AP_METHOD_BIT << r->method_number))) {
        return "The profiler is not protected. Add a Require line, such as \"Require valid-user\" "
               "or \"Require local\", to the section with \"SetHandler " XP_HANDLER "\", and "
               "put that section after any wider one that has a Require too.";
    }
    return is_from_this_machine(r) ? proxy_refusal(r) : NULL;
}

static bool is_on_this_host(request_rec *r, const char *url)
{
    const char *host = header(r, "Host");
    apr_uri_t parsed;

    return host && apr_uri_parse(r->pool, url, &parsed) == APR_SUCCESS && parsed.hostinfo &&
           ap_cstr_casecmp(parsed.hostinfo, host) == 0;
}

bool xp_access_is_from_another_site(request_rec *r)
{
    const char *site = header(r, "Sec-Fetch-Site");
    const char *origin = header(r, "Origin");
    const char *referrer = header(r, "Referer");

    return (site && !is_one_of(site, "same-origin", "none")) ||
           (origin && !is_on_this_host(r, origin)) || (referrer && !is_on_this_host(r, referrer));
}

/** Browsers send Sec-Fetch-Dest only over HTTPS and to localhost; Accept tells the rest. */
static bool is_embedded(const request_rec *r)
{
    static const char *const media[] = {"image/", "audio/", "video/", "font/", "text/css"};
    const char *destination = header(r, "Sec-Fetch-Dest");
    const char *accept = header(r, "Accept");

    for (size_t i = 0; accept && i < sizeof media / sizeof *media; i++) {
        if (ap_cstr_casecmpn(accept, media[i], strlen(media[i])) == 0) {
            return true;
        }
    }
    return (destination && !is_one_of(destination, "empty", "document")) ||
           header(r, "Sec-Purpose");
}

const char *xp_access_change_refusal(request_rec *r)
{
    if (xp_access_is_from_another_site(r)) {
        return "This route changes the profiler's state, so it refuses requests from another "
               "site. A proxy in front must pass the Host header on unchanged.";
    }
    if (is_embedded(r)) {
        return "This route changes the profiler's state, so it cannot be loaded as an image, a "
               "frame or another part of a page, or ahead of time.";
    }
    return NULL;
}
