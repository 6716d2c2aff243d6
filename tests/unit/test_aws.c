/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/protocol/aws.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

typedef struct {
    const char *method;
    const char *url;
    const char *signed_for; /* the service in the Authorization header, or NULL */
    const char *header;
    const char *body;
    const char *expected;
} case_t;

static void names_the_service_and_the_operation(void **state)
{
    static const case_t cases[] = {
        {"POST", "http://127.0.0.1/", "dynamodb", "X-Amz-Target: DynamoDB_20120810.GetItem", "{}",
         "dynamodb GetItem"},
        {"POST", "http://127.0.0.1/", "sqs", "", "Version=1&Action=SendMessage", "sqs SendMessage"},
        {"GET", "http://127.0.0.1/?Action=ListUsers", "iam", "", "", "iam ListUsers"},
        {"PUT", "http://127.0.0.1/bucket/a.txt", "s3", "", "Action=Text", "s3 PutObject"},
        {"GET", "http://127.0.0.1/bucket?list-type=2", "s3", "", "", "s3 ListObjectsV2"},
        {"GET", "http://127.0.0.1/", "s3", "", "", "s3 ListBuckets"},
        {"POST", "https://b.s3.eu-west-1.amazonaws.com/a?uploads", "s3", "", "",
         "s3 CreateMultipartUpload"},
        {"HEAD", "https://b.s3.amazonaws.com/a.png", NULL, "", "", "s3 HeadObject"},
        {"GET",
         "http://127.0.0.1/b/a?X-Amz-Credential=K%2F20260101%2Fus-east-1%2Fs3%2Faws4_request", NULL,
         "", "", "s3 GetObject"},
        {"POST", "http://127.0.0.1/2015-03-31/functions/f/invocations", "lambda", "", "",
         "lambda Invoke"},
        {"POST", "https://sns.us-east-1.amazonaws.com/", NULL, "", "Action=Publish", "sns Publish"},
        {"POST", "http://127.0.0.1/admin-ajax.php?action=save", NULL, "", "action=save", " "},
    };
    char text[256];

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const case_t *request = &cases[i];
        xp_aws_call_t call = {"", ""};

        if (request->signed_for) {
            (void)snprintf(text, sizeof text,
                           "Authorization: AWS4-HMAC-SHA256 Credential=K/20260101/us-east-1/%s/"
                           "aws4_request, SignedHeaders=host, Signature=00",
                           request->signed_for);
            xp_aws_read_header(&call, text, strlen(text));
        }
        xp_aws_read_header(&call, request->header, strlen(request->header));
        xp_aws_read_form(&call, request->body, strlen(request->body));
        call = xp_aws_resolve(&call, request->method, request->url, strlen(request->url));
        (void)snprintf(text, sizeof text, "%s %s", call.service, call.operation);
        assert_string_equal(text, request->expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_the_service_and_the_operation)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
