/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/protocol/http.h"

#include "engine/base/ascii.h"

/* A request whose first line is longer than this is known by the start of its path. */
#define MAX_SEARCHED 4096

#define SWITCHING_PROTOCOLS 101

bool xp_http_is_request(const char *bytes, size_t length)
{
    size_t method = 0;

    while (method < length && method < XP_HTTP_METHOD_SIZE - 1 && xp_is_upper(bytes[method])) {
        method++;
    }
    if (method < strlen("GET") || method == length || bytes[method] != ' ') {
        return false;
    }
    const char *end = memchr(bytes, '\n', length < MAX_SEARCHED ? length : MAX_SEARCHED);

    return end ? memmem(bytes, (size_t)(end - bytes), " HTTP/1.", strlen(" HTTP/1.")) != NULL
               : length > method + 1 && bytes[method + 1] == '/';
}

/* Takes the text before the separator, or all of it, and leaves what follows the separator. */
static xp_http_text_t take_until(xp_http_text_t *rest, char separator)
{
    const char *found = memchr(rest->text, separator, rest->length);
    xp_http_text_t taken = {rest->text, found ? (size_t)(found - rest->text) : rest->length};
    size_t used = taken.length + (found != NULL);

    *rest = (xp_http_text_t){rest->text + used, rest->length - used};
    return taken;
}

bool xp_http_next_line(xp_http_text_t *line, xp_http_text_t *lines)
{
    bool has_line = lines->length > 0;

    *line = take_until(lines, '\n');
    line->length -= line->length > 0 && line->text[line->length - 1] == '\r';
    return has_line;
}

xp_http_request_t xp_http_request_read(const char *bytes, size_t length)
{
    xp_http_request_t request = {.body = {bytes, length}};
    xp_http_text_t line;

    xp_http_next_line(&line, &request.body);
    request.method = take_until(&line, ' ');
    request.target = take_until(&line, ' ');
    request.headers.text = request.body.text;
    while (xp_http_next_line(&line, &request.body) && line.length > 0) {
        request.headers.length = (size_t)(request.body.text - request.headers.text);
        if (xp_starts_with(line.text, line.length, "host:")) {
            take_until(&line, ':');
            while (line.length > 0 && xp_is_space(*line.text)) {
                line = (xp_http_text_t){line.text + 1, line.length - 1};
            }
            request.host = line;
        }
    }
    return request;
}

static void read_status(xp_http_reply_t *reply)
{
    const char *code = reply->start + strlen("HTTP/1.1 ");

    if (!xp_starts_with(reply->start, sizeof reply->start, "http/1.") || !xp_is_digit(code[0]) ||
        !xp_is_digit(code[1]) || !xp_is_digit(code[2])) {
        *reply = (xp_http_reply_t){.is_done = true};
        return;
    }
    reply->status = (uint32_t)((code[0] - '0') * 100 + (code[1] - '0') * 10 + (code[2] - '0'));
    reply->is_done = code[0] != '1' || reply->status == SWITCHING_PROTOCOLS;
}

void xp_http_reply_read(xp_http_reply_t *reply, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length && !reply->is_done; i++) {
        if (reply->kept < sizeof reply->start) {
            reply->start[reply->kept++] = bytes[i];
            if (reply->kept == sizeof reply->start) {
                read_status(reply);
            }
        } else if (bytes[i] == '\n' && reply->is_line_empty) {
            *reply = (xp_http_reply_t){.status = reply->status};
        } else if (bytes[i] != '\r') {
            reply->is_line_empty = bytes[i] == '\n';
        }
    }
}
