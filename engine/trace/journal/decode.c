/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/journal/decoder.h"

#include <string.h>

#include <apr_cstr.h>
#include <apr_strings.h>

#include "engine/base/settings.h"
#include "engine/redact/redact.h"
#include "engine/trace/paths.h"

#define MAX_UNIX_US (INT64_C(1) << 53)

static const char no_probe[] =
    "The PHP probe did not record this request. Either no script ran, or php.ini lacks "
    "extension=xprof.so, or /api/health says why the probe cannot work (a thread-safe PHP, say).";

const char *xp_phase_name(uint64_t phase)
{
    static const char *const names[XP_PHASE_COUNT] = {
        [XP_IN_READING] = XP_PHASE_READING, [XP_IN_REWRITE] = XP_PHASE_REWRITE,
        [XP_IN_AUTH] = XP_PHASE_AUTH,       [XP_IN_HANDLER] = XP_PHASE_HANDLER,
        [XP_IN_SENDING] = XP_PHASE_SENDING,
    };
    return phase < XP_PHASE_COUNT ? names[phase] : NULL;
}

apr_array_header_t *xp_decode_pair_list(const xp_trace_t *trace, uint64_t list)
{
    apr_array_header_t *lists[] = {
        [XP_PAIRS_GET] = trace->get,         [XP_PAIRS_POST] = trace->post,
        [XP_PAIRS_COOKIE] = trace->cookie,   [XP_PAIRS_SERVER] = trace->server,
        [XP_PAIRS_HEADERS] = trace->headers,
    };
    return list <= XP_PAIRS_HEADERS ? lists[list] : NULL;
}

bool xp_run_read(xp_record_event_t *event, xp_run_reader_t *reader, xp_journal_decoder_t *decoder)
{
    xp_trace_t *trace = decoder->trace;

    for (; reader->chunk && reader->chunk->header.run == reader->run;
         reader->chunk = reader->chunk->next, reader->offset = 0) {
        const xp_chunk_t *chunk = reader->chunk;
        bool follows_gap = reader->offset == 0 && chunk->header.sequence != reader->next_sequence;
        bool is_read = xp_record_event_read(event, &reader->offset, chunk, trace->pool);

        reader->next_sequence = chunk->header.sequence + 1;
        if (follows_gap || (!is_read && reader->offset < chunk->length)) {
            xp_trace_note_cut(trace, "records", 1);
            trace->partial = true;
        }
        if (is_read) {
            return true;
        }
    }
    return false;
}

static void read_request(xp_journal_decoder_t *decoder, const xp_record_event_t *event)
{
    xp_trace_t *trace = decoder->trace;

    decoder->handler = event->numbers[0];
    trace->method = event->strings[0];
    decoder->origin = event->strings[1];
    decoder->target = event->strings[2];
    trace->protocol = event->strings[3];
    trace->client_ip = event->strings[4];
    trace->vhost = event->strings[5];
}

/*
 * 1 / share, rounded up or down at random so that the mean is exact: 30% gives 3 or 4. The bytes of
 * the id that decide this are not those that put the request in the share.
 */
int64_t xp_decode_weight(const xp_trace_id_t *id, uint64_t share)
{
    uint32_t random;

    memcpy(&random, id->bytes + 8, sizeof random);
    return share > 0 && share < XP_SHARE_ALL ? (int64_t)((XP_SHARE_ALL + random % share) / share)
                                             : 1;
}

static void read_response(xp_journal_decoder_t *decoder, const xp_record_event_t *event)
{
    xp_trace_t *trace = decoder->trace;

    decoder->responded = true;
    trace->duration_us = trace->response_us = xp_decode_time(decoder, event->numbers[0]);
    trace->status = xp_decode_status(event->numbers[1]);
    trace->bytes_in = xp_decode_amount(event->numbers[2]);
    trace->bytes_out = xp_decode_amount(event->numbers[3]);
    trace->weight = xp_decode_weight(&trace->id, event->numbers[4]);
    trace->user = event->strings[0];
}

static void read_phase(xp_journal_decoder_t *decoder, const xp_record_event_t *event)
{
    const char *name = xp_phase_name(event->numbers[0]);
    int64_t start = xp_decode_time(decoder, event->numbers[1]);
    int64_t end = xp_decode_time(decoder, event->numbers[2]);

    if (name && end >= start) {
        xp_trace_add_phase(decoder->trace, name, start, end - start);
    }
}

/* A header that httpd withheld has no value until PHP's version is known. */
static const char withheld_value[] = XP_REDACTED;

static void read_pair(xp_trace_t *trace, const xp_record_event_t *event)
{
    apr_array_header_t *list = xp_decode_pair_list(trace, event->numbers[0]);

    if (list) {
        xp_trace_add_pair(list, event->strings[0], event->strings[1]);
    } else if (event->numbers[0] == XP_PAIRS_LABELS) {
        xp_trace_add_pair(trace->labels, event->strings[0], event->strings[1]);
    } else {
        xp_trace_add_pair(trace->headers, event->strings[0], withheld_value);
    }
}

static void read_httpd(xp_journal_decoder_t *decoder, const xp_chunk_t *first)
{
    xp_run_reader_t reader = {.chunk = first, .run = XP_RUN_HTTPD};
    xp_record_event_t event;

    while (xp_run_read(&event, &reader, decoder)) {
        switch (event.type) {
        case XP_EVENT_REQUEST:
            read_request(decoder, &event);
            break;
        case XP_EVENT_RESPONSE:
            read_response(decoder, &event);
            break;
        case XP_EVENT_PHASE:
            read_phase(decoder, &event);
            break;
        case XP_EVENT_PARENT:
            decoder->trace->traceparent = event.strings[0];
            decoder->trace->parent_id = event.strings[1];
            break;
        case XP_EVENT_PAIR:
            read_pair(decoder->trace, &event);
            break;
        case XP_EVENT_CUT:
            xp_trace_note_cut(decoder->trace, event.strings[0], xp_decode_amount(event.numbers[0]));
            break;
        default:
            break;
        }
    }
}

static void restore_withheld_headers(const xp_journal_decoder_t *decoder)
{
    const apr_array_header_t *headers = decoder->trace->headers;

    for (int i = 0; i < decoder->withheld->nelts; i++) {
        const xp_trace_pair_t *known = XP_AT(decoder->withheld, i, xp_trace_pair_t);

        for (int j = 0; j < headers->nelts; j++) {
            xp_trace_pair_t *header = XP_AT(headers, j, xp_trace_pair_t);

            if (header->value == withheld_value &&
                apr_cstr_casecmp(header->name, known->name) == 0) {
                header->value = known->value;
                break;
            }
        }
    }
}

static const char *server_variable(const xp_trace_t *trace, const char *name)
{
    const char *value = xp_trace_pair_get(trace->server, name);

    return value ? value : "";
}

/*
 * Without httpd's journal, $_SERVER says what the request was. Its site stays unknown: SERVER_NAME
 * repeats the client's Host, which must not decide who sees the trace.
 */
static void describe_from_server(xp_journal_decoder_t *decoder)
{
    xp_trace_t *trace = decoder->trace;
    const char *host = server_variable(trace, "HTTP_HOST");

    trace->method = server_variable(trace, "REQUEST_METHOD");
    trace->protocol = server_variable(trace, "SERVER_PROTOCOL");
    trace->client_ip = server_variable(trace, "REMOTE_ADDR");
    decoder->target = server_variable(trace, "REQUEST_URI");
    decoder->origin =
        *decoder->target == '\0'
            ? ""
            : apr_pstrcat(trace->pool, *server_variable(trace, "HTTPS") ? "https://" : "http://",
                          *host ? host : server_variable(trace, "SERVER_NAME"), NULL);
}

static void finish(xp_journal_decoder_t *decoder)
{
    xp_trace_t *trace = decoder->trace;

    if (trace->origin == XP_ORIGIN_JOB) {
        return;
    }
    if (!decoder->origin) {
        describe_from_server(decoder);
    }
    trace->url = apr_pstrcat(trace->pool, decoder->origin, decoder->target, NULL);
    trace->user_agent = server_variable(trace, "HTTP_USER_AGENT");
    restore_withheld_headers(decoder);
    xp_trace_find_release(trace);
    if (!decoder->responded) {
        trace->partial = true;
        trace->duration_us = trace->duration_us > 0 ? trace->duration_us : decoder->now_us;
    }
    decoder->result.awaits_fpm =
        decoder->handler == XP_HANDLER_FASTCGI_PHP && decoder->wants_request_data;
    if (decoder->handler != XP_HANDLER_OTHER && decoder->wants_request_data && !trace->partial) {
        trace->sampling_problem = no_probe;
    }
}

xp_decoded_t xp_record_decode(const xp_chunk_t *chunks, uint64_t now_us, apr_pool_t *pool)
{
    const xp_chunk_header_t *first = &chunks->header;
    xp_trace_t *trace = xp_trace_create(pool);
    xp_journal_decoder_t decoder = {
        .trace = trace,
        .start_us = first->start_us,
        .wants_request_data = true,
        .withheld = apr_array_make(pool, 0, sizeof(xp_trace_pair_t)),
        .result.trace = trace,
    };
    uint32_t php_runs = 0;
    uint32_t expected_runs = 0;
    unsigned flags = 0;

    decoder.now_us = xp_decode_time(&decoder, now_us);
    trace->id = first->id;
    trace->pid = first->pid;
    trace->start_us =
        first->start_unix_us > 0 && first->start_unix_us < MAX_UNIX_US ? first->start_unix_us : 0;
    for (const xp_chunk_t *chunk = chunks, *previous = NULL; chunk;
         previous = chunk, chunk = chunk->next) {
        bool starts_run = !previous || previous->header.run != chunk->header.run;

        flags |= chunk->header.flags;
        if (chunk->header.run == XP_RUN_HTTPD) {
            expected_runs = chunk->header.php_runs;
        }
        if (starts_run && chunk->header.run == XP_RUN_HTTPD) {
            read_httpd(&decoder, chunk);
        } else if (starts_run) {
            xp_decode_php_run(&decoder, chunk);
            php_runs++;
        }
    }
    trace->partial |= php_runs < expected_runs;
    trace->origin = (flags & XP_CHUNK_JOB) != 0 ? XP_ORIGIN_JOB : XP_ORIGIN_HTTP;
    trace->killed =
        trace->origin == XP_ORIGIN_JOB && decoder.result.in_php && (flags & XP_CHUNK_DIED) != 0;
    /* Every such request is kept, in the share or not, so each stands only for itself. */
    if ((flags & (XP_CHUNK_KEEP | XP_CHUNK_DIED)) != 0) {
        trace->weight = 1;
    }
    finish(&decoder);
    return decoder.result;
}
