/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_ENCODING_RECORD_H
#define XP_ENCODING_RECORD_H

#include <stddef.h>

#include <apr_tables.h>

#include "engine/encoding/wire.h"
#include "engine/base/idmap.h"

/*
 * Structures in stored form, described by tables. A record is a bit mask of the members that are
 * not zero or "", then those members. So a later release can add members at a table's end and
 * still read older records.
 */

/** Where strings that recur are kept once. A back end without one passes NULL. */
typedef struct xp_names_t xp_names_t;
struct xp_names_t {
    /** Writing: the smallest id that `intern` gives now. Records count from it, to stay short. */
    uint64_t first_id;

    /** What record.c has worked out about shared records. Empty it whenever the ids lose meaning.
     */
    xp_idmap_t shared;

    /** @return an id, or 0 to leave the bytes in the record, unless `recurs` forbids that */
    uint64_t (*intern)(xp_names_t *names, const void *bytes, size_t length, bool recurs);

    /** @return the bytes, with a NUL after them; NULL if there are none */
    const char *(*look_up)(size_t *length, xp_names_t *names, uint64_t id);
};

typedef enum {
    XP_MEMBER_END,
    XP_MEMBER_TEXT,
    XP_MEMBER_NAME, /* text that is sure to recur, such as a function's name */
    XP_MEMBER_U64,  /* or an int64_t, which is read back as at least 0 */
    XP_MEMBER_U32,
    XP_MEMBER_BOOL,
    XP_MEMBER_ID, /* XP_MEMBER_ID_BYTES bytes, stored as they are */
} xp_member_type_t;

#define XP_MEMBER_ID_BYTES 16

/** A table has at most 63 members, and ends with XP_MEMBER_END. */
typedef struct {
    xp_member_type_t type;
    size_t offset;
} xp_member_t;

#define XP_MEMBER(type, structure, member)                                                         \
    {                                                                                              \
        XP_MEMBER_##type, offsetof(structure, member)                                              \
    }

typedef struct {
    xp_buffer_t *out;
    xp_names_t *names;
} xp_encoder_t;

typedef struct {
    xp_wire_t wire;
    xp_names_t *names;
    uint64_t first_id;
} xp_decoder_t;

/** Start a blob with its format's version. */
xp_encoder_t xp_encoder_open(xp_buffer_t *out, unsigned version, xp_names_t *names);

/** The wire is damaged if the blob has another version. */
xp_decoder_t xp_decoder_open(xp_wire_t wire, unsigned version, xp_names_t *names);

void xp_record_put(xp_encoder_t *encoder, const xp_member_t *members, const void *object);

/** Sets every member. Strings point into the blob or the names. */
void xp_record_get(void *object, xp_decoder_t *decoder, const xp_member_t *members);

/**
 * A record that is itself kept among the names, such as a frame. Its texts must all be names.
 * @param hash of all its members
 */
void xp_record_put_shared(xp_encoder_t *encoder, const xp_member_t *members, const void *object,
                          uint64_t hash, xp_buffer_t *scratch);

/** @param complete sets the members that are not stored; it runs once for each shared record */
void xp_record_get_shared(void *object, size_t size, xp_decoder_t *decoder,
                          const xp_member_t *members, void (*complete)(void *object));

/** A longer list is taken for damage: a few bytes could otherwise claim gigabytes. */
#define XP_RECORD_MAX_LIST 1000000

void xp_record_put_list(xp_encoder_t *encoder, const xp_member_t *members,
                        const apr_array_header_t *list);
void xp_record_get_list(apr_array_header_t *list, xp_decoder_t *decoder,
                        const xp_member_t *members);

#endif
