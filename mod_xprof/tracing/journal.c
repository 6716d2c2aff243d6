/* SPDX-License-Identifier: Apache-2.0 */
/* Writes httpd's half of a trace. */
#include "mod_xprof/tracing/state.h"

#include <apr_strings.h>
#include <http_core.h>
#include <http_protocol.h>
#include <util_time.h>

#include "engine/base/ascii.h"
#include "engine/protocol/traceparent.h"
#include "engine/trace/journal/journal.h"
#include "mod_xprof/config.h"
#include "mod_xprof/request.h"
#include "mod_xprof/server.h"

#define BUFFER_SIZE (XP_EVENT_MAX_SIZE + 4096)
#define WORD_LIMIT 48
#define HOST_LIMIT 128
#define TARGET_LIMIT 4096
#define ANNOUNCED_TARGET_LIMIT 400
#define MAX_PAIRS 200

_Static_assert(sizeof(xp_slot_t) + 32 + 3 * WORD_LIMIT + 2 * HOST_LIMIT + ANNOUNCED_TARGET_LIMIT <=
                   XP_HTTPD_SLOT_SIZE,
               "the request's event must fit in its slot");

typedef struct {
    xp_journal_t journal;
    request_rec *origin;
    xp_secrets_t *secrets;
    uint64_t withheld;
    size_t pairs;
    unsigned char buffer[BUFFER_SIZE];
} writer_t;

static void open_writer(writer_t *writer, xp_request_trace_t *trace, request_rec *origin,
                        uint64_t owner)
{
    xp_chunk_header_t header = {
        .id = trace->id,
        .run = XP_RUN_HTTPD,
        .pid = xp_slot_owner_pid(owner),
        .start_us = xp_tracing_start_us(trace, origin),
        .start_unix_us = origin->request_time,
    };

    xp_journal_open(&writer->journal, xp_server()->segment, &header, writer->buffer,
                    sizeof writer->buffer);
    writer->origin = origin;
    writer->secrets = xp_request_secrets(xp_request_final(origin));
    writer->withheld = 0;
    writer->pairs = 0;
}

static bool is_withheld(const writer_t *writer, const char *name)
{
    if (writer->withheld == 0) {
        return false;
    }
    uint64_t bits = xp_withheld_bits(name, strlen(name));
    return (writer->withheld & bits) == bits;
}

static void write_word(xp_journal_t *journal, const char *word, size_t limit)
{
    xp_journal_bytes(journal, word, word ? strlen(word) : 0, limit);
}

/* The scheme and the host, as the client named them. */
static void write_origin(writer_t *writer)
{
    request_rec *r = writer->origin;
    const char *host = r->headers_in ? apr_table_get(r->headers_in, "Host") : NULL;
    xp_text_t text = xp_journal_open_text(&writer->journal, HOST_LIMIT);

    xp_text_add(&text, ap_http_scheme(r));
    xp_text_add(&text, "://");
    if (host) {
        xp_redact_recurring(&text, writer->secrets, host, strlen(host));
    } else {
        apr_port_t port = r->connection->local_addr->port;

        xp_text_add(&text, r->server->server_hostname ? r->server->server_hostname : "");
        if (!ap_is_default_port(port, r)) {
            xp_text_printf(&text, ":%u", (unsigned)port);
        }
    }
    xp_journal_close_text(&writer->journal, &text);
}

/* The path and the query, also of a request line that holds a whole URL. */
static const char *target_of(const request_rec *r)
{
    const char *target = r->unparsed_uri ? r->unparsed_uri : "";
    const char *authority = target[0] != '/' ? strstr(target, "://") : NULL;

    return authority ? authority + 3 + strcspn(authority + 3, "/?") : target;
}

static bool write_request(writer_t *writer, const xp_request_trace_t *trace, size_t target_limit)
{
    xp_journal_t *journal = &writer->journal;
    request_rec *r = writer->origin;
    const char *target = is_withheld(writer, "") ? "/" XP_REDACTED : target_of(r);

    XP_JOURNAL(journal, XP_EVENT_REQUEST, trace->handler);
    write_word(journal, r->method, WORD_LIMIT);
    write_origin(writer);
    bool is_whole =
        xp_journal_redacted(journal, writer->secrets, target, strlen(target), target_limit);
    write_word(journal, r->protocol, WORD_LIMIT);
    write_word(journal, r->useragent_ip, WORD_LIMIT);
    write_word(journal, r->server->server_hostname, HOST_LIMIT);
    return is_whole;
}

void xp_tracing_announce(xp_request_trace_t *trace, request_rec *origin, uint64_t owner)
{
    writer_t writer;

    open_writer(&writer, trace, origin, owner);
    write_request(&writer, trace, ANNOUNCED_TARGET_LIMIT);
    trace->claim = xp_slot_claim(writer.journal.segment, owner, &writer.journal.header);
    if (trace->claim.slot) {
        const char *site = origin->server->server_hostname;

        apr_cpystrn(trace->claim.slot->site, site && strlen(site) < XP_SLOT_SITE_SIZE ? site : "",
                    XP_SLOT_SITE_SIZE);
    }
    writer.journal.claim = trace->claim;
    xp_journal_publish(&writer.journal);
}

static void write_phases(xp_journal_t *journal, const xp_request_trace_t *trace, uint64_t end_us)
{
    uint64_t start_us = trace->start_us;
    uint64_t phase = XP_IN_READING;

    for (size_t i = 0; i < trace->mark_count; i++) {
        XP_JOURNAL(journal, XP_EVENT_PHASE, phase, start_us, trace->marks_us[i]);
        phase = trace->phases[i];
        start_us = trace->marks_us[i];
    }
    XP_JOURNAL(journal, XP_EVENT_PHASE, phase, start_us, end_us);
}

static void write_field(writer_t *writer, xp_pair_list_t list, const xp_field_t *field)
{
    if (writer->pairs++ < MAX_PAIRS) {
        xp_journal_pair(&writer->journal, list, writer->secrets, field);
    }
}

static void write_pair(writer_t *writer, xp_pair_list_t list, const char *name, const char *value)
{
    if (name && value) {
        write_field(writer, list,
                    &(xp_field_t){XP_FIELD_HEADER, name, strlen(name), value, strlen(value)});
    }
}

static int write_response_header(void *context, const char *name, const char *value)
{
    bool withheld = name && is_withheld(context, name);

    write_pair(context, withheld ? XP_PAIRS_WITHHELD_HEADERS : XP_PAIRS_HEADERS, name,
               withheld ? "" : value);
    return 1;
}

static void write_response(writer_t *writer, request_rec *final, uint64_t end_us, uint32_t share)
{
    const apr_table_t *headers_in = writer->origin->headers_in;
    const char *length = headers_in ? apr_table_get(headers_in, "Content-Length") : NULL;
    const char *user = final->user ? final->user : writer->origin->user;
    apr_int64_t bytes_in = length ? apr_atoi64(length) : 0;
    char date[APR_RFC822_DATE_LEN];

    XP_JOURNAL(&writer->journal, XP_EVENT_RESPONSE, end_us, (uint64_t) final->status,
               bytes_in > 0 ? (uint64_t)bytes_in : 0, (uint64_t) final->bytes_sent, share);
    xp_journal_redacted(&writer->journal, writer->secrets, user ? user : "",
                        user ? strlen(user) : 0, HOST_LIMIT);

    /* httpd sends these two without putting them in the table. A proxied server has its own. */
    if (!apr_table_get(final->headers_out, "Date")) {
        ap_recent_rfc822_date(date, final->request_time);
        write_pair(writer, XP_PAIRS_HEADERS, "Date", date);
    }
    if (!apr_table_get(final->headers_out, "Server") &&
        !(final->filename && strstr(final->filename, "proxy:http") == final->filename)) {
        write_pair(writer, XP_PAIRS_HEADERS, "Server", ap_get_server_banner());
    }
    apr_table_do(write_response_header, writer, final->headers_out, NULL);
}

static int write_request_header(void *context, const char *name, const char *value)
{
    char variable[WORD_LIMIT * 2] = "HTTP_";
    size_t length = strlen(variable);

    for (; name && *name != '\0' && length < sizeof variable - 1; name++) {
        char c = *name;
        variable[length++] = (char)(xp_is_lower(c) ? c - 'a' + 'A' : xp_is_alnum(c) ? c : '_');
    }
    /* The part of a name that does not fit may be what makes it secret. */
    write_pair(context, XP_PAIRS_SERVER, variable, name && *name == '\0' ? value : XP_REDACTED);
    return 1;
}

/* Splits a query string or a Cookie header. */
static void write_list(writer_t *writer, xp_pair_list_t list, const char *text)
{
    bool is_cookie = list == XP_PAIRS_COOKIE;
    const char *separators = is_cookie ? "; " : "&";
    char *copy = apr_pstrdup(writer->origin->pool, text ? text : "");
    char *rest;

    for (char *name = apr_strtok(copy, separators, &rest); name;
         name = apr_strtok(NULL, separators, &rest)) {
        char *value = name + strcspn(name, "=");

        if (*value != '\0') {
            *value++ = '\0';
        } else if (is_cookie) {
            value = name;
            name += strlen(name);
        }
        if (!is_cookie) {
            ap_unescape_urlencoded(name);
            ap_unescape_urlencoded(value);
        }
        write_field(writer, list,
                    &(xp_field_t){is_cookie ? XP_FIELD_COOKIE : XP_FIELD_PARAMETER, name,
                                  strlen(name), value, strlen(value)});
    }
}

/* What the probe would have recorded, had PHP run. The body is the handler's alone to read. */
static void write_request_data(writer_t *writer, const request_rec *final)
{
    request_rec *r = writer->origin;
    const char *query = strchr(target_of(r), '?');

    write_pair(writer, XP_PAIRS_SERVER, "REQUEST_METHOD", r->method);
    write_pair(writer, XP_PAIRS_SERVER, "REQUEST_URI", target_of(r));
    write_pair(writer, XP_PAIRS_SERVER, "SERVER_PROTOCOL", r->protocol);
    write_pair(writer, XP_PAIRS_SERVER, "REMOTE_ADDR", r->useragent_ip);
    write_pair(writer, XP_PAIRS_SERVER, "SCRIPT_FILENAME", final->filename);
    apr_table_do(write_request_header, writer, r->headers_in, NULL);
    write_list(writer, XP_PAIRS_GET, query ? query + 1 : NULL);
    write_list(writer, XP_PAIRS_COOKIE, apr_table_get(r->headers_in, "Cookie"));
}

/* The client sent it, though PHP's $_SERVER usually lacks it. */
static void write_hidden_authorization(writer_t *writer, const request_rec *final)
{
    const char *value = apr_table_get(writer->origin->headers_in, "Authorization");

    if (value && !apr_table_get(final->subprocess_env, "HTTP_AUTHORIZATION")) {
        write_pair(writer, XP_PAIRS_SERVER, "HTTP_AUTHORIZATION", value);
    }
}

static void write_parent(xp_journal_t *journal, const apr_table_t *headers)
{
    xp_traceparent_t parent;

    if (headers && xp_traceparent_read(&parent, apr_table_get(headers, "traceparent"))) {
        xp_journal_event(journal, XP_EVENT_PARENT, NULL, 0);
        xp_journal_string(journal, parent.trace_id);
        xp_journal_string(journal, parent.parent_id);
    }
}

static int write_label(void *journal, const char *key, const char *value)
{
    XP_JOURNAL(journal, XP_EVENT_PAIR, XP_PAIRS_LABELS);
    write_word(journal, key, sizeof(xp_label_setting_t));
    write_word(journal, value, sizeof(xp_label_setting_t));
    return 1;
}

void xp_tracing_send(xp_request_trace_t *trace, request_rec *origin, uint64_t owner,
                     uint64_t end_us, uint16_t flags)
{
    request_rec *final = xp_request_final(origin);
    xp_slot_t *slot = xp_lease_slot(&trace->claim);
    writer_t writer;
    xp_journal_t *journal = &writer.journal;

    open_writer(&writer, trace, origin, owner);
    if (slot) {
        journal->header.php_runs = (uint16_t)slot->php_runs;
        writer.withheld = slot->withheld;
    }
    if (slot && is_withheld(&writer, "")) {
        slot->length = 0;
        memset(slot->events, 0, trace->claim.capacity);
    }
    xp_tracing_learn_table(writer.secrets, final->headers_out);
    xp_journal_cut(journal, "url", !write_request(&writer, trace, TARGET_LIMIT));
    write_phases(journal, trace, end_us);
    write_parent(journal, origin->headers_in);
    write_response(&writer, final, end_us, trace->share);
    if (xp_site_labels(origin)) {
        apr_table_do(write_label, journal, xp_site_labels(origin), NULL);
    }
    if (journal->header.php_runs > 0) {
        write_hidden_authorization(&writer, final);
    } else if (origin->headers_in) {
        write_request_data(&writer, final);
    }
    xp_journal_cut(journal, "headers",
                   journal->cut_values + (writer.pairs > MAX_PAIRS ? writer.pairs - MAX_PAIRS : 0));
    if (!xp_journal_close(journal, flags)) {
        xp_count(journal->segment, XP_COUNTER_TRACES, 1);
    }
}
