/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/protocol/http.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static void assert_text(xp_http_text_t text, const char *expected)
{
    assert_int_equal(text.length, strlen(expected));
    assert_memory_equal(text.text, expected, text.length);
}

static void a_request_is_split_into_its_parts(void **state)
{
    const char *bytes = "POST /a?b HTTP/1.1\r\nhOST:\texample.org:81\r\nA: b\n\r\nHost: body";
    xp_http_request_t request = xp_http_request_read(bytes, strlen(bytes));

    (void)state;
    assert_true(xp_http_is_request(bytes, strlen(bytes)));
    assert_text(request.method, "POST");
    assert_text(request.target, "/a?b");
    assert_text(request.host, "example.org:81");
    assert_text(request.headers, "hOST:\texample.org:81\r\nA: b\n");
    assert_text(request.body, "Host: body");

    request = xp_http_request_read(bytes, strlen("POST /a"));
    assert_text(request.target, "/a");
    assert_null(request.host.text);
    assert_false(xp_http_is_request("GET key\r\n", strlen("GET key\r\n")));
}

static void the_final_status_is_found_however_the_reply_is_split(void **state)
{
    static const struct {
        const char *bytes;
        uint32_t status;
        bool is_done;
    } cases[] = {
        {"HTTP/1.0 404 Not Found\r\n\r\nHTTP/1.1 200 OK", 404, true},
        {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n", 200, true},
        {"HTTP/1.1 100\n\nHTTP/1.1 103 Hints\r\nLink: <a>\r\n\r\nHTTP/1.1 500 ", 500, true},
        {"HTTP/1.1 100 Continue\r\n\r\n", 100, false},
        {"HTTP/1.1 101 Switching\r\n\r\nHTTP/1.1 200 OK", 101, true},
        {"HTTP/1.1 20", 0, false},
        {"220 mail.example.org ESMTP", 0, true},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        size_t length = strlen(cases[i].bytes);

        for (size_t split = 0; split <= length; split++) {
            xp_http_reply_t reply = {0};

            xp_http_reply_read(&reply, cases[i].bytes, split);
            xp_http_reply_read(&reply, cases[i].bytes + split, length - split);
            assert_int_equal(reply.status, cases[i].status);
            assert_int_equal(reply.is_done, cases[i].is_done);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_split_into_its_parts),
        cmocka_unit_test(the_final_status_is_found_however_the_reply_is_split),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
