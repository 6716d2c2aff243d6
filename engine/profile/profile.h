/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROFILE_PROFILE_H
#define XP_PROFILE_PROFILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <apr_pools.h>
#include <apr_time.h>

/**
 * The one stack profile: a /prof result, one request's samples, many requests merged, or two such
 * sets compared. It is a tree of stacks that share their outer frames. Each node carries the
 * weight of the samples that ended there.
 *
 * A profile lives in the pool that it was created in, and copies every string given to it. One
 * thread builds it; once built, any number may read it. Building never fails: what exceeds a limit
 * is charged to a "[truncated]" frame, so the totals stay right.
 */
typedef struct xp_profile_t xp_profile_t;

#define XP_PROFILE_MAX_FRAMES 200000u
/** Beyond these, each stack can gain only a "[truncated]" frame. */
#define XP_PROFILE_MAX_NODES 500000u
#define XP_PROFILE_MAX_DEPTH 4096u
#define XP_PROFILE_MAX_MOMENTS 500000u
#define XP_PROFILE_MAX_NOTES 32u
/** Longer names and paths are cut. */
#define XP_PROFILE_MAX_NAME 1024u

/** Index of an interned frame. */
typedef uint32_t xp_frame_id_t;
/** Index of a stack. A node's index is always greater than its parent's. */
typedef uint32_t xp_node_id_t;
/** The empty stack, which every profile has. Its frame is named "all". */
#define XP_NODE_ROOT 0u

/** The numbers are stored in result files: add at the end only. */
typedef enum {
    XP_FRAME_PHP,     /**< A PHP function, method or included file. */
    XP_FRAME_BUILTIN, /**< A function that PHP itself provides, such as usleep. */
    XP_FRAME_NATIVE,  /**< Machine code. */
    XP_FRAME_KERNEL,  /**< Collapsed output appends "_[k]". */
    XP_FRAME_THREAD,  /**< "[name tid=N]", outermost; it stays outermost when reversed. */
    XP_FRAME_MARKER,  /**< No code: "[truncated]", "[unknown]", a phase of httpd. */
    XP_FRAME_KIND_COUNT
} xp_frame_kind_t;

typedef struct {
    const char *name; /**< Any bytes; control bytes and bad UTF-8 are kept as \xNN. */
    const char *file; /**< A PHP source file or a native library. NULL is kept as "". */
    uint32_t line;    /**< The line that was running, or 0. Graphs merge a function's lines. */
    xp_frame_kind_t kind;
} xp_profile_frame_t;

/** The numbers are stored in result files: add at the end only. */
typedef enum {
    XP_UNIT_NANOSECONDS,
    XP_UNIT_BYTES,
    XP_UNIT_EVENTS,
    XP_UNIT_COUNT
} xp_unit_t;

typedef struct {
    uint64_t samples;
    uint64_t value; /**< In the profile's unit. Widths, percentages and order use this. */
} xp_weight_t;

static inline void xp_weight_add(xp_weight_t *sum, xp_weight_t weight)
{
    sum->samples += weight.samples;
    sum->value += weight.value;
}

static inline bool xp_weight_is_zero(xp_weight_t weight)
{
    return weight.samples == 0 && weight.value == 0;
}

typedef struct {
    xp_node_id_t parent;
    xp_frame_id_t frame;
    uint32_t depth;   /**< Frames in the stack: 0 for the root. */
    xp_weight_t self; /**< Samples that ended in this frame. */
    xp_weight_t base; /**< The same on the baseline side of a comparison. */
} xp_profile_node_t;

/** Samples with a place in time. In a time-ordered graph they cover weight.value nanoseconds. */
typedef struct {
    uint64_t offset_ns; /**< From info.start to the beginning of what the samples cover. */
    xp_node_id_t node;
    xp_weight_t weight;
} xp_profile_moment_t;

/** What is known about the whole profile. The builder sets the fields that it knows. */
typedef struct {
    const char *event; /**< "cpu", "wall", "alloc", "lock", "page-faults", ... */
    const char *title; /**< Preset from the event ("CPU profile"). Must outlive the profile. */
    xp_unit_t unit;
    uint64_t interval; /**< Between samples, in the unit; 0 if unknown. */
    apr_time_t start;
    uint64_t duration_ns;
    uint64_t dropped;       /**< Samples lost to a full buffer. */
    uint64_t requests;      /**< How many requests were merged; 0 where that has no meaning. */
    bool compared;          /**< There is a baseline, even if it has no samples. */
    uint64_t base_requests; /**< With both counts set, the sides are compared per request. */
} xp_profile_info_t;

/** A remark shown with the summary, such as a kind of failed stack walk. */
typedef struct {
    const char *text;
    uint64_t samples; /**< How many samples it concerns, or 0. */
} xp_profile_note_t;

/* Building. */

xp_profile_t *xp_profile_create(const char *event, xp_unit_t unit, apr_pool_t *pool);

/** The profile's own description, for its builder to fill in. */
xp_profile_info_t *xp_profile_describe(xp_profile_t *profile);

/** Equal frames get the same id. This hashes the strings, so keep the id of a frame that recurs. */
xp_frame_id_t xp_profile_intern(xp_profile_t *profile, const xp_profile_frame_t *frame);

/** The stack that is `parent` with one more frame inside it. */
xp_node_id_t xp_profile_child(xp_profile_t *profile, xp_node_id_t parent, xp_frame_id_t frame);

/** The same, only if the profile has that stack already. `child` is unchanged if not. */
bool xp_profile_find_child(xp_node_id_t *child, const xp_profile_t *profile, xp_node_id_t parent,
                           xp_frame_id_t frame);

/** The stack of `depth` frames, outermost first. */
xp_node_id_t xp_profile_stack(xp_profile_t *profile, const xp_frame_id_t *frames, size_t depth);

/** Charge samples to a stack. Those of the empty stack go to an "[unknown]" frame. */
void xp_profile_add(xp_profile_t *profile, xp_node_id_t node, uint64_t samples, uint64_t value);

/** As xp_profile_add, and also place them in time. Call it in time order. */
void xp_profile_add_at(xp_profile_t *profile, xp_node_id_t node, uint64_t samples, uint64_t value,
                       uint64_t offset_ns);

/** Charge samples to the baseline side of a comparison, and set info.compared. */
void xp_profile_add_base(xp_profile_t *profile, xp_node_id_t node, uint64_t samples,
                         uint64_t value);

/** Make a comparison: add all of `base`, and its count of requests, as the baseline. */
void xp_profile_compare(xp_profile_t *profile, const xp_profile_t *base, apr_pool_t *scratch);

/** Add a remark, or add `samples` to the remark that has this text. */
void xp_profile_note(xp_profile_t *profile, const char *text, uint64_t samples);

/* Reading. The arrays are valid until the profile next changes. */

const xp_profile_info_t *xp_profile_info(const xp_profile_t *profile);
const xp_profile_frame_t *xp_profile_frames(size_t *count, const xp_profile_t *profile);
const xp_profile_node_t *xp_profile_nodes(size_t *count, const xp_profile_t *profile);
const xp_profile_note_t *xp_profile_notes(size_t *count, const xp_profile_t *profile);

/** The timeline. It is empty unless every sample has a place in time. */
const xp_profile_moment_t *xp_profile_moments(size_t *count, const xp_profile_t *profile);

xp_weight_t xp_profile_total(const xp_profile_t *profile);
xp_weight_t xp_profile_base_total(const xp_profile_t *profile);

/** The factor that brings the baseline to this profile's number of requests. */
double xp_profile_base_scale(const xp_profile_t *profile);

/**
 * List a stack's frames, outermost first, in `path`, which has room for XP_PROFILE_MAX_DEPTH.
 * @return their number
 */
size_t xp_profile_path(const xp_profile_frame_t **path, const xp_profile_t *profile,
                       xp_node_id_t node);

/** "ns", "bytes" or "events". */
const char *xp_unit_name(xp_unit_t unit);

#endif
