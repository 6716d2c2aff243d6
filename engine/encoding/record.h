/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_ENCODING_RECORD_H
#define XP_ENCODING_RECORD_H

#include <stddef.h>

#include <apr_tables.h>

#include "engine/encoding/wire.h"
#include "engine/base/idmap.h"

/*
 * The stored form of traces, their groups, digests and rollups.
 *
 * Several releases may share one store: during a rolling upgrade, an older server reads what a
 * newer one wrote, and afterwards the newer one reads what is left of the older. So the form lets
 * a reader skip whatever it does not know, and lets a writer leave out whatever is empty.
 *
 * TERMS
 *
 *   number  An unsigned LEB128 integer.
 *   blob    The bytes of one trace, set of groups, digest or rollup, before compression.
 *   record  One C struct. A table of xp_member_t says which members are stored, in which order.
 *   list    A numbered section of a blob. It usually holds records of one type.
 *   names   A table outside the blob that holds recurring strings once. SQLite has one.
 *           OpenSearch has none, because each of its documents must stand alone.
 *
 * BYTES
 *
 *   blob    version, first_id, the blob's leading records if it has any, its lists, 0
 *   list    its number (from 1), its length in bytes, the count of elements, the elements
 *   record  its length in bytes, a mask, the members whose bits are set in the mask
 *
 * Bit N of the mask stands for member N of the table. A member that is 0, false or "" has a clear
 * bit and takes no bytes, and a true bool is its bit alone. An integer is a number. A text is the
 * number 0 followed by the bytes and a NUL, or else the number 1 + its id in the names - first_id.
 *
 * For example, with the table {TEXT name, U64 start, U32 line}, list 7 holding the one struct
 * {"ab", 0, 300} is
 *
 *   07 09 01 07 05 00 61 62 00 ac 02
 *   |  |  |  |  |  |           line = 300
 *   |  |  |  |  |  name, in place: "ab"
 *   |  |  |  |  mask: members 0 and 2
 *   |  |  |  the record takes 7 more bytes
 *   |  |  one element
 *   |  the list takes 9 more bytes
 *   list 7
 *
 * READING
 *
 * xp_decoder_open() reads the version. The caller reads its leading records, and then calls
 * xp_decoder_next_list() until that returns 0. It reads the lists whose numbers it knows and
 * ignores the others: the next call jumps to the end of the list by its length. In the same way,
 * xp_record_get() takes the members that its table has, and jumps to the end of the record. A
 * member that an older writer did not have has a clear bit, so it reads as 0 or "".
 *
 * Every read is checked against the end of the record, list or blob that holds it. The first one
 * that fails sets `wire.damaged`, and later reads give 0 and "". xp_decoder_close() reports it.
 *
 * CHANGING A FORMAT
 *
 * Add members at the end of a table, and give a new list a new number. Never move, remove or reuse
 * either. Choose a new member's meaning so that 0 is right for older data. The version then never
 * has to change.
 *
 * VERSION 1
 *
 * Release 0.1.0 wrote no lengths and no list numbers: all lists follow each other in the order of
 * their numbers, up to the end of the blob. The functions here read both versions.
 */

/**
 * A store's table of recurring strings, as one reader or writer sees it. A store without such a
 * table passes NULL.
 */
typedef struct xp_names_t xp_names_t;
struct xp_names_t {
    /** For writing: the smallest id that `intern` gives now. Blobs count from it, to stay short. */
    uint64_t first_id;

    /** record.c's cache of shared records. Empty it whenever the ids lose their meaning. */
    xp_idmap_t shared;

    /** @return an id for the bytes; unless `recurs` is set, 0 leaves them in the record instead */
    uint64_t (*intern)(xp_names_t *names, const void *bytes, size_t length, bool recurs);

    /** @return the bytes, with a NUL after them; NULL if the id is unknown */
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

/** Writes one blob. A failure is left in `out->failed`. */
typedef struct {
    xp_buffer_t *out;
    xp_names_t *names;
    size_t list_start; /* where the open list's length goes in `out`; 0 if no list is open */
} xp_encoder_t;

/** Reads one blob, which may hold any bytes. */
typedef struct {
    xp_wire_t wire; /* within a list, it ends where the list ends */
    xp_names_t *names;
    uint64_t version;
    uint64_t first_id;
    uint64_t list; /* the number of the list being read; 0 before the first */
    const unsigned char *blob_end;
} xp_decoder_t;

xp_encoder_t xp_encoder_open(xp_buffer_t *out, xp_names_t *names);

/** End the open list, if any, and start list `number`. The caller then writes `count` elements. */
void xp_encoder_next_list(xp_encoder_t *encoder, unsigned number, size_t count);

/** End the open list, if any, and the blob. */
void xp_encoder_close(xp_encoder_t *encoder);

xp_decoder_t xp_decoder_open(xp_wire_t wire, xp_names_t *names);

/** Finish reading a blob. @return false if it is damaged, which is also counted */
bool xp_decoder_close(const xp_decoder_t *decoder);

/** How many damaged blobs this thread has closed since it last asked. */
uint64_t xp_decoder_take_damaged(void);

/** A longer list is taken for damage: a few bytes could otherwise claim gigabytes. */
#define XP_RECORD_MAX_LIST 1000000

/**
 * Skip what is left of the current list, and enter the next.
 * @param count set to the number of its elements
 * @return the list's number; 0 at the end of the blob, or if the blob is damaged
 */
uint64_t xp_decoder_next_list(size_t *count, xp_decoder_t *decoder);

void xp_record_put(xp_encoder_t *encoder, const xp_member_t *members, const void *object);

/** Sets every member. Strings point into the blob or the names. */
void xp_record_get(void *object, xp_decoder_t *decoder, const xp_member_t *members);

/**
 * A record that is itself kept among the names, such as a frame. Its texts must all be names.
 * The names table knows each entry's length, so the record is stored there without one.
 * @param hash of all its members
 */
void xp_record_put_shared(xp_encoder_t *encoder, const xp_member_t *members, const void *object,
                          uint64_t hash, xp_buffer_t *scratch);

/** @param complete sets the members that are not stored; it runs once for each shared record */
void xp_record_get_shared(void *object, size_t size, xp_decoder_t *decoder,
                          const xp_member_t *members, void (*complete)(void *object));

/** Write an array of structs as list `number`. An empty array takes no bytes. */
void xp_record_put_list(xp_encoder_t *encoder, unsigned number, const xp_member_t *members,
                        const apr_array_header_t *list);

#endif
