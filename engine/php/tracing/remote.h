/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_REMOTE_H
#define XP_PHP_TRACING_REMOTE_H

#include "engine/php/tracing/activity.h"
#include "engine/protocol/aws.h"

/* What curl and streams share. */

typedef struct {
    const char *method;
    const char *url;
    size_t url_length;
    const xp_aws_call_t *aws;
} xp_remote_request_t;

/** The request need not outlive the call. @param start_us 0 for now */
void xp_remote_begin(xp_pending_call_t *activity, const xp_remote_request_t *request,
                     uint64_t start_us);

/** @param outcome its error is not yet redacted */
void xp_remote_end(xp_pending_call_t *activity, xp_outcome_t outcome);

/** Take from an outgoing header its secrets, and what it says of AWS. */
void xp_remote_read_header(xp_aws_call_t *aws, const char *line, size_t length);

#endif
