/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROTOCOL_RESP_H
#define XP_PROTOCOL_RESP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Reads RESP, the protocol of Redis and Valkey, in its versions 2 and 3. All input is any bytes.
 * Nothing allocates, and no value is kept.
 */

/** How the reply to a command tells hits from misses. */
typedef enum {
    XP_RESP_NO_LOOKUP,
    XP_RESP_EACH,  /* each string is a hit and each nil a miss, as for MGET */
    XP_RESP_WHOLE, /* the reply is one miss if it is nil, empty or 0, and otherwise one hit */
} xp_resp_lookup_t;

#define XP_RESP_NAME_SIZE 24

typedef struct {
    char name[XP_RESP_NAME_SIZE]; /* in upper case; "" if it is not spelled like a command */
    xp_resp_lookup_t lookup;

    /* The first key, as far as the input has it. It is empty unless the command is known to take
     * one, since the arguments of others may be passwords or values. */
    const char *key;
    size_t key_length;
} xp_resp_command_t;

/** Read the first command of what a client sends. @return false if the bytes start with none */
bool xp_resp_command_read(xp_resp_command_t *command, const char *bytes, size_t length);

/** What a reader has met. Its owner may clear this at any time. */
typedef struct {
    uint64_t messages; /* whole commands or replies; a server's push is none */
    uint64_t strings;  /* at any depth */
    uint64_t nils;     /* the same */
    uint64_t filled;   /* messages that are a string, a list or a number, and not empty or 0 */
    uint64_t empty;    /* messages that are nil, an empty list or 0 */
    char error[16];    /* the first error's code, such as WRONGTYPE; its text may quote values */
} xp_resp_counts_t;

/** Follows one direction of a connection. Start with zeros. */
typedef struct {
    xp_resp_counts_t counts;
    bool is_broken; /* The bytes are not RESP, and further ones are ignored. */

    char type;         /* of the line that is being read, or 0 between lines */
    bool is_push;      /* the message is */
    bool is_negative;  /* the line's number is */
    bool is_code_open; /* the line is the first error, and its code has not ended */
    uint64_t number;
    uint64_t unread;   /* bytes that remain of a string, with its line break */
    uint64_t elements; /* that remain of the message, or 0 between messages */
} xp_resp_reader_t;

/** Read the next bytes. It does not matter how they are split between calls. */
void xp_resp_read(xp_resp_reader_t *reader, const char *bytes, size_t length);

static inline bool xp_resp_is_between_messages(const xp_resp_reader_t *reader)
{
    return reader->type == 0 && reader->elements == 0;
}

#endif
