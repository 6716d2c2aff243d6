/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/alerts/receiver.h"

#include <string.h>

#include <apr_cstr.h>
#include <apr_strings.h>
#include <apr_uri.h>

#include "engine/base/hash.h"

#define MAX_RECIPIENTS 10
#define MAX_ADDRESS 254
#define MAX_LINK 300
#define ALERTMANAGER_PATH "/api/v2/alerts"

static const char *const FORMATS[] = {"json", "slack", "discord", "teams", "alertmanager", "mail"};

const char *xp_alert_format_name(xp_alert_format_t format)
{
    return FORMATS[format];
}

static bool is_plain(const char *text, const char *forbidden)
{
    for (const char *at = text; *at != '\0'; at++) {
        if ((unsigned char)*at <= ' ' || (unsigned char)*at > '~' || strchr(forbidden, *at)) {
            return false;
        }
    }
    return true;
}

static bool is_address(const char *text)
{
    const char *at = strchr(text, '@');

    return at != NULL && at > text && at[1] != '\0' && strlen(text) <= MAX_ADDRESS &&
           is_plain(text, "<>,;:\"\\()");
}

static bool has_scheme(const apr_uri_t *uri, const char *plain)
{
    size_t length = strlen(plain);

    return uri->scheme != NULL && uri->hostname != NULL && uri->hostname[0] != '\0' &&
           apr_cstr_casecmpn(uri->scheme, plain, length) == 0 &&
           (uri->scheme[length] == '\0' || apr_cstr_casecmp(uri->scheme + length, "s") == 0);
}

static bool set_format(xp_receiver_t *receiver, xp_problem_t *problem, const char *name)
{
    for (xp_alert_format_t format = 0; format < XP_FORMAT_MAIL; format++) {
        if (apr_cstr_casecmp(name, FORMATS[format]) == 0) {
            receiver->format = format;
            return true;
        }
    }
    return xp_problem_set(problem, 0, "format= takes json, slack, discord, teams or alertmanager");
}

static bool set_link(xp_receiver_t *receiver, xp_problem_t *problem, const char *link,
                     apr_pool_t *pool)
{
    apr_uri_t uri;

    if (apr_uri_parse(pool, link, &uri) != APR_SUCCESS || !has_scheme(&uri, "http") ||
        uri.user != NULL || !is_plain(link, "<>|\"?#") || strlen(link) > MAX_LINK) {
        return xp_problem_set(problem, 0,
                              "link= takes the dashboard's address, such as "
                              "https://example.com/xprof/, without a password or a query");
    }
    receiver->link = apr_pstrcat(pool, link, link[strlen(link) - 1] == '/' ? "" : "/", NULL);
    return true;
}

static bool add_recipients(xp_receiver_t *receiver, xp_problem_t *problem, const char *list,
                           apr_pool_t *pool)
{
    apr_cstr_split_append(receiver->to, list, ",", true, pool);
    for (int i = 0; i < receiver->to->nelts; i++) {
        if (i == MAX_RECIPIENTS || !is_address(APR_ARRAY_IDX(receiver->to, i, const char *))) {
            return xp_problem_set(problem, 0,
                                  "to= takes up to %d addresses such as ops@example.com, with "
                                  "commas between them",
                                  MAX_RECIPIENTS);
        }
    }
    return true;
}

static bool add_option(xp_receiver_t *receiver, xp_problem_t *problem, const char *text,
                       apr_pool_t *pool)
{
    bool is_mail = receiver->format == XP_FORMAT_MAIL;
    const char *value;

    if ((value = apr_cstr_skip_prefix(text, "link="))) {
        return set_link(receiver, problem, value, pool);
    }
    if (!is_mail && (value = apr_cstr_skip_prefix(text, "format="))) {
        return set_format(receiver, problem, value);
    }
    if (is_mail && (value = apr_cstr_skip_prefix(text, "to="))) {
        return add_recipients(receiver, problem, value, pool);
    }
    if (is_mail && (value = apr_cstr_skip_prefix(text, "from="))) {
        receiver->from = apr_pstrdup(pool, value);
        return is_address(value) ||
               xp_problem_set(problem, 0, "from= takes an address such as xprof@example.com");
    }
    return xp_problem_set(problem, 0, "after %s URL it takes only %s and link=",
                          is_mail ? "an SMTP" : "an HTTP", is_mail ? "from=, to=" : "format=");
}

/* It is stored, so it leaves out the password and is too short to reveal a token in the URL. */
static const char *key_of(const xp_receiver_t *receiver, const apr_uri_t *uri, apr_pool_t *pool)
{
    uint64_t hash =
        xp_hash_text(apr_uri_unparse(pool, uri, APR_URI_UNP_OMITPASSWORD), receiver->format);

    hash = xp_hash_text(apr_array_pstrcat(pool, receiver->to, ','), hash);
    return apr_psprintf(pool, "%08x", (uint32_t)hash);
}

bool xp_receiver_parse(xp_receiver_t *receiver, xp_problem_t *problem, char *const *arguments,
                       int count, apr_pool_t *pool)
{
    apr_uri_t uri;

    if (count == 0 || apr_uri_parse(pool, arguments[0], &uri) != APR_SUCCESS ||
        !is_plain(arguments[0], "") || !(has_scheme(&uri, "http") || has_scheme(&uri, "smtp"))) {
        return xp_problem_set(problem, 0,
                              "it takes first a URL that starts with http://, https://, smtp:// or "
                              "smtps:// (percent-encode any of / ? # @ %% in a password)");
    }
    *receiver =
        (xp_receiver_t){.url = apr_pstrdup(pool, arguments[0]),
                        .has_password = uri.password != NULL,
                        .format = has_scheme(&uri, "smtp") ? XP_FORMAT_MAIL : XP_FORMAT_JSON,
                        .to = apr_array_make(pool, 1, sizeof(const char *))};
    for (int i = 1; i < count; i++) {
        if (!add_option(receiver, problem, arguments[i], pool)) {
            return false;
        }
    }
    if (receiver->format == XP_FORMAT_ALERTMANAGER && (!uri.path || strcmp(uri.path, "/") == 0)) {
        uri.path = ALERTMANAGER_PATH;
        receiver->url = apr_uri_unparse(pool, &uri, APR_URI_UNP_REVEALPASSWORD);
    }
    receiver->key = key_of(receiver, &uri, pool);
    return receiver->format != XP_FORMAT_MAIL || (receiver->from && receiver->to->nelts > 0) ||
           xp_problem_set(problem, 0, "an SMTP URL needs from= and to=");
}
