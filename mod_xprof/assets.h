/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_ASSETS_H
#define XP_MOD_XPROF_ASSETS_H

#include <stddef.h>

#include "engine/profile/output.h"

/** One file of the dashboard. The build generates the table. */
typedef struct {
    const char *name;
    const char *content_type;
    const char *etag; /* With its quotes. */
    const unsigned char *gzip;
    size_t gzip_length;
} xp_asset_t;

extern const xp_asset_t xp_assets[];
extern const size_t xp_asset_count;

/** What the html and tree outputs embed. */
extern const xp_output_page_t xp_flame_page;

#endif
