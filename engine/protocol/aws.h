/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROTOCOL_AWS_H
#define XP_PROTOCOL_AWS_H

#include <stddef.h>

/**
 * What an outgoing request reveals of the AWS call that it is. Start with zeros, give it the
 * request's parts in any order, then resolve. All input is any bytes; nothing allocates.
 */
typedef struct {
    char service[40];   /* as it is signed: "s3", "dynamodb" */
    char operation[64]; /* "PutObject"; "" if the request does not say */
} xp_aws_call_t;

/** One `Name: value` line. */
void xp_aws_read_header(xp_aws_call_t *call, const char *line, size_t length);

/** A form-encoded body, or its start. */
void xp_aws_read_form(xp_aws_call_t *call, const char *form, size_t length);

/** curl's own signing option, `provider1[:provider2[:region[:service]]]`. */
void xp_aws_read_provider(xp_aws_call_t *call, const char *provider, size_t length);

/** The call, completed from the method and the URL. Both fields are "" if it is not to AWS. */
xp_aws_call_t xp_aws_resolve(const xp_aws_call_t *known, const char *method, const char *url,
                             size_t url_length);

#endif
