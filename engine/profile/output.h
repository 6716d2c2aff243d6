/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROFILE_OUTPUT_H
#define XP_PROFILE_OUTPUT_H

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
} xp_output_options_t;

#endif
