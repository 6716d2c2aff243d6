/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_RECORD_H
#define XP_SAMPLER_RECORD_H

#include <stddef.h>
#include <stdint.h>

#include "engine/sampler/session.h"

/* A sample as it crosses the ring: the head, its frames from the innermost, then their text. */

#define XP_RECORD_MAX_TEXT (96 * 1024)
#define XP_THREAD_NAME_SIZE 16

typedef enum {
    XP_RECORD_FUNCTION,  /**< Native: `place` is where the function starts in its library. */
    XP_RECORD_UNLISTED,  /**< Native: `place` is an address in an unknown function. */
    XP_RECORD_GENERATED, /**< A JIT's code. */
    XP_RECORD_BLOCKED,   /**< Replaces native frames that cannot be unwound. */
    XP_RECORD_SCRIPT,    /**< PHP: `place` is the offset in the text of its name and file. */
    XP_RECORD_BUILTIN    /**< A PHP built-in function, with its text at `place` too. */
} xp_record_frame_kind_t;

typedef struct {
    uint16_t kind;
    uint16_t library;
    uint16_t name_length;
    uint16_t file_length;
    uint64_t place;
} xp_record_frame_t;

typedef enum {
    XP_STACK_ROOTED,     /**< It reaches the thread's first function. */
    XP_STACK_INCOMPLETE, /**< Unwinding failed on the way. */
    XP_STACK_CUT         /**< It is deeper than the session allows. */
} xp_stack_end_t;

typedef struct {
    uint32_t session;
    int32_t tid;
    uint64_t samples;
    uint64_t value;
    char thread_name[XP_THREAD_NAME_SIZE];
    uint16_t frame_count;
    uint16_t end; /**< An xp_stack_end_t. */
    uint32_t text_length;
} xp_record_head_t;

/** Room for any record. */
typedef struct {
    xp_record_head_t head;
    xp_record_frame_t frames[XP_SESSION_MAX_DEPTH + XP_RECORD_MAX_TEXT / sizeof(xp_record_frame_t)];
} xp_record_t;

static inline size_t xp_record_size(const xp_record_head_t *head)
{
    return sizeof(*head) + head->frame_count * sizeof(xp_record_frame_t) + head->text_length;
}

#endif
