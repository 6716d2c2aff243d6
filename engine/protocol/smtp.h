/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROTOCOL_SMTP_H
#define XP_PROTOCOL_SMTP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Follows a client's conversation with a mail server. All input is any bytes. Only reply codes are
 * kept, since the rest holds addresses, passwords and the message.
 */

/** Do a server's first bytes start like a greeting? FTP's do too. */
bool xp_smtp_is_greeting(const char *bytes, size_t length);

/** Do a client's first bytes start like the answer to a greeting? */
bool xp_smtp_is_hello(const char *bytes, size_t length);

/** Start with zeros. */
typedef struct {
    uint32_t code;     /* of the last whole reply; 0 if none has come since the client wrote */
    bool is_in_body;   /* The client is sending a message's text. */
    bool is_delivered; /* The last reply was the server's verdict on a message's text. */

    uint8_t kept; /* how much of `start` is filled */
    char start[sizeof "250 " - 1];
} xp_smtp_t;

/** Take what the client writes. @return whether it is the command that starts a message */
bool xp_smtp_write(xp_smtp_t *smtp, const char *bytes, size_t length);

/** Take what the server sends. It does not matter how that is split between calls. */
void xp_smtp_read(xp_smtp_t *smtp, const char *bytes, size_t length);

#endif
