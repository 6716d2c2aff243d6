/* SPDX-License-Identifier: Apache-2.0 */
/* Stands in for the generated table under --disable-dashboard. */
#include "mod_xprof/assets.h"

const xp_asset_t xp_assets[1];
const size_t xp_asset_count = 0;
const xp_output_page_t xp_flame_page = {"", "", "default-src 'none'; img-src data:"};
