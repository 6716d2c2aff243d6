/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/alerts/formats.h"

#include <string.h>

#include <apr_strings.h>
#include <apr_time.h>

#include "engine/base/text.h"
#include "engine/watch/explain/words.h"
#include "engine/watch/records/view.h"

/*
 * Discord takes 2,000 characters, and escaping can double a text. Slack takes 3,000 in a block,
 * and Teams 28 KB. With a link of 300, these sizes fit them all.
 */
#define TITLE_SIZE 160
#define TEXT_SIZE 640
#define LONG_TEXT_SIZE 2800

#define SUMMARY_LINES 10

/* Alertmanager announces a recovery at an alert's end, so each renewal moves that on. */
#define ALERT_LIFE_US (5 * XP_MINUTE)

/* In base 64 this makes an encoded word within the 75 characters of RFC 2047. */
#define ENCODED_WORD_BYTES 39

#define DISCORD_SUPPRESS_EMBEDS 4

typedef struct {
    const char *event;
    const char *title;
    const char *text;
    const char *link; /* Or NULL. */
} wording_t;

static const char *shorten(const char *text, size_t size, apr_pool_t *pool)
{
    char *brief = apr_palloc(pool, size);

    xp_text_copy(brief, size, text, strlen(text));
    return brief;
}

/* No text of a request may start a line of its own. */
static const char *one_line(const char *text, apr_pool_t *pool)
{
    char *line = apr_pstrdup(pool, text);

    for (char *at = line; *at != '\0'; at++) {
        *at = (char)((unsigned char)*at < ' ' || *at == 0x7F ? ' ' : *at);
    }
    return line;
}

static const char *title_of(const json_t *incident, apr_pool_t *pool)
{
    static const char *const words[][2] = {{"slower", "Slower"},
                                           {"failing", "Failing"},
                                           {"new-error", "New error"},
                                           {"saturated", "No free workers"},
                                           {"job-missed", "Job stopped"}};
    const char *endpoint = xp_json_string_at(incident, "endpoint");
    const char *vhost = xp_json_string_at(incident, "vhost");
    const char *kind = "Incident";

    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        kind = xp_record_has(incident, "kind", words[i][0]) ? words[i][1] : kind;
    }
    return one_line(apr_psprintf(pool, "%s%s%s%s on %s",
                                 xp_record_time(incident, "end") > 0 ? "[Over] " : "", kind,
                                 endpoint[0] != '\0' ? ": " : "", shorten(endpoint, 80, pool),
                                 vhost[0] != '\0' ? vhost : xp_json_string_at(incident, "host")),
                    pool);
}

static const char *text_of(const json_t *incident, apr_pool_t *pool)
{
    const char *message = one_line(xp_json_string_at(incident, "message"), pool);
    int64_t others = xp_json_number_at(incident, "endpoint_count") - 1;
    int64_t end_us = xp_record_time(incident, "end");

    if (others > 0) {
        message = apr_psprintf(pool, "%s It also affects %s.", message,
                               xp_words_count(others, "other endpoint", "other endpoints", pool));
    }
    if (json_is_true(json_object_get(incident, "accepted"))) {
        return apr_pstrcat(pool, "This has lasted a day, and now counts as normal: ", message,
                           NULL);
    }
    return end_us == 0
               ? message
               : apr_psprintf(pool, "This ended after %s: %s",
                              xp_words_duration(end_us - xp_record_time(incident, "start"), pool),
                              message);
}

static const char *link_to(const xp_receiver_t *receiver, const json_t *incident, apr_pool_t *pool)
{
    return receiver->link == NULL ? NULL
                                  : apr_pstrcat(pool, receiver->link, "#/changes",
                                                incident != NULL ? "/incident/" : "",
                                                xp_json_string_at(incident, "id"), NULL);
}

static wording_t summarize(const json_t *incidents, const char *host, apr_pool_t *pool)
{
    size_t count = json_array_size(incidents);
    const char *text = "";
    size_t ended = 0;

    for (size_t i = 0; i < count; i++) {
        const json_t *incident = json_array_get(incidents, i);

        ended += xp_record_time(incident, "end") > 0;
        if (i < SUMMARY_LINES) {
            text = apr_pstrcat(pool, text, i > 0 ? "\n" : "", title_of(incident, pool), NULL);
        }
    }
    if (count > SUMMARY_LINES) {
        text = apr_psprintf(pool, "%s\nand %d more", text, (int)(count - SUMMARY_LINES));
    }
    return (wording_t){"summary",
                       apr_psprintf(pool, "%s and %d ended on %s",
                                    xp_words_count((int64_t)(count - ended), "incident opened",
                                                   "incidents opened", pool),
                                    (int)ended, host),
                       text, NULL};
}

static wording_t word(const xp_receiver_t *receiver, const json_t *incidents, const char *host,
                      apr_pool_t *pool)
{
    const json_t *only = json_array_size(incidents) == 1 ? json_array_get(incidents, 0) : NULL;
    wording_t wording = {"test", apr_pstrcat(pool, "A test from mod_xprof on ", host, NULL),
                         "Incidents will be announced here.", NULL};

    if (only != NULL) {
        wording = (wording_t){xp_record_time(only, "end") > 0 ? "end" : "open",
                              title_of(only, pool), text_of(only, pool), NULL};
    } else if (json_array_size(incidents) > 1) {
        wording = summarize(incidents, host, pool);
    }
    wording.title = shorten(wording.title, TITLE_SIZE, pool);
    wording.text = shorten(
        wording.text, receiver->format == XP_FORMAT_DISCORD ? TEXT_SIZE : LONG_TEXT_SIZE, pool);
    wording.link = link_to(receiver, only, pool);
    return wording;
}

static json_t *write_json(const wording_t *wording, const json_t *incidents, const char *host)
{
    json_t *shown = json_array();

    for (size_t i = 0; i < json_array_size(incidents); i++) {
        json_array_append_new(shown, xp_view_public(json_array_get(incidents, i)));
    }
    return json_pack("{ss so ss ss ss? so}", "event", wording->event, "host", xp_json_text(host),
                     "title", wording->title, "text", wording->text, "link", wording->link,
                     "incidents", shown);
}

static const char *escape_for_slack(const char *text, apr_pool_t *pool)
{
    char *escaped = apr_palloc(pool, 5 * strlen(text) + 1);
    char *at = escaped;

    for (*at = '\0'; *text != '\0'; text++) {
        at = stpcpy(at, *text == '&'   ? "&amp;"
                        : *text == '<' ? "&lt;"
                        : *text == '>' ? "&gt;"
                                       : (const char[]){*text, '\0'});
    }
    return escaped;
}

/* Slack reads nothing in a plain_text block as a mention, a link or markup. */
static json_t *write_slack(const wording_t *wording, apr_pool_t *pool)
{
    json_t *blocks =
        json_pack("[{ss s{ss ss sb}}]", "type", "section", "text", "type", "plain_text", "text",
                  apr_pstrcat(pool, wording->title, "\n", wording->text, NULL), "emoji", false);

    if (wording->link != NULL) {
        json_array_append_new(
            blocks, json_pack("{ss s{ss ss}}", "type", "section", "text", "type", "mrkdwn", "text",
                              apr_pstrcat(pool, "<", escape_for_slack(wording->link, pool),
                                          "|Open the dashboard>", NULL)));
    }
    return json_pack("{ss sb sb so}", "text", escape_for_slack(wording->title, pool), "mrkdwn",
                     false, "unfurl_links", false, "blocks", blocks);
}

/* Discord takes a backslash before any punctuation. The colon would start a link or an emoji. */
static const char *escape_for_discord(const char *text, apr_pool_t *pool)
{
    char *escaped = apr_pcalloc(pool, 2 * strlen(text) + 1);

    for (char *at = escaped; *text != '\0'; text++) {
        if (strchr("\\*_~`|<>[]#@:-", *text) != NULL) {
            *at++ = '\\';
        }
        *at++ = *text;
    }
    return escaped;
}

static json_t *write_discord(const wording_t *wording, apr_pool_t *pool)
{
    const char *content =
        apr_psprintf(pool, "**%s**\n%s%s%s", escape_for_discord(wording->title, pool),
                     escape_for_discord(wording->text, pool), wording->link != NULL ? "\n" : "",
                     wording->link != NULL ? wording->link : "");

    return json_pack("{ss s{s[]} si}", "content", content, "allowed_mentions", "parse", "flags",
                     DISCORD_SUPPRESS_EMBEDS);
}

/* A TextBlock would read Markdown. A TextRun does not. */
static json_t *text_run(const char *text, const char *weight)
{
    return json_pack("{ss s[{ss ss ss}]}", "type", "RichTextBlock", "inlines", "type", "TextRun",
                     "text", text, "weight", weight);
}

static json_t *write_teams(const wording_t *wording, apr_pool_t *pool)
{
    json_t *body = json_pack("[o]", text_run(wording->title, "Bolder"));
    char *rest;

    for (const char *line = apr_strtok(apr_pstrdup(pool, wording->text), "\n", &rest); line != NULL;
         line = apr_strtok(NULL, "\n", &rest)) {
        json_array_append_new(body, text_run(line, "Default"));
    }
    json_t *actions = wording->link == NULL
                          ? json_array()
                          : json_pack("[{ss ss ss}]", "type", "Action.OpenUrl", "title",
                                      "Open the dashboard", "url", wording->link);

    return json_pack("{ss s[{ss s{ss ss so so}}]}", "type", "message", "attachments", "contentType",
                     "application/vnd.microsoft.card.adaptive", "content", "type", "AdaptiveCard",
                     "version", "1.2", "body", body, "actions", actions);
}

static json_t *rfc3339(int64_t time_us)
{
    char text[sizeof "2026-01-01T00:00:00Z"];
    apr_time_exp_t time;
    apr_size_t length;

    apr_time_exp_gmt(&time, time_us);
    apr_strftime(text, &length, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &time);
    return json_stringn(text, length);
}

static json_t *alert_of(json_t *labels, const wording_t *wording, int64_t start_us, int64_t end_us)
{
    return json_pack("{so s{ss ss} so so ss*}", "labels", labels, "annotations", "summary",
                     wording->title, "description", wording->text, "startsAt", rfc3339(start_us),
                     "endsAt", rfc3339(xp_most(start_us, end_us)), "generatorURL", wording->link);
}

/* Alertmanager groups alerts by itself, so it gets no summary. */
static json_t *write_alertmanager(const xp_receiver_t *receiver, const json_t *incidents,
                                  const char *host, int64_t now_us, apr_pool_t *pool)
{
    json_t *alerts = json_array();
    json_t *incident;
    size_t i;

    json_array_foreach(incidents, i, incident) {
        wording_t wording = word(receiver, xp_json_pack(pool, "[O]", incident), host, pool);
        int64_t end_us = xp_record_time(incident, "end");
        json_t *labels = json_pack("{ss ss ss ss ss}", "alertname", "XProfIncident", "kind",
                                   xp_json_string_at(incident, "kind"), "incident",
                                   xp_json_string_at(incident, "id"), "vhost",
                                   xp_json_string_at(incident, "vhost"), "endpoint",
                                   one_line(xp_json_string_at(incident, "endpoint"), pool));

        json_array_append_new(alerts, alert_of(labels, &wording, xp_record_time(incident, "start"),
                                               end_us > 0 ? end_us : now_us + ALERT_LIFE_US));
    }
    if (json_array_size(incidents) == 0) {
        wording_t wording = word(receiver, incidents, host, pool);

        json_array_append_new(alerts, alert_of(json_pack("{ss}", "alertname", "XProfTest"),
                                               &wording, now_us, now_us + ALERT_LIFE_US));
    }
    return alerts;
}

static const char *encode_header(const char *text, apr_pool_t *pool)
{
    const char *header = "";

    for (size_t length; *text != '\0'; text += length) {
        length = strlen(text) > ENCODED_WORD_BYTES ? xp_utf8_floor(text, ENCODED_WORD_BYTES)
                                                   : strlen(text);
        header =
            apr_psprintf(pool, "%s%s=?UTF-8?B?%s?=", header, header[0] != '\0' ? "\r\n " : "",
                         xp_json_string_at(xp_json_keep(xp_json_base64(text, length), pool), ""));
    }
    return header;
}

xp_alert_t xp_alert_write(const xp_receiver_t *receiver, const json_t *incidents, const char *host,
                          int64_t now_us, apr_pool_t *pool)
{
    wording_t wording = word(receiver, incidents, host, pool);
    json_t *body;

    switch (receiver->format) {
    case XP_FORMAT_MAIL:
        return (xp_alert_t){encode_header(wording.title, pool),
                            apr_pstrcat(pool, wording.text, "\n\n", wording.link, "\n", NULL)};
    case XP_FORMAT_SLACK:
        body = write_slack(&wording, pool);
        break;
    case XP_FORMAT_DISCORD:
        body = write_discord(&wording, pool);
        break;
    case XP_FORMAT_TEAMS:
        body = write_teams(&wording, pool);
        break;
    case XP_FORMAT_ALERTMANAGER:
        body = write_alertmanager(receiver, incidents, host, now_us, pool);
        break;
    default:
        body = write_json(&wording, incidents, host);
    }
    return (xp_alert_t){NULL, xp_json_dump(xp_json_keep(body, pool), pool)};
}
