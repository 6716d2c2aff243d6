/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/remote.h"

#include "engine/php/values/request_fields.h"

#define URL_LIMIT 2048
#define ERROR_SIZE 512

static void describe_remote(const xp_pending_call_t *activity, void *subject)
{
    const xp_remote_request_t *request = subject;
    xp_aws_call_t aws =
        xp_aws_resolve(request->aws, request->method, request->url, request->url_length);
    xp_secrets_t *secrets = xp_php_secrets();
    xp_journal_t *journal = &xp_run.journal;

    xp_secrets_learn_text(secrets, request->url, request->url_length);
    xp_activity_write(activity, false);
    bool is_whole =
        xp_journal_redacted(journal, secrets, request->url, request->url_length, URL_LIMIT);
    xp_journal_string(journal, aws.service);
    xp_journal_string(journal, request->method);
    xp_journal_string(journal, aws.operation);
    xp_journal_cut(journal, "url", !is_whole);
}

void xp_remote_begin(xp_pending_call_t *activity, const xp_remote_request_t *request,
                     uint64_t start_us)
{
    xp_activity_begin(activity, XP_CALL_HTTP, start_us, describe_remote, (void *)request);
    activity->describe = NULL;
}

void xp_remote_end(xp_pending_call_t *activity, xp_outcome_t outcome)
{
    char buffer[ERROR_SIZE];
    xp_text_t text;

    if (xp_run.is_recording && outcome.error) {
        xp_text_init(&text, buffer, sizeof buffer);
        xp_redact_text(&text, xp_php_secrets(), outcome.error, strlen(outcome.error));
        outcome.error = buffer;
    }
    xp_activity_end(activity, &outcome);
}

void xp_remote_read_header(xp_aws_call_t *aws, const char *line, size_t length)
{
    xp_field_t field;

    xp_aws_read_header(aws, line, length);
    if (xp_header_line_split(&field, line, length)) {
        xp_secrets_learn_field(xp_php_secrets(), &field);
    }
}
