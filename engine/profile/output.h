/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROFILE_OUTPUT_H
#define XP_PROFILE_OUTPUT_H

#include "engine/base/buffer.h"
#include "engine/profile/profile.h"

/** The numbers are stored in result files: add at the end only. */
typedef enum {
    XP_OUTPUT_HTML,
    XP_OUTPUT_TREE,
    XP_OUTPUT_SUMMARY,
    XP_OUTPUT_TRACES,
    XP_OUTPUT_FLAT,
    XP_OUTPUT_COLLAPSED,
    XP_OUTPUT_JFR,
    XP_OUTPUT_PPROF,
    XP_OUTPUT_JSON,
    XP_OUTPUT_COUNT
} xp_output_t;

/** How to write a profile. It holds no pointers, and all zero means the defaults. */
typedef struct {
    uint32_t output; /**< An xp_output_t. */
    uint32_t depth;  /**< Keep this many innermost frames of each stack; 0 keeps all. */
    uint32_t width;  /**< Of the graph in pixels; 0 fills the window. */
    uint32_t height; /**< Of a frame in pixels; 0 is 16. */
    double minwidth; /**< Frames narrower than this many pixels are not drawn. */
    uint8_t reverse; /**< Merge from the innermost frame: html, tree and collapsed. */
    uint8_t simple;  /**< Drop PHP namespaces. */
    uint8_t total;   /**< Collapsed lines end in the value instead of the number of samples. */
} xp_output_options_t;

#define XP_OUTPUT_MAX_WIDTH 16000u
#define XP_OUTPUT_MIN_HEIGHT 4u
#define XP_OUTPUT_MAX_HEIGHT 200u

typedef struct {
    const char *name;
    const char *extension; /**< Of its files, without the first dot. No two formats share one. */
    const char *content_type;
} xp_output_format_t;

const xp_output_format_t *xp_output_format(xp_output_t output);

/** Find a format by its name or an alias, in any case. */
bool xp_output_parse(xp_output_t *output, const char *name);

/** Bring options that were stored, or were in shared memory, back within their ranges. */
void xp_output_options_repair(xp_output_options_t *options);

/** The script and style sheet that an html or tree page embeds. */
typedef struct {
    const char *script; /**< Empty in a build without the dashboard: the page then holds text. */
    const char *style;
    const char *policy; /**< A Content-Security-Policy that allows those two, by their hashes. */
} xp_output_page_t;

/**
 * Append a profile to `out`.
 * @param page is needed for html and tree only
 * @return APR_ENOSPC if the output would pass the limit of `out`
 */
apr_status_t xp_output_write(xp_buffer_t *out, const xp_profile_t *profile,
                             const xp_output_options_t *options, const xp_output_page_t *page,
                             apr_pool_t *scratch);

#endif
