/* SPDX-License-Identifier: Apache-2.0 */
/* What a script and another server send each other over a socket. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/protocol/http.h"
#include "engine/protocol/url.h"

static void check_within(xp_http_text_t part, const char *bytes, size_t size)
{
    XP_FUZZ_CHECK(part.text >= bytes && part.text + part.length <= bytes + size);
}

static void read_request(const char *bytes, size_t size)
{
    xp_http_request_t request = xp_http_request_read(bytes, size);
    const char *url = apr_pstrmemdup(xp_fuzz_pool(), request.target.text, request.target.length);

    XP_FUZZ_CHECK(!xp_http_is_request(bytes, size) || request.method.length < XP_HTTP_METHOD_SIZE);
    check_within(request.body, bytes, size);
    if (request.host.text) {
        check_within(request.host, request.headers.text, request.headers.length);
    }
    for (xp_http_text_t line; xp_http_next_line(&line, &request.headers);) {
        check_within(line, bytes, size);
        XP_FUZZ_CHECK(line.length > 0 && !memchr(line.text, '\n', line.length));
    }
    XP_FUZZ_CHECK(!strpbrk(xp_url_host(url, xp_fuzz_pool()), "/?#@"));
    if (xp_url_is_http(url)) {
        xp_url_is_served_by(url, "example.org:80");
    }
}

static void read_reply(const char *bytes, size_t size)
{
    xp_http_reply_t at_once = {0};
    xp_http_reply_t bytewise = {0};

    xp_http_reply_read(&at_once, bytes, size);
    for (size_t i = 0; i < size; i++) {
        xp_http_reply_read(&bytewise, bytes + i, 1);
    }
    XP_FUZZ_CHECK(at_once.status == bytewise.status && at_once.is_done == bytewise.is_done);
    XP_FUZZ_CHECK(at_once.status <= 999);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_request((const char *)data, size);
    read_reply((const char *)data, size);
    return 0;
}
