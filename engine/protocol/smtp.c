/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/protocol/smtp.h"

#include "engine/base/ascii.h"

#define START_MAIL_INPUT 354

bool xp_smtp_is_greeting(const char *bytes, size_t length)
{
    return xp_starts_with(bytes, length, "220");
}

bool xp_smtp_is_hello(const char *bytes, size_t length)
{
    return xp_starts_with(bytes, length, "ehlo ") || xp_starts_with(bytes, length, "helo ") ||
           xp_starts_with(bytes, length, "lhlo ");
}

bool xp_smtp_write(xp_smtp_t *smtp, const char *bytes, size_t length)
{
    smtp->code = 0;
    smtp->is_delivered = false;
    return !smtp->is_in_body && xp_starts_with(bytes, length, "mail from:");
}

/* A reply has one or more lines. All but the last have a hyphen after the code. */
static void end_line(xp_smtp_t *smtp)
{
    const char *code = smtp->start;

    if (smtp->kept == sizeof smtp->start && xp_is_digit(code[0]) && xp_is_digit(code[1]) &&
        xp_is_digit(code[2]) && code[3] != '-') {
        smtp->code = (uint32_t)((code[0] - '0') * 100 + (code[1] - '0') * 10 + (code[2] - '0'));
        smtp->is_delivered = smtp->is_in_body;
        smtp->is_in_body = smtp->code == START_MAIL_INPUT;
    }
    smtp->kept = 0;
}

void xp_smtp_read(xp_smtp_t *smtp, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '\n') {
            end_line(smtp);
        } else if (smtp->kept < sizeof smtp->start) {
            smtp->start[smtp->kept++] = bytes[i];
        }
    }
}
